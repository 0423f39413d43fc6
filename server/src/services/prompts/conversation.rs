//! The opening and closing of the prompt for replying in a channel, a direct conversation or a
//! thread.

use belay_protocol::api::ConversationKind;

use super::SessionStart;
use crate::Result;
use crate::db::conversations::Conversation;
use crate::db::runs::work_items::WorkItem;
use crate::db::{issues, tasks};
use crate::services::conversation_info;
use crate::services::prompt_format::append_quote;
use crate::store::Db;

pub const CLOSING: &str = "The last text of your turn is posted as your reply.";

pub fn opening(
    db: &Db,
    item: &WorkItem,
    conversation: &Conversation,
    session: SessionStart,
) -> Result<String> {
    let (name, topic) = conversation_info::title(db, conversation, item.agent)?;
    let mut text = match conversation.kind {
        ConversationKind::Channel => format!("You are asked to reply in the channel #{name}."),
        ConversationKind::Dm => format!("You are in a direct conversation with {name}."),
        ConversationKind::Reflection => format!("You are asked to reply in this thread: {topic}"),
        kind @ (ConversationKind::Task | ConversationKind::Issue) => {
            format!("You are asked to reply in the thread of the {kind} {name}: {topic}")
        }
    };
    if session == SessionStart::Resumed {
        text += " Continue from where you stopped.";
    } else if let Some(task) = tasks::by_key(db, item.org, &name)?
        && task.conversation == conversation.id
    {
        append_quote(&mut text, "", Some(&task.description));
    } else if let Some(issue) = issues::by_key(db, item.org, &name)?
        && issue.conversation == conversation.id
    {
        append_quote(&mut text, "", Some(&issue.description));
    }
    Ok(text)
}
