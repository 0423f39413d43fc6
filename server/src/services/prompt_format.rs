//! Formats messages, files, quoted text and task results for a model to read.

use std::fmt::Write;

use belay_protocol::api::MessageKind;
use belay_protocol::ids::ConversationId;
use belay_protocol::limits::truncate;

use crate::Result;
use crate::db::conversations::messages::Message;
use crate::db::files::{self, File};
use crate::db::identity::actors;
use crate::db::runs::Run;
use crate::db::tasks::Task;
use crate::services::validate::SERVER_NAME;
use crate::store::Db;

/// The limit for a quoted summary, reason or description. The description of the task that a run
/// works on or reviews is never truncated.
const MAX_QUOTE_BYTES: usize = 16 * 1024;
/// Shared equally by the summaries and reasons in one list of tasks.
const MAX_TASK_LIST_QUOTE_BYTES: usize = 4 * MAX_QUOTE_BYTES;

/// Appends `prefix` and `quote` as a new paragraph, unless the quote is missing or blank.
pub fn append_quote(text: &mut String, prefix: &str, quote: Option<&str>) {
    if let Some(quote) = quote
        && !quote.trim().is_empty()
    {
        let _ = write!(
            text,
            "\n\n{prefix}{}",
            truncate_with_ellipsis(quote, MAX_QUOTE_BYTES)
        );
    }
}

pub fn truncate_with_ellipsis(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        text.to_owned()
    } else {
        format!("{} […]", truncate(text, max_bytes))
    }
}

/// Replaces the `<` of each opening or closing tag whose name starts with one of `names`. The length
/// in characters stays the same.
pub fn escape_tags(text: &str, names: &[&str]) -> String {
    let is_tag = |rest: &str| {
        let tag = rest
            .trim_start_matches(|character: char| character == '/' || character.is_whitespace());
        names.iter().any(|name| {
            tag.get(..name.len())
                .is_some_and(|start| start.eq_ignore_ascii_case(name))
        })
    };
    text.char_indices()
        .map(|(index, character)| {
            if character == '<' && is_tag(&text[index + 1..]) {
                '‹'
            } else {
                character
            }
        })
        .collect()
}

/// Wraps a message in a `<message>` tag. A closing tag in the body is escaped, so that the body
/// cannot imitate a message from someone else.
pub fn format_message(db: &Db, message: &Message) -> Result<String> {
    let author = actors::maybe_name(db, message.author)?.unwrap_or_else(|| SERVER_NAME.to_owned());
    let kind = if message.kind == MessageKind::Text {
        String::new()
    } else {
        format!(" kind=\"{}\"", message.kind)
    };
    let body = message.body.replace("</message", "<\\/message");
    let files = format_file_list(&files::list_for_message(db, message.id)?);
    Ok(format!(
        "<message from=\"{author}\"{kind}>\n{body}{files}\n</message>"
    ))
}

/// One line for each file, and a line on how to download them. Empty if there are no files.
pub fn format_file_list(files: &[File]) -> String {
    let mut text = String::new();
    for file in files {
        let name = file
            .name
            .replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('"', "&quot;");
        let _ = write!(
            text,
            "\n<file id=\"{}\" name=\"{name}\" bytes=\"{}\"/>",
            file.id, file.size
        );
    }
    if !files.is_empty() {
        text += "\n(To get a file, call `download_file` with its id.)";
    }
    text
}

/// Formats an input that arrives in the middle of a run.
pub fn format_mid_run_input(text: &str, conversation: ConversationId, run: &Run) -> String {
    if conversation == run.conversation {
        return text.to_owned();
    }
    format!(
        "This comes from another conversation. Answer it with `post_message`, with `conversation` \
         set to `{conversation}`, and then continue your work.\n\n{text}"
    )
}

/// The input that wakes an agent that waited for these tasks.
pub fn format_task_results(tasks: &[Task]) -> String {
    format!(
        "Here is the current state of the tasks that you waited for.{}",
        format_task_states(tasks)
    )
}

/// A heading with each task's state, followed by its summary if it is done, or else its reason.
pub fn format_task_states(tasks: &[Task]) -> String {
    let max_bytes = MAX_QUOTE_BYTES.min(MAX_TASK_LIST_QUOTE_BYTES / tasks.len().max(1));
    let mut text = String::new();
    for task in tasks {
        let _ = write!(
            text,
            "\n\n### {} is {}: {}",
            task.key(),
            task.state,
            task.title
        );
        let details = if task.is_done() {
            &task.summary
        } else {
            &task.reason
        };
        if let Some(details) = details {
            append_quote(
                &mut text,
                "",
                Some(&truncate_with_ellipsis(details, max_bytes)),
            );
        }
    }
    text
}
