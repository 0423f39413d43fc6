//! The `projects` and `project_members` tables.

use belay_protocol::api::{Order, RetryModels};
use belay_protocol::errors::Code;
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, OrgId, ProjectId, TeamId};
use belay_protocol::time::Time;

use crate::db::identity::actors::Actor;
use crate::db::paging::{PageRequest, RecordPage, Sort};
use crate::db::reads::visibility;
use crate::db::teams::Team;
use crate::domain_events::{DomainEvent, Initiator};
use crate::store::{Db, Filter, Json, Scope, Tx, record};
use crate::{Error, Result};

record! {
    Project in "projects" {
        id: ProjectId,
        org: OrgId,
        name: String,
        description: String,
        private: bool,
        is_default: bool,
        retry_models: Json<RetryModels>,
        creator: ActorId,
        created_at: Time,
    }
}

impl Project {
    pub(super) fn publish(&self, tx: &Tx, initiator: Initiator, event: Event) {
        tx.publish(initiator, self.org, Scope::Project(self.id), event);
    }
}

pub fn create(tx: &Tx, initiator: Initiator, project: &Project) -> Result<()> {
    if by_name(tx, project.org, &project.name)?.is_some() {
        return Err(Error::new(
            Code::NameTaken,
            format!("There is already a project named `{}`.", project.name),
        ));
    }
    tx.insert(project)?;
    project.publish(
        tx,
        initiator,
        Event::ProjectCreated {
            project: project.name.clone(),
        },
    );
    Ok(())
}

pub fn by_name(db: &Db, org: OrgId, name: &str) -> Result<Option<Project>> {
    db.find("WHERE org = ? AND name = ?", &[&org, &name])
}

pub fn name(db: &Db, project: ProjectId) -> Result<String> {
    db.value("SELECT name FROM projects WHERE id = ?", &[&project])
}

pub fn default_project_id(db: &Db, org: OrgId) -> Result<ProjectId> {
    db.value(
        "SELECT id FROM projects WHERE org = ? AND is_default",
        &[&org],
    )
}

/// Lists the projects that the viewer can see, by name.
pub fn list_visible(
    db: &Db,
    viewer: &Actor,
    page: &PageRequest<String>,
) -> Result<RecordPage<Project>> {
    let filter = Filter::with_first(viewer.id)
        .and_with("org = ?v", viewer.org)
        .and(&visibility::project_visible("projects.id"));
    page.list(
        db,
        filter,
        Sort::by("name", Order::Asc, |project: &Project| project.name.clone()),
    )
}

/// Stores the editable fields.
pub fn edit(tx: &Tx, initiator: Initiator, project: &Project) -> Result<()> {
    if project.is_default && project.private {
        return Err(Error::conflict(
            "The default project cannot be private. Create another project for private work.",
        ));
    }
    tx.execute(
        "UPDATE projects SET description = ?, private = ?, retry_models = ? WHERE id = ?",
        &[
            &project.description,
            &project.private,
            &project.retry_models,
            &project.id,
        ],
    )?;
    project.publish(
        tx,
        initiator,
        Event::ProjectUpdated {
            project: project.name.clone(),
        },
    );
    tx.emit(initiator, DomainEvent::ProjectChanged(project.id));
    Ok(())
}

pub fn list_members(db: &Db, project: ProjectId) -> Result<Vec<ActorId>> {
    db.values(
        "SELECT actor FROM project_members WHERE project = ?",
        &[&project],
    )
}

/// Whether at least one member is a person, as opposed to an agent.
pub fn has_human_member(db: &Db, project: ProjectId) -> Result<bool> {
    for member in list_members(db, project)? {
        if !db.get::<Actor>(member)?.is_agent() {
            return Ok(true);
        }
    }
    Ok(false)
}

