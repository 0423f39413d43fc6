//! The task lifecycle, as a pure transition table. `tasks::apply` stores the result.

use belay_protocol::api::{MergeState, TaskState};
use belay_protocol::string_enum;

string_enum! {
    /// Why a task last became open, or which step it stalled in. The cause decides what the next
    /// prompt says, and whether starting counts as an attempt.
    AttemptCause {
        New = "new",
        Retry = "retry",
        Rejected = "rejected",
        FollowUp = "follow_up",
        Reassigned = "reassigned",
        Unblocked = "unblocked",
        Reopened = "reopened",
        /// The work conflicts with its base branch, or fails the check once merged.
        Conflict = "conflict",
        /// Something outside the work blocked the submit job. Unblocking runs that job again.
        SubmitRefused = "unsealed",
        /// Something outside the work blocked the merge. Unblocking queues the merge again.
        Unmerged = "unmerged",
        /// The task's branch changed after its review, so it is submitted again without its agent.
        Resubmitted = "resubmitted",
        /// The task's folder disappeared before its work was published.
        WorkLost = "work_lost",
    }
}

/// Something that happens to a task and may change its state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TaskTransition {
    Start,
    Complete,
    Verify,
    Reject,
    Fail,
    Block,
    Unblock,
    Cancel,
    Reopen,
    /// A person wrote in a blocked task's thread, or commented on the lines of a result. Either
    /// sends the task back to its agent.
    FollowUp,
    /// The agent changed the result while it answered a message, so it is checked and reviewed again.
    Amend,
    Reassign,
    /// The submit job succeeded.
    Pass,
    /// Something outside the work prevents the submit job or the merge.
    Stall,
    /// A person requests the merge.
    Merge,
    /// The merge hit a conflict, or the merged result failed the check.
    Conflict,
    /// The merge found that the task's branch is no longer the revision that was reviewed.
    Resubmit,
    /// The submit job found that the task's folder had disappeared.
    Redo,
}

impl TaskTransition {
    /// Completes the sentence "it cannot be …".
    pub(super) fn participle(self) -> &'static str {
        match self {
            Self::Start => "started",
            Self::Complete => "completed",
            Self::Verify => "verified",
            Self::Reject => "rejected",
            Self::Fail => "failed",
            Self::Block => "blocked",
            Self::Unblock => "unblocked",
            Self::Cancel => "canceled",
            Self::Reopen => "reopened",
            Self::FollowUp => "followed up",
            Self::Amend => "amended",
            Self::Reassign => "assigned",
            Self::Pass => "passed",
            Self::Stall => "stalled",
            Self::Merge => "merged",
            Self::Conflict | Self::Redo => "sent back",
            Self::Resubmit => "submitted again",
        }
    }
}

/// The fields of a task that the transition table reads and writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct TaskProgress {
    pub state: TaskState,
    pub cause: AttemptCause,
    pub attempts: u32,
    pub max_attempts: u32,
    pub merge_state: Option<MergeState>,
}

