//! Decides which agents a message wakes, and routes each agent's pending inputs into a run.

use belay_protocol::api::{
    ConversationKind, Lifecycle, TaskState, WakeEffect, WorkKind, WorkState,
};
use belay_protocol::ids::{ActorId, ConversationId, InputId, WakeBudgetId, WorkItemId};

use crate::Result;
use crate::db::agents::{self, Agent};
use crate::db::conversations::messages::{self, Message, ParsedBody};
use crate::db::conversations::{Conversation, members, questions, wake_budgets};
use crate::db::identity::actors::Actor;
use crate::db::reads::{visibility, work_item_waits};
use crate::db::runs::inputs::{self, InputState, PendingInput};
use crate::db::runs::work_items::{self, WorkItem};
use crate::db::runs::{self, Run, RunState};
use crate::db::tasks::lifecycle::TaskTransition;
use crate::db::tasks::{self, Task};
use crate::db::timers;
use crate::domain_events::{Cascade, Initiator};
use crate::services::authz::access;
use crate::services::workspace_names;
use crate::services::{conversation_info, run_control};
use crate::store::{Db, Tx};

/// The agents that a message wakes, each with the effect that the message has on it.
pub type Audience = Vec<(Agent, WakeEffect)>;

/// The agents that a message would wake. Adds a warning to `parsed` for each addressed agent that
/// the author may not direct.
pub(super) fn find_audience(
    db: &Db,
    author: &Actor,
    conversation: &Conversation,
    parsed: &mut ParsedBody,
) -> Result<Audience> {
    let task = conversation_info::find_task(db, conversation)?;
    let mut addressed = parsed.mentions.clone();
    addressed.extend(implicit_addressees(
        db,
        author,
        conversation,
        task.as_ref(),
    )?);

    let mut audience = Audience::new();
    let mut seen = vec![author.id];
    for id in addressed {
        if seen.contains(&id) {
            continue;
        }
        seen.push(id);
        let Some(agent) = agents::find(db, id)? else {
            continue;
        };
        if let Err(error) = access::require_can_direct(db, author, &agent) {
            if error.is_server_fault() {
                return Err(error);
            }
            parsed
                .warnings
                .push(format!("{error} The agent was not woken."));
            continue;
        }
        if !visibility::has_conversation_access(db, id, conversation.id)? {
            continue;
        }
        let effect = if task
            .as_ref()
            .is_some_and(|task| resumes_task(author, task, id))
        {
            WakeEffect::Resumes
        } else {
            AgentPosition::load(db, id, conversation.id)?.wake_effect()
        };
        audience.push((agent, effect));
    }
    Ok(audience)
}

/// The actors that a message reaches without mentioning them.
fn implicit_addressees(
    db: &Db,
    author: &Actor,
    conversation: &Conversation,
    task: Option<&Task>,
) -> Result<Vec<ActorId>> {
    let mut addressees = Vec::new();
    if conversation.kind == ConversationKind::Dm {
        addressees.extend(members::list(db, conversation.id)?);
    }
    if author.is_agent() {
        return Ok(addressees);
    }
    // A person's message reaches the agents that have work in the conversation. In a channel, it
    // reaches only those that are waiting there for an answer.
    for item in work_items::list_unfinished_in_conversation(db, conversation.id)? {
        if conversation.kind != ConversationKind::Channel
            || !questions::list_open_for_item(db, item.id)?.is_empty()
        {
            addressees.push(item.agent);
        }
    }
    if let Some(task) = task
        && is_resumable(task)
    {
        addressees.extend(task.assignee);
    }
    Ok(addressees)
}

/// Whether the assignee has stopped working on a task that a person may still want changed.
fn is_resumable(task: &Task) -> bool {
    match task.state {
        TaskState::Checking => true,
        TaskState::Completed => task.can(TaskTransition::Amend),
        _ => task.can(TaskTransition::FollowUp),
    }
}

/// Whether a message from `author` in the task's thread resumes `agent`'s session on the task.
fn resumes_task(author: &Actor, task: &Task, agent: ActorId) -> bool {
    !author.is_agent() && task.assignee == Some(agent) && is_resumable(task)
}

/// What an agent is doing in one conversation, which decides how a new input reaches it.
enum AgentPosition {
    InTurn(Box<Run>),
    Parked(WorkItem),
    Queued(WorkItem),
    /// The agent's run accepts no more input. Pending inputs are routed again when the run exits.
    RunEnding,
    NoWork,
}

impl AgentPosition {
    fn load(db: &Db, agent: ActorId, conversation: ConversationId) -> Result<Self> {
        let run =
            runs::find_live_for_agent(db, agent)?.filter(|run| run.conversation == conversation);
        let items = work_items::list_unfinished_in_conversation(db, conversation)?;
        let waiting = items
            .into_iter()
            .rfind(|item| item.agent == agent && item.state != WorkState::Active);
        Ok(match (run, waiting) {
            (Some(run), _) if run.state == RunState::Working => Self::InTurn(Box::new(run)),
            (_, Some(item)) if item.state == WorkState::WaitingInput => Self::Parked(item),
            (_, Some(item)) => Self::Queued(item),
            (Some(_), None) => Self::RunEnding,
            (None, None) => Self::NoWork,
        })
    }

