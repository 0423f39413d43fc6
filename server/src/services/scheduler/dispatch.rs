//! Dispatch: fills a worker's free slots with its due jobs, and then with the most urgent work
//! items of its idle agents.

use std::collections::HashMap;

use belay_protocol::api::{Permission, WorkKind};
use belay_protocol::capabilities::Capability;
use belay_protocol::ids::{ActorId, InputId, ProjectId, WorkerId};
use belay_protocol::worker as wire;
use belay_protocol::worker::command::Action;

use super::{missing_capabilities, team_queue};
use crate::Result;
use crate::db::agents::Agent;
use crate::db::memory::reflections;
use crate::db::reads::visibility;
use crate::db::runs::inputs;
use crate::db::runs::work_items::{self, WorkItem};
use crate::db::runs::{self, sessions};
use crate::db::tasks::lifecycle::TaskTransition;
use crate::db::tasks::{self, Task};
use crate::db::timers::{self, Timer};
use crate::db::workers::Worker;
use crate::domain_events::Initiator;
use crate::services::admission::{capabilities, repository_pause};
use crate::services::authz::{session_access, untrusted};
use crate::services::jobs::{self, spec};
use crate::services::run_modes;
use crate::services::runs::credentials;
use crate::services::{admission, models, prompts, run_control, sandbox};
use crate::store::Tx;

/// How many of an agent's items one pass looks past because of their model or effort. No index
/// groups a queue by those, and a write must not walk a queue.
const MAX_SKIPPED_FOR_MODEL: u32 = 20;

/// Starts a worker's due jobs and at most one run. A launch changes what else may start, and its
/// events request another pass.
pub fn dispatch_worker(tx: &Tx, worker: WorkerId) -> Result<()> {
    if tx.is_over_budget() {
        return timers::set_once(tx, Timer::Dispatch(worker), tx.now);
    }
    let worker: Worker = tx.get(worker)?;
    jobs::merge_queue::advance_queues(tx, &worker)?;
    if tx.is_over_budget() {
        return timers::set_once(tx, Timer::Dispatch(worker.id), tx.now);
    }
    missing_capabilities::sync_inbox_item(tx, &worker)?;
    // Jobs go ahead of runs, because each job finishes work that has already been paid for.
    jobs::start_due_jobs(tx, &worker)?;

    if !worker.accepts_work() || admission::no_free_slot(tx, &worker)?.is_some() {
        return Ok(());
    }
    let mut candidates = work_items::list_queue_heads(tx, worker.id)?;
    let mut skipped_projects: HashMap<ActorId, Vec<ProjectId>> = HashMap::new();
    let mut skipped_for_model: HashMap<ActorId, u32> = HashMap::new();
    while let Some(item) = take_most_urgent(&mut candidates) {
        let agent: Agent = tx.get(item.agent)?;
        let blocked = admission::blocked_reason(tx, agent.id, &agent, Some(&item))?;
        // An agent that has lost access has such items until a cascade has canceled them all.
        let has_access = visibility::has_conversation_access(tx, agent.id, item.conversation)?;
        if blocked.is_none() && has_access {
            return launch(tx, &worker, agent, &item);
        }
        // If only this item is blocked, the agent's next item may start.
        if admission::is_agent_blocked(tx, &agent)? {
            continue;
        }
        if admission::is_model_blocked(tx, &worker, &agent, &item)? {
            let count = skipped_for_model.entry(agent.id).or_default();
            *count += 1;
            if *count > MAX_SKIPPED_FOR_MODEL {
                continue;
            }
        }
        let skipped = skipped_projects.entry(agent.id).or_default();
        if let Some(task) = item.task {
            let task: Task = tx.get(task)?;
            if !has_access || is_project_blocked(tx, &worker, &item, &task)? {
                skipped.push(task.project);
            }
        }
        candidates.extend(work_items::find_next_in_queue(tx, &item, skipped)?);
    }
    team_queue::assign_next_task(tx, worker.id)
}

