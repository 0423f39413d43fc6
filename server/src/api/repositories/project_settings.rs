//! A project's repository, commands and way of merging.

use belay_protocol::api::{self, Landing, SettingChanges, TaskState};
use belay_protocol::ids::ProjectId;

use crate::db::identity::actors;
use crate::db::projects::Project;
use crate::db::repositories::settings;
use crate::db::tasks;
use crate::db::workers::Worker;
use crate::services::authz::caller::Caller;
use crate::services::authz::{access, commands, untrusted};
use crate::services::jobs::reconcile;
use crate::services::{resolve, validate};
use crate::store::{Db, Tx};
use crate::{Error, Result};

const LONGEST_TIMEOUT_SECONDS: u32 = 24 * 60 * 60;

/// Changes what `input` names, and tests a repository that it names.
pub fn configure(tx: &Tx, caller: &Caller, project: &Project, input: SettingChanges) -> Result<()> {
    let before = settings::of(tx, project.id)?;
    let mut now = before.clone();
    let retest = input.repo.is_some() || input.base.is_some() || input.worker.is_some();
    now.repo = input.repo.map_or(Ok(now.repo), |repo| commands::repository(&repo))?;
    now.base = input.base.map_or(Ok(now.base), |base| commands::branch(&base))?;
    now.setup = input.setup.map_or(Ok(now.setup), |text| commands::command("setup", &text))?;
    now.check_command = input.check.map_or(Ok(now.check_command), |text| commands::command("check", &text))?;
    let timeout = input.timeout_seconds.unwrap_or(now.timeout_seconds);
    now.timeout_seconds = validate::within("timeout_seconds", timeout, LONGEST_TIMEOUT_SECONDS)?;
    now.auto_merge = input.auto_merge.unwrap_or(now.auto_merge);
    now.pull_requests = input.pull_requests.unwrap_or(now.pull_requests);
    now.trust_repository = input.trust_repository.unwrap_or(now.trust_repository);
    now.keep_worktrees_seconds = input.keep_worktrees_seconds.unwrap_or(now.keep_worktrees_seconds);
    if now.repo != before.repo {
        now.worker = None;
    }
    if let Some(name) = input.worker {
        let worker = Some(name.trim()).filter(|name| !name.is_empty()).map(|name| resolve::worker(tx, caller, name));
        now.worker = worker.transpose()?.map(|worker| worker.id);
    }
    if let Some(name) = input.reviewer {
        now.reviewer = resolve::participant(tx, caller, project.id, Some(&name))?.map(|actor| actor.id);
    }

    if now.repo.is_none() && (now.setup.is_some() || now.auto_merge || now.pull_requests) {
        return Err(Error::invalid_input("`setup`, `auto_merge` and `pull_requests` need a `repo`."));
    }
    if !now.runs_the_same_as(&before) {
        commands::may_change_project(tx, caller, project)?;
        access::must_direct_if_agent(tx, &caller.actor, now.reviewer)?;
    }
    settings::save(tx, &now)?;
    if now.auto_merge != before.auto_merge {
        let to = if now.auto_merge { Landing::Pending } else { Landing::Unmerged };
        for task in tasks::in_hand(tx, project.id)?.iter().filter(|task| task.state == TaskState::Completed) {
            if task.landing.is_some() && untrusted::trigger_of(tx, task)?.is_none() {
                tasks::land(tx, caller.initiator(), task.id, Some(to))?;
            }
        }
    }
    if retest { reconcile::test_access(tx, caller.initiator(), project, caller.id()) } else { Ok(()) }
}

pub fn settings_of(db: &Db, project: ProjectId) -> Result<api::ProjectSettings> {
    let name = |worker| db.get::<Worker>(worker).map(|worker| worker.name);
    let tested =
        |it: settings::Access| Ok(api::Access { worker: name(it.worker)?, state: it.state, detail: it.detail });
    let settings = settings::of(db, project)?;
    Ok(api::ProjectSettings {
        repo: settings.repo,
        worker: settings.worker.map(name).transpose()?,
        base: settings.base,
        setup: settings.setup,
        check: settings.check_command,
        timeout_seconds: settings.timeout_seconds,
        reviewer: actors::maybe_name(db, settings.reviewer)?,
        auto_merge: settings.auto_merge,
        pull_requests: settings.pull_requests,
        trust_repository: settings.trust_repository,
        keep_worktrees_seconds: settings.keep_worktrees_seconds,
        access: settings::access(db, project)?.into_iter().map(tested).collect::<Result<_>>()?,
    })
}
