//! An agent's queue, and the two calls by which a run parks its item.

use belay_protocol::api::{
    self, AgentWorkFilter, AwaitedTasks, MessageKind, MyWork, NewQuestion, Nothing, Page, Parked, WorkItem, WorkState,
};
use belay_protocol::errors::Code;
use belay_protocol::limits::TITLE_CHARS;

use super::views as view_handlers;
use crate::api::conversations::message_views;
use crate::api::core::registry::Registry;
use crate::api::tasks::views as task_views;
use crate::db::paging::PageRequest;
use crate::db::reads::visibility;
use crate::db::runs::work_items::{self, Item};
use crate::db::runs::{Run, waits};
use crate::services::authz::caller::Caller;
use crate::services::messaging::posting;
use crate::services::{prompt_format, resolve, run_control, task_graph, validate};
use crate::store::{Db, Tx};
use crate::{Error, Result};

const QUEUE_SHOWN: usize = 20;
const MOST_CHOICES: usize = 10;
const MOST_AWAITED: usize = 100;

pub fn register(registry: &mut Registry) {
    registry.query::<api::GetMyWork>(my_work);
    registry.query::<api::ListAgentWork>(list);
    registry.command::<api::RequestInput>(request_input);
    registry.command::<api::WaitForTasks>(wait_for_tasks);
}

fn my_work(db: &Db, caller: &Caller, _: Nothing) -> Result<MyWork> {
    let run = caller.own_run()?;
    let others = work_items::unfinished_of(db, caller.id())?.into_iter().filter(|item| item.id != run.item);
    Ok(MyWork {
        current: view_handlers::item(db, caller.id(), &db.get(run.item)?)?,
        task: run.task.map(|task| task_views::whole(db, caller, db.get(task)?)).transpose()?,
        queue: others
            .take(QUEUE_SHOWN)
            .map(|item| view_handlers::item(db, caller.id(), &item))
            .collect::<Result<_>>()?,
    })
}

/// A queue is reordered as it moves, so its cursor is simply a place in it.
fn list(db: &Db, caller: &Caller, input: AgentWorkFilter) -> Result<Page<WorkItem>> {
    let agent = resolve::agent(db, caller, &input.agent)?;
    let window = PageRequest::<usize>::new(input.limit, input.cursor)?;
    let mut rows = Vec::new();
    for (place, item) in work_items::unfinished_of(db, agent.id)?.into_iter().enumerate() {
        let wanted = window.after.is_none_or(|after| place > after) && rows.len() <= window.limit;
        if wanted && visibility::can_see_conversation(db, caller.id(), item.conversation)? {
            rows.push((place, item));
        }
    }
    window
        .page(rows, |(place, _): &(usize, Item)| *place)
        .into_page(|(_, item)| view_handlers::item(db, caller.id(), &item))
}

fn parkable(caller: &Caller) -> Result<&Run> {
    match caller.own_run()? {
        run if run.ends_item() => Err(Error::new(Code::IllegalTransition, "Your work here is over. End your turn.")),
        run => Ok(run),
    }
}

fn request_input(tx: &Tx, caller: &Caller, input: NewQuestion) -> Result<Parked> {
    let run = parkable(caller)?;
    if input.choices.len() > MOST_CHOICES {
        return Err(Error::new(Code::LimitExceeded, format!("Offer at most {MOST_CHOICES} choices.")));
    }
    let choices =
        input.choices.iter().map(|choice| validate::filled("choice", validate::line("choice", choice, TITLE_CHARS)?));
    let body = validate::filled("question", input.question)?;
    let message = posting::post(tx, &caller.actor, &tx.get(run.conversation)?, MessageKind::Question, body)?;
    posting::open_question(tx, caller.initiator(), run, &message, choices.collect::<Result<_>>()?)?;
    run_control::conclude(tx, caller.initiator(), run.id, WorkState::WaitingInput)?;
    tx.run_reactions()?;
    let next = "Your question is posted. End your turn now: you will be woken with the answer.".to_owned();
    Ok(Parked { parked: true, next, message: Some(message_views::message(tx, caller, message)?) })
}

fn wait_for_tasks(tx: &Tx, caller: &Caller, input: AwaitedTasks) -> Result<Parked> {
    let run = parkable(caller)?;
    if !(1..=MOST_AWAITED).contains(&input.tasks.len()) {
        return Err(Error::invalid_input(format!("Name 1 to {MOST_AWAITED} tasks in `tasks`.")));
    }
    let awaited = input.tasks.iter().map(|key| resolve::task(tx, caller, key)).collect::<Result<Vec<_>>>()?;
    let stand_ins = task_graph::stand_ins(tx, awaited.iter().map(|task| task.id).collect())?;
    if task_graph::wait_is_over(&stand_ins) {
        return Ok(Parked { parked: false, next: prompt_format::results(&stand_ins), message: None });
    }
    for task in &awaited {
        let key = task.key();
        if task.assignee.is_none() && task.team.is_none() && !task.is_done() {
            return Err(Error::conflict(format!("{key} has no assignee, so it would never end. Assign it first.")));
        }
        if leads_back(tx, task.conversation, run)? {
            return Err(Error::conflict(format!("{key} is your own work or waits for it, so neither could end.")));
        }
        waits::add(tx, run.item, task.id)?;
    }
    run_control::conclude(tx, caller.initiator(), run.id, WorkState::WaitingInput)?;
    let next = "End your turn now: you will be woken with their results.".to_owned();
    Ok(Parked { parked: true, next, message: None })
}

/// Whether the task with this thread is the run's own, or waits for it through any number of others.
fn leads_back(db: &Db, thread: belay_protocol::ids::ConversationId, run: &Run) -> Result<bool> {
    db.value(
        "WITH RECURSIVE reached (conversation) AS (
            SELECT ?1 UNION SELECT t.conversation FROM reached r
            JOIN work_items i ON i.conversation = r.conversation AND i.task IS NOT NULL
            JOIN waits w ON w.item = i.id JOIN tasks t ON t.id = w.task
            UNION SELECT t.conversation FROM reached r JOIN conversations c ON c.id = r.conversation AND c.kind = 'task'
            JOIN tasks own ON own.org = c.org AND own.number = substr(c.name, 2)
            JOIN task_links l ON l.task = own.id JOIN tasks t ON t.id = l.target
         ) SELECT ?3 IS NOT NULL AND EXISTS (SELECT 1 FROM reached WHERE conversation = ?2)",
        &[&thread, &run.conversation, &run.task],
    )
}
