//! A task's row, and what can be read off it.

use belay_protocol::api::{Landing, Priority, TaskState};
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, ChainId, ConversationId, IssueId, OrgId, ProjectId, TaskId, TeamId};
use belay_protocol::time::Time;

use super::lifecycle::{Cause, Change, Progress};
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
        /// The chain that it was assigned in, and whether that was spent by then.
        chain: Option<ChainId>,
        chain_held: bool,
        reviewer: Option<ActorId>,
        completer: Option<ActorId>,
        verifier: Option<ActorId>,
        priority: Priority,
        labels: Json<Vec<String>>,
        attempts: u32,
        max_attempts: u32,
        landing: Option<Landing>,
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

    pub fn can(&self, change: Change) -> bool {
        self.progress().after(change).is_some()
    }

    /// Whether whoever waits for its result can have it: verified, or completed with no reviewer, and merged
    /// if it is to be.
    pub fn is_done(&self) -> bool {
        (self.state == TaskState::Verified || (self.state == TaskState::Completed && self.reviewer.is_none()))
            && matches!(self.landing, None | Some(Landing::Unmerged | Landing::Merged))
    }

    pub fn progress(&self) -> Progress {
        let &Self { state, cause, attempts, max_attempts, landing, .. } = self;
        Progress { state, cause, attempts, max_attempts, landing }
    }

    pub fn publish(&self, tx: &Tx, initiator: Initiator, event: Event) {
        tx.publish(initiator, self.org, Scope::Project(self.project), event);
    }
}

pub fn key(number: i64) -> String {
    format!("T{number}")
}