impl TaskProgress {
    /// The progress after a transition, or `None` if the transition is illegal.
    ///
    /// `Complete` always leads to `checking`. If there is nothing to submit, the caller applies
    /// `Pass` at once.
    pub fn after(self, transition: TaskTransition) -> Option<Self> {
        use {TaskState::*, TaskTransition::*};
        let out_of_attempts = self.attempts >= self.max_attempts;
        let merge_in_progress = matches!(
            self.merge_state,
            Some(MergeState::Queued | MergeState::Merging | MergeState::PullRequest)
        );
        let mergeable = matches!(
            self.merge_state,
            Some(MergeState::Unmerged | MergeState::Pending)
        );

        Some(match (self.state, transition) {
            (Verified, _) if self.merge_state == Some(MergeState::Merged) => return None,
            // It has landed with a task that builds on it.
            (Completed, _)
                if self.merge_state == Some(MergeState::Merged) && transition != Verify =>
            {
                return None;
            }

            (Open, Start)
                if matches!(self.cause, AttemptCause::FollowUp | AttemptCause::WorkLost) =>
            {
                self.with_state(Running)
            }
            (Open, Start) => Self {
                attempts: self.attempts + 1,
                ..self.with_state(Running)
            },
            // A run that resumes after a question, a stop or a fault continues the same attempt.
            (Running, Start) => self,

            (Open | Running, Complete) => self.discard_result(Checking),
            // Leaving `blocked` replaces the cause, so that an earlier stall is forgotten.
            (Blocked, Complete) => self
                .discard_result(Checking)
                .with_cause(AttemptCause::Unblocked),
            (Checking, Pass) => self.with_state(Completed),

            (Completed, Verify) if self.merge_state == Some(MergeState::Pending) => {
                self.queue_merge()
            }
            (Completed, Verify) => self.with_state(Verified),
            (Completed | Verified, Merge) if mergeable => self.queue_merge(),

            (Verified, Reject | Conflict | Stall | Resubmit) if !merge_in_progress => return None,
            (Verified, Resubmit) => self
                .discard_result(Checking)
                .with_cause(AttemptCause::Resubmitted),
            // An agent that deletes its own folder every time must run out of attempts.
            (Checking, Redo) if self.cause == AttemptCause::WorkLost => return self.after(Fail),
            (Checking, Redo) => self.reopen(AttemptCause::WorkLost),
            (Running | Checking, Fail) | (Completed | Verified, Reject) if out_of_attempts => {
                self.discard_result(Blocked)
            }
            (Verified, Conflict) if out_of_attempts => self
                .discard_result(Blocked)
                .with_cause(AttemptCause::Conflict),
            (Running | Checking, Fail) => self.reopen(AttemptCause::Retry),
            (Completed | Verified, Reject) => self.reopen(AttemptCause::Rejected),
            (Verified, Conflict) => self.reopen(AttemptCause::Conflict),
            (Checking | Completed, FollowUp) => self.reopen(AttemptCause::FollowUp),
            (Completed | Verified, Amend) => self
                .discard_result(Checking)
                .with_cause(AttemptCause::FollowUp),

            (Open | Running | Checking, Block) => self.with_state(Blocked),
            (Checking, Stall) => self
                .with_state(Blocked)
                .with_cause(AttemptCause::SubmitRefused),
            (Verified, Stall) => Self {
                state: Blocked,
                cause: AttemptCause::Unmerged,
                merge_state: Some(MergeState::Unmerged),
                ..self
            },

            (Blocked, Unblock) if self.cause == AttemptCause::SubmitRefused => self
                .with_state(Checking)
                .with_cause(AttemptCause::Unblocked),
            (Blocked, Unblock | Merge) if self.cause == AttemptCause::Unmerged => {
                self.queue_merge().with_cause(AttemptCause::Unblocked)
            }
            (Blocked, Unblock | FollowUp) if self.cause == AttemptCause::Conflict => {
                self.restart(AttemptCause::Conflict)
            }
            (Blocked, Unblock | FollowUp) => self.restart(AttemptCause::Unblocked),

            (Open, Reassign) if self.cause == AttemptCause::New => self,
            (Open | Running | Checking | Blocked | Completed, Reassign) => {
                self.restart(AttemptCause::Reassigned)
            }
            (Open | Running | Checking | Blocked | Completed | Verified, Cancel) => {
                self.discard_result(Canceled)
            }
            (Canceled | Verified, Reopen) => self.restart(AttemptCause::Reopened),
            _ => return None,
        })
    }

    fn with_state(self, state: TaskState) -> Self {
        Self { state, ..self }
    }

    fn with_cause(self, cause: AttemptCause) -> Self {
        Self { cause, ..self }
    }

    fn queue_merge(self) -> Self {
        Self {
            state: TaskState::Verified,
            merge_state: Some(MergeState::Queued),
            ..self
        }
    }

