//! Handlers that create, list, edit, assign and transition tasks.

use belay_protocol::api::{
    self, Assignment, ConversationKind, NewTask, Order, Page, Priority, TaskAction, TaskCard,
    TaskChanges, TaskFilter, TaskKey, TaskState,
};
use belay_protocol::ids::{ActorId, ProjectId, TaskId};

use super::assignees::{Assignee, AssigneeCache};
use super::links::TaskLinker;
use super::threads::{self, CommonFilterInput};
use super::views;
use crate::api::core::registry::Registry;
use crate::api::repositories::handlers as repository_handlers;
use crate::api::repositories::revisions::require_reviewed_commit;
use crate::db::conversations::messages;
use crate::db::files;
use crate::db::identity::actors::{self, Actor};
use crate::db::issues::Issue;
use crate::db::paging::PageRequest;
use crate::db::reads::task_lists::{self, TaskQuery};
use crate::db::repositories::{changes, settings};
use crate::db::tasks::lifecycle::{AttemptCause, TaskTransition};
use crate::db::tasks::{self, DEFAULT_MAX_ATTEMPTS, PlanFirst, Task};
use crate::services::authz::caller::Caller;
use crate::services::authz::{commands, task_rights};
use crate::services::revisions::merge_approval;
use crate::services::runs::{follow_ups, plan_first};
use crate::services::scheduler::missing_capabilities;
use crate::services::{resolve, task_graph, validate};
use crate::store::{Db, Json, Tx};
use crate::{Error, Result};

/// The highest `max_attempts` that a task may have.
pub const MAX_ATTEMPTS_LIMIT: u32 = 100;

pub fn register(registry: &mut Registry) {
    registry.command::<api::CreateTask>(create);
    registry.query::<api::ListTasks>(list);
    registry.query::<api::GetTask>(get);
    registry.command::<api::UpdateTask>(update);
    registry.command::<api::AssignTask>(assign);
    registry.command::<api::CompleteTask>(|tx, caller, input| {
        let summary = validate::optional_text("summary", input.summary)?;
        apply_action(tx, caller, &input.task, TaskAction::Complete, summary)
    });
    registry.command::<api::VerifyTask>(|tx, caller, input| {
        let summary = validate::optional_text("summary", input.summary)?;
        let task = resolve::task(tx, caller, &input.task)?;
        require_reviewed_commit(tx, &task, input.commit.as_deref())?;
        apply_action(tx, caller, &input.task, TaskAction::Verify, summary)
    });
    registry.command::<api::RejectTask>(reject);
    registry.command::<api::BlockTask>(|tx, caller, input| {
        let reason = validate::required_text("reason", input.reason)?;
        apply_action(tx, caller, &input.task, TaskAction::Block, Some(reason))
    });
    registry.command::<api::UnblockTask>(|tx, caller, input| {
        let reason = validate::optional_text("reason", input.reason)?;
        apply_action(tx, caller, &input.task, TaskAction::Unblock, reason)
    });
    registry.command::<api::CancelTask>(|tx, caller, input| {
        let reason = validate::optional_text("reason", input.reason)?;
        apply_action(tx, caller, &input.task, TaskAction::Cancel, reason)
    });
    registry.command::<api::ReopenTask>(|tx, caller, input| {
        let reason = validate::optional_text("reason", input.reason)?;
        apply_action(tx, caller, &input.task, TaskAction::Reopen, reason)
    });
}

fn view_after_reactions(tx: &Tx, caller: &Caller, id: TaskId) -> Result<api::Task> {
    tx.run_reactions()?;
    views::task_view(tx, caller, tx.get(id)?)
}

fn create(tx: &Tx, caller: &Caller, input: NewTask) -> Result<api::Task> {
    let task = insert(tx, caller, input)?;
    view_after_reactions(tx, caller, task.id)
}

/// Validates and stores a new task. Nothing starts until the transaction runs its reactions.
pub fn insert(tx: &Tx, caller: &Caller, input: NewTask) -> Result<Task> {
    insert_one_of_many(tx, caller, input, &mut AssigneeCache::default())
}

