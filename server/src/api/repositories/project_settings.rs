//! Updates and renders a project's repository settings, for the project handlers.

use belay_protocol::api::{self, MergeState, SettingChanges, TaskState};
use belay_protocol::ids::{ProjectId, WorkerId};

use crate::db::identity::actors;
use crate::db::projects::Project;
use crate::db::repositories::settings::{self, RepositorySettings};
use crate::db::tasks;
use crate::db::workers::Worker;
use crate::services::authz::caller::Caller;
use crate::services::authz::{access, commands, untrusted};
use crate::services::jobs::kinds::probe;
use crate::services::validate::git;
use crate::services::{resolve, validate};
use crate::store::{Db, Tx};
use crate::{Error, Result};

const MAX_TIMEOUT_SECONDS: u32 = 24 * 60 * 60;

/// Changes the settings that `input` sets. If it sets the repository, its base branch or its
/// worker, also probes the repository.
pub fn configure(tx: &Tx, caller: &Caller, project: &Project, input: SettingChanges) -> Result<()> {
    let needs_probe = input.repo.is_some() || input.base.is_some() || input.worker.is_some();
    let previous = settings::get_or_default(tx, project.id)?;
    let updated = with_changes(tx, caller, &previous, input)?;

    if updated.repo.is_none()
        && (updated.setup.is_some() || updated.auto_merge || updated.pull_requests)
    {
        return Err(Error::invalid_input(
            "`setup`, `auto_merge` and `pull_requests` need a `repo`.",
        ));
    }
    if !updated.runs_same_code_as(&previous) {
        commands::may_change_project(tx, caller, project)?;
        access::require_can_direct_if_agent(tx, &caller.actor, updated.reviewer)?;
    }
    settings::save(tx, &updated)?;
    if updated.auto_merge != previous.auto_merge {
        update_merge_states(tx, caller, &updated)?;
    }
    if needs_probe {
        probe::enqueue_probes(tx, caller.initiator(), project, caller.id())?;
    }
    Ok(())
}

/// Validates each field of `input`, and applies it to a copy of `previous`.
fn with_changes(
    tx: &Tx,
    caller: &Caller,
    previous: &RepositorySettings,
    input: SettingChanges,
) -> Result<RepositorySettings> {
    let mut settings = previous.clone();
    if let Some(repo) = input.repo {
        settings.repo = git::repository(&repo)?;
    }
    if let Some(base) = input.base {
        settings.base = git::branch(&base)?;
    }
    if let Some(setup) = input.setup {
        settings.setup = git::command("setup", &setup)?;
    }
    if let Some(check) = input.check {
        settings.check_command = git::command("check", &check)?;
    }
    let timeout_seconds = input.timeout_seconds.unwrap_or(settings.timeout_seconds);
    settings.timeout_seconds =
        validate::in_range("timeout_seconds", timeout_seconds, MAX_TIMEOUT_SECONDS)?;
    settings.auto_merge = input.auto_merge.unwrap_or(settings.auto_merge);
    settings.pull_requests = input.pull_requests.unwrap_or(settings.pull_requests);
    settings.trust_repository = input.trust_repository.unwrap_or(settings.trust_repository);
    settings.keep_worktrees_seconds = input
        .keep_worktrees_seconds
        .unwrap_or(settings.keep_worktrees_seconds);

    if settings.repo != previous.repo {
        settings.worker = None;
    }
    if let Some(name) = input.worker {
        settings.worker = match name.trim() {
            "" => None,
            name => Some(resolve::worker(tx, caller, name)?.id),
        };
    }
    if let Some(name) = input.reviewer {
        let reviewer = resolve::participant(tx, caller, settings.project, Some(&name))?;
        settings.reviewer = reviewer.map(|actor| actor.id);
    }
    Ok(settings)
}

/// Applies a change of `auto_merge` to the tasks that are waiting for review. A task that came from
/// an untrusted trigger is never merged automatically, so it is left alone.
fn update_merge_states(tx: &Tx, caller: &Caller, settings: &RepositorySettings) -> Result<()> {
    let merge_state = if settings.auto_merge {
        MergeState::Pending
    } else {
        MergeState::Unmerged
    };
    for task in tasks::list_active(tx, settings.project)? {
        if task.state == TaskState::Completed
            && task.merge_state.is_some()
            && untrusted::find_trigger(tx, &task)?.is_none()
        {
            tasks::set_merge_state(tx, caller.initiator(), task.id, Some(merge_state))?;
        }
    }
    Ok(())
}

pub fn settings_view(db: &Db, project: ProjectId) -> Result<api::ProjectSettings> {
    let settings = settings::get_or_default(db, project)?;
    let mut access = Vec::new();
    for probe in settings::list_probe_results(db, project)? {
        access.push(api::RepositoryProbe {
            worker: worker_name(db, probe.worker)?,
            state: probe.state,
            detail: probe.detail,
        });
    }
    Ok(api::ProjectSettings {
        repo: settings.repo,
        worker: settings
            .worker
            .map(|worker| worker_name(db, worker))
            .transpose()?,
        base: settings.base,
        setup: settings.setup,
        check: settings.check_command,
        timeout_seconds: settings.timeout_seconds,
        reviewer: actors::maybe_name(db, settings.reviewer)?,
        auto_merge: settings.auto_merge,
        pull_requests: settings.pull_requests,
        trust_repository: settings.trust_repository,
        keep_worktrees_seconds: settings.keep_worktrees_seconds,
        access,
    })
}

fn worker_name(db: &Db, worker: WorkerId) -> Result<String> {
    Ok(db.get::<Worker>(worker)?.name)
}
