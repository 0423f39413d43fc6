//! Reactions that open and close inbox items, so that the inbox always matches the state of the
//! tasks, agents, questions, approvals and mentions behind it.

use belay_protocol::api::{
    ApprovalState, InboxItemKind, MessageKind, QuestionState, TaskState, WorkKind,
};
use belay_protocol::ids::{ActorId, ConversationId, InboxItemId, OrgId};
use belay_protocol::worker::PLAN_TOOL;

use crate::Result;
use crate::db::agents::Agent;
use crate::db::approvals::Approval;
use crate::db::conversations::messages::{self, Message};
use crate::db::conversations::questions::{self, Question};
use crate::db::conversations::readers;
use crate::db::conversations::wake_budgets::{WAKES_PER_BUDGET, WakeBudget};
use crate::db::identity::actors::{self, Actor};
use crate::db::inbox::{self, InboxItem};
use crate::db::projects::Project;
use crate::db::reads::visibility;
use crate::db::repositories::revisions;
use crate::db::runs::{self, work_items};
use crate::db::tasks::Task;
use crate::domain_events::Initiator;
use crate::services::revisions::merge_approval;
use crate::services::{inbox_audience, task_graph};
use crate::store::Tx;

pub fn sync_task(tx: &Tx, initiator: Initiator, task: &Task) -> Result<()> {
    inbox::upsert_or_close(
        tx,
        initiator,
        InboxItemKind::BlockedTask,
        task.id.0,
        blocked_task_item(tx, task)?,
    )?;
    let (failed_review, review) = match review_item(tx, task)? {
        Some(item) if item.kind == InboxItemKind::FailedReview => (Some(item), None),
        item => (None, item),
    };
    inbox::upsert_or_close(
        tx,
        initiator,
        InboxItemKind::FailedReview,
        task.id.0,
        failed_review,
    )?;
    inbox::upsert_or_close(tx, initiator, InboxItemKind::Review, task.id.0, review)
}

fn task_item(tx: &Tx, task: &Task, kind: InboxItemKind, summary: &str) -> InboxItem {
    InboxItem {
        conversation: Some(task.conversation),
        ..InboxItem::new(tx, task.org, kind, task.id.0, summary)
    }
}

fn blocked_task_item(tx: &Tx, task: &Task) -> Result<Option<InboxItem>> {
    if task.state != TaskState::Blocked {
        return Ok(None);
    }
    // While a fallback is under way, there is nothing for a person to do.
    let effective = task_graph::effective_task(tx, task.id)?;
    if effective.id != task.id && effective.state != TaskState::Canceled && !effective.is_done() {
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
        InboxItemKind::BlockedTask,
        &summary,
    )))
}