    /// Moves to `state` and calls off any merge, because the submitted commit is no longer the
    /// task's result.
    fn discard_result(self, state: TaskState) -> Self {
        Self {
            state,
            merge_state: self.merge_state.and(Some(MergeState::Unmerged)),
            ..self
        }
    }

    /// Opens the task again, with the attempts that it has left.
    fn reopen(self, cause: AttemptCause) -> Self {
        self.discard_result(TaskState::Open).with_cause(cause)
    }

    /// Opens the task again, with all of its attempts.
    fn restart(self, cause: AttemptCause) -> Self {
        Self {
            attempts: 0,
            ..self.reopen(cause)
        }
    }
}

#[cfg(test)]
mod tests {
    use TaskState::*;
    use TaskTransition::*;

    use super::*;
    use crate::db::tasks::merge_state;

    const MAX_ATTEMPTS: u32 = 3;
    const TRANSITIONS: [TaskTransition; 18] = [
        Start, Complete, Verify, Reject, Fail, Block, Unblock, Cancel, Reopen, FollowUp, Reassign,
        Pass, Stall, Merge, Conflict, Resubmit, Redo, Amend,
    ];

    /// A task on its first attempt, with nothing to merge.
    fn task(state: TaskState) -> TaskProgress {
        TaskProgress {
            state,
            cause: AttemptCause::New,
            attempts: 1,
            max_attempts: MAX_ATTEMPTS,
            merge_state: None,
        }
    }

    impl TaskProgress {
        fn with_attempts(self, attempts: u32) -> Self {
            Self { attempts, ..self }
        }

        fn with_merge(self, merge_state: MergeState) -> Self {
            Self {
                merge_state: Some(merge_state),
                ..self
            }
        }
    }

    #[track_caller]
    fn check(from: TaskProgress, transition: TaskTransition, expected: TaskProgress) {
        assert_eq!(
            from.after(transition),
            Some(expected),
            "{from:?} after {transition:?}"
        );
    }

    #[test]
    fn each_state_accepts_only_its_own_transitions() {
        let cases: &[(TaskProgress, &[TaskTransition])] = &[
            (task(Open), &[Start, Complete, Block, Cancel, Reassign]),
            (
                task(Running),
                &[Start, Complete, Fail, Block, Cancel, Reassign],
            ),
            (
                task(Checking),
                &[Fail, Block, Cancel, FollowUp, Reassign, Pass, Stall, Redo],
            ),
            (
                task(Completed),
                &[Verify, Reject, Cancel, FollowUp, Reassign, Amend],
            ),
            (
                task(Completed).with_merge(MergeState::Unmerged),
                &[Verify, Reject, Cancel, FollowUp, Reassign, Merge, Amend],
            ),
            (task(Verified), &[Cancel, Reopen, Amend]),
            (
                task(Verified).with_merge(MergeState::Unmerged),
                &[Cancel, Reopen, Merge, Amend],
            ),
            (
                task(Verified).with_merge(MergeState::Merging),
                &[Reject, Cancel, Reopen, Stall, Conflict, Resubmit, Amend],
            ),
            (task(Verified).with_merge(MergeState::Merged), &[]),
            (
                task(Blocked),
                &[Complete, Unblock, Cancel, FollowUp, Reassign],
            ),
            (task(Canceled), &[Reopen]),
        ];
        for (from, expected) in cases {
            let accepted: Vec<_> = TRANSITIONS
                .into_iter()
                .filter(|transition| from.after(*transition).is_some())
                .collect();
            assert_eq!(accepted, *expected, "{from:?}");
        }
    }

    #[test]
    fn only_starting_new_work_counts_as_an_attempt() {
        check(task(Open), Start, task(Running).with_attempts(2));
        check(task(Running), Start, task(Running));
        check(
            task(Open).with_cause(AttemptCause::FollowUp),
            Start,
            task(Running).with_cause(AttemptCause::FollowUp),
        );
    }

