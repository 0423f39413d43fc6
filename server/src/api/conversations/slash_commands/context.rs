//! The context of one slash command, and the agents that the command applies to.

use belay_protocol::ids::ActorId;

use crate::db::agents::{self, Agent};
use crate::db::conversations::{Conversation, members};
use crate::db::runs::work_items::{self, WorkItem};
use crate::db::tasks::Task;
use crate::services::authz::access;
use crate::services::authz::caller::Caller;
use crate::services::resolve;
use crate::store::Tx;
use crate::{Error, Result};

pub struct CommandContext<'a> {
    pub tx: &'a Tx<'a>,
    pub caller: &'a Caller,
    pub conversation: &'a Conversation,
    /// The task whose thread the conversation is.
    pub task: Option<Task>,
    /// The name that follows the command.
    pub target: Option<String>,
}

impl CommandContext<'_> {
    fn assignee(&self) -> Option<ActorId> {
        self.task.as_ref()?.assignee
    }

    /// The named agent, or else every agent that takes part in the conversation, the assignee first.
    pub fn target_agents(&self) -> Result<Vec<Agent>> {
        let tx = self.tx;
        if let Some(name) = &self.target {
            return Ok(vec![resolve::agent(tx, self.caller, name)?]);
        }
        let conversation = self.conversation.id;
        let mut participants = Vec::new();
        participants.extend(self.assignee());
        participants.extend(
            work_items::list_unfinished_in_conversation(tx, conversation)?
                .iter()
                .map(|item| item.agent),
        );
        participants.extend(members::list(tx, conversation)?);
        participants.extend(
            work_items::find_latest_in_conversation(tx, conversation)?.map(|item| item.agent),
        );

        let mut targets: Vec<Agent> = Vec::new();
        for actor in participants {
            if targets.iter().all(|agent| agent.id != actor)
                && let Some(agent) = agents::find(tx, actor)?
                && agent.worker.is_some()
            {
                targets.push(agent);
            }
        }
        Ok(targets)
    }

    /// The one agent that the command applies to, which the caller must be allowed to direct. If
    /// several agents take part in a task's thread, this is the assignee.
    pub fn single_target_agent(&self) -> Result<Agent> {
        let mut agents = self.target_agents()?;
        if agents.is_empty() {
            return Err(Error::conflict(
                "No agent takes part in this conversation. Name one after the command.",
            ));
        }
        if agents.len() > 1 && Some(agents[0].id) != self.assignee() {
            let names: Vec<_> = agents
                .iter()
                .map(|agent| format!("@{}", agent.name))
                .collect();
            let message = format!(
                "Name one of these agents after the command: {}.",
                names.join(", ")
            );
            return Err(Error::invalid_input(message));
        }
        let agent = agents.swap_remove(0);
        access::require_can_direct(self.tx, &self.caller.actor, &agent)?;
        Ok(agent)
    }

    /// The agent's latest unfinished work item in the conversation.
    pub fn find_unfinished_item(&self, agent: ActorId) -> Result<Option<WorkItem>> {
        let items = work_items::list_unfinished_in_conversation(self.tx, self.conversation.id)?;
        Ok(items.into_iter().rfind(|item| item.agent == agent))
    }
}
