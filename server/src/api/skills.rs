//! The operations on skills, and the assignment of skills to agents and roles.

use std::sync::Arc;

use belay_protocol::api::{
    self, Done, Page, Paging, SkillDeletion, SkillFile, SkillFolder, SkillName, SkillWithFiles,
    TemplateAction,
};
use belay_protocol::errors::Code;
use belay_protocol::ids::SkillId;
use belay_protocol::limits::{MAX_SKILL_BYTES_PER_AGENT, MAX_SKILLS_PER_AGENT};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::api::core::registry::Registry;
use crate::api::core::request::{Reply, Request, reply};
use crate::app::App;
use crate::db::identity::actors;
use crate::db::paging::PageRequest;
use crate::db::roles;
use crate::db::skills::{self, Skill, SkillFileContent, SkillHolder};
use crate::services::authz::access;
use crate::services::authz::caller::Caller;
use crate::services::scheduler::missing_capabilities;
use crate::services::skill_folders;
use crate::services::skill_folders::manifest::Manifest;
use crate::services::{resolve, validate};
use crate::store::{Db, Tx};
use crate::{Error, Result};

pub fn register(registry: &mut Registry) {
    registry.multi_step::<api::SetSkill, _>(set);
    registry.query::<api::ListSkills>(list);
    registry.query::<api::GetSkill>(get);
    registry.command::<api::DeleteSkill>(delete);
}

fn require_skill(db: &Db, caller: &Caller, name: &str) -> Result<Skill> {
    skills::find_by_name(db, caller.org(), name)?.ok_or_else(|| resolve::not_found("skill", name))
}

/// Whoever gives an agent a skill trusts the skill's author. An admin who edits someone else's
/// skill instructs the agents that have it, and so must be allowed to direct each of them.
fn authorize(db: &Db, caller: &Caller, skill: &Skill, action: TemplateAction) -> Result<()> {
    if skill.author == caller.id() {
        return Ok(());
    }
    if !caller.actor.is_admin() {
        let author = actors::name(db, skill.author)?;
        return Err(Error::forbidden(format!(
            "Only {author} or an admin may {action} the skill {}.",
            skill.name
        )));
    }
    if action == TemplateAction::Edit {
        for agent in skills::list_agents(db, skill.id)? {
            access::require_can_direct(db, &caller.actor, &agent)
                .map_err(|error| error.with_hint("It has this skill."))?;
        }
    }
    Ok(())
}

/// An upload whose name and files are valid.
struct ValidFolder {
    name: String,
    description: String,
    files: Vec<SkillFileContent>,
}

/// A skill can be megabytes, so it is decoded and validated before the writer is taken.
async fn set(app: Arc<App>, mut request: Request) -> Result<Reply> {
    let input = std::mem::replace(&mut request.input, Ok(Value::Null));
    let upload = Request {
        input,
        ..request.clone()
    };
    let validate = |_: &Db, _: &Caller, upload: &Request| validate_folder(upload.parse()?);
    let (folder, checksum) = app.query(upload, validate).await?;
    // This is all that an idempotency key needs to be compared by.
    request.input = Ok(json!({ "skill": folder.name, "sha256": checksum }));
    app.command(request, move |tx, caller, _| {
        reply(&save(tx, caller, folder)?)
    })
    .await
}

/// Also returns a checksum of the files.
fn validate_folder(input: SkillFolder) -> Result<(ValidFolder, String)> {
    skill_folders::validate_name(&input.skill)?;
    let files = skill_folders::validate_files(&input.files)?;
    let mut checksum = Sha256::new();
    for file in &files {
        checksum.update(format!(
            "{:?}",
            (&file.path, file.executable, file.content.len())
        ));
        checksum.update(&file.content);
    }
    let folder = ValidFolder {
        name: input.skill,
        description: Manifest::read(&files)?.description()?,
        files,
    };
    Ok((folder, hex::encode(checksum.finalize())))
}

