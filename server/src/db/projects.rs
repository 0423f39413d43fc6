//! Projects, with their tasks and issues.

use belay_protocol::errors::Code;
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, OrgId, ProjectId};
use belay_protocol::time::Time;

use crate::domain_events::{DomainEvent, Initiator};
use crate::store::{Db, Scope, Tx, record};
use crate::{Error, Result};

record! {
    Project in "projects" {
        id: ProjectId,
        org: OrgId,
        name: String,
        description: String,
        private: bool,
        is_default: bool,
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
        return Err(Error::new(Code::NameTaken, format!("There is already a project named `{}`.", project.name)));
    }
    tx.insert(project)?;
    project.publish(tx, initiator, Event::ProjectCreated { project: project.name.clone() });
    Ok(())
}

pub fn by_name(db: &Db, org: OrgId, name: &str) -> Result<Option<Project>> {
    db.find("WHERE org = ? AND name = ?", &[&org, &name])
}

pub fn name(db: &Db, project: ProjectId) -> Result<String> {
    db.value("SELECT name FROM projects WHERE id = ?", &[&project])
}

pub fn default_of(db: &Db, org: OrgId) -> Result<ProjectId> {
    db.value("SELECT id FROM projects WHERE org = ? AND is_default", &[&org])
}

/// Stores the fields that can be edited.
pub fn edit(tx: &Tx, initiator: Initiator, project: &Project) -> Result<()> {
    if project.is_default && project.private {
        return Err(Error::conflict("The default project is for everyone. Create another to keep work private."));
    }
    tx.execute(
        "UPDATE projects SET description = ?, private = ? WHERE id = ?",
        &[&project.description, &project.private, &project.id],
    )?;
    project.publish(tx, initiator, Event::ProjectUpdated { project: project.name.clone() });
    tx.emit(initiator, DomainEvent::ProjectAccessChanged(project.id));
    Ok(())
}

pub fn members(db: &Db, project: ProjectId) -> Result<Vec<ActorId>> {
    db.values("SELECT actor FROM project_members WHERE project = ?", &[&project])
}

pub fn add_member(tx: &Tx, initiator: Initiator, project: &Project, actor: ActorId, name: &str) -> Result<()> {
    if tx.execute("INSERT OR IGNORE INTO project_members (project, actor) VALUES (?, ?)", &[&project.id, &actor])? > 0 {
        project.publish(
            tx,
            initiator,
            Event::ProjectMemberAdded { project: project.name.clone(), member: name.to_owned() },
        );
    }
    Ok(())
}

pub fn remove_member(tx: &Tx, initiator: Initiator, project: &Project, actor: ActorId, name: &str) -> Result<()> {
    if tx.execute("DELETE FROM project_members WHERE project = ? AND actor = ?", &[&project.id, &actor])? > 0 {
        project.publish(
            tx,
            initiator,
            Event::ProjectMemberRemoved { project: project.name.clone(), member: name.to_owned() },
        );
        tx.emit(initiator, DomainEvent::ProjectAccessChanged(project.id));
    }
    Ok(())
}

/// The number in a key such as `T12`, in either case and with or without a `#`.
pub(super) fn number_in(key: &str, letter: char) -> Option<i64> {
    let digits = key.trim().trim_start_matches('#').strip_prefix([letter, letter.to_ascii_lowercase()])?;
    digits.bytes().all(|byte| byte.is_ascii_digit()).then(|| digits.parse().ok())?
}