    fn wake_effect(&self) -> WakeEffect {
        match self {
            Self::InTurn(_) => WakeEffect::JoinsTurn,
            Self::Parked(_) => WakeEffect::Resumes,
            Self::Queued(_) | Self::RunEnding | Self::NoWork => WakeEffect::Queues,
        }
    }
}

/// Makes a message a pending input for each agent in the audience, and routes it. An agent's
/// message spends one wake for each recipient, and is held back if the wake budget is exhausted.
pub fn wake(
    tx: &Tx,
    initiator: Initiator,
    author: &Actor,
    conversation: &Conversation,
    message: &Message,
    audience: &Audience,
) -> Result<()> {
    if audience.is_empty() {
        return Ok(());
    }
    let budget = wake_budget_for_actor(tx, initiator, conversation)?;
    for (agent, _) in audience {
        let within_budget =
            !author.is_agent() || wake_budgets::spend(tx, initiator, budget, conversation.id)?;
        let input = PendingInput {
            message: Some(message.id),
            state: if within_budget {
                InputState::Queued
            } else {
                InputState::Held
            },
            ..new_input(agent, conversation.id, budget, String::new())
        };
        inputs::insert(tx, &input)?;

        if let Some(task) = conversation_info::find_task(tx, conversation)?
            && task.state == TaskState::Blocked
            && resumes_task(author, &task, agent.id)
        {
            send_back(tx, initiator, task)?;
        }
        if !author.is_agent() {
            release_work_items(tx, initiator, agent.id, conversation.id, budget)?;
        }
        route(tx, initiator, agent.id, conversation.id)?;
        if within_budget {
            post_notice_if_not_running(tx, agent, conversation.id)?;
        }
    }
    Ok(())
}

/// A person's line comments ask for changes, so the result must not be merged meanwhile. Call this
/// before posting them.
pub fn send_back_for_changes(tx: &Tx, author: &Actor, task: &Task) -> Result<()> {
    let has_result = matches!(task.state, TaskState::Checking | TaskState::Completed);
    if let Some(assignee) = task.assignee
        && has_result
        && resumes_task(author, task, assignee)
        && agents::find(tx, assignee)?.is_some()
    {
        send_back(tx, Initiator::Actor(author.id), task.clone())?;
    }
    Ok(())
}

/// Hands a task back to its assignee. The reactions queue the work item that carries the message.
fn send_back(tx: &Tx, initiator: Initiator, task: Task) -> Result<()> {
    tasks::apply(
        tx,
        initiator,
        task.id,
        TaskTransition::FollowUp,
        task.reason,
    )?;
    tx.run_reactions_without_dispatch()
}

/// Moves an agent's work items in a conversation to a new wake budget, and lifts their holds. A
/// person who posts has seen the conversation, so the items need not wait for a timer or a decision.
fn release_work_items(
    tx: &Tx,
    initiator: Initiator,
    agent: ActorId,
    conversation: ConversationId,
    budget: WakeBudgetId,
) -> Result<()> {
    for item in work_items::list_unfinished_in_conversation(tx, conversation)? {
        if item.agent == agent {
            work_items::set_wake_budget(tx, item.id, budget)?;
            work_items::release_hold(tx, initiator, item.id)?;
        }
    }
    Ok(())
}

fn post_notice_if_not_running(tx: &Tx, agent: &Agent, conversation: ConversationId) -> Result<()> {
    let state = match agent.lifecycle {
        Lifecycle::Failed => "has failed",
        Lifecycle::Stopped | Lifecycle::Stopping => "is stopped",
        _ => return Ok(()),
    };
    let notice = format!(
        "{} {state}, and will get this message when it is started.",
        agent.name
    );
    messages::append_notice(tx, Initiator::System, conversation, notice)
}

/// The wake budget that the initiator's action spends. A running agent uses the budget of its work
/// item. Anyone else gets a new budget.
pub fn wake_budget_for_actor(
    tx: &Tx,
    initiator: Initiator,
    conversation: &Conversation,
) -> Result<WakeBudgetId> {
    if let Some(actor) = initiator.actor()
        && let Some(run) = runs::find_live_for_agent(tx, actor)?
    {
        return Ok(tx.get::<WorkItem>(run.item)?.wake_budget);
    }
    wake_budgets::create(tx, initiator, conversation.org, conversation.id)
}

/// A queued input that belongs to no message, not yet stored.
fn new_input(
    agent: &Agent,
    conversation: ConversationId,
    budget: WakeBudgetId,
    text: String,
) -> PendingInput {
    PendingInput {
        id: InputId::new(),
        org: agent.org,
        agent: agent.id,
        conversation,
        message: None,
        wake_budget: budget,
        state: InputState::Queued,
        run: None,
        batch_id: None,
        text,
    }
}