/// The item that asks a person to merge or review a task, or reports that an agent's review failed.
fn review_item(tx: &Tx, task: &Task) -> Result<Option<InboxItem>> {
    if let Some(person) = merge_approval::find_approver(tx, task)? {
        let summary = format!(
            "{} is ready for a person to merge: {}",
            task.key(),
            task.title
        );
        return Ok(Some(InboxItem {
            person: recipient(tx, task, person)?,
            ..task_item(tx, task, InboxItemKind::Review, &summary)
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
            InboxItem {
                agent: Some(agent.id),
                ..task_item(tx, task, InboxItemKind::FailedReview, &summary)
            }
        }
        _ => {
            let has_no_changes =
                task.merge_state.is_none() && revisions::find_current(tx, task.id)?.is_some();
            let remark = if has_no_changes {
                ", and changes no file"
            } else {
                ""
            };
            let summary = format!("{} is ready for review{remark}: {}", task.key(), task.title);
            task_item(tx, task, InboxItemKind::Review, &summary)
        }
    };
    let person = if Some(person) == task.completer && task.reviewer.is_none() {
        None
    } else {
        recipient(tx, task, person)?
    };
    Ok(Some(InboxItem { person, ..item }))
}

/// An item for a person who cannot see its task goes to everyone who can.
fn recipient(tx: &Tx, task: &Task, person: ActorId) -> Result<Option<ActorId>> {
    Ok(visibility::can_see_project(tx, person, task.project)?.then_some(person))
}

/// Applies [`recipient`] to the open items of a project that someone may have lost access to.
pub fn readdress_reviews(tx: &Tx, project: &Project) -> Result<()> {
    if project.private {
        inbox::readdress_reviews(tx, project.org, project.id)?;
    }
    Ok(())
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
    // If a merge waits for the review, everyone else is asked.
    if Some(person) == task.completer && reviewer.is_none() && task.is_done() {
        return Ok(None);
    }
    Ok(Some(person))
}

/// A review whose run only has to exit is over.
fn has_unfinished_review(tx: &Tx, task: &Task) -> Result<bool> {
    for item in work_items::list_unfinished_in_conversation(tx, task.conversation)? {
        if item.kind != WorkKind::Review {
            continue;
        }
        let run = runs::find_live_for_agent(tx, item.agent)?;
        if !run.is_some_and(|run| run.item == item.id && run.ends_item()) {
            return Ok(true);
        }
    }
    Ok(false)
}

pub fn sync_failed_agent(tx: &Tx, initiator: Initiator, agent: &Agent) -> Result<()> {
    let kind = InboxItemKind::FailedAgent;
    let item = agent.failure.as_ref().map(|failure| InboxItem {
        person: Some(agent.owner),
        agent: Some(agent.id),
        ..InboxItem::new(
            tx,
            agent.org,
            kind,
            agent.id.0,
            &format!("{} has failed: {failure}", agent.name),
        )
    });
    inbox::upsert_or_close(tx, initiator, kind, agent.id.0, item)
}

pub fn sync_question(tx: &Tx, initiator: Initiator, question: &Question) -> Result<()> {
    let kind = InboxItemKind::Question;
    let message: Message = tx.get(question.message)?;
    let summary = match actors::maybe_name(tx, message.author)? {
        Some(name) => format!("{name} asks: {}", message.body),
        None => message.body,
    };
    let item = (question.state == QuestionState::Open).then(|| InboxItem {
        conversation: Some(question.conversation),
        agent: Some(question.agent),
        message: Some(question.message),
        ..InboxItem::new(tx, question.org, kind, question.id.0, &summary)
    });
    inbox::upsert_or_close(tx, initiator, kind, question.id.0, item)
}

pub fn sync_approval(tx: &Tx, initiator: Initiator, approval: &Approval) -> Result<()> {
    let kind = InboxItemKind::Approval;
    let agent = approval.agent;
    let name = actors::name(tx, agent)?;
    let summary = match &approval.question {
        // It has the inbox item of a question.
        Some(_) if questions::find_for_message(tx, approval.message)?.is_some() => return Ok(()),
        Some(question) => format!("{name} asks: {question}"),
        None if approval.tool == PLAN_TOOL => {
            format!(
                "{name} proposes an implementation plan: {}",
                approval.argument
            )
        }
        None if approval.host.is_some() => {
            format!("{name} asks to connect to {}", approval.argument)
        }
        None => format!(
            "{name} asks to use {}: {}",
            approval.tool, approval.argument
        ),
    };
    let item = (approval.state == ApprovalState::Pending).then(|| InboxItem {
        conversation: Some(approval.conversation),
        agent: Some(agent),
        message: Some(approval.message),
        ..InboxItem::new(tx, approval.org, kind, approval.id.0, &summary)
    });
    inbox::upsert_or_close(tx, initiator, kind, approval.id.0, item)
}

/// The inbox item belongs to the conversation where the budget began, which the responsible person
/// can see. The notice goes to `stopped_in`, where an agent could not be woken.
pub fn sync_wake_budget(
    tx: &Tx,
    initiator: Initiator,
    budget: &WakeBudget,
    stopped_in: Option<ConversationId>,
) -> Result<()> {
    let kind = InboxItemKind::ExhaustedWakeBudget;
    let summary = format!(
        "Agents have woken each other {WAKES_PER_BUDGET} times, \
         and now wait for a person to let them continue."
    );
    let is_deserted = inbox_audience::is_deserted(tx, budget.conversation)?;
    let item = budget.holding.then(|| InboxItem {
        conversation: (!is_deserted).then_some(budget.conversation),
        ..InboxItem::new(tx, budget.org, kind, budget.id.0, &summary)
    });
    inbox::upsert_or_close(tx, initiator, kind, budget.id.0, item)?;
    if let Some(conversation) = stopped_in {
        messages::append_notice(tx, Initiator::System, conversation, summary)?;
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
    for person in messages::list_mentioned(tx, message)? {
        if person != author && !tx.get::<Actor>(person)?.is_agent() {
            let summary = format!(
                "{} mentioned you: {}",
                actors::name(tx, author)?,
                message.body
            );
            let item = InboxItem {
                person: Some(person),
                conversation: Some(message.conversation),
                message: Some(message.id),
                ..InboxItem::new(tx, org, InboxItemKind::Mention, message.id.0, &summary)
            };
            inbox::open(tx, initiator, &item)?;
        }
    }
    Ok(())
}

pub fn close_mention_if_read(
    tx: &Tx,
    initiator: Initiator,
    person: ActorId,
    conversation: ConversationId,
    item: InboxItemId,
) -> Result<()> {
    let Some(item) = inbox::find(tx, item)? else {
        return Ok(());
    };
    let read_seq = readers::get_or_default(tx, conversation, person)?.read_seq;
    if tx.get::<Message>(item.message)?.seq <= read_seq {
        inbox::close(tx, initiator, &item)?;
    }
    Ok(())
}
