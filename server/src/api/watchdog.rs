//! Reads and updates the organization's watchdog deadlines.

use belay_protocol::api::{self, DeadlineChanges};

use crate::Result;
use crate::api::core::registry::Registry;
use crate::db::watchdog::{self, Deadlines};
use crate::services::authz::caller::Caller;
use crate::services::scheduler::failover;
use crate::services::validate;
use crate::store::Tx;

pub const MAX_DEADLINE_SECONDS: u32 = 30 * 24 * 3600;

pub fn register(registry: &mut Registry) {
    registry.query::<api::GetDeadlines>(|db, caller, _| {
        watchdog::get_or_default(db, caller.org()).map(view)
    });
    registry.command::<api::UpdateDeadlines>(update);
}

fn update(tx: &Tx, caller: &Caller, input: DeadlineChanges) -> Result<api::Deadlines> {
    let current = watchdog::get_or_default(tx, caller.org())?;
    let seconds = |field, requested: Option<u32>, current| {
        validate::in_range(field, requested.unwrap_or(current), MAX_DEADLINE_SECONDS)
    };
    let updated = Deadlines {
        org: current.org,
        start_seconds: seconds("start_seconds", input.start_seconds, current.start_seconds)?,
        silence_seconds: seconds(
            "silence_seconds",
            input.silence_seconds,
            current.silence_seconds,
        )?,
        task_seconds: seconds("task_seconds", input.task_seconds, current.task_seconds)?,
        offline_seconds: seconds(
            "offline_seconds",
            input.offline_seconds,
            current.offline_seconds,
        )?,
    };
    watchdog::save(tx, caller.initiator(), &updated)?;
    failover::reconcile_org(tx, caller.initiator(), caller.org(), None)?;
    Ok(view(updated))
}

fn view(deadlines: Deadlines) -> api::Deadlines {
    let Deadlines {
        start_seconds,
        silence_seconds,
        task_seconds,
        offline_seconds,
        ..
    } = deadlines;
    api::Deadlines {
        start_seconds,
        silence_seconds,
        task_seconds,
        offline_seconds,
    }
}
