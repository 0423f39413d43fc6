//! Handles a failed run. Depending on the class of the failure, the work is retried after a
//! backoff, the task loses an attempt, the agent fails, or the work goes to a person.

use std::time::Duration;

use belay_protocol::api::{ProviderPauseCause, TaskState, WorkKind, WorkState};
use belay_protocol::limits::truncate;
use belay_protocol::time::Time;
use belay_protocol::worker::failure::Class;
use belay_protocol::worker::{Failure, RepositoryFailure};

use super::{host_access, output};
use crate::Result;
use crate::backoff::doubled;
use crate::db::activity;
use crate::db::agents::{self, Agent};
use crate::db::conversations::{checkouts, messages};
use crate::db::reads::visibility;
use crate::db::repositories::pauses::RepositoryUse;
use crate::db::runs::inputs::{self, InputState};
use crate::db::runs::work_items::{self, WorkItem};
use crate::db::runs::{self, Run, sessions};
use crate::db::tasks::lifecycle::TaskTransition;
use crate::db::tasks::{self, Task};
use crate::db::timers::{self, Timer};
use crate::domain_events::Initiator;
use crate::services::admission::repository_pause::{self, FailedUse};
use crate::services::run_control;
use crate::services::spending::providers::{self, Refusal};
use crate::store::Tx;

/// The agent fails if more runs than this crash in a row.
const MAX_CONSECUTIVE_FAULTS: u32 = 5;
/// The work goes to a person if the provider fails more often than this in a row. That means an
/// outage of about six hours, or work that the provider always refuses.
const MAX_CONSECUTIVE_PROVIDER_ERRORS: u32 = 30;
const FIRST_FAULT_BACKOFF: Duration = Duration::from_millis(250);
const FIRST_PROVIDER_BACKOFF: Duration = Duration::from_secs(5);
const MAX_BACKOFF: Duration = Duration::from_secs(15 * 60);
/// After a refused probe, the item waits this much longer than the others, so that another item is
/// the next probe. The provider may refuse only this item.
const REFUSED_PROBE_DELAY: Duration = Duration::from_secs(1);
/// A run that lasted longer than this made progress, so its failure starts a new count.
const FAILURE_COUNT_RESET_AFTER: Duration = Duration::from_secs(10 * 60);
const MAX_FAILURE_MESSAGE_BYTES: usize = 8 * 1024;
const MAX_LAST_OUTPUT_BYTES: usize = 300;

/// The delay after `failures` consecutive failures: `first`, doubled for each further failure.
pub fn backoff(first: Duration, failures: u32) -> Duration {
    doubled(first, failures.saturating_sub(1), MAX_BACKOFF)
}

/// A failure of the CLI or its machine, and not of the work.
pub fn fault(message: impl Into<String>) -> Failure {
    Failure {
        class: Class::Fault.into(),
        message: message.into(),
        ..Failure::default()
    }
}

pub(super) fn handle_failure(
    tx: &Tx,
    initiator: Initiator,
    run: &Run,
    failure: &Failure,
) -> Result<()> {
    let item: WorkItem = tx.get(run.item)?;
    let message = truncate(&failure.message, MAX_FAILURE_MESSAGE_BYTES);
    output::record_failure(tx, initiator, run, message)?;
    if matches!(failure.class(), Class::Work | Class::Workspace)
        && failure.repository_failure() == RepositoryFailure::None
        && let Some(outcome) = host_access::excuse_run(tx, run)?
    {
        return run_control::stop(tx, initiator, run.id, outcome);
    }
    let made_progress = tx.now.since(run.started_at) > FAILURE_COUNT_RESET_AFTER;
    let failures = if made_progress {
        1
    } else {
        item.consecutive_failures + 1
    };
    let failed_run = FailedRun {
        tx,
        initiator,
        run,
        item: &item,
        message,
        failures,
    };

    match failure.class() {
        Class::Work => {
            run_control::stop(tx, initiator, run.id, WorkState::Failed)?;
            fail_attempt(tx, initiator, &item, message)
        }
        Class::Workspace if failure.repository_failure() != RepositoryFailure::None => {
            failed_run.wait_for_repository(failure.repository_failure())
        }
        Class::Workspace => {
            run_control::stop(tx, initiator, run.id, WorkState::Failed)?;
            escalate_to_person(tx, initiator, &item, message)
        }
        Class::Login => failed_run.handle_refusal(ProviderPauseCause::Login, failure),
        Class::Limit => failed_run.handle_refusal(ProviderPauseCause::Limit, failure),
        Class::Provider => {
            failed_run.handle_provider_error(backoff(FIRST_PROVIDER_BACKOFF, failures))
        }
        Class::Fault => failed_run.handle_fault(),
        Class::SessionLost => {
            sessions::delete(tx, run)?;
            failed_run.handle_fault()
        }
    }
}

/// A run whose failure costs its task no attempt.
struct FailedRun<'a> {
    tx: &'a Tx<'a>,
    initiator: Initiator,
    run: &'a Run,
    item: &'a WorkItem,
    message: &'a str,
    /// The item's consecutive failures, including this one.
    failures: u32,
}

