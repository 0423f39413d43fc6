//! Storing skills, and giving them to agents and roles.

use belay_protocol::api::{
    self, Done, Order, Page, Paging, SkillDeletion, SkillFile, SkillFolder, SkillName, SkillWithFiles, TemplateAction,
};
use belay_protocol::errors::Code;
use belay_protocol::ids::SkillId;
use belay_protocol::limits::{SKILL_BYTES_PER_AGENT, SKILLS_PER_AGENT};
use rusqlite::ToSql;

use crate::api::core::registry::Registry;
use crate::db::identity::actors;
use crate::db::paging::{PageRequest, Sort};
use crate::db::roles;
use crate::db::skills::{self, Skill};
use crate::services::authz::access;
use crate::services::authz::caller::Caller;
use crate::services::runs::skill_folders;
use crate::services::{resolve, validate};
use crate::store::{Db, Filter, Tx};
use crate::{Error, Result};

pub fn register(registry: &mut Registry) {
    registry.command::<api::SetSkill>(set);
    registry.query::<api::ListSkills>(list);
    registry.query::<api::GetSkill>(get);
    registry.command::<api::DeleteSkill>(delete);
}

fn find(db: &Db, caller: &Caller, name: &str) -> Result<Skill> {
    skills::by_name(db, caller.org(), name)?.ok_or_else(|| resolve::missing("skill", name))
}

/// To give an agent a skill is to trust its author. An admin who edits it instructs those agents, and needs leave to.
fn may(db: &Db, caller: &Caller, skill: &Skill, action: TemplateAction) -> Result<()> {
    if skill.author == caller.id() {
        return Ok(());
    }
    if !caller.actor.is_admin() {
        let (name, author) = (&skill.name, actors::name(db, skill.author)?);
        return Err(Error::forbidden(format!("Only {author} or an admin may {action} the skill {name}.")));
    }
    let instructed = if action == TemplateAction::Edit { skills::agents_with(db, skill.id)? } else { Vec::new() };
    instructed.iter().try_for_each(|agent| {
        access::must_direct(db, &caller.actor, agent).map_err(|error| error.with_hint("It has this skill."))
    })
}

fn set(tx: &Tx, caller: &Caller, input: SkillFolder) -> Result<api::Skill> {
    skill_folders::check_name(&input.skill)?;
    let (id, author) = match skills::by_name(tx, caller.org(), &input.skill)? {
        Some(known) => may(tx, caller, &known, TemplateAction::Edit).map(|()| (known.id, known.author))?,
        None => (SkillId::random(), caller.id()),
    };
    let files = skill_folders::files(id, &input.files)?;
    let (description, size) = (skill_folders::description(&input.skill, &files)?, skill_folders::size(&files) as u32);
    let skill = Skill { id, org: caller.org(), name: input.skill, author, size, updated_at: tx.now, description };
    skills::save(tx, caller.initiator(), &skill, &files)?;
    skills::agents_with(tx, id)?.iter().try_for_each(|agent| must_fit(tx, &agent.id, &agent.name))?;
    roles::with_skill(tx, id)?.iter().try_for_each(|role| must_fit(tx, &role.id, &role.name))?;
    view(tx, caller, skill)
}

fn list(db: &Db, caller: &Caller, input: Paging) -> Result<Page<api::Skill>> {
    let filter = Filter::with_first(caller.org()).and("org = ?1");
    let by_name = Sort::by("name", Order::Asc, |skill: &Skill| skill.name.clone());
    PageRequest::new(input.limit, input.cursor)?.list(db, filter, by_name)?.into_page(|skill| view(db, caller, skill))
}

fn get(db: &Db, caller: &Caller, input: SkillName) -> Result<SkillWithFiles> {
    let skill = find(db, caller, &input.skill)?;
    let files = skills::files(db, skill.id)?.into_iter();
    let files = files.map(|file| SkillFile::new(file.path, &file.content, file.executable)).collect();
    Ok(SkillWithFiles { skill: view(db, caller, skill)?, files })
}

fn delete(tx: &Tx, caller: &Caller, input: SkillDeletion) -> Result<Done> {
    let skill = find(tx, caller, &input.skill)?;
    may(tx, caller, &skill, TemplateAction::Delete)?;
    let api::Skill { name, agents, roles, .. } = view(tx, caller, skill.clone())?;
    let holders: Vec<_> = agents.into_iter().chain(roles.iter().map(|role| format!("the role {role}"))).collect();
    if !holders.is_empty() && input.force != Some(true) {
        let detail = format!("These have {name}: {}. Take it off them first, or use `force`.", holders.join(", "));
        return Err(Error::conflict(detail));
    }
    skills::delete(tx, caller.initiator(), skill)?;
    Ok(Done {})
}

fn view(db: &Db, caller: &Caller, skill: Skill) -> Result<api::Skill> {
    let mut actions = Vec::new();
    for action in TemplateAction::ALL {
        actions.extend(access::allowed(may(db, caller, &skill, *action))?.then_some(*action));
    }
    Ok(api::Skill {
        author: actors::name(db, skill.author)?,
        agents: skills::agents_with(db, skill.id)?.into_iter().map(|agent| agent.name).collect(),
        roles: roles::with_skill(db, skill.id)?.into_iter().map(|role| role.name).collect(),
        actions,
        name: skill.name,
        description: skill.description,
        size: skill.size,
        updated_at: skill.updated_at,
    })
}

/// Replaces the skills of the agent or the role with this id and name, if any are given.
pub fn give(tx: &Tx, caller: &Caller, holder: &dyn ToSql, name: &str, wanted: Option<Vec<String>>) -> Result<()> {
    let Some(wanted) = wanted else { return Ok(()) };
    validate::count("skills", &wanted, SKILLS_PER_AGENT)?;
    let found = wanted.iter().map(|name| find(tx, caller, name).map(|skill| skill.id));
    skills::give(tx, holder, &found.collect::<Result<Vec<_>>>()?)?;
    must_fit(tx, holder, name)
}

/// An agent's skills all travel with each launch.
fn must_fit(db: &Db, holder: &dyn ToSql, name: &str) -> Result<()> {
    if skills::held_by(db, holder)?.iter().map(|skill| skill.size as usize).sum::<usize>() <= SKILL_BYTES_PER_AGENT {
        return Ok(());
    }
    let limit = SKILL_BYTES_PER_AGENT / 1024;
    Err(Error::new(
        Code::LimitExceeded,
        format!("The skills of {name} would be over the limit of {limit} KiB together."),
    ))
}
