//! Handlers that list an agent's queue, and that park a run's work item until a question is
//! answered or other tasks end.

use belay_protocol::api::{
    self, AgentWorkFilter, AwaitedTasks, MessageKind, MyWork, NewQuestion, NoInput, Page, Parked,
    WorkState,
};
use belay_protocol::errors::Code;
use belay_protocol::limits::MAX_TITLE_CHARS;

use super::views::work_item_view;
use crate::api::conversations::message_views;
use crate::api::core::registry::Registry;
use crate::api::tasks::views as task_views;
use crate::db::paging::PageRequest;
use crate::db::reads::{visibility, wait_cycles};
use crate::db::runs::{Run, waits, work_items};
use crate::services::authz::caller::Caller;
use crate::services::messaging::posting;
use crate::services::{prompt_format, resolve, run_control, task_graph, validate};
use crate::store::{Db, Tx};
use crate::{Error, Result};

const MAX_QUEUE_PREVIEW: usize = 20;
const MAX_CHOICES: usize = 10;
const MAX_AWAITED_TASKS: usize = 100;

pub fn register(registry: &mut Registry) {
    registry.query::<api::GetMyWork>(get_my_work);
    registry.query::<api::ListAgentWork>(list);
    registry.query::<api::ListTaskRuns>(super::history::list);
    registry.command::<api::RequestInput>(request_input);
    registry.command::<api::WaitForTasks>(wait_for_tasks);
}

fn get_my_work(db: &Db, caller: &Caller, _: NoInput) -> Result<MyWork> {
    let run = caller.own_run()?;
    let mut queue = Vec::new();
    for item in work_items::list_unfinished_for_agent(db, caller.id())? {
        if queue.len() == MAX_QUEUE_PREVIEW {
            break;
        }
        if item.id != run.item
            && visibility::can_see_conversation(db, caller.id(), item.conversation)?
        {
            queue.push(work_item_view(db, caller.id(), &item)?);
        }
    }
    Ok(MyWork {
        current: work_item_view(db, caller.id(), &db.get(run.item)?)?,
        task: run
            .task
            .map(|task| task_views::task_view(db, caller, db.get(task)?))
            .transpose()?,
        queue,
    })
}

/// A queue has no stable sort key, so the cursor is a position in the queue.
fn list(db: &Db, caller: &Caller, input: AgentWorkFilter) -> Result<Page<api::WorkItem>> {
    let agent = resolve::agent(db, caller, &input.agent)?;
    let page = PageRequest::<usize>::new(input.limit, input.cursor)?;
    let mut rows = Vec::new();
    for (position, item) in work_items::list_unfinished_for_agent(db, agent.id)?
        .into_iter()
        .enumerate()
    {
        let is_on_page =
            page.after.is_none_or(|after| position > after) && rows.len() <= page.limit;
        if is_on_page && visibility::can_see_conversation(db, caller.id(), item.conversation)? {
            rows.push((position, item));
        }
    }
    page.page(rows, |(position, _)| *position)
        .into_page(|(_, item)| work_item_view(db, caller.id(), &item))
}

/// The caller's run, unless it already has a final outcome.
fn require_parkable_run(caller: &Caller) -> Result<&Run> {
    let run = caller.own_run()?;
    if run.ends_item() {
        return Err(Error::new(
            Code::IllegalTransition,
            "Your work here is over. End your turn.",
        ));
    }
    Ok(run)
}

fn request_input(tx: &Tx, caller: &Caller, input: NewQuestion) -> Result<Parked> {
    let run = require_parkable_run(caller)?;
    if input.choices.len() > MAX_CHOICES {
        return Err(Error::new(
            Code::LimitExceeded,
            format!("Offer at most {MAX_CHOICES} choices."),
        ));
    }
    let body = validate::required_text("question", input.question)?;
    let message = posting::post(
        tx,
        &caller.actor,
        &tx.get(run.conversation)?,
        MessageKind::Question,
        body,
    )?;
    let mut choices = Vec::new();
    for choice in &input.choices {
        choices.push(validate::required_text(
            "choice",
            validate::line("choice", choice, MAX_TITLE_CHARS)?,
        )?);
    }
    posting::open_question(tx, caller.initiator(), run, &message, choices)?;
    run_control::conclude(tx, caller.initiator(), run.id, WorkState::WaitingInput)?;
    tx.run_reactions()?;
    let next =
        "Your question is posted. End your turn now: you will be woken with the answer.".to_owned();
    Ok(Parked {
        parked: true,
        next,
        message: Some(message_views::message(tx, caller, message)?),
    })
}

fn wait_for_tasks(tx: &Tx, caller: &Caller, input: AwaitedTasks) -> Result<Parked> {
    let run = require_parkable_run(caller)?;
    if !(1..=MAX_AWAITED_TASKS).contains(&input.tasks.len()) {
        return Err(Error::invalid_input(format!(
            "Name 1 to {MAX_AWAITED_TASKS} tasks in `tasks`."
        )));
    }
    let awaited = input
        .tasks
        .iter()
        .map(|key| resolve::task(tx, caller, key))
        .collect::<Result<Vec<_>>>()?;
    // A task that has been replaced by its fallback is represented by that fallback.
    let effective_tasks =
        task_graph::effective_tasks(tx, awaited.iter().map(|task| task.id).collect())?;
    let statuses: Vec<_> = effective_tasks.iter().map(|task| task.status()).collect();
    if task_graph::wait_is_over(&statuses) {
        return Ok(Parked {
            parked: false,
            next: prompt_format::format_task_results(&effective_tasks),
            message: None,
        });
    }
    let waiting_for_run = wait_cycles::list_tasks_waiting_for(tx, run)?;
    for task in &awaited {
        let key = task.key();
        if task.assignee.is_none() && task.team.is_none() && !task.is_done() {
            return Err(Error::conflict(format!(
                "{key} has no assignee, so it would never end. Assign it first."
            )));
        }
        if waiting_for_run.contains(&task.id) {
            return Err(Error::conflict(format!(
                "{key} is your own work or waits for it, so neither could end."
            )));
        }
        waits::add(tx, run.item, task.id)?;
    }
    run_control::conclude(tx, caller.initiator(), run.id, WorkState::WaitingInput)?;
    let next = "End your turn now: you will be woken with their results.".to_owned();
    Ok(Parked {
        parked: true,
        next,
        message: None,
    })
}
