//! Keeps the attention list equal to the states that it stands for.

use belay_protocol::api::{ApprovalState, AttentionKind, MessageKind, QuestionState, TaskState, WorkKind};
use belay_protocol::ids::{ActorId, ConversationId, OrgId};

use crate::Result;
use crate::db::agents::Agent;
use crate::db::approvals::Approval;
use crate::db::conversations::messages::{self, Message};
use crate::db::conversations::questions::Question;
use crate::db::conversations::readers;
use crate::db::conversations::wake_budgets::{ALLOWANCE, Chain};
use crate::db::identity::actors::{self, Actor};
use crate::db::inbox::{self, Item};
use crate::db::runs::{Run, work_items};
use crate::db::tasks::Task;
use crate::domain_events::Initiator;
use crate::services::authz::untrusted;
use crate::services::task_graph;
use crate::store::Tx;

pub fn sync_task(tx: &Tx, initiator: Initiator, task: &Task) -> Result<()> {
    let about = |kind, summary: String| Item {
        conversation: Some(task.conversation),
        ..Item::new(tx, task.org, kind, task.id.0, &summary)
    };
    // While a fallback is in its place, there is nothing for a person to do.
    let blocked = (task.state == TaskState::Blocked && task_graph::stand_in(tx, task.id)?.id == task.id).then(|| {
        about(
            AttentionKind::BlockedTask,
            format!("{} is blocked: {}", task.key(), task.reason.as_deref().unwrap_or("")),
        )
    });
    inbox::keep(tx, initiator, AttentionKind::BlockedTask, task.id.0, blocked)?;

    let (mut review, mut failed) = (None, None);
    if let person @ Some(_) = untrusted::merger(tx, task)? {
        let summary = format!("{} is ready for a person to merge: {}", task.key(), task.title);
        review = Some(Item { person, ..about(AttentionKind::Review, summary) });
    } else if let person @ Some(_) = reviewing_person(tx, task)? {
        match task.reviewer.map(|reviewer| tx.get::<Actor>(reviewer)).transpose()?.filter(Actor::is_agent) {
            Some(agent) => {
                let summary = format!("{} could not review {}: {}", agent.name, task.key(), task.title);
                failed = Some(Item { person, agent: Some(agent.id), ..about(AttentionKind::FailedReview, summary) });
            }
            None => {
                let summary = format!("{} is ready for review: {}", task.key(), task.title);
                review = Some(Item { person, ..about(AttentionKind::Review, summary) });
            }
        }
    }
    inbox::keep(tx, initiator, AttentionKind::FailedReview, task.id.0, failed)?;
    inbox::keep(tx, initiator, AttentionKind::Review, task.id.0, review)
}

/// A completed task goes to its reviewer. With none, or one that is an agent and has given up, it goes to its
/// creator. What an agent delegated with no reviewer is that agent's to look at, unless its merge waits for that.
fn reviewing_person(tx: &Tx, task: &Task) -> Result<Option<ActorId>> {
    if task.state != TaskState::Completed {
        return Ok(None);
    }
    let creator: Actor = tx.get(task.creator)?;
    let person = match task.reviewer.map(|reviewer| tx.get::<Actor>(reviewer)).transpose()? {
        None if creator.is_agent() && task.is_done() => None,
        Some(reviewer) if !reviewer.is_agent() => Some(reviewer.id),
        Some(_)
            if work_items::unfinished_in(tx, task.conversation)?.iter().any(|item| item.kind == WorkKind::Review) =>
        {
            None
        }
        _ if creator.is_agent() => Some(tx.get::<Agent>(creator.id)?.owner),
        _ => Some(creator.id),
    };
    // Whoever completed it cannot verify it, but can still have an agent's failed review tried again.
    Ok(person.filter(|person| Some(*person) != task.completer || task.reviewer.is_some()))
}

pub fn sync_failed_agent(tx: &Tx, initiator: Initiator, agent: &Agent) -> Result<()> {
    let kind = AttentionKind::FailedAgent;
    let item = agent.failure.as_ref().map(|failure| Item {
        person: Some(agent.owner),
        agent: Some(agent.id),
        ..Item::new(tx, agent.org, kind, agent.id.0, &format!("{} has failed: {failure}", agent.name))
    });
    inbox::keep(tx, initiator, kind, agent.id.0, item)
}

pub fn sync_question(tx: &Tx, initiator: Initiator, question: &Question) -> Result<()> {
    let kind = AttentionKind::Question;
    let message: Message = tx.get(question.message)?;
    let asker = actors::maybe_name(tx, message.author)?;
    let summary = asker.map(|name| format!("{name} asks: ")).unwrap_or_default() + &message.body;
    let item = (question.state == QuestionState::Open).then(|| Item {
        conversation: Some(question.conversation),
        agent: Some(question.agent),
        message: Some(question.message),
        ..Item::new(tx, question.org, kind, question.id.0, &summary)
    });
    inbox::keep(tx, initiator, kind, question.id.0, item)
}

pub fn sync_approval(tx: &Tx, initiator: Initiator, approval: &Approval) -> Result<()> {
    let kind = AttentionKind::Approval;
    let agent = tx.get::<Run>(approval.run)?.agent;
    let summary = match (actors::name(tx, agent)?, &approval.question) {
        (name, Some(question)) => format!("{name} asks: {question}"),
        (name, None) => format!("{name} asks to use {}: {}", approval.tool, approval.argument),
    };
    let item = (approval.state == ApprovalState::Pending).then(|| Item {
        conversation: Some(approval.conversation),
        agent: Some(agent),
        message: Some(approval.message),
        ..Item::new(tx, approval.org, kind, approval.id.0, &summary)
    });
    inbox::keep(tx, initiator, kind, approval.id.0, item)
}

/// The item stands where the chain began, which its person can see. The notice stands where it stopped.
pub fn sync_wake_budget(
    tx: &Tx,
    initiator: Initiator,
    chain: &Chain,
    stopped_in: Option<ConversationId>,
) -> Result<()> {
    let kind = AttentionKind::SpentChain;
    let summary = format!("Agents have woken each other {ALLOWANCE} times, and wait for a person to let them go on.");
    let item = chain.holding.then(|| Item {
        conversation: Some(chain.conversation),
        ..Item::new(tx, chain.org, kind, chain.id.0, &summary)
    });
    inbox::keep(tx, initiator, kind, chain.id.0, item)?;
    stopped_in.map_or(Ok(()), |conversation| messages::notice(tx, Initiator::System, conversation, summary))
}

pub fn open_mentions(tx: &Tx, initiator: Initiator, org: OrgId, message: &Message) -> Result<()> {
    let Some(author) = message.author.filter(|_| message.kind == MessageKind::Text) else { return Ok(()) };
    for person in messages::mentioned(tx, message)? {
        if person != author && !tx.get::<Actor>(person)?.is_agent() {
            let summary = format!("{} mentioned you: {}", actors::name(tx, author)?, message.body);
            let item = Item {
                person: Some(person),
                conversation: Some(message.conversation),
                message: Some(message.id),
                ..Item::new(tx, org, AttentionKind::Mention, message.id.0, &summary)
            };
            inbox::open(tx, initiator, &item)?;
        }
    }
    Ok(())
}

pub fn close_read_mentions(tx: &Tx, initiator: Initiator, person: ActorId, conversation: ConversationId) -> Result<()> {
    for item in inbox::mentions_of(tx, person, conversation)? {
        if tx.get::<Message>(item.message)?.seq <= readers::of(tx, conversation, person)?.read_seq {
            inbox::close(tx, initiator, &item)?;
        }
    }
    Ok(())
}
