//! Who may set the terms of work: a repository, a command or a reviewer.
//!
//! A command runs on a worker with no approval. So whoever sets one must already be able to run code there, and
//! whoever assigns a task accepts its commands as they stand.

use belay_protocol::api::Permission;
use belay_protocol::ids::ProjectId;

use super::caller::Caller;
use super::{access, untrusted};
use crate::db::agents::{self, Agent};
use crate::db::projects;
use crate::db::repositories::settings;
use crate::db::tasks::{self, Task};
use crate::db::workers::Worker;
use crate::services::validate;
use crate::store::Db;
use crate::{Error, Result};

const COMMAND_BYTES: usize = 16 * 1024;
const ADDRESS_CHARS: usize = 2000;

/// Blank text counts as none.
pub fn command(field: &str, text: &str) -> Result<Option<String>> {
    validate::bytes(field, text, COMMAND_BYTES)?;
    if text.contains('\0') {
        return Err(Error::invalid_input(format!("`{field}` holds a NUL character.")));
    }
    Ok(Some(text.trim().to_owned()).filter(|text| !text.is_empty()))
}

pub fn repository(text: &str) -> Result<Option<String>> {
    let repo = validate::line("repo", text, ADDRESS_CHARS)?;
    let (before, after) = repo.split_once(':').unwrap_or_default();
    let authority = after.strip_prefix("//").map(|rest| rest.split('/').next().unwrap_or_default());
    let user = authority.and_then(|authority| authority.rsplit_once('@')).map(|(user, _)| user);
    let is_host = !before.is_empty() && !before.contains(['/', ' ']) && !after.starts_with(':');
    let wrong = |why: &str| Err(Error::invalid_input(format!("`repo` {why}")));
    match &*repo {
        "" => Ok(None),
        _ if user.is_some_and(|user| user.contains(':')) => {
            wrong("holds a password, which everyone in the project would see. Give it to git on the worker instead.")
        }
        path if path.starts_with('/') => Ok(Some(repo)),
        _ if is_host && ![Some(before), authority].iter().flatten().any(|part| part.starts_with('-')) => Ok(Some(repo)),
        _ => wrong("must be a URL, an address such as git@host:team/shop.git, or an absolute path on a worker."),
    }
}

/// The rules of `git check-ref-format --branch`.
pub fn branch(text: &str) -> Result<Option<String>> {
    let name = validate::line("base", text, 250)?;
    let bad_part = |part: &str| part.is_empty() || part.starts_with('.') || part.ends_with(".lock");
    let malformed = name.starts_with('-')
        || name.ends_with('.')
        || name.contains([' ', '~', '^', ':', '?', '*', '[', '\\'])
        || ["..", "@{"].iter().any(|pair| name.contains(pair))
        || ["@", "HEAD"].contains(&&*name)
        || name.split('/').any(bad_part);
    match &*name {
        "" => Ok(None),
        _ if malformed => Err(Error::invalid_input(format!("`{name}` cannot be the name of a branch."))),
        _ => Ok(Some(name)),
    }
}

/// A task's own check. An agent gets no more by it than its permission gives, and no way around the project's.
pub fn check_of_task(db: &Db, caller: &Caller, project: ProjectId, text: Option<&str>) -> Result<Option<String>> {
    let command = command("check", text.unwrap_or_default())?;
    let Some(run) = caller.run.as_ref().filter(|_| command.is_some()) else { return Ok(command) };
    untrusted::may_not(db, caller, "set a check")?;
    let (agent, worker) = (db.get::<Agent>(run.agent)?, db.get::<Worker>(run.worker)?);
    if settings::of(db, project)?.check_command.is_some() {
        return Err(Error::forbidden("The project has a check, and only a person may replace it. Leave `check` out."));
    }
    if agent.permission.min(worker.max_permission) != Permission::All {
        let detail = "A check runs with no approval, so only an agent with the permission `all` may set one. \
                      Leave `check` out, and say in the description how the work is to be checked.";
        return Err(Error::forbidden(detail));
    }
    Ok(command)
}

/// Refuses an agent that would put another reviewer in the place of the project's.
pub fn may_name_reviewer(db: &Db, caller: &Caller, project: ProjectId, name: Option<&str>) -> Result<()> {
    let named = name.is_some() && caller.actor.is_agent();
    if named && settings::of(db, project)?.reviewer.is_some() {
        return Err(Error::forbidden("The project has a reviewer, and only a person may name another."));
    }
    Ok(())
}

/// New commands would reach the workers of these tasks' agents, who were put there under the old ones.
pub fn may_change_commands(db: &Db, caller: &Caller, tasks: &[Task]) -> Result<()> {
    for task in tasks {
        for actor in [task.assignee, task.reviewer].into_iter().flatten() {
            let Some(agent) = agents::find(db, actor)?.filter(|agent| agent.worker.is_some()) else { continue };
            access::must_direct(db, &caller.actor, &agent)
                .map_err(|error| error.with_hint(&format!("It would run this for {}.", task.key())))?;
        }
    }
    Ok(())
}

/// As [`may_change_commands`], for all that a project has in hand.
pub fn may_change_project(db: &Db, caller: &Caller, project: &projects::Project) -> Result<()> {
    may_change_commands(db, caller, &tasks::in_hand(db, project.id)?)
}
