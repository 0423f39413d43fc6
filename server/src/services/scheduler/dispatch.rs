//! Starts work: fills a worker's free slots with the most pressing items of its idle agents.

use belay_protocol::api::{Permission, WorkKind};
use belay_protocol::ids::{InputId, WorkerId};
use belay_protocol::worker::command::Action;
use belay_protocol::worker::{self as wire};

use super::team_queue;
use crate::Result;
use crate::db::agents::Agent;
use crate::db::memory::reflections;
use crate::db::runs::work_items::{self, Item};
use crate::db::runs::{inputs, sessions};
use crate::db::tasks::lifecycle::Change;
use crate::db::workers::Worker;
use crate::db::{runs, tasks};
use crate::domain_events::Initiator;
use crate::services::authz::untrusted;
use crate::services::jobs::spec;
use crate::services::runs::credentials;
use crate::services::{admission, jobs, prompts, run_control};
use crate::store::Tx;

/// Owed messages beyond this much follow the launch one by one, which keeps the launch within a frame.
const OWED_BYTES_IN_BRIEF: usize = 128 * 1024;

pub fn dispatch_worker(tx: &Tx, worker: WorkerId) -> Result<()> {
    jobs::start_due(tx, worker)?;
    let mut candidates = work_items::heads_on(tx, worker)?;
    if candidates.is_empty() {
        return team_queue::share_out(tx, worker);
    }
    let worker: Worker = tx.get(worker)?;
    if !worker.takes_work() || admission::full(tx, &worker)?.is_some() {
        return Ok(());
    }
    while let Some(most_pressing) = (0..candidates.len()).min_by_key(|&it| (candidates[it].rank, candidates[it].id)) {
        let item = candidates.swap_remove(most_pressing);
        let agent: Agent = tx.get(item.agent)?;
        if admission::closed(tx, agent.id, &agent, Some(&item))?.is_none() {
            // Each launch changes what else may start. Its events bring another pass.
            return launch(tx, &worker, &item);
        }
        if admission::closed(tx, agent.id, &agent, None)?.is_none() {
            candidates.extend(work_items::next_after(tx, &item)?);
        }
    }
    team_queue::share_out(tx, worker.id)
}

fn launch(tx: &Tx, worker: &Worker, item: &Item) -> Result<()> {
    let agent: Agent = tx.get(item.agent)?;
    let run = runs::start(tx, Initiator::System, item, worker.id, &agent.runtime)?;
    let compact = sessions::take_next(tx, &run)? == sessions::Next::Compact;
    let session = sessions::resumable_by(tx, &run)?;

    let mut owed = inputs::unsent(tx, agent.id, item.conversation)?;
    let mut bytes = 0;
    let fitting = owed.iter().take_while(|input| {
        let fits = bytes < OWED_BYTES_IN_BRIEF;
        bytes += input.text.len();
        fits
    });
    let overflow = owed.split_off(fitting.count());

    let most = untrusted::bound(tx, &run, item, &owed)?;
    if item.kind == WorkKind::Reflection {
        reflections::catch_up(tx, item.id)?;
    }
    let furnishing = spec::furnish(tx, worker, item)?;
    let prompt = InputId::random();
    let text = prompts::brief(tx, item, session.is_some(), &owed, furnishing.workspace.as_ref())?;
    for input in &owed {
        inputs::hand_to(tx, input.id, run.id, prompt)?;
    }
    if let (WorkKind::Task, Some(task)) = (item.kind, item.task) {
        tasks::apply(tx, Initiator::System, task, Change::Start, None)?;
    }

    let permission = match agent.permission.min(most) {
        Permission::Ask => wire::Permission::Ask,
        Permission::Edits => wire::Permission::Edits,
        Permission::All => wire::Permission::All,
    };
    let equipped = credentials::equip(tx, &agent, worker, &run)?;
    let launch = wire::Launch {
        run: run.id.to_string(),
        instructions: prompts::instructions(&agent),
        agent_name: agent.name,
        runtime: agent.runtime,
        model: agent.model,
        permission: permission.into(),
        prompt: Some(wire::Input { id: prompt.to_string(), text }),
        compact: compact && session.is_some(),
        session,
        folder: item.folder.clone(),
        conversation: item.conversation.to_string(),
        task: item.task_key.clone(),
        workspace: furnishing.workspace,
        trust_repository: furnishing.trusted,
        ..equipped
    };
    run_control::send(tx, &run, Action::Launch(launch))?;
    overflow.iter().try_for_each(|input| run_control::deliver(tx, &run, input))
}
