//! Builds the views of a work item and of a run's current step.

use belay_protocol::api::{self, ConversationKind, Step};
use belay_protocol::ids::ActorId;

use crate::Result;
use crate::db::conversations::Conversation;
use crate::db::identity::actors;
use crate::db::runs::Run;
use crate::db::runs::work_items::WorkItem;
use crate::services::conversation_info;
use crate::services::scheduler::waiting;
use crate::store::Db;

pub fn step(db: &Db, run: &Run) -> Result<Step> {
    Ok(Step {
        agent: actors::name(db, run.agent)?,
        task: run.task_key.clone(),
        conversation: run.conversation,
        tool: run.step_tool.clone(),
        text: run.step_text.clone(),
        started_at: run.started_at,
        last_output_at: run.last_output_at,
    })
}

pub fn work_item_view(db: &Db, viewer: ActorId, item: &WorkItem) -> Result<api::WorkItem> {
    let conversation: Conversation = db.get(item.conversation)?;
    let (name, topic) = conversation_info::title(db, &conversation, item.agent)?;
    Ok(api::WorkItem {
        id: item.id,
        kind: item.kind,
        state: item.state,
        task: item.task_key.clone(),
        conversation: item.conversation,
        title: match conversation.kind {
            ConversationKind::Channel => format!("#{name}"),
            ConversationKind::Dm => format!("@{name}"),
            ConversationKind::Task | ConversationKind::Issue | ConversationKind::Reflection => {
                topic
            }
        },
        waiting: waiting::for_item(db, viewer, item)?,
        created_at: item.created_at,
    })
}
