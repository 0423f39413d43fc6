//! Updates and renders a project's repository settings, for the project handlers.

use belay_protocol::api::{self, MergeState, SettingChanges};
use belay_protocol::ids::{ProjectId, WorkerId};

use crate::db::identity::actors;
use crate::db::projects::Project;
use crate::db::repositories::settings::{
    self, DEFAULT_BRANCH_PREFIX, MAX_ALLOWED_HOSTS, RepositorySettings,
};
use crate::db::tasks;
use crate::db::workers::Worker;
use crate::services::authz::caller::Caller;
use crate::services::authz::{access, commands};
use crate::services::jobs::kinds::probe;
use crate::services::jobs::warm;
use crate::services::revisions::merge_approval;
use crate::services::runs::host_decisions;
use crate::services::validate::git;
use crate::services::{resolve, validate};
use crate::store::{Db, Json, Tx};
use crate::{Error, Result};

const MAX_TIMEOUT_SECONDS: u32 = 24 * 60 * 60;
const MAX_WARM_FOLDERS: u32 = 32;

/// Changes the settings that `input` sets. If it sets the repository, its base branch or its
/// worker, also probes the repository.
pub fn configure(tx: &Tx, caller: &Caller, project: &Project, input: SettingChanges) -> Result<()> {
    let needs_probe = input.repo.is_some() || input.base.is_some() || input.worker.is_some();
    let sets_hosts = input.allow_hosts.is_some();
    let previous = settings::get_or_default(tx, project.id)?;
    let updated = with_changes(tx, caller, &previous, input)?;

    if updated.repo.is_none()
        && (updated.setup.is_some() || updated.auto_merge || updated.pull_requests)
    {
        return Err(Error::invalid_input(
            "`setup`, `auto_merge` and `pull_requests` need a `repo`.",
        ));
    }
    if updated.repo.is_none() && (updated.teardown.is_some() || updated.directory.is_some()) {
        return Err(Error::invalid_input(
            "`teardown` and `directory` need a `repo`.",
        ));
    }
    // A project that release 1 stored this way can still be edited.
    if updated.repo != previous.repo || updated.pull_requests != previous.pull_requests {
        require_url_for_pull_requests(&updated)?;
    }
    if !updated.runs_same_code_as(&previous) {
        commands::may_change_project(tx, caller, project)?;
        access::require_can_direct_if_agent(tx, &caller.actor, updated.reviewer)?;
    }
    // A new host is one more place to which the agents of the project's tasks can send secrets.
    let is_new = |host: &String| !previous.allow_hosts.0.contains(host);
    if updated.allow_hosts.0.iter().any(is_new) {
        commands::may_change_project(tx, caller, project)?;
    }
    // A reviewer instructs those agents by rejecting their work, and `auto_merge` publishes it.
    if updated.reviewer != previous.reviewer || (updated.auto_merge && !previous.auto_merge) {
        commands::may_change_review(tx, caller, project)?;
    }
    settings::save(tx, &updated)?;
    warm::request_for_project(tx, project.id)?;
    if sets_hosts {
        host_decisions::allow_listed(tx, caller.initiator(), project)?;
    }
    if updated.auto_merge != previous.auto_merge
        || updated.protected_paths != previous.protected_paths
    {
        update_merge_states(tx, caller, &updated)?;
    }
    if needs_probe {
        probe::enqueue_probes(tx, caller.initiator(), project, caller.id())?;
    }
    Ok(())
}

