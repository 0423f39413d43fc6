//! Creating, reading and moving tasks.

use belay_protocol::api::{
    self, Assignment, ConversationKind, NewTask, Priority, TaskAction, TaskChanges, TaskKey, TaskState,
};
use belay_protocol::ids::TaskId;

use super::links::Names;
use super::{list, threads, views};
use crate::api::core::registry::Registry;
use crate::api::repositories::handlers as repository_handlers;
use crate::db::identity::actors::{self, Actor};
use crate::db::reads::visibility;
use crate::db::tasks::lifecycle::Cause;
use crate::db::tasks::{self, DEFAULT_MAX_ATTEMPTS, Task, links};
use crate::db::{files, teams};
use crate::services::authz::caller::Caller;
use crate::services::authz::{commands, task_rights};
use crate::services::resolve::{self, participant};
use crate::services::scheduler::team_queue;
use crate::services::{task_graph, validate};
use crate::store::{Db, Json, Tx};
use crate::{Error, Result};

const MOST_ATTEMPTS: u32 = 100;

pub fn register(registry: &mut Registry) {
    use TaskAction::*;
    registry.command::<api::CreateTask>(create);
    registry.query::<api::ListTasks>(list::list);
    registry.query::<api::GetTask>(get);
    registry.command::<api::UpdateTask>(update);
    registry.command::<api::AssignTask>(assign);
    registry.command::<api::CompleteTask>(|tx, caller, it| act(tx, caller, &it.task, Complete, summary(it.summary)?));
    registry.command::<api::VerifyTask>(|tx, caller, it| act(tx, caller, &it.task, Verify, summary(it.summary)?));
    registry.command::<api::RejectTask>(reject);
    registry.command::<api::BlockTask>(|tx, caller, it| act(tx, caller, &it.task, Block, reason(it.reason)?));
    registry.command::<api::UnblockTask>(|tx, caller, it| act(tx, caller, &it.task, Unblock, remark(it.reason)?));
    registry.command::<api::CancelTask>(|tx, caller, it| act(tx, caller, &it.task, Cancel, remark(it.reason)?));
    registry.command::<api::ReopenTask>(|tx, caller, it| act(tx, caller, &it.task, Reopen, remark(it.reason)?));
}

fn summary(text: Option<String>) -> Result<Option<String>> {
    validate::maybe_text("summary", text)
}

fn remark(text: Option<String>) -> Result<Option<String>> {
    validate::maybe_text("reason", text)
}

fn reason(text: String) -> Result<Option<String>> {
    validate::filled("reason", text).map(Some)
}

fn reply(tx: &Tx, caller: &Caller, id: TaskId) -> Result<api::Task> {
    tx.run_reactions()?;
    views::whole(tx, caller, tx.get(id)?)
}

fn create(tx: &Tx, caller: &Caller, input: NewTask) -> Result<api::Task> {
    reply(tx, caller, insert(tx, caller, input)?.id)
}

/// Stores a new task. Nothing follows from it until the transaction settles.
pub fn insert(tx: &Tx, caller: &Caller, input: NewTask) -> Result<Task> {
    let issue = input.issue.map(|key| resolve::issue(tx, caller, &key)).transpose()?;
    let parent = input.parent.map(|key| resolve::task(tx, caller, &key)).transpose()?;
    let implied = issue.as_ref().map(|issue| issue.project).or(parent.as_ref().map(|parent| parent.project));
    let project = match (implied, input.project.as_deref()) {
        (Some(project), None) => project,
        (_, name) => resolve::project_or_default(tx, caller, name)?,
    };
    if let Some(issue) = issue.as_ref().filter(|issue| issue.project != project) {
        return Err(Error::invalid_input(format!("A task of {} must be in that issue's project.", issue.key())));
    }
    let reviewer = participant(tx, caller, project, input.reviewer.as_deref())?;
    commands::may_name_reviewer(tx, caller, project, input.reviewer.as_deref())?;
    let number = tasks::next_number(tx, caller.org())?;
    let task = Task {
        id: TaskId::random(),
        org: caller.org(),
        number,
        project,
        conversation: threads::open(tx, caller, ConversationKind::Task, tasks::key(number), project)?,
        issue: issue.map(|issue| issue.id),
        state: TaskState::Open,
        cause: Cause::New,
        creator: caller.id(),
        assignee: None,
        team: None,
        chain: None,
        chain_held: false,
        reviewer: None,
        completer: None,
        verifier: None,
        priority: input.priority.unwrap_or(Priority::Normal),
        labels: Json(validate::labels(&input.labels)?),
        attempts: 0,
        max_attempts: validate::within(
            "max_attempts",
            input.max_attempts.unwrap_or(DEFAULT_MAX_ATTEMPTS),
            MOST_ATTEMPTS,
        )?,
        landing: None,
        check_command: commands::check_of_task(tx, caller, project, input.check.as_deref())?,
        created_at: tx.now,
        updated_at: tx.now,
        title: validate::title(&input.title)?,
        summary: None,
        reason: None,
        description: validate::text("description", input.description.unwrap_or_default())?,
    };
    tasks::create(tx, caller.initiator(), &task)?;
    for file in resolve::attachments(tx, caller, &input.attachments)? {
        files::share(tx, caller.initiator(), &file, task.conversation)?;
    }
    input.assignee.map_or(Ok(()), |name| hand_to(tx, caller, &task, &name))?;
    if reviewer.is_some() {
        tasks::set_reviewer(tx, caller.initiator(), task.id, named(&reviewer))?;
    }
    Names::default().depend(tx, caller, &task, &input.depends_on)?;
    parent.map_or(Ok(()), |parent| Names::default().adopt(tx, caller, &task, &parent.key()))?;
    Ok(task)
}