pub(super) fn insert_one_of_many(
    tx: &Tx,
    caller: &Caller,
    input: NewTask,
    assignees: &mut AssigneeCache,
) -> Result<Task> {
    let issue = input
        .issue
        .map(|key| resolve::issue(tx, caller, &key))
        .transpose()?;
    let parent = input
        .parent
        .map(|key| resolve::task(tx, caller, &key))
        .transpose()?;
    let project = choose_project(
        tx,
        caller,
        input.project.as_deref(),
        issue.as_ref(),
        parent.as_ref(),
    )?;
    let reviewer = resolve::participant(tx, caller, project, input.reviewer.as_deref())?;
    commands::authorize_reviewer(tx, caller, project, input.reviewer.as_deref())?;

    let base = parse_branch(tx, caller, project, "base", input.base.as_deref())?;
    let from_branch = parse_branch(
        tx,
        caller,
        project,
        "from_branch",
        input.from_branch.as_deref(),
    )?;
    if let Some(branch) = &from_branch
        && (base == from_branch || settings::get_or_default(tx, project)?.base == from_branch)
    {
        return Err(Error::invalid_input(format!(
            "`from_branch` cannot be {branch}, because work is merged into that branch."
        )));
    }
    // A sub-task's code becomes part of its parent's.
    let same_project_parent = parent.as_ref().filter(|parent| parent.project == project);
    let base = base.or_else(|| same_project_parent?.base.clone());

    let number = tasks::next_number(tx, caller.org())?;
    let max_attempts = input.max_attempts.unwrap_or(DEFAULT_MAX_ATTEMPTS);
    let mut task = Task {
        id: TaskId::new(),
        org: caller.org(),
        number,
        project,
        conversation: threads::create_thread(
            tx,
            caller,
            ConversationKind::Task,
            tasks::key(number),
            project,
        )?,
        issue: issue.map(|issue| issue.id),
        state: TaskState::Open,
        cause: AttemptCause::New,
        creator: caller.id(),
        assignee: None,
        team: None,
        wake_budget: None,
        held_by_wake_budget: false,
        reviewer: reviewer.map(|reviewer| reviewer.id),
        completer: None,
        verifier: None,
        priority: input.priority.unwrap_or(Priority::Normal),
        model: validate::model(&input.model.unwrap_or_default())?,
        effort: validate::effort(&input.effort.unwrap_or_default())?,
        labels: Json(validate::labels(&input.labels)?),
        plan_first: match input.plan_first {
            Some(true) => PlanFirst::Unapproved,
            Some(false) | None => PlanFirst::Off,
        },
        attempts: 0,
        max_attempts: validate::in_range("max_attempts", max_attempts, MAX_ATTEMPTS_LIMIT)?,
        merge_state: None,
        check_command: parse_new_check(tx, caller, project, input.check.as_deref())?,
        base,
        from_branch,
        reverts: None,
        created_at: tx.now,
        updated_at: tx.now,
        title: validate::title(&input.title)?,
        summary: None,
        reason: None,
        description: validate::text("description", input.description.unwrap_or_default())?,
    };
    if let Some(name) = &input.assignee {
        match assignees.resolve(tx, caller, project, name)? {
            Assignee::Nobody => {}
            Assignee::Actor(actor) => task.assignee = Some(actor.id),
            Assignee::Team(team) => task.team = Some(*team),
        }
    }
    tasks::create(tx, caller.initiator(), &task)?;

    for file in resolve::attachments(tx, caller, &input.attachments)? {
        files::share(tx, caller.initiator(), &file, task.conversation)?;
    }
    let mut linker = TaskLinker::new(tx, caller);
    linker.add_dependencies(&task, &input.depends_on)?;
    if let Some(parent) = parent {
        linker.set_parent(&task, &parent.key())?;
    }
    linker.finish(|error, _| error)?;
    Ok(task)
}

/// A new task's project: the named one, else its issue's, else its parent's, else the default.
fn choose_project(
    db: &Db,
    caller: &Caller,
    name: Option<&str>,
    issue: Option<&Issue>,
    parent: Option<&Task>,
) -> Result<ProjectId> {
    let project = match (name, issue, parent) {
        (None, Some(issue), _) => issue.project,
        (None, None, Some(parent)) => parent.project,
        _ => resolve::project_or_default(db, caller, name)?,
    };
    if let Some(issue) = issue
        && issue.project != project
    {
        return Err(Error::invalid_input(format!(
            "A task of {} must be in that issue's project.",
            issue.key()
        )));
    }
    Ok(project)
}

fn parse_new_check(
    db: &Db,
    caller: &Caller,
    project: ProjectId,
    text: Option<&str>,
) -> Result<Option<String>> {
    let check = validate::git::command("check", text.unwrap_or_default())?;
    if check.is_some() {
        commands::authorize_task_check(db, caller, project)?;
    }
    Ok(check)
}

