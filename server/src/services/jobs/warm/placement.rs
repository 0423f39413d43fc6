//! Decides which workers keep a project's warm folders, and whether those are sandboxed.

use belay_protocol::api::{Lifecycle, WorkerStatus};
use belay_protocol::capabilities::Capability;

use crate::Result;
use crate::db::agents;
use crate::db::reads::visibility;
use crate::db::repositories::settings::RepositorySettings;
use crate::db::repositories::warm;
use crate::db::workers::Worker;
use crate::services::authz::access;
use crate::services::sandbox;
use crate::store::Db;

/// How the agents of a worker would run a project's tasks.
#[derive(Clone, Copy, Default)]
struct AgentKinds {
    sandboxed: bool,
    unconfined: bool,
}

pub struct Placement {
    /// Whether new folders are set up in the sandbox.
    pub sandboxed: bool,
    /// Whether some agent could use a folder of the other kind.
    pub keeps_other_kind: bool,
}

/// No task leads to a warm folder, so nobody has accepted its commands by assigning one. They run
/// only where someone who asked for them may run code.
pub fn is_requested_for(db: &Db, settings: &RepositorySettings, worker: &Worker) -> Result<bool> {
    for &person in &settings.warm_requesters.0 {
        if access::can_place_agents(person, worker) && !access::has_left(db, person)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// `None` if the project's tasks have no business on this worker.
pub fn decide(
    db: &Db,
    settings: &RepositorySettings,
    worker: &Worker,
) -> Result<Option<Placement>> {
    let project = settings.project;
    if !settings.wants_warm_folders()
        || worker.status == WorkerStatus::Revoked
        || settings.worker.is_some_and(|host| host != worker.id)
    {
        return Ok(None);
    }
    let mut kinds = AgentKinds::default();
    for agent in agents::list_on_worker(db, worker.id)? {
        let kind =
            if worker.sandbox_required || sandbox::permission_requires(agent.permission, worker) {
                &mut kinds.sandboxed
            } else {
                &mut kinds.unconfined
            };
        if !*kind && agent.lifecycle != Lifecycle::Archived {
            *kind = visibility::has_project_access(db, agent.id, project)?;
        }
    }
    let has_agents = kinds.sandboxed || kinds.unconfined;
    if !has_agents && !visibility::can_see_project(db, worker.owner, project)? {
        return Ok(None);
    }
    let sandboxed = worker.sandbox_required
        || needs_sandbox(
            kinds,
            warm::find_confinement(db, project, worker.id)?,
            warm::is_sandboxed_elsewhere(db, project, worker.id)?,
            worker.has(Capability::Sandbox),
        );
    Ok(Some(Placement {
        sandboxed,
        keeps_other_kind: if sandboxed {
            kinds.unconfined
        } else {
            kinds.sandboxed
        },
    }))
}

/// The base branch holds what sandboxed agents wrote. So in doubt, its set-up is sandboxed.
fn needs_sandbox(
    agents: AgentKinds,
    latest_here: Option<bool>,
    is_sandboxed_elsewhere: bool,
    has_sandbox: bool,
) -> bool {
    if agents.unconfined && latest_here == Some(false) {
        return false;
    }
    agents.sandboxed || is_sandboxed_elsewhere || (!agents.unconfined && has_sandbox)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_set_up_leaves_the_sandbox_only_where_the_tasks_do() {
        for (sandboxed, unconfined, latest_here, elsewhere, expected) in [
            (true, false, None, false, true),
            (true, false, Some(false), false, true),
            (false, true, None, false, false),
            (false, true, Some(true), false, false),
            (false, true, None, true, true),
            (false, true, Some(false), true, false),
            (true, true, None, false, true),
            (true, true, Some(true), false, true),
            (true, true, Some(false), false, false),
            (false, false, None, false, true),
        ] {
            let agents = AgentKinds {
                sandboxed,
                unconfined,
            };
            assert_eq!(
                needs_sandbox(agents, latest_here, elsewhere, true),
                expected,
                "{sandboxed} {unconfined} {latest_here:?} {elsewhere}"
            );
        }
    }
}