fn require_url_for_pull_requests(settings: &RepositorySettings) -> Result<()> {
    let repo = settings.repo.as_deref().unwrap_or_default();
    if settings.pull_requests && (repo.starts_with('/') || repo.starts_with("file://")) {
        return Err(Error::invalid_input(
            "`pull_requests` needs a `repo` on a forge, and this one is a folder. Set `repo` to \
             the URL that `git remote get-url origin` prints there, or turn `pull_requests` off.",
        ));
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
        settings.base = git::branch("base", &base)?;
    }
    if let Some(setup) = input.setup {
        settings.setup = git::command("setup", &setup)?;
    }
    if let Some(check) = input.check {
        settings.check_command = git::command("check", &check)?;
    }
    if let Some(teardown) = input.teardown {
        settings.teardown = git::command("teardown", &teardown)?;
    }
    if let Some(directory) = input.directory {
        settings.directory = git::directory(&directory)?;
    }
    if let Some(prefix) = input.branch_prefix {
        let prefix = git::branch_prefix(&prefix)?;
        settings.branch_prefix = prefix.unwrap_or_else(|| DEFAULT_BRANCH_PREFIX.to_owned());
    }
    if let Some(patterns) = input.protected_paths {
        settings.protected_paths = Json(git::path_patterns("protected_paths", &patterns)?);
    }
    if let Some(hosts) = input.allow_hosts {
        settings.allow_hosts = Json(parse_hosts(&hosts)?);
    }
    if let Some(mib) = input.max_file_mib {
        settings.max_file_mib = validate::in_range("max_file_mib", mib, u32::MAX)?;
    }
    settings.merge_strategy = input.merge_strategy.unwrap_or(settings.merge_strategy);
    settings.merge_batching = input.merge_batching.unwrap_or(settings.merge_batching);
    settings.delete_merged_branches = input
        .delete_merged_branches
        .unwrap_or(settings.delete_merged_branches);
    let timeout_seconds = input.timeout_seconds.unwrap_or(settings.timeout_seconds);
    settings.timeout_seconds =
        validate::in_range("timeout_seconds", timeout_seconds, MAX_TIMEOUT_SECONDS)?;
    settings.auto_merge = input.auto_merge.unwrap_or(settings.auto_merge);
    settings.pull_requests = input.pull_requests.unwrap_or(settings.pull_requests);
    settings.forge = input.forge.unwrap_or(settings.forge);
    if let Some(url) = input.forge_url {
        settings.forge_url = git::forge_url(&url)?;
    }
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
    if let Some(warm) = input.warm {
        if warm > MAX_WARM_FOLDERS {
            return Err(Error::invalid_input(format!(
                "`warm` must be from 0 to {MAX_WARM_FOLDERS}, not {warm}."
            )));
        }
        settings.warm = warm;
    }
    let has_new_commands = settings.warm_fingerprint() != previous.warm_fingerprint()
        || settings.teardown != previous.teardown;
    let requesters = &mut settings.warm_requesters.0;
    if has_new_commands {
        requesters.clear();
    }
    if (has_new_commands || input.warm.is_some()) && !requesters.contains(&caller.id()) {
        requesters.push(caller.id());
    }
    Ok(settings)
}

/// Gives each entry its standard spelling, and drops blank and repeated ones.
fn parse_hosts(entries: &[String]) -> Result<Vec<String>> {
    validate::count("allow_hosts", entries, MAX_ALLOWED_HOSTS)?;
    let mut hosts = Vec::new();
    for entry in entries {
        if entry.trim().is_empty() {
            continue;
        }
        let host = validate::host_pattern("allow_hosts", entry)?.to_string();
        if !hosts.contains(&host) {
            hosts.push(host);
        }
    }
    Ok(hosts)
}

/// Decides again whether the tasks that are waiting for review are merged automatically.
fn update_merge_states(tx: &Tx, caller: &Caller, settings: &RepositorySettings) -> Result<()> {
    for task in tasks::list_unmerged_in_review(tx, settings.project)? {
        let merge_state = if settings.auto_merge && !merge_approval::needs_person(tx, &task)? {
            MergeState::Pending
        } else {
            MergeState::Unmerged
        };
        tasks::set_merge_state(tx, caller.initiator(), task.id, Some(merge_state))?;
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
            warnings: probe.warnings.0,
        });
    }
    let commands = [&settings.check_command, &settings.setup];
    let commands: Vec<_> = commands.into_iter().filter_map(Option::as_deref).collect();
    Ok(api::ProjectSettings {
        suggested_protected_paths: merge_approval::suggest_protected_paths(
            &commands,
            settings.directory.as_deref(),
        ),
        warm: settings.warm,
        warm_folders: warm::list_status(db, &settings)?,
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
        forge: settings.forge,
        forge_url: settings.forge_url,
        trust_repository: settings.trust_repository,
        keep_worktrees_seconds: settings.keep_worktrees_seconds,
        merge_strategy: settings.merge_strategy,
        merge_batching: settings.merge_batching,
        branch_prefix: settings.branch_prefix,
        delete_merged_branches: settings.delete_merged_branches,
        protected_paths: settings.protected_paths.0,
        max_file_mib: settings.max_file_mib,
        directory: settings.directory,
        teardown: settings.teardown,
        allow_hosts: settings.allow_hosts.0,
        access,
    })
}

fn worker_name(db: &Db, worker: WorkerId) -> Result<String> {
    Ok(db.get::<Worker>(worker)?.name)
}
