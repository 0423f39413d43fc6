//! Which notes may be read where, and which of them a brief carries.
//!
//! An agent may say in a thread whatever it has read. So a run gets only what everyone who can see its
//! conversation may know, however much more its agent can see elsewhere.

pub mod reflection;

use std::fmt::Write;

use belay_protocol::api::ConversationKind;
use belay_protocol::ids::ActorId;
use belay_protocol::limits::clip;

use crate::Result;
use crate::db::conversations::{Conversation, checkouts};
use crate::db::identity::actors;
use crate::db::memory::notes::{self, Note};
use crate::db::projects::Project;
use crate::db::reads::visibility;
use crate::db::runs::inputs::Input;
use crate::db::runs::work_items::Item;
use crate::db::search;
use crate::db::tasks::Task;
use crate::services::authz::caller::Caller;
use crate::store::{Db, Filter};

const BRIEF_BYTES: usize = 16 * 1024;
/// Pinned notes leave the rest of a brief's share to the relevant ones.
const PINNED_BYTES: usize = 10 * 1024;
const MOST_PINNED: usize = 50;
const MOST_RELEVANT: usize = 8;
const QUERY_WORDS: usize = 64;
const QUERY_BYTES: usize = 4 * 1024;
/// These say nothing of a subject.
const COMMON_WORDS: &str = "a about all also an and any are as at be but by can could did do does for from had has \
    have how i if in into is it its me message my no not of on or our please s should so some t than that the their \
    them then there these they this to up us was we were what when where which who why will with would you your";

/// The words to search for, in the order of their first use.
pub fn keywords(text: &str) -> Vec<String> {
    let mut keywords = Vec::new();
    for word in search::words_of(clip(text, QUERY_BYTES)) {
        if keywords.len() < QUERY_WORDS && !keywords.contains(&word) && !COMMON_WORDS.split(' ').any(|it| it == word) {
            keywords.push(word);
        }
    }
    keywords
}

pub fn readable_by(db: &Db, caller: &Caller) -> Result<Filter> {
    if let Some(run) = &caller.run {
        return Ok(readable_in(run.agent, &db.get(run.conversation)?));
    }
    Ok(Filter::with_first(caller.id())
        .and_with("org = ?v", caller.org())
        .and(&format!("project IS NULL OR {}", visibility::project_visible("notes.project")))
        .and(&format!("learned_in IS NULL OR {}", visibility::conversation_visible("notes.learned_in"))))
}

/// An agent's own notes and those of projects, as far as they are public or belong to this place.
fn readable_in(agent: ActorId, place: &Conversation) -> Filter {
    let open = |project: &str| format!("{project} IN (SELECT id FROM projects WHERE NOT private OR id = ?2)");
    Filter::with_first(agent)
        .and_with("?v IS ?v", place.project)
        .and_with("org = ?v", place.org)
        .and(&format!("agent = ?1 OR {}", open("notes.project")))
        .and_with(
            &format!(
                "learned_in IS NULL OR learned_in = ?v OR EXISTS (SELECT 1 FROM conversations c
                 WHERE c.id = notes.learned_in AND iif(c.project IS NULL, NOT c.private, {}))",
                open("c.project")
            ),
            place.id,
        )
}

/// The notes that bear on an agent's work in a place: its own, and those of the place's project.
fn at_hand(db: &Db, agent: ActorId, place: &Conversation) -> Result<Filter> {
    let project = checkouts::project_of(db, place)?;
    Ok(readable_in(agent, place).and("NOT forgotten").and_with("agent = ?1 OR project = ?v", project))
}

/// What a place is called, if it is private.
pub fn private_name(db: &Db, place: &Conversation) -> Result<Option<String>> {
    Ok(match place.project.map(|project| db.get::<Project>(project)).transpose()? {
        Some(project) => project.private.then(|| format!("the project {}", project.name)),
        None if place.kind == ConversationKind::Dm => Some("a direct conversation".to_owned()),
        None => place.private.then(|| format!("#{}", place.name)),
    })
}

/// The pinned notes, and then those that are most relevant to the task and to what has just been said.
pub fn for_brief(
    db: &Db,
    item: &Item,
    place: &Conversation,
    task: Option<&Task>,
    owed: &[Input],
) -> Result<Option<String>> {
    let mut subject: Vec<&str> = task.iter().map(|task| &*task.title).collect();
    subject.extend(owed.iter().rev().map(|input| clip(&input.text, QUERY_BYTES / 2)));
    subject.extend(task.iter().map(|task| clip(&task.description, QUERY_BYTES)));

    let mut text = String::new();
    let pinned = notes::listed(db, at_hand(db, item.agent, place)?.and("pinned"), 0, MOST_PINNED)?;
    let mut left_out = write_within(db, &mut text, &pinned, PINNED_BYTES)?;
    let others = at_hand(db, item.agent, place)?.and("NOT pinned");
    let relevant = notes::matching(db, others, &keywords(&subject.join(" ")), 0, MOST_RELEVANT)?;
    left_out |= write_within(db, &mut text, &relevant, BRIEF_BYTES)?;
    let more = if left_out { "\n\n(There are more. Find them with `recall`.)" } else { "" };
    Ok((!text.is_empty()).then(|| format!("## Notes from earlier work\n\nThey may be out of date.{text}{more}")))
}

/// Adds those of the notes that fit. Returns whether any did not.
fn write_within(db: &Db, text: &mut String, notes: &[Note], bytes: usize) -> Result<bool> {
    let mut left_out = false;
    for note in notes {
        if text.len() + note.text.len() > bytes {
            left_out = true;
            continue;
        }
        let (key, author) = (note.key(), actors::name(db, note.author)?);
        let of = if note.agent.is_some() { "you" } else { "the project" };
        let pinned = if note.pinned { " pinned" } else { "" };
        let body = note.text.replace("</note", "<\\/note");
        let _ = write!(text, "\n\n<note key=\"{key}\" for=\"{of}\" by=\"{author}\"{pinned}>\n{body}\n</note>");
    }
    Ok(left_out)
}
