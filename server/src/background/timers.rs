//! The loop that sleeps until the next timer is due, and the action of each kind of timer.

use std::sync::Arc;
use std::time::Duration;

use belay_protocol::api::{WorkState, WorkerStatus};
use belay_protocol::ids::RunId;
use belay_protocol::time::Time;

use super::intervals::{MAX_SLEEP, RETRY_DELAY};
use crate::Result;
use crate::api::schedules::fire;
use crate::app::App;
use crate::config::Config;
use crate::db::identity::{idempotency, throttle, tokens};
use crate::db::notifications::queue;
use crate::db::repositories::merge_queue;
use crate::db::runs::{Run, RunState, work_items};
use crate::db::timers::{self, Timer};
use crate::db::workers::{Worker, disks};
use crate::db::{activity, approvals, clock, events};
use crate::domain_events::Initiator;
use crate::reactions::cascades;
use crate::services::admission::repository_pause;
use crate::services::automation::reminders;
use crate::services::memory::reflection;
use crate::services::runs::approval_parking;
use crate::services::scheduler::{elastic, failover, job_failover};
use crate::services::spending::{budgets, providers};
use crate::services::{clock_jumps, jobs, notifications, run_control, search_index};
use crate::store::{Tx, WritePriority};

const PRUNE_INTERVAL: Duration = Duration::from_hours(1);
const NOTIFICATION_RETENTION: Duration = Duration::from_hours(30 * 24);
const IDEMPOTENCY_KEY_RETENTION: Duration = Duration::from_hours(24);
/// Rows of each table that one transaction prunes.
const PRUNE_BATCH_SIZE: u32 = 1000;

pub async fn run(app: Arc<App>) {
    let mut changes = app.store.subscribe(timers::TOPIC);
    loop {
        let wait = match fire_if_due(&app).await {
            Ok(wait) => wait,
            Err(error) => {
                tracing::error!("cannot fire a timer: {error:#}");
                RETRY_DELAY
            }
        };
        if !wait.is_zero() {
            let _ = tokio::time::timeout(wait.min(MAX_SLEEP), changes.changed()).await;
        }
    }
}

/// Fires the next timer if it is due. Returns how long the loop can sleep.
async fn fire_if_due(app: &App) -> Result<Duration> {
    let Some((_, due_at)) = app.store.read(timers::next).await? else {
        return Ok(MAX_SLEEP);
    };
    let wait = due_at.since(Time::now());
    if wait.is_zero() {
        let config = app.config.clone();
        let fire = move |tx: &Tx| {
            // The timer may be due only because the clock has jumped.
            clock_jumps::reconcile(tx)?;
            fire_next(tx, &config)
        };
        app.store.write(WritePriority::Bulk, fire).await?;
    }
    Ok(wait)
}

/// Fires the earliest timer, if it is due.
pub fn fire_next(tx: &Tx, config: &Config) -> Result<()> {
    let Some((timer, due_at)) = timers::next(tx)? else {
        return Ok(());
    };
    if due_at > tx.now {
        return Ok(());
    }
    timers::clear(tx, timer)?;
    let result = tx.savepoint(|| {
        fire(tx, timer, config)?;
        tx.run_reactions()
    });
    match result {
        // Postpone a timer that fails, so that it does not block later ones.
        Err(error) if !error.is_transient() => {
            tracing::error!("{timer:?} failed: {error:#}");
            timers::set(tx, timer, tx.now + MAX_SLEEP)
        }
        result => result,
    }
}

fn fire(tx: &Tx, timer: Timer, config: &Config) -> Result<()> {
    match timer {
        Timer::ReleaseHold(item) => work_items::release_hold(tx, Initiator::System, item),
        Timer::ForceExit(run) => force_exit(tx, run),
        Timer::ParkApproval(approval) => approval_parking::handle_due_timer(tx, approval),
        Timer::ProviderPause(pause) => providers::handle_due_timer(tx, pause),
        Timer::Escalate(item) => notifications::remind(tx, item),
        Timer::DailyReport(destination) => notifications::queue_daily_report(tx, destination),
        Timer::IndexHistory => search_index::index_history(tx),
        Timer::AgentFailover(agent) => failover::reconcile_agent(tx, Initiator::System, agent),
        Timer::JobFailover(task) => job_failover::reconcile_task_job(tx, Initiator::System, task),
        Timer::ElasticTeam(team) => {
            tx.set_operation("cascade");
            elastic::reconcile(tx, team)
        }
        Timer::NewDay(org) => budgets::reconcile_org(tx, org),
        Timer::Job(job) => jobs::handle_due_timer(tx, job),
        Timer::MergeRetry(id) | Timer::MergeFailover(id) => merge_queue::request_planning(tx, id),
        Timer::WarmPool(project, worker) => jobs::warm::reconcile(tx, project, worker),
        Timer::RepositoryPause(pause) => repository_pause::handle_due_timer(tx, pause),
        Timer::Schedule(schedule) => fire::fire_due(tx, schedule),
        Timer::AgentReminder(reminder) => reminders::fire(tx, reminder),
        Timer::Reflect(agent) => {
            reflection::queue(tx, Initiator::System, &tx.get(agent)?)?;
            Ok(())
        }
        Timer::Cascade(cascade, initiator, next) => cascades::resume(tx, initiator, cascade, next),
        Timer::Dispatch(worker) => {
            tx.request_dispatch(worker);
            Ok(())
        }
        Timer::Deliver(run) => run_control::deliver_pending(tx, &tx.get(run)?),
        Timer::Prune => prune(tx, config),
    }
}

/// Stops a run that has had time to exit. Does nothing while an approval is pending or the worker is
/// offline: the decision, or the worker's next hello, sets the timer again.
fn force_exit(tx: &Tx, run: RunId) -> Result<()> {
    if !approvals::list_pending_for_run(tx, run)?.is_empty() {
        return Ok(());
    }
    let Run { worker, state, .. } = tx.get(run)?;
    if tx.get::<Worker>(worker)?.status != WorkerStatus::Online {
        return Ok(());
    }
    // Its exit may be waiting behind output that the server has no room for.
    if state == RunState::Concluded && disks::is_server_low(tx)? {
        return run_control::start_exit_timer(tx, run);
    }
    run_control::stop(tx, Initiator::System, run, WorkState::Queued)
}

fn prune(tx: &Tx, config: &Config) -> Result<()> {
    let now = clock::retention_time(tx)?;
    let pruned = activity::prune(
        tx,
        now - config.retention.activity_days.duration(),
        PRUNE_BATCH_SIZE,
    )? + tokens::prune(tx, now, PRUNE_BATCH_SIZE)?
        + throttle::prune(tx, PRUNE_BATCH_SIZE)?
        + queue::prune(tx, now - NOTIFICATION_RETENTION, PRUNE_BATCH_SIZE)?
        + events::prune(
            tx,
            now - config.retention.events_days.duration(),
            PRUNE_BATCH_SIZE,
        )?
        + idempotency::prune(tx, tx.now - IDEMPOTENCY_KEY_RETENTION, PRUNE_BATCH_SIZE)?;
    let next_at = if pruned > 0 {
        tx.now
    } else {
        tx.now + PRUNE_INTERVAL
    };
    timers::set(tx, Timer::Prune, next_at)
}