impl FailedRun<'_> {
    /// The provider rejected the login, or a usage limit was reached.
    fn handle_refusal(&self, cause: ProviderPauseCause, failure: &Failure) -> Result<()> {
        let &Self {
            tx, initiator, run, ..
        } = self;
        match providers::handle_refusal(tx, initiator, run, cause, failure)? {
            Refusal::First => self.handle_provider_error(Duration::ZERO),
            // A refused probe does not count against the item.
            Refusal::Probe(next_probe) => self.retry_at(
                next_probe + REFUSED_PROBE_DELAY,
                self.item.consecutive_failures,
            ),
            Refusal::Expected => run_control::stop(tx, initiator, run.id, WorkState::Queued),
        }
    }

    fn wait_for_repository(&self, failure: RepositoryFailure) -> Result<()> {
        let &Self {
            tx, run, message, ..
        } = self;
        let Some(project) = checkouts::find_project(tx, &tx.get(run.conversation)?)? else {
            return self.handle_fault();
        };
        let failed_use = FailedUse {
            project,
            worker: run.worker,
            failed_in: RepositoryUse::Checkout,
            failure,
            message,
        };
        repository_pause::record_failure(tx, failed_use)?;
        run_control::stop(tx, self.initiator, run.id, WorkState::Queued)
    }

    fn handle_provider_error(&self, delay: Duration) -> Result<()> {
        let &Self {
            tx,
            initiator,
            run,
            item,
            message,
            failures,
        } = self;
        if failures <= MAX_CONSECUTIVE_PROVIDER_ERRORS {
            return self.retry_at(tx.now + delay, failures);
        }
        run_control::stop(tx, initiator, run.id, WorkState::Failed)?;
        let reason = format!("{failures} runs in a row failed. The last error: {message}");
        escalate_to_person(tx, initiator, item, &reason)
    }

    fn handle_fault(&self) -> Result<()> {
        if self.failures > MAX_CONSECUTIVE_FAULTS {
            return self.fail_agent();
        }
        self.retry_at(
            self.tx.now + backoff(FIRST_FAULT_BACKOFF, self.failures),
            self.failures,
        )
    }

    /// Ends a crash loop. The agent or its machine is at fault, so the work stays queued until the
    /// agent is started again.
    fn fail_agent(&self) -> Result<()> {
        let &Self {
            tx,
            initiator,
            run,
            message,
            failures,
            ..
        } = self;
        let summary = format!("{failures} runs in a row failed.");
        let details = match activity::last_output_line(tx, run.agent, run.conversation)? {
            Some(output) => {
                let output = truncate(output.trim(), MAX_LAST_OUTPUT_BYTES);
                format!("{summary} Last output: {output} {message}")
            }
            None => format!("{summary} {message}"),
        };
        work_items::reset_failures(tx, run.item)?;
        run_control::stop(tx, initiator, run.id, WorkState::Queued)?;
        let agent: Agent = tx.get(run.agent)?;
        messages::append_notice(
            tx,
            initiator,
            run.conversation,
            format!("{} has failed. {details}", agent.name),
        )?;

        // Everyone can read why an agent failed, so output from a private conversation is left out.
        let reason = if visibility::is_public(tx, run.conversation)? {
            details
        } else {
            summary
        };
        let transition = agents::AgentTransition::Fail(reason);
        if agent.can(&transition) {
            agents::apply(tx, initiator, agent.id, transition)?;
        }
        Ok(())
    }

    fn retry_at(&self, time: Time, failures: u32) -> Result<()> {
        let &Self {
            tx, initiator, run, ..
        } = self;
        work_items::hold_for_retry(tx, run.item, failures, time)?;
        timers::set(tx, Timer::ReleaseHold(run.item), time)?;
        run_control::stop(tx, initiator, run.id, WorkState::Queued)
    }
}

/// Uses up one of a task's attempts. Other kinds of work have no attempts, and go to a person.
pub(super) fn fail_attempt(
    tx: &Tx,
    initiator: Initiator,
    item: &WorkItem,
    reason: &str,
) -> Result<()> {
    let (WorkKind::Task, Some(task)) = (item.kind, item.task) else {
        return escalate_to_person(tx, initiator, item, reason);
    };
    tasks::apply(
        tx,
        initiator,
        task,
        TaskTransition::Fail,
        Some(reason.to_owned()),
    )?;
    Ok(())
}

/// Gives up on a work item. A running task is blocked, and other work gets a notice in its thread.
pub(super) fn escalate_to_person(
    tx: &Tx,
    initiator: Initiator,
    item: &WorkItem,
    reason: &str,
) -> Result<()> {
    let agent: Agent = tx.get(item.agent)?;
    if let Some(task) = item.task
        && tx.get::<Task>(task)?.state == TaskState::Running
    {
        tasks::apply(
            tx,
            initiator,
            task,
            TaskTransition::Block,
            Some(reason.to_owned()),
        )?;
        return Ok(());
    }
    // If the run's inputs stayed pending, they would start the same failing work again.
    if let Some(run) = runs::find_live_for_agent(tx, agent.id)? {
        for input in inputs::list_sent_to_run(tx, run.id)? {
            if input.conversation == item.conversation {
                inputs::advance(tx, initiator, &input, InputState::Dropped)?;
            }
        }
    }
    let action = match item.kind {
        WorkKind::Task | WorkKind::Review => "review this",
        WorkKind::Conversation => "answer",
        WorkKind::Reflection => "reflect",
    };
    messages::append_notice(
        tx,
        initiator,
        item.conversation,
        format!("{} could not {action}. {reason}", agent.name),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backoff_doubles_up_to_its_limit() {
        for (failures, seconds) in [
            (0, 5),
            (1, 5),
            (2, 10),
            (3, 20),
            (8, 640),
            (9, 900),
            (100, 900),
        ] {
            assert_eq!(
                backoff(FIRST_PROVIDER_BACKOFF, failures).as_secs(),
                seconds,
                "{failures} failures"
            );
        }
    }
}