/// Assigns a task to the person, agent or team of that name, or with an empty name to nobody.
fn hand_to(tx: &Tx, caller: &Caller, task: &Task, name: &str) -> Result<()> {
    match teams::by_name(tx, caller.org(), name.trim())? {
        Some(team) if actors::by_name(tx, caller.org(), &team.name)?.is_none() => {
            team_queue::must_direct(tx, &caller.actor, team.id)?;
            let mut members = teams::agents(tx, team.id)?.into_iter();
            if !members.try_fold(false, |any, it| {
                visibility::can_see_project(tx, it.id, task.project).map(|sees| any || sees)
            })? {
                return Err(Error::conflict(format!("No agent of {} can see the task's project.", team.name)));
            }
            tasks::assign_to_team(tx, caller.initiator(), task.id, team.id)
        }
        _ => tasks::assign(tx, caller.initiator(), task.id, named(&participant(tx, caller, task.project, Some(name))?)),
    }
}

fn named(actor: &Option<Actor>) -> Option<(belay_protocol::ids::ActorId, &str)> {
    actor.as_ref().map(|actor| (actor.id, actor.name.as_str()))
}

fn get(db: &Db, caller: &Caller, input: TaskKey) -> Result<api::Task> {
    views::whole(db, caller, resolve::task(db, caller, &input.task)?)
}

pub fn update(tx: &Tx, caller: &Caller, input: TaskChanges) -> Result<api::Task> {
    let mut task = resolve::task(tx, caller, &input.task)?;
    task_rights::check(tx, caller, &task, TaskAction::Edit)?;
    // Done means checked, so an agent cannot loosen the terms of its own task.
    if caller.actor.is_agent()
        && task.creator != caller.id()
        && (input.reviewer.is_some() || input.max_attempts.is_some())
    {
        return Err(Error::forbidden("Only its creator or a person may change a task's reviewer or attempts."));
    }
    commands::may_name_reviewer(tx, caller, task.project, input.reviewer.as_deref())?;
    if let Some(check) = &input.check {
        if caller.actor.is_agent() {
            return Err(Error::forbidden("Only a person may change a task's check. Say so in its thread."));
        }
        task.check_command = commands::command("check", check)?;
    }
    task.title = input.title.map_or(Ok(task.title), |title| validate::title(&title))?;
    task.description = input.description.map_or(Ok(task.description), |text| validate::text("description", text))?;
    task.labels.0 = input.labels.map_or(Ok(task.labels.0), |labels| validate::labels(&labels))?;
    task.priority = input.priority.unwrap_or(task.priority);
    task.max_attempts =
        validate::within("max_attempts", input.max_attempts.unwrap_or(task.max_attempts), MOST_ATTEMPTS)?;
    tasks::edit(tx, caller.initiator(), &task)?;
    if let Some(needed) = input.depends_on {
        links::clear_needs(tx, caller.initiator(), &task)?;
        Names::default().depend(tx, caller, &task, &needed)?;
    }
    if let Some(name) = input.reviewer {
        tasks::set_reviewer(
            tx,
            caller.initiator(),
            task.id,
            named(&participant(tx, caller, task.project, Some(&name))?),
        )?;
    }
    reply(tx, caller, task.id)
}

pub fn assign(tx: &Tx, caller: &Caller, input: Assignment) -> Result<api::Task> {
    let task = resolve::task(tx, caller, &input.task)?;
    task_rights::check(tx, caller, &task, TaskAction::Assign)?;
    hand_to(tx, caller, &task, &input.assignee)?;
    reply(tx, caller, task.id)
}

fn reject(tx: &Tx, caller: &Caller, input: api::Rejection) -> Result<api::Task> {
    let task = resolve::task(tx, caller, &input.task)?;
    let words = repository_handlers::note_comments(tx, caller, &task, &input.reason, input.comments)?;
    act(tx, caller, &input.task, TaskAction::Reject, reason(words)?)
}

pub fn act(tx: &Tx, caller: &Caller, key: &str, action: TaskAction, words: Option<String>) -> Result<api::Task> {
    let task = resolve::task(tx, caller, key)?;
    task_rights::check(tx, caller, &task, action)?;
    let unfinished = if action == TaskAction::Complete { task_graph::children_under_way(tx, task.id)? } else { vec![] };
    if !unfinished.is_empty() {
        let keys = unfinished.into_iter().map(|child| tasks::key_of(tx, child)).collect::<Result<Vec<_>>>()?.join(", ");
        let next = if caller.actor.is_agent() {
            "End your turn: you will be woken with their results"
        } else {
            "Finish or cancel them first"
        };
        return Err(Error::conflict(format!("{} has unfinished sub-tasks: {keys}. {next}.", task.key())));
    }
    if let Some(change) = task_rights::change_of(action) {
        tasks::apply(tx, caller.initiator(), task.id, change, words)?;
    }
    reply(tx, caller, task.id)
}