/// Wakes a work item with a text from the server. This does not spend the wake budget.
pub fn wake_with_text(tx: &Tx, initiator: Initiator, item: &WorkItem, text: String) -> Result<()> {
    let agent: Agent = tx.get(item.agent)?;
    inputs::insert(
        tx,
        &new_input(&agent, item.conversation, item.wake_budget, text),
    )?;
    route(tx, initiator, item.agent, item.conversation)
}

/// Sends an agent's pending inputs in a conversation into the running turn, or makes sure that a
/// queued work item will carry them.
pub fn route(
    tx: &Tx,
    initiator: Initiator,
    agent: ActorId,
    conversation: ConversationId,
) -> Result<()> {
    // An input that was delivered before a crash is sent again with the next run, but does not
    // cause a run.
    let Some(budget) = inputs::find_latest_wake_budget(tx, agent, conversation)? else {
        return Ok(());
    };
    supersede_parked_replies(tx, initiator, agent, conversation)?;
    match AgentPosition::load(tx, agent, conversation)? {
        AgentPosition::InTurn(run) => run_control::deliver_pending(tx, &run),
        AgentPosition::Parked(item) => {
            work_items::set_state(tx, initiator, item.id, WorkState::Queued)
        }
        AgentPosition::Queued(_) | AgentPosition::RunEnding => Ok(()),
        AgentPosition::NoWork if is_dropping_inputs(tx, agent, conversation)? => Ok(()),
        AgentPosition::NoWork => {
            let item = new_conversation_item(tx, agent, &tx.get(conversation)?, budget)?;
            work_items::queue(tx, initiator, &item)
        }
    }
}

/// An agent can be given a task while it replies in that task's thread. The task's work item then
/// takes the inputs, so nothing would wake a reply that has parked.
fn supersede_parked_replies(
    tx: &Tx,
    initiator: Initiator,
    agent: ActorId,
    conversation: ConversationId,
) -> Result<()> {
    let mut items = work_items::list_unfinished_in_conversation(tx, conversation)?;
    items.retain(|item| item.agent == agent);
    // The newest item takes the inputs.
    items.pop();
    for item in items {
        let is_parked_reply = item.task.is_none() && item.state == WorkState::WaitingInput;
        if is_parked_reply && !work_item_waits::has_any(tx, item.id)? {
            work_items::set_state(tx, initiator, item.id, WorkState::Superseded)?;
        }
    }
    Ok(())
}

/// The inputs that a cascade has yet to drop must cause no run. It routes the rest when it ends.
fn is_dropping_inputs(db: &Db, agent: ActorId, conversation: ConversationId) -> Result<bool> {
    Ok(
        timers::has_cascade(db, Cascade::DropInputs(agent, conversation))?
            || timers::has_cascade(db, Cascade::DropUnsentInputs(agent, conversation))?,
    )
}

/// The queued work item that will carry an agent's pending inputs in a conversation, if any.
pub fn find_carrying_item(
    db: &Db,
    agent: ActorId,
    conversation: ConversationId,
) -> Result<Option<WorkItem>> {
    Ok(match AgentPosition::load(db, agent, conversation)? {
        AgentPosition::Queued(item) => Some(item),
        _ => None,
    })
}

/// The running turn that `person` could have a queued input delivered into now, in any conversation.
///
/// The input directs that turn, so the person must be able to see it. The turn's audience learns
/// the input, which only a member of a direct conversation may decide alone.
pub fn find_joinable_run(db: &Db, person: ActorId, input: &PendingInput) -> Result<Option<Run>> {
    if input.state != InputState::Queued || input.run.is_some() {
        return Ok(None);
    }
    let Some(run) = runs::find_live_for_agent(db, input.agent)? else {
        return Ok(None);
    };
    let is_direct = db.get::<Conversation>(input.conversation)?.kind == ConversationKind::Dm;
    let may_join = run.state == RunState::Working
        && visibility::can_see_conversation(db, person, run.conversation)?
        && (is_direct || visibility::can_see_conversation(db, run.agent, input.conversation)?);
    Ok(may_join.then_some(run))
}

/// A work item for an agent's turn in a conversation, not yet stored.
pub fn new_conversation_item(
    tx: &Tx,
    agent: ActorId,
    conversation: &Conversation,
    budget: WakeBudgetId,
) -> Result<WorkItem> {
    Ok(WorkItem {
        id: WorkItemId::new(),
        org: conversation.org,
        agent,
        kind: WorkKind::Conversation,
        state: WorkState::Queued,
        conversation: conversation.id,
        task: None,
        task_key: None,
        folder: workspace_names::conversation_folder(tx, agent, conversation)?,
        wake_budget: budget,
        rank: work_items::CONVERSATION_RANK,
        hold: None,
        hold_until: None,
        consecutive_failures: 0,
        created_at: tx.now,
    })
}
