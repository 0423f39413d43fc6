//! The moves of a task, as a pure table. `tasks::apply` stores the result.

use belay_protocol::api::{Landing, TaskState};
use belay_protocol::string_enum;

string_enum! {
    /// Why a task last became open. It decides what the next brief says, and whether starting counts as an attempt.
    Cause {
        New = "new",
        Retry = "retry",
        Rejected = "rejected",
        FollowUp = "follow_up",
        Reassigned = "reassigned",
        Unblocked = "unblocked",
        Reopened = "reopened",
        /// It does not merge with its base branch, or fails the check once merged.
        Conflict = "conflict",
        /// It is blocked while being checked, by something outside the work. Unblocking goes on from there.
        Unsealed = "unsealed",
        /// The same, while being merged.
        Unmerged = "unmerged",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Start,
    Complete,
    Verify,
    Reject,
    Fail,
    Block,
    Unblock,
    Cancel,
    Reopen,
    FollowUp,
    Reassign,
    /// Its result is sealed.
    Pass,
    /// Something outside the work keeps it from being sealed or merged.
    Stall,
    /// A person asks for the merge.
    Merge,
    Conflict,
}

impl Change {
    /// Completes "it cannot be …".
    pub fn participle(self) -> &'static str {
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
            Self::Reassign => "assigned",
            Self::Pass => "passed",
            Self::Stall => "held up",
            Self::Merge => "merged",
            Self::Conflict => "sent back",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    pub state: TaskState,
    pub cause: Cause,
    pub attempts: u32,
    pub max_attempts: u32,
    pub landing: Option<Landing>,
}

impl Progress {
    /// A completion gives `checking`. Where there is nothing to seal, `Pass` follows at once.
    pub fn after(self, change: Change) -> Option<Self> {
        use {Change::*, TaskState::*};
        let to = |state| Self { state, ..self };
        // Whatever was to be merged is not the result any more.
        let back = |state| Self { state, landing: self.landing.map(|_| Landing::Unmerged), ..self };
        let again = |cause| Self { cause, ..back(Open) };
        let afresh = |cause| Self { attempts: 0, ..again(cause) };
        let stalled = |cause, landing| Self { cause, landing, ..to(Blocked) };
        let queued = Self { landing: Some(Landing::Queued), ..to(Verified) };
        // Leaving a stall forgets it.
        let resumed = |next| Self { cause: Cause::Unblocked, ..next };
        let spent = self.attempts >= self.max_attempts;
        let landing = matches!(self.landing, Some(Landing::Queued | Landing::Merging | Landing::PullRequest));
        let mergeable = matches!(self.landing, Some(Landing::Unmerged | Landing::Pending));
        Some(match (self.state, change) {
            (Verified, _) if self.landing == Some(Landing::Merged) => return None,
            (Open, Start) if self.cause == Cause::FollowUp => to(Running),
            (Open, Start) => Self { attempts: self.attempts + 1, ..to(Running) },
            // A run that resumes after a question, a stop or a fault goes on with the same attempt.
            (Running, Start) => self,
            (Open | Running, Complete) => back(Checking),
            (Blocked, Complete) => resumed(back(Checking)),
            (Checking, Pass) => to(Completed),
            (Completed, Verify) if self.landing == Some(Landing::Pending) => queued,
            (Completed, Verify) => to(Verified),
            (Completed | Verified, Merge) if mergeable => queued,
            (Verified, Reject | Conflict | Stall) if !landing => return None,
            (Running | Checking, Fail) | (Completed | Verified, Reject) if spent => back(Blocked),
            (Verified, Conflict) if spent => Self { cause: Cause::Conflict, ..back(Blocked) },
            (Running | Checking, Fail) => again(Cause::Retry),
            (Completed | Verified, Reject) => again(Cause::Rejected),
            (Verified, Conflict) => again(Cause::Conflict),
            (Checking | Completed, FollowUp) => again(Cause::FollowUp),
            (Open | Running | Checking, Block) => to(Blocked),
            (Checking, Stall) => stalled(Cause::Unsealed, self.landing),
            (Verified, Stall) => stalled(Cause::Unmerged, Some(Landing::Unmerged)),
            (Blocked, Unblock) if self.cause == Cause::Unsealed => resumed(to(Checking)),
            (Blocked, Unblock | Merge) if self.cause == Cause::Unmerged => resumed(queued),
            (Blocked, Unblock | FollowUp) if self.cause == Cause::Conflict => afresh(Cause::Conflict),
            (Blocked, Unblock | FollowUp) => afresh(Cause::Unblocked),
            (Open, Reassign) if self.cause == Cause::New => self,
            (Open | Running | Checking | Blocked | Completed, Reassign) => afresh(Cause::Reassigned),
            (Open | Running | Checking | Blocked | Completed | Verified, Cancel) => back(Canceled),
            (Canceled | Verified, Reopen) => afresh(Cause::Reopened),
            _ => return None,
        })
    }
}
