//! Projects, with their tasks and issues.

use belay_protocol::errors::Code;
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, OrgId, ProjectId};
use belay_protocol::time::Time;

use crate::Result;
use crate::store::{Db, Scope, Tx, record};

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
    pub(super) fn raise(&self, tx: &Tx, event: Event) {
        tx.raise(self.org, Scope::Project(self.id), event);
    }
}

pub fn create(tx: &Tx, project: &Project) -> Result<()> {
    if by_name(tx, project.org, &project.name)?.is_some() {
        return Err(Code::NameTaken.because(format!("There is already a project named `{}`.", project.name)));
    }
    tx.insert(project)?;
    project.raise(tx, Event::ProjectCreated { project: project.name.clone() });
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
pub fn edit(tx: &Tx, project: &Project) -> Result<()> {
    if project.is_default && project.private {
        return Err(Code::Conflict.because("The default project is for everyone. Create another to keep work private."));
    }
    tx.execute(
        "UPDATE projects SET description = ?, private = ? WHERE id = ?",
        &[&project.description, &project.private, &project.id],
    )?;
    project.raise(tx, Event::ProjectUpdated { project: project.name.clone() });
    Ok(())
}

pub fn members(db: &Db, project: ProjectId) -> Result<Vec<ActorId>> {
    db.values("SELECT actor FROM project_members WHERE project = ?", &[&project])
}

pub fn add_member(tx: &Tx, project: &Project, actor: ActorId, name: &str) -> Result<()> {
    if tx.execute("INSERT OR IGNORE INTO project_members (project, actor) VALUES (?, ?)", &[&project.id, &actor])? > 0 {
        project.raise(tx, Event::ProjectMemberAdded { project: project.name.clone(), member: name.to_owned() });
    }
    Ok(())
}

pub fn remove_member(tx: &Tx, project: &Project, actor: ActorId, name: &str) -> Result<()> {
    if tx.execute("DELETE FROM project_members WHERE project = ? AND actor = ?", &[&project.id, &actor])? > 0 {
        project.raise(tx, Event::ProjectMemberRemoved { project: project.name.clone(), member: name.to_owned() });
    }
    Ok(())
}

/// The number in a key such as `T12`, in either case and with or without a `#`.
pub(super) fn number_in(key: &str, letter: char) -> Option<i64> {
    let digits = key.trim().trim_start_matches('#').strip_prefix([letter, letter.to_ascii_lowercase()])?;
    digits.bytes().all(|byte| byte.is_ascii_digit()).then(|| digits.parse().ok())?
}
