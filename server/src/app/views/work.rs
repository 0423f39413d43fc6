//! Work items, and what a run is doing.

use belay_protocol::api::{ConversationKind, Step, WorkItem};
use belay_protocol::ids::ActorId;

use crate::Result;
use crate::app::{places, waiting};
use crate::contexts::agents::runs::Run;
use crate::contexts::agents::work::Item;
use crate::contexts::conversations::Conversation;
use crate::contexts::identity::actors;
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

pub fn item(db: &Db, viewer: ActorId, item: &Item) -> Result<WorkItem> {
    let conversation: Conversation = db.get(item.conversation)?;
    let (name, topic) = places::title(db, &conversation, item.agent)?;
    Ok(WorkItem {
        id: item.id,
        kind: item.kind,
        state: item.state,
        task: item.task_key.clone(),
        conversation: item.conversation,
        title: match conversation.kind {
            ConversationKind::Channel => format!("#{name}"),
            ConversationKind::Dm => format!("@{name}"),
            ConversationKind::Task | ConversationKind::Issue | ConversationKind::Reflection => topic,
        },
        waiting: waiting::of_item(db, viewer, item)?,
        created_at: item.created_at,
    })
}
