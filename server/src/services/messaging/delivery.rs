//! Whom a message wakes, and how what an agent is owed finds its way into a run.

use belay_protocol::api::{ConversationKind, Lifecycle, TaskState, WakeEffect, WorkKind, WorkState};
use belay_protocol::ids::{ActorId, ChainId, ConversationId, InputId, MessageId, WorkItemId};

use crate::Result;
use crate::db::agents::{self, Agent};
use crate::db::conversations::messages::{self, Message, Parsed};
use crate::db::conversations::{Conversation, members, questions, wake_budgets};
use crate::db::identity::actors::Actor;
use crate::db::reads::visibility;
use crate::db::runs::inputs::{self, Input, InputState};
use crate::db::runs::work_items::{self, Item};
use crate::db::runs::{self, Run, RunState};
use crate::db::tasks::lifecycle::Change;
use crate::db::tasks::{self, Task};
use crate::domain_events::Initiator;
use crate::services::authz::access;
use crate::services::conversation_info::{self, task_of};
use crate::services::{prompt_format, run_control};
use crate::store::{Db, Tx};

pub type Audience = Vec<(Agent, WakeEffect)>;

/// The agents that a message would wake. Those that it names in vain become warnings.
pub fn audience(db: &Db, author: &Actor, conversation: &Conversation, parsed: &mut Parsed) -> Result<Audience> {
    let task = task_of(db, conversation)?;
    let mut named = parsed.mentions.clone();
    if conversation.kind == ConversationKind::Dm {
        named.extend(members::of(db, conversation.id)?);
    }
    if !author.is_agent() {
        // A person needs no mention to reach the agents whose thread it is. In a channel, talk that does not name
        // an agent reaches it only while it waits there for an answer.
        let waits_here = |item: &Item| match conversation.kind {
            ConversationKind::Channel => questions::open_of(db, item.id).map(|open| !open.is_empty()),
            _ => Ok(true),
        };
        for item in work_items::unfinished_in(db, conversation.id)? {
            named.extend(waits_here(&item)?.then_some(item.agent));
        }
        named.extend(task.as_ref().filter(|task| task.can(Change::FollowUp)).and_then(|task| task.assignee));
    }

    let mut audience = Audience::new();
    let mut seen = vec![author.id];
    for id in named {
        if seen.contains(&id) {
            continue;
        }
        seen.push(id);
        let Some(agent) = agents::find(db, id)? else { continue };
        if let Err(refusal) = access::must_direct(db, author, &agent) {
            access::allowed(Err(refusal.clone()))?;
            parsed.warnings.push(format!("{refusal} It was not woken."));
        } else if visibility::can_see_conversation(db, id, conversation.id)? {
            let effect = match Place::of(db, id, conversation.id)? {
                _ if follows_up(author, task.as_ref(), id) => WakeEffect::Resumes,
                Place::Turn(_) => WakeEffect::JoinsTurn,
                Place::Parked(_) => WakeEffect::Resumes,
                Place::Queued(_) | Place::Ending | Place::Nowhere => WakeEffect::Queues,
            };
            audience.push((agent, effect));
        }
    }
    Ok(audience)
}

fn follows_up(author: &Actor, task: Option<&Task>, agent: ActorId) -> bool {
    !author.is_agent() && task.is_some_and(|task| task.assignee == Some(agent) && task.can(Change::FollowUp))
}

/// Where an agent stands in a conversation.
enum Place {
    Turn(Run),
    Parked(Item),
    Queued(Item),
    /// Its run there takes nothing more. What is owed is looked at again when that run has exited.
    Ending,
    Nowhere,
}

