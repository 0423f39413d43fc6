//! How the work says what it does, and how it ends.

use std::io::Write;

use belay_protocol::worker::JobResult;
use belay_protocol::worker::job_result::Verdict;

use crate::adapters::Said;

pub fn say(said: Said) {
    let line = serde_json::to_string(&said).expect("it is plain data");
    // With nobody to hear it, the supervisor is gone, and its successor ends this process.
    let _ = writeln!(std::io::stdout().lock(), "{line}");
}

pub fn status(text: impl Into<String>) {
    say(Said::Status(text.into()));
}

/// Why the work stops here. It is boxed because a result is large.
#[derive(Debug)]
pub struct Halt(pub Box<JobResult>);

pub type Result<T> = std::result::Result<T, Halt>;

pub fn verdict(verdict: Verdict, detail: impl Into<String>) -> JobResult {
    JobResult { verdict: verdict.into(), detail: detail.into(), ..JobResult::default() }
}

/// The work is at fault.
pub fn failed(detail: impl Into<String>) -> Halt {
    Halt(verdict(Verdict::Failed, detail).into())
}

/// Something outside the work is.
pub fn refused(detail: impl Into<String>) -> Halt {
    Halt(verdict(Verdict::Refused, detail).into())
}

impl From<std::io::Error> for Halt {
    fn from(error: std::io::Error) -> Self {
        refused(format!("The worker cannot use its data folder: {error}."))
    }
}

pub fn required<T>(part: Option<T>) -> Result<T> {
    part.ok_or_else(|| refused("This worker does not understand the server's order. Upgrade it."))
}
