//! Reflection: an agent reads the lessons from its tasks, and updates its notes.
//!
//! Each reflection covers one project and runs in a conversation of that project, so that private
//! information stays private. An agent has a reflection timer only while it has pending lessons.

use std::time::Duration;

use belay_protocol::api::{ConversationKind, Lifecycle, Priority, WorkKind, WorkState};
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, ProjectId, WorkItemId};
use belay_protocol::worker as wire;

use super::FormattedNotes;
use crate::Result;
use crate::db::agents::Agent;
use crate::db::conversations::{self, Conversation, messages, wake_budgets};
use crate::db::memory::reflections::{self, PendingLessons, Reflection};
use crate::db::projects;
use crate::db::reads::memory::NoteQuery;
use crate::db::reads::visibility;
use crate::db::runs::sessions::{self, NextLaunch};
use crate::db::runs::work_items::{self, WorkItem};
use crate::db::runs::{Run, RunState};
use crate::db::spending::usage;
use crate::db::timers::{self, Timer};
use crate::domain_events::Initiator;
use crate::services::messaging::delivery;
use crate::services::run_control;
use crate::store::{Db, Scope, Tx};

const MAX_NOTES_BYTES: usize = 48 * 1024;
const MAX_NOTES: usize = 200;

/// The last part of a reflection's prompt.
pub const CLOSING: &str = "Update the notes with `remember`, `revise_note` and `forget_note`. \
    Keep what will help with later tasks, merge notes on the same subject, and remove what has \
    proved wrong. Do no other work. Then end your turn with one line that says what you changed.";

/// Sets the reflection timer, if automatic reflection is on and the agent has pending lessons.
pub fn schedule(tx: &Tx, agent: ActorId) -> Result<()> {
    let settings = reflections::get_settings(tx, agent)?;
    if settings.enabled && !reflections::pending_lessons_by_project(tx, agent)?.is_empty() {
        let due_at = tx.now + Duration::from_secs(settings.after_seconds.into());
        timers::set_once(tx, Timer::Reflect(agent), due_at)?;
    }
    Ok(())
}

pub fn publish_change(tx: &Tx, initiator: Initiator, agent: &Agent) {
    tx.publish(
        initiator,
        agent.org,
        Scope::Org,
        Event::ReflectionChanged {
            agent: agent.name.clone(),
        },
    );
}

/// Queues a reflection for each project with pending lessons, behind all other work. Returns the
/// projects that now have an unfinished reflection.
pub fn queue(tx: &Tx, initiator: Initiator, agent: &Agent) -> Result<Vec<ProjectId>> {
    timers::clear(tx, Timer::Reflect(agent.id))?;
    let mut projects = Vec::new();
    if agent.lifecycle == Lifecycle::Archived {
        return Ok(projects);
    }
    for lessons in reflections::pending_lessons_by_project(tx, agent.id)? {
        if visibility::has_project_access(tx, agent.id, lessons.project)? {
            queue_for_project(tx, initiator, agent, &lessons)?;
            projects.push(lessons.project);
        }
    }
    Ok(projects)
}

/// Does nothing if the agent already has an unfinished reflection for the project.
fn queue_for_project(
    tx: &Tx,
    initiator: Initiator,
    agent: &Agent,
    lessons: &PendingLessons,
) -> Result<()> {
    let conversation = find_or_create_conversation(tx, initiator, agent, lessons.project)?;
    let unfinished = work_items::list_unfinished_in_conversation(tx, conversation.id)?;
    if unfinished
        .iter()
        .any(|item| item.kind == WorkKind::Reflection)
    {
        return Ok(());
    }
    let budget = wake_budgets::create(tx, initiator, agent.org, conversation.id)?;
    let item = WorkItem {
        kind: WorkKind::Reflection,
        rank: work_items::task_rank(Priority::Low) + 1,
        ..delivery::new_conversation_item(tx, agent.id, &conversation, budget)?
    };
    work_items::queue(tx, initiator, &item)?;
    let reflection = Reflection {
        item: item.id,
        agent: agent.id,
        project: lessons.project,
        through: lessons.last_id,
        tokens: 0,
    };
    reflections::create(tx, &reflection)?;
    sessions::set_next(tx, agent.id, conversation.id, NextLaunch::Reset)?;
    publish_change(tx, initiator, agent);
    Ok(())
}