    #[test]
    fn lost_work_is_redone_without_an_attempt_unless_it_is_lost_again() {
        let lost = |state| task(state).with_cause(AttemptCause::WorkLost);
        check(task(Checking), Redo, lost(Open));
        check(lost(Open), Start, lost(Running));
        check(
            lost(Checking),
            Redo,
            task(Open).with_cause(AttemptCause::Retry),
        );
    }

    #[test]
    fn a_failure_reopens_a_task_until_its_attempts_run_out() {
        for (from, transition, cause) in [
            (Running, Fail, AttemptCause::Retry),
            (Checking, Fail, AttemptCause::Retry),
            (Completed, Reject, AttemptCause::Rejected),
        ] {
            check(task(from), transition, task(Open).with_cause(cause));
            check(
                task(from).with_attempts(MAX_ATTEMPTS),
                transition,
                task(Blocked).with_attempts(MAX_ATTEMPTS),
            );
        }
    }

    #[test]
    fn unblocking_reassigning_and_reopening_reset_the_attempts() {
        for (from, transition, cause) in [
            (Blocked, Unblock, AttemptCause::Unblocked),
            (Blocked, FollowUp, AttemptCause::Unblocked),
            (Running, Reassign, AttemptCause::Reassigned),
            (Canceled, Reopen, AttemptCause::Reopened),
        ] {
            check(
                task(from),
                transition,
                task(Open).with_cause(cause).with_attempts(0),
            );
        }
    }

    #[test]
    fn verifying_queues_the_merge_only_if_it_is_automatic() {
        let queued = task(Verified).with_merge(MergeState::Queued);
        let unmerged = task(Verified).with_merge(MergeState::Unmerged);
        check(
            task(Completed).with_merge(MergeState::Pending),
            Verify,
            queued,
        );
        check(
            task(Completed).with_merge(MergeState::Unmerged),
            Verify,
            unmerged,
        );
        check(unmerged, Merge, queued);
    }

    #[test]
    fn a_stalled_task_resumes_at_the_step_that_stalled() {
        let submit_stalled = task(Blocked).with_cause(AttemptCause::SubmitRefused);
        check(task(Checking), Stall, submit_stalled);
        check(
            submit_stalled,
            Unblock,
            task(Checking).with_cause(AttemptCause::Unblocked),
        );

        let merge_stalled = task(Blocked)
            .with_cause(AttemptCause::Unmerged)
            .with_merge(MergeState::Unmerged);
        check(
            task(Verified).with_merge(MergeState::Merging),
            Stall,
            merge_stalled,
        );
        check(
            merge_stalled,
            Unblock,
            task(Verified)
                .with_cause(AttemptCause::Unblocked)
                .with_merge(MergeState::Queued),
        );
    }

    #[test]
    fn a_conflict_stays_the_cause_after_unblocking() {
        let merging = task(Verified).with_merge(MergeState::Merging);
        let reopened = task(Open)
            .with_cause(AttemptCause::Conflict)
            .with_merge(MergeState::Unmerged);
        let blocked = reopened.with_state(Blocked).with_attempts(MAX_ATTEMPTS);
        check(merging, Conflict, reopened);
        check(merging.with_attempts(MAX_ATTEMPTS), Conflict, blocked);
        check(blocked, Unblock, reopened.with_attempts(0));
    }

    #[test]
    fn every_transition_makes_a_legal_merge_state_change() {
        let mut tasks = vec![
            task(Blocked)
                .with_cause(AttemptCause::Unmerged)
                .with_merge(MergeState::Merged),
        ];
        for &state in TaskState::ALL {
            tasks.push(task(state));
            tasks.extend(
                MergeState::ALL
                    .iter()
                    .map(|&merge_state| task(state).with_merge(merge_state)),
            );
        }
        for from in tasks {
            for to in TRANSITIONS
                .into_iter()
                .filter_map(|transition| from.after(transition))
            {
                assert!(
                    merge_state::is_legal_change(from.merge_state, to.merge_state),
                    "{from:?} to {to:?}"
                );
            }
        }
    }
}
