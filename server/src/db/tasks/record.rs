//! The task record, and what can be derived from it without a query.

use belay_protocol::api::{Landing, Priority, TaskState};
use belay_protocol::events::Event;
use belay_protocol::ids::{
    ActorId, ChainId, ConversationId, IssueId, OrgId, ProjectId, TaskId, TeamId,
};
use belay_protocol::time::Time;

use super::lifecycle::{Cause, Change, TaskProgress};
use crate::domain_events::Initiator;
use crate::store::{Json, Scope, Tx, record};

record! {
    Task in "tasks" {
        id: TaskId,
        org: OrgId,
        number: i64,
        project: ProjectId,
        conversation: ConversationId,
        issue: Option<IssueId>,
        state: TaskState,
        cause: Cause,
        creator: ActorId,
        assignee: Option<ActorId>,
        team: Option<TeamId>,
        /// The wake budget that the task was assigned under.
        chain: Option<ChainId>,
        /// That budget was exhausted at the time, so the task waits for it to be renewed.
        chain_held: bool,
        reviewer: Option<ActorId>,
        completer: Option<ActorId>,
        verifier: Option<ActorId>,
        priority: Priority,
        labels: Json<Vec<String>>,
        attempts: u32,
        max_attempts: u32,
        /// The merge state. `None` if there is no commit to merge.
        landing: Option<Landing>,
        /// Overrides the project's check.
        check_command: Option<String>,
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

    pub fn can(&self, transition: Change) -> bool {
        self.progress().after(transition).is_some()
    }

    /// Whether the result is ready for whatever waits for it. The task must be verified, or
    /// completed with no reviewer, and have no merge still to come.
    pub fn is_done(&self) -> bool {
        let accepted = self.state == TaskState::Verified
            || (self.state == TaskState::Completed && self.reviewer.is_none());
        accepted
            && matches!(
                self.landing,
                None | Some(Landing::Unmerged | Landing::Merged)
            )
    }

    pub(super) fn progress(&self) -> TaskProgress {
        let &Self {
            state,
            cause,
            attempts,
            max_attempts,
            landing,
            ..
        } = self;
        TaskProgress {
            state,
            cause,
            attempts,
            max_attempts,
            merge_state: landing,
        }
    }

    pub(super) fn publish(&self, tx: &Tx, initiator: Initiator, event: Event) {
        tx.publish(initiator, self.org, Scope::Project(self.project), event);
    }
}

pub fn key(number: i64) -> String {
    format!("T{number}")
}