fn save(tx: &Tx, caller: &Caller, folder: ValidFolder) -> Result<api::Skill> {
    let ValidFolder {
        name,
        description,
        files,
    } = folder;
    let (id, author) = match skills::find_by_name(tx, caller.org(), &name)? {
        Some(existing) => {
            authorize(tx, caller, &existing, TemplateAction::Edit)?;
            (existing.id, existing.author)
        }
        None => (SkillId::new(), caller.id()),
    };
    let size = skill_folders::total_bytes(&files) as u32;
    let skill = Skill {
        id,
        org: caller.org(),
        name,
        author,
        size,
        updated_at: tx.now,
        description,
    };
    skills::save(tx, caller.initiator(), &skill, &files)?;
    for agent in skills::list_agents(tx, id)? {
        validate_total_size(tx, SkillHolder::Agent(agent.id), &agent.name)?;
    }
    for role in roles::list_with_skill(tx, id)? {
        validate_total_size(tx, SkillHolder::Role(role.id), &role.name)?;
    }
    missing_capabilities::recheck_org(tx, caller.org())?;
    skill_view(tx, caller, skill)
}

fn list(db: &Db, caller: &Caller, input: Paging) -> Result<Page<api::Skill>> {
    let page = PageRequest::new(input.limit, input.cursor)?;
    skills::list(db, caller.org(), &page)?.into_page(|skill| skill_view(db, caller, skill))
}

fn get(db: &Db, caller: &Caller, input: SkillName) -> Result<SkillWithFiles> {
    let skill = require_skill(db, caller, &input.skill)?;
    let files = skills::list_files(db, skill.id)?
        .into_iter()
        .map(|file| SkillFile::new(file.path, &file.content, file.executable))
        .collect();
    Ok(SkillWithFiles {
        skill: skill_view(db, caller, skill)?,
        files,
    })
}

fn delete(tx: &Tx, caller: &Caller, input: SkillDeletion) -> Result<Done> {
    let skill = require_skill(tx, caller, &input.skill)?;
    authorize(tx, caller, &skill, TemplateAction::Delete)?;
    let api::Skill {
        name,
        agents,
        roles,
        ..
    } = skill_view(tx, caller, skill.clone())?;
    let holders: Vec<_> = agents
        .into_iter()
        .chain(roles.iter().map(|role| format!("the role {role}")))
        .collect();
    if !holders.is_empty() && input.force != Some(true) {
        let holders = holders.join(", ");
        return Err(Error::conflict(format!(
            "The skill {name} is used by: {holders}. Remove it from them first, or use `force`."
        )));
    }
    skills::delete(tx, caller.initiator(), skill)?;
    missing_capabilities::recheck_org(tx, caller.org())?;
    Ok(Done {})
}

fn skill_view(db: &Db, caller: &Caller, skill: Skill) -> Result<api::Skill> {
    let mut actions = Vec::new();
    for &action in TemplateAction::ALL {
        if access::is_allowed(authorize(db, caller, &skill, action))? {
            actions.push(action);
        }
    }
    Ok(api::Skill {
        author: actors::name(db, skill.author)?,
        agents: skills::list_agents(db, skill.id)?
            .into_iter()
            .map(|agent| agent.name)
            .collect(),
        roles: roles::list_with_skill(db, skill.id)?
            .into_iter()
            .map(|role| role.name)
            .collect(),
        actions,
        name: skill.name,
        description: skill.description,
        size: skill.size,
        updated_at: skill.updated_at,
    })
}

/// Replaces the skills of an agent or a role. With `None`, they stay as they are.
pub fn assign(
    tx: &Tx,
    caller: &Caller,
    holder: SkillHolder,
    holder_name: &str,
    skill_names: Option<Vec<String>>,
) -> Result<()> {
    let Some(skill_names) = skill_names else {
        return Ok(());
    };
    validate::count("skills", &skill_names, MAX_SKILLS_PER_AGENT)?;
    let mut skill_ids = Vec::new();
    for name in &skill_names {
        skill_ids.push(require_skill(tx, caller, name)?.id);
    }
    skills::set_for_holder(tx, holder, &skill_ids)?;
    missing_capabilities::recheck_org(tx, caller.org())?;
    validate_total_size(tx, holder, holder_name)
}

/// The total is limited because all of an agent's skills are sent with each launch.
fn validate_total_size(db: &Db, holder: SkillHolder, holder_name: &str) -> Result<()> {
    let total_bytes: usize = skills::list_for_holder(db, holder)?
        .iter()
        .map(|skill| skill.size as usize)
        .sum();
    if total_bytes <= MAX_SKILL_BYTES_PER_AGENT {
        return Ok(());
    }
    let limit = MAX_SKILL_BYTES_PER_AGENT >> 20;
    let message =
        format!("The skills of {holder_name} would be over the limit of {limit} MiB together.");
    Err(Error::new(Code::LimitExceeded, message))
}
