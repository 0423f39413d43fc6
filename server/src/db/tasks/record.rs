//! The task record, and what can be derived from it without a query.

use belay_protocol::api::{Effort, MergeState, Priority, TaskState};
use belay_protocol::events::Event;
use belay_protocol::ids::{
    ActorId, ConversationId, IssueId, OrgId, ProjectId, TaskId, TeamId, WakeBudgetId,
};
use belay_protocol::string_enum;
use belay_protocol::time::Time;

use super::lifecycle::{AttemptCause, TaskProgress, TaskTransition};
use crate::domain_events::Initiator;
use crate::store::{Json, Scope, Tx, record};

string_enum! {
    /// Whether a person must approve the agent's implementation plan before any edit.
    PlanFirst {
        Off = "off",
        Unapproved = "unapproved",
        Approved = "approved",
    }
}

record! {
    Task in "tasks" {
        id: TaskId,
        org: OrgId,
        number: i64,
        project: ProjectId,
        conversation: ConversationId,
        issue: Option<IssueId>,
        state: TaskState,
        cause: AttemptCause,
        creator: ActorId,
        assignee: Option<ActorId>,
        team: Option<TeamId>,
        /// The wake budget that the task was assigned under.
        wake_budget as "chain": Option<WakeBudgetId>,
        /// That budget was exhausted at the time, so the task waits for it to be renewed.
        held_by_wake_budget as "chain_held": bool,
        reviewer: Option<ActorId>,
        completer: Option<ActorId>,
        verifier: Option<ActorId>,
        priority: Priority,
        /// Overrides the assignee's model.
        model: Option<String>,
        /// Overrides the assignee's effort.
        effort: Option<Effort>,
        labels: Json<Vec<String>>,
        plan_first: PlanFirst,
        attempts: u32,
        max_attempts: u32,
        /// The merge state. `None` if there is no commit to merge.
        merge_state as "landing": Option<MergeState>,
        /// Overrides the project's check.
        check_command: Option<String>,
        /// Overrides the project's base branch.
        base: Option<String>,
        /// The existing branch that the task continues.
        from_branch: Option<String>,
        /// The merged task that this one undoes.
        reverts: Option<TaskId>,
        created_at: Time,
        updated_at: Time,
        title: String,
        summary: Option<String>,
        reason: Option<String>,
        description: String,
    }
}

impl Task {
    pub fn key(&self) -> String {
        key(self.number)
    }

    pub fn can(&self, transition: TaskTransition) -> bool {
        self.progress().after(transition).is_some()
    }

    /// The number of the attempt that a run would work on if it started now.
    pub fn next_run_attempt(&self) -> u32 {
        let started = self.progress().after(TaskTransition::Start);
        started.map_or(self.attempts, |progress| progress.attempts)
    }

    pub fn status(&self) -> TaskStatus {
        TaskStatus {
            id: self.id,
            number: self.number,
            state: self.state,
            reviewer: self.reviewer,
            completer: self.completer,
            attempts: self.attempts,
            merge_state: self.merge_state,
        }
    }

    /// See [`TaskStatus::is_done`].
    pub fn is_done(&self) -> bool {
        self.status().is_done()
    }

    pub fn needs_assignee(&self) -> bool {
        self.needs_reviewer() && self.state != TaskState::Completed
    }

    pub fn needs_reviewer(&self) -> bool {
        !matches!(self.state, TaskState::Verified | TaskState::Canceled)
    }

    pub(super) fn progress(&self) -> TaskProgress {
        let &Self {
            state,
            cause,
            attempts,
            max_attempts,
            merge_state,
            ..
        } = self;
        TaskProgress {
            state,
            cause,
            attempts,
            max_attempts,
            merge_state,
        }
    }

    pub(super) fn publish(&self, tx: &Tx, initiator: Initiator, event: Event) {
        tx.publish(initiator, self.org, Scope::Project(self.project), event);
    }
}

record! {
    /// The part of a task that the tasks which wait for it depend on. It has no text, so hundreds
    /// are cheap to load.
    TaskStatus in "tasks" {
        id: TaskId,
        number: i64,
        state: TaskState,
        reviewer: Option<ActorId>,
        completer: Option<ActorId>,
        attempts: u32,
        merge_state as "landing": Option<MergeState>,
    }
}

impl TaskStatus {
    pub fn key(&self) -> String {
        key(self.number)
    }

    /// Whether the result is ready for whatever waits for it. The task must be verified, or
    /// completed with no reviewer, and have no merge still to come.
    pub fn is_done(&self) -> bool {
        let accepted = self.state == TaskState::Verified
            || (self.state == TaskState::Completed && self.reviewer.is_none());
        accepted
            && matches!(
                self.merge_state,
                None | Some(MergeState::Unmerged | MergeState::Merged)
            )
    }

    /// Whether the task's own work has failed, as opposed to stalling after it was completed.
    pub fn has_failed(&self) -> bool {
        self.state == TaskState::Blocked && self.completer.is_none()
    }

    /// Whether the task will make no progress unless a person acts.
    pub fn is_stuck(&self) -> bool {
        matches!(self.state, TaskState::Blocked | TaskState::Canceled)
    }
}

pub fn key(number: i64) -> String {
    format!("T{number}")
}