/// Belay pushes to these branches, so an agent must not choose them.
fn parse_branch(
    db: &Db,
    caller: &Caller,
    project: ProjectId,
    field: &str,
    text: Option<&str>,
) -> Result<Option<String>> {
    let Some(text) = text else { return Ok(None) };
    if caller.actor.is_agent() {
        return Err(Error::forbidden(format!(
            "Only a person may set `{field}`. Leave it out."
        )));
    }
    let branch = validate::git::branch(field, text)?;
    if branch.is_some() && settings::get_or_default(db, project)?.repo.is_none() {
        return Err(Error::invalid_input(format!(
            "`{field}` needs a project that has a repository."
        )));
    }
    Ok(branch)
}

/// Assigns a task to the person, agent or team with this name. An empty name unassigns the task.
fn id_and_name(actor: &Actor) -> (ActorId, &str) {
    (actor.id, &actor.name)
}

fn list(db: &Db, caller: &Caller, input: TaskFilter) -> Result<Page<TaskCard>> {
    let TaskFilter {
        project,
        creator,
        priority,
        label,
        following,
        ..
    } = input;
    let assignee = input
        .assignee
        .map(|name| resolve::actor(db, caller, &name))
        .transpose()?;
    let issue = input
        .issue
        .map(|key| resolve::issue(db, caller, &key))
        .transpose()?;
    let query = TaskQuery {
        common: CommonFilterInput {
            project,
            creator,
            priority,
            label,
            following,
        }
        .resolve(db, caller)?,
        states: input.state,
        assignee: assignee.map(|actor| actor.id),
        issue: issue.map(|issue| issue.id),
        updated_since: input
            .since
            .map(|since| validate::past_time("since", &since))
            .transpose()?,
        order: input.order.unwrap_or(Order::Desc),
    };
    let page = PageRequest::new(input.limit, input.cursor)?;
    task_lists::list_tasks(db, &caller.actor, &query, &page)?
        .into_page(|task| views::task_card(db, caller, &task))
}

fn get(db: &Db, caller: &Caller, input: TaskKey) -> Result<api::Task> {
    views::task_view(db, caller, resolve::task(db, caller, &input.task)?)
}

pub fn update(tx: &Tx, caller: &Caller, input: TaskChanges) -> Result<api::Task> {
    let mut task = resolve::task(tx, caller, &input.task)?;
    authorize_update(tx, caller, &task, &input)?;
    if let Some(check) = input.check {
        task.check_command = validate::git::command("check", &check)?;
    }
    if input.base.is_some() {
        let base = parse_branch(tx, caller, task.project, "base", input.base.as_deref())?;
        if base != task.base && !task.can(TaskTransition::Complete) {
            return Err(Error::conflict(format!(
                "{} is {}, and its result was made for its current base branch. Reject or reopen it first.",
                task.key(),
                task.state
            )));
        }
        if base != task.base {
            // The worker reports the branch again at its next checkout.
            changes::update(tx, caller.initiator(), &task, |changes| changes.base = None)?;
        }
        task.base = base;
    }
    if let Some(title) = input.title {
        task.title = validate::title(&title)?;
    }
    if let Some(description) = input.description {
        task.description = validate::text("description", description)?;
    }
    if let Some(labels) = input.labels {
        task.labels = Json(validate::labels(&labels)?);
    }
    if let Some(priority) = input.priority {
        task.priority = priority;
    }
    if let Some(name) = input.model {
        task.model = validate::model(&name)?;
    }
    if let Some(level) = input.effort {
        task.effort = validate::effort(&level)?;
    }
    if let Some(max_attempts) = input.max_attempts {
        task.max_attempts = validate::in_range("max_attempts", max_attempts, MAX_ATTEMPTS_LIMIT)?;
    }
    tasks::edit(tx, caller.initiator(), &task)?;

    if let Some(is_on) = input.plan_first {
        plan_first::set(tx, &caller.actor, &task, is_on)?;
        missing_capabilities::recheck_org(tx, task.org)?;
    }
    if let Some(dependencies) = input.depends_on {
        let mut linker = TaskLinker::new(tx, caller);
        linker.clear_dependencies(&task)?;
        linker.add_dependencies(&task, &dependencies)?;
        linker.finish(|error, _| error)?;
    }
    if let Some(name) = input.reviewer {
        let reviewer = resolve::participant(tx, caller, task.project, Some(&name))?;
        post_notice_if_reviewer_replaced(tx, caller, &task, reviewer.as_ref())?;
        tasks::set_reviewer(
            tx,
            caller.initiator(),
            task.id,
            reviewer.as_ref().map(id_and_name),
        )?;
    }
    view_after_reactions(tx, caller, task.id)
}

