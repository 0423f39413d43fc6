//! Holds a request open until a task has ended or needs a person.

use std::sync::Arc;
use std::time::Duration;

use belay_protocol::api::{self, Lifecycle, TaskWait, WaitOutcome, WaitedTask, WaitingReason};
use tokio::time::{Instant, sleep, timeout_at};

use super::views;
use crate::Result;
use crate::api::core::registry::Registry;
use crate::api::core::request::{Reply, Request, reply};
use crate::app::App;
use crate::db::{agents, events};
use crate::services::authz::caller::Caller;
use crate::services::{resolve, validate};
use crate::store::Db;

const DEFAULT_TIMEOUT_SECONDS: u32 = 50;
const MAX_TIMEOUT_SECONDS: u32 = 3600;
/// Every commit in the organization wakes the request, so this bounds its reads.
const MIN_READ_INTERVAL: Duration = Duration::from_millis(250);

pub fn register(registry: &mut Registry) {
    registry.multi_step::<api::WaitForTask, _>(wait);
}

/// Every read authenticates the caller again, so the wait ends with their access.
async fn wait(app: Arc<App>, request: Request) -> Result<Reply> {
    let start = |_: &Db, caller: &Caller, request: &Request| {
        let seconds = request.parse::<TaskWait>()?.timeout_seconds;
        let seconds = seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS);
        validate::in_range("timeout_seconds", seconds, MAX_TIMEOUT_SECONDS)?;
        Ok((caller.org(), Duration::from_secs(seconds.into())))
    };
    let (org, timeout) = app.query(request.clone(), start).await?;
    let deadline = Instant::now() + timeout;
    let mut commits = app.store.subscribe(events::org_topic(org));
    loop {
        commits.mark_unchanged();
        let waited = app.query(request.clone(), read).await?;
        if waited.outcome != WaitOutcome::Timeout || Instant::now() >= deadline {
            return reply(&waited);
        }
        sleep(MIN_READ_INTERVAL).await;
        let _ = timeout_at(deadline, commits.changed()).await;
    }
}

/// The reply, if the wait ended now.
fn read(db: &Db, caller: &Caller, request: &Request) -> Result<WaitedTask> {
    let task = resolve::task(db, caller, &request.parse::<TaskWait>()?.task)?;
    let reviewing_agent = match task.reviewer {
        Some(reviewer) => agents::find(db, reviewer)?,
        None => None,
    };
    let is_reviewed_by_agent =
        reviewing_agent.is_some_and(|agent| agent.lifecycle != Lifecycle::Archived);
    let task = views::task_view(db, caller, task)?;
    let waiting_reason = task.card.waiting.as_ref().map(|waiting| waiting.reason);
    let outcome = if !task.follow_up_pending && task.card.has_ended(is_reviewed_by_agent) {
        WaitOutcome::Ended
    } else if waiting_reason.is_some_and(needs_person) {
        WaitOutcome::NeedsPerson
    } else {
        WaitOutcome::Timeout
    };
    Ok(WaitedTask { outcome, task })
}

fn needs_person(reason: WaitingReason) -> bool {
    use WaitingReason::*;
    matches!(
        reason,
        NoAssignee
            | AgentStopped
            | AgentFailed
            | MissingCapability
            | AwaitingAnswer
            | AwaitingApproval
            | AwaitingPerson
            | LoginRequired
            | OverBudget
            | Paused
            | WakeBudgetExhausted
            | PullRequest
    )
}
