//! Dispatch: fills a worker's free slots with its due jobs, and then with the most urgent work
//! items of its idle agents.

use belay_protocol::api::{Permission, WorkKind};
use belay_protocol::ids::{InputId, WorkerId};
use belay_protocol::worker as wire;
use belay_protocol::worker::command::Action;

use super::{missing_capabilities, team_queue};
use crate::Result;
use crate::db::agents::Agent;
use crate::db::memory::reflections;
use crate::db::runs::inputs::{self, PendingInput};
use crate::db::runs::work_items::{self, WorkItem};
use crate::db::runs::{self, sessions};
use crate::db::tasks;
use crate::db::tasks::lifecycle::TaskTransition;
use crate::db::workers::Worker;
use crate::domain_events::Initiator;
use crate::services::authz::untrusted;
use crate::services::jobs::{self, spec};
use crate::services::runs::credentials;
use crate::services::{admission, prompts, run_control, sandbox};
use crate::store::Tx;

/// Once a prompt holds this many bytes of pending inputs, the rest are sent one by one after the
/// launch. This keeps the launch command within one frame.
const MAX_INPUT_BYTES_IN_PROMPT: usize = 128 * 1024;

/// Starts a worker's due jobs and at most one run. A launch changes what else may start, and its
/// events request another pass.
pub fn dispatch_worker(tx: &Tx, worker: WorkerId) -> Result<()> {
    let worker: Worker = tx.get(worker)?;
    missing_capabilities::sync_inbox_item(tx, &worker)?;
    // Jobs go ahead of runs, because each job finishes work that has already been paid for.
    jobs::start_due_jobs(tx, &worker)?;

    let mut candidates = work_items::list_queue_heads(tx, worker.id)?;
    if candidates.is_empty() {
        return team_queue::assign_next_task(tx, worker.id);
    }
    if !worker.accepts_work() || admission::no_free_slot(tx, &worker)?.is_some() {
        return Ok(());
    }
    while let Some(item) = take_most_urgent(&mut candidates) {
        let agent: Agent = tx.get(item.agent)?;
        if admission::blocked_reason(tx, agent.id, &agent, Some(&item))?.is_none() {
            return launch(tx, &worker, agent, &item);
        }
        // If only this item is blocked, the agent's next item may start.
        if admission::blocked_reason(tx, agent.id, &agent, None)?.is_none() {
            candidates.extend(work_items::find_next_in_queue(tx, &item)?);
        }
    }
    team_queue::assign_next_task(tx, worker.id)
}

fn take_most_urgent(items: &mut Vec<WorkItem>) -> Option<WorkItem> {
    let (index, _) = items
        .iter()
        .enumerate()
        .min_by_key(|(_, item)| (item.rank, item.id))?;
    Some(items.swap_remove(index))
}

fn launch(tx: &Tx, worker: &Worker, agent: Agent, item: &WorkItem) -> Result<()> {
    let run = runs::start(tx, Initiator::System, item, worker.id, &agent.runtime)?;
    let wants_compaction = sessions::take_next(tx, &run)? == sessions::NextLaunch::Compact;
    let session = sessions::find_resumable(tx, &run)?;

    let pending_inputs = inputs::list_unsent(tx, agent.id, item.conversation)?;
    let (prompt_inputs, later_inputs) =
        pending_inputs.split_at(count_fitting_in_prompt(&pending_inputs));

    untrusted::mark_run(tx, &run, item, prompt_inputs)?;
    let confinement = sandbox::confine_run(tx, &run, item, &agent, worker)?;
    if item.kind == WorkKind::Reflection {
        reflections::cover_new_lessons(tx, item.id)?;
    }
    let workspace = spec::prepare_run_workspace(tx, worker, item)?;
    let batch_id = InputId::new();
    let prompt = prompts::build(
        tx,
        item,
        session.is_some(),
        prompt_inputs,
        workspace.spec.as_ref(),
    )?;
    for input in prompt_inputs {
        inputs::assign_to_run(tx, input.id, run.id, batch_id)?;
    }
    if let (WorkKind::Task, Some(task)) = (item.kind, item.task) {
        tasks::apply(tx, Initiator::System, task, TaskTransition::Start, None)?;
    }

    let agent_config = credentials::grant_secrets(tx, &agent, worker, &run)?;
    let launch = wire::Launch {
        run: run.id.to_string(),
        instructions: prompts::instructions(&agent, &confinement.sandbox),
        agent_name: agent.name,
        runtime: agent.runtime,
        model: agent.model,
        permission: wire_permission(confinement.permission).into(),
        sandbox: Some(confinement.sandbox),
        prompt: Some(wire::Input {
            id: batch_id.to_string(),
            text: prompt,
        }),
        compact: wants_compaction && session.is_some(),
        session,
        folder: item.folder.clone(),
        conversation: item.conversation.to_string(),
        task: item.task_key.clone(),
        workspace: workspace.spec,
        trust_repository: workspace.trust_repository,
        ..agent_config
    };
    run_control::send(tx, &run, Action::Launch(launch))?;
    for input in later_inputs {
        run_control::deliver(tx, &run, input)?;
    }
    Ok(())
}

fn count_fitting_in_prompt(inputs: &[PendingInput]) -> usize {
    let mut bytes = 0;
    for (count, input) in inputs.iter().enumerate() {
        if bytes >= MAX_INPUT_BYTES_IN_PROMPT {
            return count;
        }
        bytes += input.text.len();
    }
    inputs.len()
}

fn wire_permission(permission: Permission) -> wire::Permission {
    match permission {
        Permission::Ask => wire::Permission::Ask,
        Permission::Edits => wire::Permission::Edits,
        Permission::Auto => wire::Permission::Auto,
        Permission::All => wire::Permission::All,
    }
}
