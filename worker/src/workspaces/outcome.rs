//! How the workspace helper reports its progress, and the errors that end its work.

use std::io::Write;

use belay_protocol::limits::truncate;
use belay_protocol::worker::job_result::Verdict;
use belay_protocol::worker::{JobResult, RepositoryFailure};

use crate::adapters::HelperMessage;

const MAX_LISTED_FILES: usize = 20;
const MAX_LISTED_NAME_BYTES: usize = 300;

pub fn emit(message: HelperMessage) {
    let line = serde_json::to_string(&message).expect("a helper message is plain data");
    // If the write fails, the supervisor has died, and the next one will kill this process.
    let _ = writeln!(std::io::stdout().lock(), "{line}");
}

pub fn report_status(text: impl Into<String>) {
    emit(HelperMessage::Status(text.into()));
}

/// Why the helper's work ended early. Each variant has a message for people and models.
#[derive(Debug)]
pub enum JobError {
    /// The agent must fix its work.
    Failed(String),
    /// A person must fix something outside the work.
    Refused(String),
    /// The repository cannot be used at the moment.
    Unavailable(RepositoryFailure, String),
    /// Git failed, and not for a known reason. The mirror or the folder may be damaged.
    Unexplained(String),
}

pub type Result<T> = std::result::Result<T, JobError>;

impl JobError {
    pub fn message(&self) -> &str {
        match self {
            Self::Failed(message)
            | Self::Refused(message)
            | Self::Unavailable(_, message)
            | Self::Unexplained(message) => message,
        }
    }
}

impl From<JobError> for JobResult {
    fn from(error: JobError) -> Self {
        match error {
            JobError::Failed(detail) => job_result(Verdict::Failed, detail),
            JobError::Refused(detail) | JobError::Unexplained(detail) => {
                job_result(Verdict::Refused, detail)
            }
            JobError::Unavailable(failure, detail) => JobResult {
                repository_failure: failure.into(),
                ..job_result(Verdict::Refused, detail)
            },
        }
    }
}

pub fn job_result(verdict: Verdict, detail: impl Into<String>) -> JobResult {
    JobResult {
        verdict: verdict.into(),
        detail: detail.into(),
        ..JobResult::default()
    }
}

pub fn failed(detail: impl Into<String>) -> JobError {
    JobError::Failed(detail.into())
}

pub fn refused(detail: impl Into<String>) -> JobError {
    JobError::Refused(detail.into())
}

impl From<std::io::Error> for JobError {
    fn from(error: std::io::Error) -> Self {
        Self::Unexplained(format!("The worker cannot use its data folder: {error}."))
    }
}

/// The files in which a merge or a rebase has left conflicts.
#[must_use]
pub struct Conflict(pub Vec<String>);

impl Conflict {
    pub fn into_error(self, with: &str) -> JobError {
        failed(format!(
            "It conflicts with {with}, in:\n\n{}",
            file_list(&self.0)
        ))
    }
}

/// Formats names as a code block of bounded size.
pub fn file_list<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    let mut names = names.into_iter();
    let mut lines = Vec::new();
    for name in names.by_ref().take(MAX_LISTED_FILES) {
        lines.push(truncate(name.as_ref(), MAX_LISTED_NAME_BYTES).to_owned());
    }
    let omitted = names.count();
    if omitted > 0 {
        lines.push(format!("and {omitted} more"));
    }
    code_block(&lines.join("\n"))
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
