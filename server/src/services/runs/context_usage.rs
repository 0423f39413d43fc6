//! Records how much of its context window a CLI session uses. An activity entry is added each time
//! the usage crosses a multiple of 10%, upwards or downwards.

use belay_protocol::time::Time;
use belay_protocol::worker::activity::Kind;
use belay_protocol::worker::{Activity, Context};

use super::output;
use crate::Result;
use crate::db::activity;
use crate::db::runs::{Run, sessions};
use crate::domain_events::Initiator;
use crate::store::Tx;

/// Takes the place of 10% until the CLI has reported the size of its context window.
const TOKENS_PER_BUCKET: i64 = 50_000;

/// A range of usage. Only a move to another bucket is shown in activity.
#[derive(PartialEq)]
enum UsageBucket {
    Tenth(i64),
    UnknownSize(i64),
}

fn usage_bucket(used: i64, size: i64) -> UsageBucket {
    if size > 0 {
        UsageBucket::Tenth(used.saturating_mul(10) / size)
    } else {
        UsageBucket::UnknownSize(used / TOKENS_PER_BUCKET)
    }
}

/// Describes the usage in a sentence, unless the context is empty. `size` is 0 if it is unknown.
pub fn describe(used: i64, size: i64) -> Option<String> {
    if used <= 0 {
        return None;
    }
    Some(match used.saturating_mul(100).checked_div(size) {
        Some(percent) => format!("The context is {percent}% full: {used} of {size} tokens."),
        None => format!("The context holds {used} tokens."),
    })
}

/// Stores the usage that a run has reported.
pub fn record(tx: &Tx, run: &Run, at: Time, usage: &Context) -> Result<()> {
    let Some(previous) = sessions::find(tx, run.agent, run.conversation)? else {
        return Ok(());
    };
    let used = usage.used.max(0);
    let size = if usage.size > 0 {
        usage.size
    } else {
        previous.size
    };
    sessions::set_context_usage(tx, run, used, size)?;
    if usage_bucket(used, size) == usage_bucket(previous.used, previous.size) {
        return Ok(());
    }
    let Some(text) = describe(used, size) else {
        return Ok(());
    };

    let source = output::source(run);
    let entry = Activity {
        kind: Kind::Status.into(),
        text,
        ..Activity::default()
    };
    let entry_id = activity::append(tx, &source, at, &entry)?;
    output::publish_activity(
        tx,
        Initiator::System,
        run.org,
        &source,
        run.task_key.clone(),
        entry_id,
    )
}