impl Place {
    fn of(db: &Db, agent: ActorId, conversation: ConversationId) -> Result<Self> {
        let run = runs::live_of(db, agent)?.filter(|run| run.conversation == conversation);
        let items = work_items::unfinished_in(db, conversation)?;
        let waiting = items.into_iter().rfind(|item| item.agent == agent && item.state != WorkState::Active);
        Ok(match (run, waiting) {
            (Some(run), _) if run.state == RunState::Working => Self::Turn(run),
            (_, Some(item)) if item.state == WorkState::WaitingInput => Self::Parked(item),
            (_, Some(item)) => Self::Queued(item),
            (Some(_), None) => Self::Ending,
            (None, None) => Self::Nowhere,
        })
    }
}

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
    let chain = chain_of_actor(tx, initiator, conversation)?;
    let text = prompt_format::message(tx, message)?;
    for (agent, _) in audience {
        let paid = !author.is_agent() || wake_budgets::spend(tx, initiator, chain, conversation.id)?;
        let state = if paid { InputState::Queued } else { InputState::Held };
        owe(tx, agent, conversation.id, Some(message.id), (chain, state), text.clone())?;

        if let Some(task) = task_of(tx, conversation)?.filter(|task| follows_up(author, Some(task), agent.id)) {
            // Its policy queues the work that takes the message along.
            let kept = task.reason.filter(|_| task.state == TaskState::Blocked);
            tasks::apply(tx, initiator, task.id, Change::FollowUp, kept)?;
            tx.run_reactions_without_dispatch()?;
        }
        if !author.is_agent() {
            for item in work_items::unfinished_in(tx, conversation.id)?.iter().filter(|item| item.agent == agent.id) {
                work_items::set_chain(tx, item.id, chain)?;
                // A person who writes has looked, so nothing need wait for a timer or for their word.
                work_items::release(tx, initiator, item.id)?;
            }
        }
        route(tx, initiator, agent.id, conversation.id)?;

        if paid && matches!(agent.lifecycle, Lifecycle::Stopped | Lifecycle::Stopping | Lifecycle::Failed) {
            let state = if agent.lifecycle == Lifecycle::Failed { "has failed" } else { "is stopped" };
            let notice = format!("{} {state}, and will get this message when it is started.", agent.name);
            messages::notice(tx, Initiator::System, conversation.id, notice)?;
        }
    }
    Ok(())
}

/// An agent acts within the chain of its active item. A person begins a new one.
pub fn chain_of_actor(tx: &Tx, initiator: Initiator, conversation: &Conversation) -> Result<ChainId> {
    match initiator.actor().map(|actor| runs::live_of(tx, actor)).transpose()?.flatten() {
        Some(run) => Ok(tx.get::<Item>(run.item)?.chain),
        None => wake_budgets::begin(tx, initiator, conversation.org, conversation.id),
    }
}

fn owe(
    tx: &Tx,
    agent: &Agent,
    conversation: ConversationId,
    message: Option<MessageId>,
    (chain, state): (ChainId, InputState),
    text: String,
) -> Result<()> {
    let (id, org, agent) = (InputId::random(), agent.org, agent.id);
    inputs::owe(tx, &Input { id, org, agent, conversation, message, chain, state, run: None, carrier: None, text })
}

/// Wakes an item with a note of the server's. It spends nothing of the chain.
pub fn note(tx: &Tx, initiator: Initiator, item: &Item, text: String) -> Result<()> {
    owe(tx, &tx.get(item.agent)?, item.conversation, None, (item.chain, InputState::Queued), text)?;
    route(tx, initiator, item.agent, item.conversation)
}

/// Sees to it that what an agent is owed in a conversation is on its way: into the running turn, or with a work item.
pub fn route(tx: &Tx, initiator: Initiator, agent: ActorId, conversation: ConversationId) -> Result<()> {
    let unsent = inputs::unsent(tx, agent, conversation)?;
    // What the model has seen but a crash may have lost goes along with the next run, and is no reason for one.
    let Some(news) = unsent.iter().rfind(|input| input.state == InputState::Queued) else { return Ok(()) };
    match Place::of(tx, agent, conversation)? {
        Place::Turn(run) => unsent.iter().try_for_each(|input| run_control::deliver(tx, &run, input)),
        Place::Parked(item) => work_items::move_to(tx, initiator, item.id, WorkState::Queued),
        Place::Queued(_) | Place::Ending => Ok(()),
        Place::Nowhere => work_items::queue(tx, initiator, &talk_item(tx, agent, &tx.get(conversation)?, news.chain)?),
    }
}

/// The queued item that will carry what an agent is owed in a conversation, if there is one.
pub fn carrying_item(db: &Db, agent: ActorId, conversation: ConversationId) -> Result<Option<Item>> {
    Ok(match Place::of(db, agent, conversation)? {
        Place::Queued(item) => Some(item),
        _ => None,
    })
}

/// The turn that a queued input could join ahead of its place, if its agent is running one.
pub fn turn_for(db: &Db, input: &Input) -> Result<Option<Run>> {
    if input.state != InputState::Queued || input.run.is_some() {
        return Ok(None);
    }
    Ok(runs::live_of(db, input.agent)?.filter(|run| run.state == RunState::Working))
}

/// The item for an agent's turn in a conversation, not yet queued.
pub fn talk_item(tx: &Tx, agent: ActorId, place: &Conversation, chain: ChainId) -> Result<Item> {
    let (org, conversation) = (place.org, place.id);
    let folder = conversation_info::talk_folder(tx, agent, place)?;
    Ok(Item {
        id: WorkItemId::random(),
        org,
        agent,
        kind: WorkKind::Conversation,
        state: WorkState::Queued,
        conversation,
        task: None,
        task_key: None,
        folder,
        chain,
        rank: work_items::CONVERSATION_RANK,
        hold: None,
        hold_until: None,
        setbacks: 0,
        created_at: tx.now,
    })
}
