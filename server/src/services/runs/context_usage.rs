//! Shows in activity how full a session's context is: once for each tenth that it crosses, either way.

use belay_protocol::time::Time;
use belay_protocol::worker::activity::Kind;
use belay_protocol::worker::{Activity, Context};

use super::output;
use crate::Result;
use crate::db::activity;
use crate::db::runs::{Run, sessions};
use crate::domain_events::Initiator;
use crate::store::Tx;

/// In place of a tenth, until the CLI has said how much the context can hold.
const STEP_TOKENS: i64 = 50_000;

fn step(used: i64, size: i64) -> (bool, i64) {
    (size > 0, used.saturating_mul(10).checked_div(size).unwrap_or(used / STEP_TOKENS))
}

pub fn sentence(used: i64, size: i64) -> Option<String> {
    (used > 0).then(|| match used.saturating_mul(100).checked_div(size) {
        Some(percent) => format!("The context is {percent}% full: {used} of {size} tokens."),
        None => format!("The context holds {used} tokens."),
    })
}

pub fn reported(tx: &Tx, run: &Run, at: Time, context: &Context) -> Result<()> {
    let Some(before) = sessions::of(tx, run.agent, run.conversation)? else { return Ok(()) };
    let (used, size) = (context.used.max(0), if context.size > 0 { context.size } else { before.size });
    sessions::measure(tx, run, used, size)?;
    let Some(text) = sentence(used, size).filter(|_| step(used, size) != step(before.used, before.size)) else {
        return Ok(());
    };
    let (source, entry) = (output::source(run), Activity { kind: Kind::Status.into(), text, ..Activity::default() });
    let through = activity::append(tx, &source, at, &entry)?;
    output::announce(tx, Initiator::System, run.org, &source, run.task_key.clone(), through)
}
