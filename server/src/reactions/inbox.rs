//! Reactions that open and close inbox items, so that the inbox always matches the state of the
//! tasks, agents, questions, approvals and mentions behind it.

use belay_protocol::api::{
    ApprovalState, AttentionKind, MessageKind, QuestionState, TaskState, WorkKind,
};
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
    inbox::keep(
        tx,
        initiator,
        AttentionKind::BlockedTask,
        task.id.0,
        blocked_task_item(tx, task)?,
    )?;
    let (failed_review, review) = match review_item(tx, task)? {
        Some(item) if item.kind == AttentionKind::FailedReview => (Some(item), None),
        item => (None, item),
    };
    inbox::keep(
        tx,
        initiator,
        AttentionKind::FailedReview,
        task.id.0,
        failed_review,
    )?;
    inbox::keep(tx, initiator, AttentionKind::Review, task.id.0, review)
}

fn task_item(tx: &Tx, task: &Task, kind: AttentionKind, summary: &str) -> Item {
    Item {
        conversation: Some(task.conversation),
        ..Item::new(tx, task.org, kind, task.id.0, summary)
    }
}

fn blocked_task_item(tx: &Tx, task: &Task) -> Result<Option<Item>> {
    // While a fallback replaces the task, there is nothing for a person to do.
    if task.state != TaskState::Blocked || task_graph::stand_in(tx, task.id)?.id != task.id {
        return Ok(None);
    }
    let summary = format!(
        "{} is blocked: {}",
        task.key(),
        task.reason.as_deref().unwrap_or("")
    );
    Ok(Some(task_item(
        tx,
        task,
        AttentionKind::BlockedTask,
        &summary,
    )))
}

/// The item that asks a person to merge or review a task, or reports that an agent's review failed.
fn review_item(tx: &Tx, task: &Task) -> Result<Option<Item>> {
    if let Some(person) = untrusted::find_merge_approver(tx, task)? {
        let summary = format!(
            "{} is ready for a person to merge: {}",
            task.key(),
            task.title
        );
        return Ok(Some(Item {
            person: Some(person),
            ..task_item(tx, task, AttentionKind::Review, &summary)
        }));
    }
    if task.state != TaskState::Completed {
        return Ok(None);
    }
    let reviewer = task
        .reviewer
        .map(|reviewer| tx.get::<Actor>(reviewer))
        .transpose()?;
    let Some(person) = find_reviewing_person(tx, task, reviewer.as_ref())? else {
        return Ok(None);
    };
    let item = match reviewer {
        Some(agent) if agent.is_agent() => {
            let summary = format!(
                "{} could not review {}: {}",
                agent.name,
                task.key(),
                task.title
            );
            Item {
                agent: Some(agent.id),
                ..task_item(tx, task, AttentionKind::FailedReview, &summary)
            }
        }
        _ => {
            let summary = format!("{} is ready for review: {}", task.key(), task.title);
            task_item(tx, task, AttentionKind::Review, &summary)
        }
    };
    Ok(Some(Item {
        person: Some(person),
        ..item
    }))
}

/// The person who must look at a completed task. That is its reviewer. If there is none, or the
/// reviewer is an agent that has given up, it is the task's creator or the creating agent's owner.
fn find_reviewing_person(
    tx: &Tx,
    task: &Task,
    reviewer: Option<&Actor>,
) -> Result<Option<ActorId>> {
    let creator: Actor = tx.get(task.creator)?;
    let person = match reviewer {
        // An agent looks at what it delegated itself, unless a merge waits for the review.
        None if creator.is_agent() && task.is_done() => return Ok(None),
        Some(reviewer) if !reviewer.is_agent() => reviewer.id,
        Some(_) if has_unfinished_review(tx, task)? => return Ok(None),
        _ if creator.is_agent() => tx.get::<Agent>(creator.id)?.owner,
        _ => creator.id,
    };
    // Whoever completed the task cannot verify it, but can still retry an agent's failed review.
    if Some(person) == task.completer && reviewer.is_none() {
        return Ok(None);
    }
    Ok(Some(person))
}

fn has_unfinished_review(tx: &Tx, task: &Task) -> Result<bool> {
    let items = work_items::unfinished_in(tx, task.conversation)?;
    Ok(items.iter().any(|item| item.kind == WorkKind::Review))
}

pub fn sync_failed_agent(tx: &Tx, initiator: Initiator, agent: &Agent) -> Result<()> {
    let kind = AttentionKind::FailedAgent;
    let item = agent.failure.as_ref().map(|failure| Item {
        person: Some(agent.owner),
        agent: Some(agent.id),
        ..Item::new(
            tx,
            agent.org,
            kind,
            agent.id.0,
            &format!("{} has failed: {failure}", agent.name),
        )
    });
    inbox::keep(tx, initiator, kind, agent.id.0, item)
}

pub fn sync_question(tx: &Tx, initiator: Initiator, question: &Question) -> Result<()> {
    let kind = AttentionKind::Question;
    let message: Message = tx.get(question.message)?;
    let summary = match actors::maybe_name(tx, message.author)? {
        Some(name) => format!("{name} asks: {}", message.body),
        None => message.body,
    };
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
    let name = actors::name(tx, agent)?;
    let summary = match &approval.question {
        Some(question) => format!("{name} asks: {question}"),
        None => format!(
            "{name} asks to use {}: {}",
            approval.tool, approval.argument
        ),
    };
    let item = (approval.state == ApprovalState::Pending).then(|| Item {
        conversation: Some(approval.conversation),
        agent: Some(agent),
        message: Some(approval.message),
        ..Item::new(tx, approval.org, kind, approval.id.0, &summary)
    });
    inbox::keep(tx, initiator, kind, approval.id.0, item)
}

/// The inbox item belongs to the conversation where the budget began, which the responsible person
/// can see. The notice goes to `stopped_in`, where an agent could not be woken.
pub fn sync_wake_budget(
    tx: &Tx,
    initiator: Initiator,
    budget: &Chain,
    stopped_in: Option<ConversationId>,
) -> Result<()> {
    let kind = AttentionKind::SpentChain;
    let summary = format!(
        "Agents have woken each other {ALLOWANCE} times, \
         and now wait for a person to let them continue."
    );
    let item = budget.holding.then(|| Item {
        conversation: Some(budget.conversation),
        ..Item::new(tx, budget.org, kind, budget.id.0, &summary)
    });
    inbox::keep(tx, initiator, kind, budget.id.0, item)?;
    if let Some(conversation) = stopped_in {
        messages::notice(tx, Initiator::System, conversation, summary)?;
    }
    Ok(())
}

pub fn open_mentions(tx: &Tx, initiator: Initiator, org: OrgId, message: &Message) -> Result<()> {
    if message.kind != MessageKind::Text {
        return Ok(());
    }
    let Some(author) = message.author else {
        return Ok(());
    };
    for person in messages::mentioned(tx, message)? {
        if person != author && !tx.get::<Actor>(person)?.is_agent() {
            let summary = format!(
                "{} mentioned you: {}",
                actors::name(tx, author)?,
                message.body
            );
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

pub fn close_read_mentions(
    tx: &Tx,
    initiator: Initiator,
    person: ActorId,
    conversation: ConversationId,
) -> Result<()> {
    for item in inbox::mentions_of(tx, person, conversation)? {
        if tx.get::<Message>(item.message)?.seq <= readers::of(tx, conversation, person)?.read_seq {
            inbox::close(tx, initiator, &item)?;
        }
    }
    Ok(())
}
