//! Retries of jobs that end without a result. A retry does not use up any of the task's attempts.

use std::time::Duration;

use belay_protocol::worker::JobResult;
use belay_protocol::worker::job_result::Verdict;

use super::kinds;
use crate::Result;
use crate::db::jobs::Job;
use crate::domain_events::Initiator;
use crate::services::runs::retry::backoff;
use crate::store::Tx;

const FIRST_RETRY_DELAY: Duration = Duration::from_millis(250);

/// The result of a job that the server gives up on. A person has to fix the cause.
pub fn refused(reason: String) -> JobResult {
    JobResult {
        verdict: Verdict::Refused.into(),
        detail: reason,
        ..JobResult::default()
    }
}

/// Queues another attempt of a job that has been removed, or ends the job as refused if it has
/// failed too many times in a row.
pub fn retry_or_give_up(tx: &Tx, initiator: Initiator, job: &Job, error: &str) -> Result<()> {
    let handler = kinds::handler(job.kind);
    let failures = job.faults + 1;
    if failures > handler.max_retries() {
        let reason = format!("The job failed {failures} times in a row. Last error: {error}");
        return handler.on_result(tx, initiator, job, refused(reason));
    }
    let due_at = tx.now + backoff(FIRST_RETRY_DELAY, failures);
    let retry = Job {
        faults: failures,
        ..job.next_attempt(due_at)
    };
    handler.enqueue_retry(tx, initiator, &retry)
}