fn find_or_create_conversation(
    tx: &Tx,
    initiator: Initiator,
    agent: &Agent,
    project: ProjectId,
) -> Result<Conversation> {
    let kind = ConversationKind::Reflection;
    let name = format!("{} {project}", agent.id);
    if let Some(existing) = conversations::by_name(tx, agent.org, kind, &name)? {
        return Ok(existing);
    }
    let conversation = Conversation {
        project: Some(project),
        ..Conversation::new(agent.org, kind, name, agent.id)
    };
    conversations::create(tx, initiator, &conversation)?;
    Ok(conversation)
}

/// Handles the end of a work item, if it is a reflection. The lessons of a failed reflection are
/// deleted too, because they would make the next one fail as well.
pub fn handle_item_end(tx: &Tx, item: WorkItemId, final_state: WorkState) -> Result<()> {
    let Some(reflection) = reflections::find_for_item(tx, item)? else {
        return Ok(());
    };
    if matches!(final_state, WorkState::Done | WorkState::Failed) {
        reflections::delete_covered_lessons(tx, &reflection)?;
    }
    publish_change(tx, Initiator::System, &tx.get(reflection.agent)?);
    timers::clear(tx, Timer::Reflect(reflection.agent))?;
    schedule(tx, reflection.agent)
}

/// If the run is a reflection, counts its tokens and stops it when it reaches its token budget.
pub fn charge(tx: &Tx, run: &Run, used: &wire::Usage) -> Result<()> {
    let Some(reflection) = reflections::find_for_item(tx, run.item)? else {
        return Ok(());
    };
    let tokens = usage::tokens(used);
    reflections::add_tokens(tx, run.item, tokens)?;
    let budget = reflections::get_settings(tx, run.agent)?.token_budget;
    if run.state == RunState::Working && reflection.tokens.saturating_add(tokens) >= budget.into() {
        let notice = format!(
            "The reflection was stopped at its budget of {budget} tokens. The notes that it saved \
             are kept."
        );
        messages::append_notice(tx, Initiator::System, run.conversation, notice)?;
        run_control::stop(tx, Initiator::System, run.id, WorkState::Failed)?;
    }
    Ok(())
}

/// The first part of a reflection's prompt: the lessons, and the current notes.
pub fn opening(db: &Db, item: &WorkItem, conversation: &Conversation) -> Result<String> {
    let lessons = match reflections::find_for_item(db, item.id)? {
        Some(reflection) => reflections::list_covered_lessons(db, &reflection)?.join("\n\n"),
        None => String::new(),
    };
    let project = match conversation.project {
        Some(project) => projects::name(db, project)?,
        None => String::new(),
    };
    let notes = format_current_notes(db, item.agent, conversation)?;
    Ok(format!(
        "Reflect on your work in the project {project}.\n\n\
         ## Since your last reflection\n\n{lessons}\n\n\
         ## Current notes{notes}"
    ))
}

fn format_current_notes(db: &Db, agent: ActorId, conversation: &Conversation) -> Result<String> {
    let notes = NoteQuery::for_work(db, agent, conversation)?.list(db, 0, MAX_NOTES)?;
    if notes.is_empty() {
        return Ok("\n\nThere are none yet.".to_owned());
    }
    let mut formatted = FormattedNotes {
        text: String::new(),
        truncated: notes.len() == MAX_NOTES,
    };
    formatted.append(db, &notes, MAX_NOTES_BYTES)?;
    Ok(formatted.finish())
}