pub fn add_member(
    tx: &Tx,
    initiator: Initiator,
    project: &Project,
    actor: ActorId,
    name: &str,
) -> Result<()> {
    let added = tx.execute(
        "INSERT OR IGNORE INTO project_members (project, actor) VALUES (?, ?)",
        &[&project.id, &actor],
    )?;
    if added > 0 {
        let event = Event::ProjectMemberAdded {
            project: project.name.clone(),
            member: name.to_owned(),
        };
        project.publish(tx, initiator, event);
        tx.emit(initiator, DomainEvent::AccessGranted(actor));
    }
    Ok(())
}

pub fn remove_member(
    tx: &Tx,
    initiator: Initiator,
    project: &Project,
    actor: ActorId,
    name: &str,
) -> Result<()> {
    let removed = tx.execute(
        "DELETE FROM project_members WHERE project = ? AND actor = ?",
        &[&project.id, &actor],
    )?;
    if removed > 0 {
        let event = Event::ProjectMemberRemoved {
            project: project.name.clone(),
            member: name.to_owned(),
        };
        project.publish(tx, initiator, event);
        tx.emit(initiator, DomainEvent::ProjectChanged(project.id));
    }
    Ok(())
}

/// Makes an elastic team's agents members, now and in future.
pub fn add_team(tx: &Tx, initiator: Initiator, project: &Project, team: &Team) -> Result<()> {
    let sql = "INSERT OR IGNORE INTO project_teams (team, project) VALUES (?, ?)";
    tx.execute(sql, &[&team.id, &project.id])?;
    tx.execute(
        "INSERT OR IGNORE INTO project_members (project, actor)
         SELECT ?, id FROM agents WHERE team = ? AND worker IS NOT NULL",
        &[&project.id, &team.id],
    )?;
    let event = Event::ProjectMemberAdded {
        project: project.name.clone(),
        member: team.name.clone(),
    };
    project.publish(tx, initiator, event);
    tx.emit(initiator, DomainEvent::ProjectChanged(project.id));
    Ok(())
}

pub fn remove_team(tx: &Tx, initiator: Initiator, project: &Project, team: &Team) -> Result<()> {
    let sql = "DELETE FROM project_teams WHERE team = ? AND project = ?";
    tx.execute(sql, &[&team.id, &project.id])?;
    tx.execute(
        "DELETE FROM project_members WHERE project = ?
         AND actor IN (SELECT id FROM agents WHERE team = ? AND worker IS NOT NULL)",
        &[&project.id, &team.id],
    )?;
    let event = Event::ProjectMemberRemoved {
        project: project.name.clone(),
        member: team.name.clone(),
    };
    project.publish(tx, initiator, event);
    tx.emit(initiator, DomainEvent::ProjectChanged(project.id));
    Ok(())
}

pub fn list_team_names(db: &Db, project: ProjectId) -> Result<Vec<String>> {
    db.values(
        "SELECT name FROM teams WHERE id IN (SELECT team FROM project_teams WHERE project = ?)
         ORDER BY name",
        &[&project],
    )
}

pub fn list_for_team(db: &Db, team: TeamId) -> Result<Vec<Project>> {
    db.all(
        "WHERE id IN (SELECT project FROM project_teams WHERE team = ?)",
        &[&team],
    )
}

/// Parses the number of a task or issue key such as `T12`, `t12` or `#T12`.
pub(super) fn parse_key_number(key: &str, letter: char) -> Option<i64> {
    let digits = key
        .trim()
        .trim_start_matches('#')
        .strip_prefix([letter, letter.to_ascii_lowercase()])?;
    // `parse` alone would accept a sign.
    if !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    digits.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_its_letter_and_only_digits() {
        for key in ["T12", "t12", "#T12", " T012 "] {
            assert_eq!(parse_key_number(key, 'T'), Some(12), "{key}");
        }
        for key in [
            "",
            "T",
            "12",
            "I12",
            "T+12",
            "T-1",
            "T 12",
            "T12a",
            "T99999999999999999999",
        ] {
            assert_eq!(parse_key_number(key, 'T'), None, "{key}");
        }
    }
}
