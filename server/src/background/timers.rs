//! The one loop that sleeps until the next timer is due, and what each timer does.

use std::sync::Arc;
use std::time::Duration;

use belay_protocol::api::{WorkState, WorkerStatus};
use belay_protocol::time::Time;

use super::intervals::{AFTER_FAILURE, LONGEST_SLEEP};
use crate::Result;
use crate::api::schedules::fire;
use crate::app::App;
use crate::config::Config;
use crate::db::identity::{idempotency, throttle, tokens};
use crate::db::notifications::queue;
use crate::db::runs::{Run, work_items};
use crate::db::timers::{self, Timer};
use crate::db::workers::Worker;
use crate::db::{activity, approvals, events};
use crate::domain_events::Initiator;
use crate::services::automation::reminders;
use crate::services::memory::reflection;
use crate::services::scheduler::failover;
use crate::services::spending::{budgets, providers};
use crate::services::{jobs, notifications, run_control};
use crate::store::{Tx, WritePriority};

const HOUR: Duration = Duration::from_secs(60 * 60);
const DAY: Duration = HOUR.saturating_mul(24);
const KEEP_NOTIFICATIONS: Duration = DAY.saturating_mul(30);
const KEEP_IDEMPOTENCY_KEYS: Duration = DAY;
/// Rows of each table that one transaction prunes.
const PRUNE_STEP: u32 = 1000;

impl App {
    pub async fn keep_time(self: Arc<Self>) {
        let mut changes = self.store.subscribe(timers::TOPIC);
        loop {
            let wait = self.tick().await.unwrap_or_else(|error| {
                tracing::error!("cannot fire a timer: {error:#}");
                AFTER_FAILURE
            });
            if !wait.is_zero() {
                let _ = tokio::time::timeout(wait.min(LONGEST_SLEEP), changes.changed()).await;
            }
        }
    }

    /// Fires the next timer if it is due. Returns how long there is nothing to do.
    async fn tick(&self) -> Result<Duration> {
        let wait = self.store.read(timers::next).await?.map_or(LONGEST_SLEEP, |(_, due)| due.since(Time::now()));
        if wait.is_zero() {
            let config = self.config.clone();
            self.store.write(WritePriority::Bulk, move |tx| fire_next(tx, &config)).await?;
        }
        Ok(wait)
    }
}

pub fn fire_next(tx: &Tx, config: &Config) -> Result<()> {
    let Some((timer, _)) = timers::next(tx)?.filter(|(_, due)| *due <= tx.now) else { return Ok(()) };
    timers::clear(tx, timer)?;
    match tx.savepoint(|| fire(tx, timer, config).and_then(|()| tx.run_reactions())) {
        // One timer that cannot fire must not hold up those behind it.
        Err(error) if !error.is_transient() => {
            tracing::error!("{timer:?} failed: {error:#}");
            timers::set(tx, timer, tx.now + LONGEST_SLEEP)
        }
        result => result,
    }
}

fn fire(tx: &Tx, timer: Timer, config: &Config) -> Result<()> {
    match timer {
        Timer::Release(item) => work_items::release(tx, Initiator::System, item),
        // It does not count while a person is awaited or the worker is offline. A decision or a hello sets it anew.
        Timer::ForceExit(run) if !approvals::pending_of(tx, run)?.is_empty() => Ok(()),
        Timer::ForceExit(run) => match tx.get::<Worker>(tx.get::<Run>(run)?.worker)?.status {
            WorkerStatus::Online => run_control::stop(tx, Initiator::System, run, WorkState::Queued),
            _ => Ok(()),
        },
        Timer::ProviderPause(pause) => providers::due(tx, pause),
        Timer::Remind(item) => notifications::remind(tx, item),
        Timer::Watch(agent) => failover::reconcile_agent(tx, Initiator::System, agent),
        Timer::WatchJob(task) => failover::reconcile_task_job(tx, Initiator::System, task),
        Timer::NewDay(org) => budgets::review_all(tx, org),
        Timer::Job(job) => jobs::comes_due(tx, job),
        Timer::Schedule(schedule) => fire::tick(tx, schedule),
        Timer::Reminder(reminder) => reminders::fire(tx, reminder),
        Timer::Reflect(agent) => reflection::queue(tx, Initiator::System, &tx.get(agent)?).map(drop),
        Timer::Prune => prune(tx, config),
    }
}

fn prune(tx: &Tx, config: &Config) -> Result<()> {
    let pruned = activity::prune(tx, tx.now - config.retention.activity_days.duration(), PRUNE_STEP)?
        + tokens::prune(tx, PRUNE_STEP)?
        + throttle::prune(tx, PRUNE_STEP)?
        + queue::prune(tx, tx.now - KEEP_NOTIFICATIONS, PRUNE_STEP)?
        + events::prune(tx, tx.now - config.retention.events_days.duration(), PRUNE_STEP)?
        + idempotency::prune(tx, tx.now - KEEP_IDEMPOTENCY_KEYS, PRUNE_STEP)?;
    timers::set(tx, Timer::Prune, if pruned > 0 { tx.now } else { tx.now + HOUR })
}
