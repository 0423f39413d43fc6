//! Reflection: an agent reads what has happened to its tasks, and brings its notes up to date.
//!
//! Each reflection covers one project, in a conversation of that project, so that what is private stays so. A timer
//! exists only while there is something new.

use std::time::Duration;

use belay_protocol::api::{ConversationKind, Lifecycle, Priority, WorkKind, WorkState};
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, ProjectId, WorkItemId};
use belay_protocol::worker as wire;

use crate::Result;
use crate::db::agents::Agent;
use crate::db::conversations::{self, Conversation, messages, wake_budgets};
use crate::db::memory::notes;
use crate::db::memory::reflections::{self, Reflection};
use crate::db::projects;
use crate::db::reads::visibility;
use crate::db::runs::sessions::{self, Next};
use crate::db::runs::work_items::{self, Item};
use crate::db::runs::{Run, RunState};
use crate::db::spending::usage;
use crate::db::timers::{self, Timer};
use crate::domain_events::Initiator;
use crate::services::messaging::delivery;
use crate::services::{memory, run_control};
use crate::store::{Db, Scope, Tx};

const NOTES_BYTES: usize = 48 * 1024;
const MOST_NOTES: usize = 200;

pub const CLOSING: &str = "Bring the notes up to date with `remember`, `revise_note` and `forget_note`: keep what \
    will help with later tasks, merge notes on one subject, and drop what has proved wrong. Do no other work. Then \
    end your turn with a line on what you changed.";

/// Sets the timer if the agent reflects by itself and has something to reflect on.
pub fn arm(tx: &Tx, agent: ActorId) -> Result<()> {
    let settings = reflections::settings(tx, agent)?;
    if settings.enabled && !reflections::news(tx, agent)?.is_empty() {
        timers::set_once(tx, Timer::Reflect(agent), tx.now + Duration::from_secs(settings.after_seconds.into()))?;
    }
    Ok(())
}

pub fn changed(tx: &Tx, initiator: Initiator, agent: &Agent) {
    tx.publish(initiator, agent.org, Scope::Org, Event::ReflectionChanged { agent: agent.name.clone() });
}

/// Queues a reflection for each project with news, behind all other work. Returns the projects that now have one.
pub fn queue(tx: &Tx, initiator: Initiator, agent: &Agent) -> Result<Vec<ProjectId>> {
    timers::clear(tx, Timer::Reflect(agent.id))?;
    let mut queued = Vec::new();
    for news in reflections::news(tx, agent.id)? {
        if agent.lifecycle == Lifecycle::Archived || !visibility::can_see_project(tx, agent.id, news.project)? {
            continue;
        }
        queued.push(news.project);
        let place = place_of(tx, initiator, agent, news.project)?;
        if work_items::unfinished_in(tx, place.id)?.iter().any(|item| item.kind == WorkKind::Reflection) {
            continue;
        }
        let item = Item {
            kind: WorkKind::Reflection,
            rank: work_items::task_rank(Priority::Low) + 1,
            ..delivery::talk_item(tx, agent.id, &place, wake_budgets::begin(tx, initiator, agent.org, place.id)?)?
        };
        work_items::queue(tx, initiator, &item)?;
        let (project, through) = (news.project, news.last);
        reflections::begin(tx, &Reflection { item: item.id, agent: agent.id, project, through, tokens: 0 })?;
        sessions::set_next(tx, agent.id, place.id, Next::Reset)?;
        changed(tx, initiator, agent);
    }
    Ok(queued)
}

fn place_of(tx: &Tx, initiator: Initiator, agent: &Agent, project: ProjectId) -> Result<Conversation> {
    let (kind, name) = (ConversationKind::Reflection, format!("{} {project}", agent.id));
    if let Some(place) = conversations::by_name(tx, agent.org, kind, &name)? {
        return Ok(place);
    }
    let place = Conversation { project: Some(project), ..Conversation::new(agent.org, kind, name, agent.id) };
    conversations::create(tx, initiator, &place).map(|()| place)
}

/// One that failed uses its lessons up too, or they would fail the next.
pub fn ended(tx: &Tx, item: WorkItemId, how: WorkState) -> Result<()> {
    let Some(reflection) = reflections::of_item(tx, item)? else { return Ok(()) };
    if matches!(how, WorkState::Done | WorkState::Failed) {
        reflections::use_up_lessons(tx, &reflection)?;
    }
    changed(tx, Initiator::System, &tx.get(reflection.agent)?);
    timers::clear(tx, Timer::Reflect(reflection.agent))?;
    arm(tx, reflection.agent)
}

/// Counts what a run used, if it is a reflection, and ends it at its budget.
pub fn charge(tx: &Tx, run: &Run, used: &wire::Usage) -> Result<()> {
    let Some(reflection) = reflections::of_item(tx, run.item)? else { return Ok(()) };
    let tokens = usage::tokens(used);
    reflections::charge(tx, run.item, tokens)?;
    let budget = reflections::settings(tx, run.agent)?.token_budget;
    if run.state == RunState::Working && reflection.tokens.saturating_add(tokens) >= budget.into() {
        let notice =
            format!("The reflection was stopped at its budget of {budget} tokens. The notes that it saved stay.");
        messages::notice(tx, Initiator::System, run.conversation, notice)?;
        run_control::stop(tx, Initiator::System, run.id, WorkState::Failed)?;
    }
    Ok(())
}

pub fn opening(db: &Db, item: &Item, place: &Conversation) -> Result<String> {
    let reflection: Option<Reflection> = reflections::of_item(db, item.id)?;
    let lessons = reflection.map(|it| reflections::lessons(db, &it)).transpose()?.unwrap_or_default().join("\n\n");
    let project = place.project.map(|project| projects::name(db, project)).transpose()?.unwrap_or_default();
    let mut text = String::new();
    let notes = notes::listed(db, memory::at_hand(db, item.agent, place)?, 0, MOST_NOTES)?;
    if memory::write_within(db, &mut text, &notes, NOTES_BYTES)? || notes.len() == MOST_NOTES {
        text += "\n\n(There are more. Find them with `recall`.)";
    }
    Ok(format!(
        "Reflect on your work in the project {project}.\n\n## Since your last reflection\n\n{lessons}\n\n\
         ## The notes as they are{}",
        if text.is_empty() { "\n\nThere are none yet." } else { &text }
    ))
}
