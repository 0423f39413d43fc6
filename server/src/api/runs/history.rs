//! Lists a task's runs.

use belay_protocol::api::{Page, TaskRun, TaskRunFilter, WorkState};

use crate::Result;
use crate::db::identity::actors;
use crate::db::paging::PageRequest;
use crate::db::runs::work_items::WorkItem;
use crate::db::runs::{self, Run, RunState};
use crate::db::workers::Worker;
use crate::services::authz::caller::Caller;
use crate::services::resolve;
use crate::store::Db;

pub(super) fn list(db: &Db, caller: &Caller, input: TaskRunFilter) -> Result<Page<TaskRun>> {
    let task = resolve::task(db, caller, &input.task)?;
    let page = PageRequest::new(input.limit, input.cursor)?;
    runs::list_for_task(db, task.id, &page)?.into_page(|run| view(db, run))
}

fn view(db: &Db, run: Run) -> Result<TaskRun> {
    let unapplied_effort = run.unapplied_effort();
    let effort = match run.reported_model {
        Some(_) => run.reported_effort,
        None => run.effort.map(|effort| effort.to_string()),
    };
    let reported_model = run.reported_model.filter(|model| !model.is_empty());
    let outcome = run.outcome.filter(|_| run.state == RunState::Ended);
    let reason = outcome.map(|outcome| {
        run.end_reason
            .unwrap_or_else(|| describe(outcome).to_owned())
    });
    Ok(TaskRun {
        id: run.id,
        agent: actors::name(db, run.agent)?,
        kind: db.get::<WorkItem>(run.item)?.kind,
        worker: db.get::<Worker>(run.worker)?.name,
        runtime: run.runtime,
        model: reported_model.or(run.model),
        effort,
        unapplied_effort,
        sandboxed: run.sandboxed,
        started_at: run.started_at,
        ended_at: run.ended_at,
        outcome,
        reason,
        peak_memory_bytes: run.peak_memory_bytes.map(i64::cast_unsigned),
        cpu_ms: run.cpu_ms.map(i64::cast_unsigned),
    })
}

fn describe(outcome: WorkState) -> &'static str {
    match outcome {
        WorkState::Done => "The agent reported its result.",
        WorkState::Failed => "The run failed.",
        WorkState::WaitingInput => "The work was parked to wait.",
        WorkState::Queued | WorkState::Active => "The run was stopped, and its work queued again.",
        WorkState::Canceled => "The work was canceled.",
        WorkState::Superseded => "The task changed, and no longer needed this run.",
    }
}