/// The earlier reviewer follows the thread, and so learns that the task goes on without them.
fn post_notice_if_reviewer_replaced(
    tx: &Tx,
    caller: &Caller,
    task: &Task,
    successor: Option<&Actor>,
) -> Result<()> {
    let Some(earlier) = actors::maybe_name(tx, task.reviewer)? else {
        return Ok(());
    };
    let author = &caller.actor.name;
    let notice = match successor {
        Some(successor) if task.reviewer == Some(successor.id) => return Ok(()),
        Some(Actor { name, .. }) => {
            format!("{author} replaced the reviewer {earlier} with {name}.")
        }
        None => format!("{author} removed the reviewer {earlier}."),
    };
    messages::append_notice(tx, caller.initiator(), task.conversation, notice)
}

/// Besides the right to edit, this makes sure that an agent cannot weaken how its work is checked.
fn authorize_update(db: &Db, caller: &Caller, task: &Task, input: &TaskChanges) -> Result<()> {
    task_rights::authorize(db, caller, task, TaskAction::Edit)?;
    if !caller.actor.is_agent() {
        return Ok(());
    }
    if task.creator != caller.id() && (input.reviewer.is_some() || input.max_attempts.is_some()) {
        return Err(Error::forbidden(
            "Only its creator or a person may change a task's reviewer or attempts.",
        ));
    }
    if task.creator != caller.id() && (input.model.is_some() || input.effort.is_some()) {
        return Err(Error::forbidden(
            "Only its creator or a person may change a task's model or effort.",
        ));
    }
    commands::authorize_reviewer(db, caller, task.project, input.reviewer.as_deref())?;
    if input.check.is_some() {
        return Err(Error::forbidden(
            "Only a person may change a task's check. Ask in the task's thread.",
        ));
    }
    Ok(())
}

pub fn assign(tx: &Tx, caller: &Caller, input: Assignment) -> Result<api::Task> {
    let task = resolve::task(tx, caller, &input.task)?;
    task_rights::authorize(tx, caller, &task, TaskAction::Assign)?;
    let initiator = caller.initiator();
    match Assignee::resolve(tx, caller, task.project, &input.assignee)? {
        Assignee::Nobody => tasks::assign(tx, initiator, task.id, None)?,
        Assignee::Actor(actor) => tasks::assign(tx, initiator, task.id, Some(id_and_name(&actor)))?,
        Assignee::Team(team) => tasks::assign_to_team(tx, initiator, task.id, team)?,
    }
    view_after_reactions(tx, caller, task.id)
}

fn reject(tx: &Tx, caller: &Caller, input: api::Rejection) -> Result<api::Task> {
    let task = resolve::task(tx, caller, &input.task)?;
    let reason =
        repository_handlers::store_comments(tx, caller, &task, &input.reason, input.comments)?;
    let reason = validate::required_text("reason", reason)?;
    apply_action(tx, caller, &input.task, TaskAction::Reject, Some(reason))
}

/// Authorizes an action and applies its transition. `note` is the summary or the reason.
pub fn apply_action(
    tx: &Tx,
    caller: &Caller,
    key: &str,
    action: TaskAction,
    note: Option<String>,
) -> Result<api::Task> {
    let task = resolve::task(tx, caller, key)?;
    task_rights::authorize(tx, caller, &task, action)?;
    if action == TaskAction::Complete {
        require_no_active_subtasks(tx, caller, &task)?;
    }
    if action == TaskAction::Verify {
        merge_approval::verify(tx, &caller.actor, &task, note)?;
    } else if let (TaskAction::Complete, Some(run)) = (action, &caller.run)
        && follow_ups::may_amend(run, &task)
    {
        follow_ups::complete_again(tx, run, &task, note)?;
    } else if let Some(transition) = task_rights::transition_for(action) {
        tasks::apply(tx, caller.initiator(), task.id, transition, note)?;
    }
    view_after_reactions(tx, caller, task.id)
}

fn require_no_active_subtasks(db: &Db, caller: &Caller, task: &Task) -> Result<()> {
    let subtasks = task_graph::list_active_subtasks(db, task.id)?;
    if subtasks.is_empty() {
        return Ok(());
    }
    let keys = subtasks
        .into_iter()
        .map(|subtask| tasks::key_of(db, subtask))
        .collect::<Result<Vec<_>>>()?;
    let advice = if caller.actor.is_agent() {
        "End your turn: you will be woken with their results"
    } else {
        "Finish or cancel them first"
    };
    Err(Error::conflict(format!(
        "{} has unfinished sub-tasks: {}. {advice}.",
        task.key(),
        keys.join(", ")
    )))
}