/// Whether a task is blocked by something that blocks all of its project's tasks on this worker.
fn is_project_blocked(tx: &Tx, worker: &Worker, item: &WorkItem, task: &Task) -> Result<bool> {
    if repository_pause::blocked_reason(tx, task.project, worker)?.is_some() {
        return Ok(true);
    }
    Ok(match capabilities::missing_for_item(tx, worker, item)? {
        Some(Capability::Repositories) => true,
        Some(Capability::Revisions) => task.from_branch.is_none() && task.reverts.is_none(),
        _ => false,
    })
}

fn take_most_urgent(items: &mut Vec<WorkItem>) -> Option<WorkItem> {
    let (index, _) = items
        .iter()
        .enumerate()
        .min_by_key(|(_, item)| (item.rank, item.id))?;
    Some(items.swap_remove(index))
}

fn launch(tx: &Tx, worker: &Worker, agent: Agent, item: &WorkItem) -> Result<()> {
    let settings = models::for_item(tx, &agent, item)?;
    let run = runs::start(
        tx,
        Initiator::System,
        item,
        worker.id,
        &agent.runtime,
        settings.model,
        settings.effort,
    )?;
    models::reset_session_for_defaults(tx, &run)?;
    let run = run_modes::assign(tx, run, item)?;
    let wants_compaction = sessions::take_next(tx, &run)? == sessions::NextLaunch::Compact;
    session_access::reset_if_access_was_lost(tx, &run)?;
    let session = sessions::find_resumable(tx, &run)?;

    let prompt_inputs = &run_control::next_input_batch(tx, agent.id, item.conversation)?;

    untrusted::mark_run(tx, &run, item, prompt_inputs)?;
    let confinement = sandbox::confine_run(tx, &run, item, &agent, worker)?;
    if item.kind == WorkKind::Reflection {
        reflections::cover_new_lessons(tx, item.id)?;
    }
    let warm = jobs::warm::offer_to_run(tx, worker, item, &confinement.sandbox)?;
    let workspace = spec::prepare_run_workspace(tx, worker, item)?;
    let batch_id = InputId::new();
    let prompt = prompts::build(
        tx,
        item,
        session.is_some(),
        prompt_inputs,
        workspace.spec.as_ref(),
    )?;
    let images = if worker.has(Capability::Images) {
        prompts::images::select(tx, item, session.is_some(), prompt_inputs)?
    } else {
        Vec::new()
    };
    for input in prompt_inputs {
        inputs::assign_to_run(tx, input.id, run.id, batch_id)?;
    }
    if let (WorkKind::Task, Some(task)) = (item.kind, item.task) {
        tasks::apply(tx, Initiator::System, task, TaskTransition::Start, None)?;
    }

    let agent_config = credentials::grant_secrets(tx, &agent, worker, &run)?;
    let launch = wire::Launch {
        run: run.id.to_string(),
        instructions: prompts::instructions(&agent, &confinement),
        agent_name: agent.name,
        runtime: agent.runtime,
        overrides_model: run.model != agent.model,
        model: run.model.clone(),
        effort: run.effort.map(|effort| effort.to_string()),
        permission: wire_permission(confinement.permission).into(),
        sandbox: Some(confinement.sandbox),
        prompt: Some(wire::Input {
            id: batch_id.to_string(),
            text: prompt,
        }),
        images,
        work_kind: item.kind.to_string(),
        compact: wants_compaction && session.is_some(),
        session,
        folder: item.folder.clone(),
        conversation: item.conversation.to_string(),
        task: item.task_key.clone(),
        workspace: workspace.spec,
        warm,
        trust_repository: workspace.trust_repository,
        ..agent_config
    };
    run_control::send(
        tx,
        &run,
        Action::Launch(run_modes::adjust_launch(&run, launch)),
    )?;
    run_control::deliver_pending(tx, &run)
}

fn wire_permission(permission: Permission) -> wire::Permission {
    match permission {
        Permission::Ask => wire::Permission::Ask,
        Permission::Edits => wire::Permission::Edits,
        Permission::Auto => wire::Permission::Auto,
        Permission::All => wire::Permission::All,
    }
}
