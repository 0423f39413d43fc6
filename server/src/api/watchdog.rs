//! The organization's deadlines.

use belay_protocol::api::{self, DeadlineChanges};

use crate::Result;
use crate::api::core::registry::Registry;
use crate::db::watchdog::{self, Deadlines};
use crate::services::authz::caller::Caller;
use crate::services::scheduler::failover;
use crate::services::validate;
use crate::store::Tx;

pub const LONGEST_SECONDS: u32 = 30 * 24 * 3600;

pub fn register(registry: &mut Registry) {
    registry.query::<api::GetDeadlines>(|db, caller, _| watchdog::of(db, caller.org()).map(view));
    registry.command::<api::UpdateDeadlines>(update);
}

fn update(tx: &Tx, caller: &Caller, input: DeadlineChanges) -> Result<api::Deadlines> {
    let old = watchdog::of(tx, caller.org())?;
    let seconds = |field, new: Option<u32>, old| validate::within(field, new.unwrap_or(old), LONGEST_SECONDS);
    let new = Deadlines {
        org: old.org,
        start_seconds: seconds("start_seconds", input.start_seconds, old.start_seconds)?,
        silence_seconds: seconds("silence_seconds", input.silence_seconds, old.silence_seconds)?,
        task_seconds: seconds("task_seconds", input.task_seconds, old.task_seconds)?,
        offline_seconds: seconds("offline_seconds", input.offline_seconds, old.offline_seconds)?,
    };
    watchdog::set(tx, caller.initiator(), &new)?;
    failover::reconcile_org(tx, caller.initiator(), caller.org(), None)?;
    Ok(view(new))
}

fn view(Deadlines { start_seconds, silence_seconds, task_seconds, offline_seconds, .. }: Deadlines) -> api::Deadlines {
    api::Deadlines { start_seconds, silence_seconds, task_seconds, offline_seconds }
}
