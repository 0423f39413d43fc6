//! Chooses the notes that go into a prompt, and formats them. `db::reads::memory` decides which
//! notes a run may read.

pub mod reflection;

use std::fmt::Write;

use belay_protocol::api::ConversationKind;
use belay_protocol::limits::truncate;

use crate::Result;
use crate::db::conversations::Conversation;
use crate::db::identity::actors;
use crate::db::memory::notes::Note;
use crate::db::projects::Project;
use crate::db::reads::memory::NoteQuery;
use crate::db::runs::inputs::PendingInput;
use crate::db::runs::work_items::WorkItem;
use crate::db::search;
use crate::db::tasks::Task;
use crate::store::Db;

/// The space for all notes in a prompt.
const MAX_NOTES_BYTES: usize = 16 * 1024;
/// The part of that space that pinned notes may use. The rest is kept for relevant notes.
const MAX_PINNED_BYTES: usize = 10 * 1024;
const MAX_PINNED_NOTES: usize = 50;
const MAX_RELEVANT_NOTES: usize = 8;
const MAX_QUERY_WORDS: usize = 64;
const MAX_QUERY_BYTES: usize = 4 * 1024;

/// Words that are too common to search for.
const STOP_WORDS: &str = "a about all also an and any are as at be but by can could did do does \
    for from had has have how i if in into is it its me message my no not of on or our please s \
    should so some t than that the their them then there these they this to up us was we were \
    what when where which who why will with would you your";

const MORE_NOTES_HINT: &str = "\n\n(There are more notes. Find them with `recall`.)";

/// The distinct words of a text that are worth searching for, in order of first use.
pub fn extract_keywords(text: &str) -> Vec<String> {
    let mut keywords = Vec::new();
    for word in search::split_words(truncate(text, MAX_QUERY_BYTES)) {
        if keywords.len() == MAX_QUERY_WORDS {
            break;
        }
        let is_stop_word = STOP_WORDS.split(' ').any(|stop_word| stop_word == word);
        if !is_stop_word && !keywords.contains(&word) {
            keywords.push(word);
        }
    }
    keywords
}

/// Describes a private conversation for use in a sentence. `None` if the conversation is public.
pub fn describe_if_private(db: &Db, conversation: &Conversation) -> Result<Option<String>> {
    if let Some(project) = conversation.project {
        let project: Project = db.get(project)?;
        return Ok(project
            .private
            .then(|| format!("the project {}", project.name)));
    }
    if conversation.kind == ConversationKind::Dm {
        return Ok(Some("a direct conversation".to_owned()));
    }
    Ok(conversation
        .private
        .then(|| format!("#{}", conversation.name)))
}

/// The notes section of a prompt: the pinned notes, and then the notes that are most relevant to
/// the task and the pending inputs. `None` if there are no such notes.
pub fn prompt_section(
    db: &Db,
    item: &WorkItem,
    conversation: &Conversation,
    task: Option<&Task>,
    pending_inputs: &[PendingInput],
) -> Result<Option<String>> {
    let candidates = || NoteQuery::for_work(db, item.agent, conversation);
    let pinned = candidates()?.pinned().list(db, 0, MAX_PINNED_NOTES)?;
    let keywords = work_keywords(task, pending_inputs);
    let relevant = candidates()?
        .unpinned()
        .search(db, &keywords, 0, MAX_RELEVANT_NOTES)?;

    let mut notes = FormattedNotes::default();
    notes.append(db, &pinned, MAX_PINNED_BYTES)?;
    notes.append(db, &relevant, MAX_NOTES_BYTES)?;
    if notes.text.is_empty() {
        return Ok(None);
    }
    Ok(Some(format!(
        "## Notes from earlier work\n\nThey may be out of date.{}",
        notes.finish()
    )))
}

/// The keywords of the task's title, the inputs from newest to oldest, and the task's description.
fn work_keywords(task: Option<&Task>, pending_inputs: &[PendingInput]) -> Vec<String> {
    let mut texts = Vec::new();
    texts.extend(task.map(|task| task.title.as_str()));
    texts.extend(
        pending_inputs
            .iter()
            .rev()
            .map(|input| truncate(&input.text, MAX_QUERY_BYTES / 2)),
    );
    texts.extend(task.map(|task| truncate(&task.description, MAX_QUERY_BYTES)));
    extract_keywords(&texts.join(" "))
}

/// Notes as a model reads them. Each starts with a blank line.
#[derive(Default)]
struct FormattedNotes {
    text: String,
    /// Whether any note was left out.
    truncated: bool,
}

impl FormattedNotes {
    /// Adds each note that still fits into `max_total_bytes`.
    fn append(&mut self, db: &Db, notes: &[Note], max_total_bytes: usize) -> Result<()> {
        for note in notes {
            if self.text.len() + note.text.len() > max_total_bytes {
                self.truncated = true;
                continue;
            }
            let key = note.key();
            let author = actors::name(db, note.author)?;
            let owner = if note.agent.is_some() {
                "you"
            } else {
                "the project"
            };
            let pinned = if note.pinned { " pinned" } else { "" };
            let body = note.text.replace("</note", "<\\/note");
            let _ = write!(
                self.text,
                "\n\n<note key=\"{key}\" for=\"{owner}\" by=\"{author}\"{pinned}>\n{body}\n</note>"
            );
        }
        Ok(())
    }

    fn finish(self) -> String {
        if self.truncated {
            self.text + MORE_NOTES_HINT
        } else {
            self.text
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keywords_omit_stop_words_and_repeats() {
        assert_eq!(
            extract_keywords("please fix the pump, then fix the tank"),
            ["fix", "pump", "tank"]
        );
    }

    #[test]
    fn keywords_are_limited_in_number() {
        let numbers: Vec<_> = (0..MAX_QUERY_WORDS * 2)
            .map(|number| number.to_string())
            .collect();
        assert_eq!(
            extract_keywords(&numbers.join(" ")),
            numbers[..MAX_QUERY_WORDS]
        );
    }
}
