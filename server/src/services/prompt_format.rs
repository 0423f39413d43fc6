//! Other people's words, messages and results, as a model reads them.

use std::fmt::Write;

use belay_protocol::api::MessageKind;
use belay_protocol::limits::clip;

use crate::Result;
use crate::db::conversations::messages::Message;
use crate::db::files::{self, File};
use crate::db::identity::actors;
use crate::db::runs::Run;
use crate::db::runs::inputs::Input;
use crate::db::tasks::Task;
use crate::services::validate::SERVER_NAME;
use crate::store::Db;

/// Of a summary, a reason or a description that is not the work's own.
const QUOTE_BYTES: usize = 16 * 1024;

pub fn quote(text: &mut String, lead: &str, words: Option<&str>) {
    if let Some(words) = words.filter(|words| !words.trim().is_empty()) {
        let _ = write!(text, "\n\n{lead}{}", shortened(words, QUOTE_BYTES));
    }
}

pub fn shortened(text: &str, bytes: usize) -> String {
    if text.len() <= bytes { text.to_owned() } else { format!("{} […]", clip(text, bytes)) }
}

/// A message as a model reads it. Its text cannot close the tag, and so cannot pose as someone else's.
pub fn message(db: &Db, message: &Message) -> Result<String> {
    let author = actors::maybe_name(db, message.author)?.unwrap_or_else(|| SERVER_NAME.to_owned());
    let kind = if message.kind == MessageKind::Text { String::new() } else { format!(" kind=\"{}\"", message.kind) };
    let body = message.body.replace("</message", "<\\/message");
    let files = listed(&files::of_message(db, message.id)?);
    Ok(format!("<message from=\"{author}\"{kind}>\n{body}{files}\n</message>"))
}

/// A line for each file, and how to get one. Nothing if there are none.
pub fn listed(files: &[File]) -> String {
    let line = |file: &File| {
        let name = file.name.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;");
        format!("\n<file id=\"{}\" name=\"{name}\" bytes=\"{}\"/>", file.id, file.size)
    };
    let lines: String = files.iter().map(line).collect();
    if lines.is_empty() { lines } else { lines + "\n(Fetch a file by its id, with `download_file`.)" }
}

/// An input that arrives in the middle of a run.
pub fn interjection(input: &Input, run: &Run) -> String {
    if input.conversation == run.conversation {
        return input.text.clone();
    }
    format!(
        "This comes from another conversation. Answer it with `post_message`, with `conversation` set to `{}`, \
         and then go on with your work.\n\n{}",
        input.conversation, input.text
    )
}

/// What an agent that waited for these tasks is woken with.
pub fn results(tasks: &[Task]) -> String {
    format!("The tasks that you waited for now stand like this.{}", standings(tasks))
}

pub fn standings(tasks: &[Task]) -> String {
    let mut text = String::new();
    let share = QUOTE_BYTES * 4 / tasks.len().max(4);
    for task in tasks {
        let _ = write!(text, "\n\n### {} is {}: {}", task.key(), task.state, task.title);
        let words = if task.is_done() { &task.summary } else { &task.reason };
        quote(&mut text, "", words.as_deref().map(|words| shortened(words, share)).as_deref());
    }
    text
}
