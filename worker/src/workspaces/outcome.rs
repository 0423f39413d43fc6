//! How the workspace helper reports its progress, and the errors that end its work.

use std::io::Write;

use belay_protocol::limits::truncate;
use belay_protocol::worker::JobResult;
use belay_protocol::worker::job_result::Verdict;

use crate::adapters::HelperMessage;

const MAX_FILE_LIST_BYTES: usize = 8000;

pub fn emit(message: HelperMessage) {
    let line = serde_json::to_string(&message).expect("a helper message is plain data");
    // If the write fails, the supervisor has died, and the next one will kill this process.
    let _ = writeln!(std::io::stdout().lock(), "{line}");
}

pub fn report_status(text: impl Into<String>) {
    emit(HelperMessage::Status(text.into()));
}

/// The result of a job that ends early. It is boxed because a `JobResult` is large.
#[derive(Debug)]
pub struct JobError(pub Box<JobResult>);

pub type Result<T> = std::result::Result<T, JobError>;

pub fn job_result(verdict: Verdict, detail: impl Into<String>) -> JobResult {
    JobResult {
        verdict: verdict.into(),
        detail: detail.into(),
        ..JobResult::default()
    }
}

/// An error in the agent's work, such as a failed check.
pub fn failed(detail: impl Into<String>) -> JobError {
    JobError(job_result(Verdict::Failed, detail).into())
}

/// An error outside the agent's work, such as a rejected push.
pub fn refused(detail: impl Into<String>) -> JobError {
    JobError(job_result(Verdict::Refused, detail).into())
}

impl From<std::io::Error> for JobError {
    fn from(error: std::io::Error) -> Self {
        refused(format!("The worker cannot use its data folder: {error}."))
    }
}

pub fn conflict(with: &str, files: &str) -> JobError {
    failed(format!(
        "It conflicts with {with}, in:\n\n{}",
        code_block(truncate(files, MAX_FILE_LIST_BYTES))
    ))
}

pub fn unsupported_spec() -> JobError {
    refused("This worker does not understand the server's job spec. Upgrade the worker.")
}

/// Unwraps a part of the server's spec that this worker cannot do without.
pub fn required<T>(part: Option<T>) -> Result<T> {
    part.ok_or_else(unsupported_spec)
}

/// Formats output as a Markdown code block that nothing in the output can close.
pub fn code_block(text: &str) -> String {
    let longest = text
        .split(|letter| letter != '`')
        .map(str::len)
        .max()
        .unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end())
}
