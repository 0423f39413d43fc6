//! Handles what a sandbox's proxy reports about hosts, for runs and for jobs.
//!
//! A refused host gets one approval card, which holds nothing up. Only work that then stops or
//! fails waits for the card, and that costs no attempt. [`super::host_decisions`] resumes it.

use belay_protocol::api::{
    ApprovalScope, ApprovalState, MessageKind, Waiting, WaitingReason, WorkState,
};
use belay_protocol::hosts::HostPattern;
use belay_protocol::ids::{ActorId, ApprovalId, ConversationId, TaskId};
use belay_protocol::worker::HostAccess;
use belay_protocol::worker::host_access::Decision;

use super::approval_requests::format_code_block;
use super::host_decisions;
use crate::Result;
use crate::db::approvals::hosts::{self, NETWORK_TOOL};
use crate::db::approvals::{self, Approval, Waiter};
use crate::db::conversations::messages::{self, ParsedBody};
use crate::db::conversations::{Conversation, checkouts};
use crate::db::jobs::{Job, JobKind, JobState};
use crate::db::projects;
use crate::db::repositories::changes;
use crate::db::repositories::settings::{self, MAX_ALLOWED_HOSTS, RepositorySettings};
use crate::db::runs::Run;
use crate::db::tasks::Task;
use crate::domain_events::Initiator;
use crate::services::wait_reason::waiting;
use crate::services::{approval_rules, conversation_info};
use crate::store::{Db, Json, Tx};

/// Further hosts get no card until some of these are decided.
const MAX_PENDING_HOSTS: usize = 10;

/// The run or job that tried to reach a host.
struct Requester<'a> {
    id: String,
    agent: ActorId,
    conversation: Conversation,
    run: Option<&'a Run>,
}

pub fn handle_run_event(tx: &Tx, run: &Run, access: &HostAccess) -> Result<()> {
    if !run.holds_token() {
        return Ok(());
    }
    let requester = Requester {
        id: run.id.to_string(),
        agent: run.agent,
        conversation: tx.get(run.conversation)?,
        run: Some(run),
    };
    handle_event(tx, &requester, access)
}

/// Only a check or a merge asks, because no task waits for another job.
pub fn handle_job_event(tx: &Tx, job: &Job, task: &Task, access: &HostAccess) -> Result<()> {
    if !matches!(job.kind, JobKind::Submit | JobKind::Merge) || job.state == JobState::Stopping {
        return Ok(());
    }
    // A batch that fails is narrowed to one task, which then asks for itself.
    if job.is_batch() {
        return Ok(());
    }
    let Some(changes) = changes::find(tx, task.id)? else {
        return Ok(());
    };
    let requester = Requester {
        id: job.id.to_string(),
        agent: changes.agent,
        conversation: tx.get(task.conversation)?,
        run: None,
    };
    handle_event(tx, &requester, access)
}

/// A task that takes a warm folder runs no set-up, so its hosts are learned here.
pub fn handle_warm_job_event(tx: &Tx, job: &Job, access: &HostAccess) -> Result<()> {
    let settings = settings::get_or_default(tx, job.project)?;
    let denied = approval_rules::list_hosts_denied_in_project(tx, job.org, job.project)?;
    if let Some(host) = parse_host(access)
        && access.decision() == Decision::Learned
        && job.state != JobState::Stopping
        && !hosts::is_covered(&denied, &host)
        && is_learnable(&settings, &host)
    {
        add_to_project(tx, settings, host)?;
    }
    Ok(())
}

/// The sandboxed process chose this text, and must not get a wildcard or a range approved.
fn parse_host(access: &HostAccess) -> Option<String> {
    let host: HostPattern = access.host.parse().ok()?;
    host.covers(&host).then(|| host.to_string())
}

fn handle_event(tx: &Tx, requester: &Requester, access: &HostAccess) -> Result<()> {
    let Some(host) = parse_host(access) else {
        return Ok(());
    };
    let conversation = &requester.conversation;
    let settings = checkouts::find_project(tx, conversation)?
        .map(|project| settings::get_or_default(tx, project))
        .transpose()?;
    let denied = approval_rules::list_denied_hosts(tx, requester.agent, conversation.id)?;
    match (access.decision(), settings) {
        _ if hosts::is_covered(&denied, &host) => Ok(()),
        (Decision::Learned, Some(settings)) => learn(tx, conversation, settings, host),
        // The host was added after the work had started.
        (Decision::Unlisted, Some(settings))
            if hosts::is_covered(&settings.allow_hosts.0, &host) =>
        {
            host_decisions::allow_running_work(tx, conversation, requester.agent, &host)
        }
        (Decision::Unlisted, _) => ask(tx, requester, host),
        (Decision::Allowed | Decision::Learned | Decision::Forbidden, _) => Ok(()),
    }
}

/// Adds a host that the set-up command used to the project's list.
fn learn(
    tx: &Tx,
    conversation: &Conversation,
    settings: RepositorySettings,
    host: String,
) -> Result<()> {
    // Any other branch may hold code that nobody has accepted for the whole project.
    let task = conversation_info::find_task(tx, conversation)?;
    let has_other_base = task.is_some_and(|task| task.base.is_some() && task.base != settings.base);
    if has_other_base || !is_learnable(&settings, &host) {
        return Ok(());
    }
    let notice = format!("The set-up command used `{host}`, so the project now allows that host.");
    messages::append_notice(tx, Initiator::System, conversation.id, notice)?;
    add_to_project(tx, settings, host)
}

fn is_learnable(settings: &RepositorySettings, host: &str) -> bool {
    let listed = &settings.allow_hosts.0;
    listed.len() < MAX_ALLOWED_HOSTS && !hosts::is_covered(listed, host)
}

fn add_to_project(tx: &Tx, mut settings: RepositorySettings, host: String) -> Result<()> {
    settings.allow_hosts.0.push(host);
    settings::save(tx, &settings)?;
    let project = tx.get(settings.project)?;
    projects::edit(tx, Initiator::System, &project)?;
    host_decisions::allow_listed(tx, Initiator::System, &project)
}

fn ask(tx: &Tx, requester: &Requester, host: String) -> Result<()> {
    let conversation = &requester.conversation;
    let earlier = hosts::list(tx, conversation.id, Some(requester.agent))?;
    let is_pending = |approval: &&Approval| approval.state == ApprovalState::Pending;
    let pending_count = earlier.iter().filter(is_pending).count();
    let latest = earlier
        .into_iter()
        .rfind(|approval| approval.host.as_ref() == Some(&host));
    match latest {
        Some(card) if card.state == ApprovalState::Denied => Ok(()),
        Some(card) if card.state == ApprovalState::Pending => {
            let card = Approval {
                agent: requester.agent,
                run: requester.run.map(|run| run.id),
                item: requester.run.map(|run| run.item),
                request: requester.id.clone(),
                ..card
            };
            approvals::set_requester(tx, &card)
        }
        Some(card) if card.remaining.is_some() => {
            host_decisions::allow_running_work(tx, conversation, requester.agent, &host)
        }
        _ if pending_count >= MAX_PENDING_HOSTS => Ok(()),
        _ => post_card(tx, requester, host),
    }
}

fn post_card(tx: &Tx, requester: &Requester, host: String) -> Result<()> {
    let conversation = &requester.conversation;
    let who = if requester.run.is_some() {
        "I"
    } else {
        "the task's check"
    };
    let card = messages::append(
        tx,
        Initiator::Actor(requester.agent),
        conversation.id,
        MessageKind::Approval,
        format!(
            "May {who} connect to this host?\n\n{}",
            format_code_block(&host)
        ),
        ParsedBody::default(),
    )?;
    let approval = Approval {
        id: ApprovalId::new(),
        org: conversation.org,
        agent: requester.agent,
        run: requester.run.map(|run| run.id),
        item: requester.run.map(|run| run.item),
        request: requester.id.clone(),
        waiter: Waiter::Nothing,
        conversation: conversation.id,
        message: card.id,
        state: ApprovalState::Pending,
        decider: None,
        remark: None,
        remaining: None,
        created_at: tx.now,
        host: Some(host.clone()),
        tool: NETWORK_TOOL.to_owned(),
        argument: host,
        rule_subject: None,
        detail: None,
        detail_language: None,
        question: None,
        choices: Json::default(),
    };
    approvals::create(tx, Initiator::System, &approval)
}

/// The cards of the hosts that a failed run or job was refused, unless they were denied. A host
/// that has been allowed once since is kept for the repeat.
fn excuse_failure(tx: &Tx, conversation: ConversationId, id: &str) -> Result<Vec<Approval>> {
    let mut cards = hosts::list(tx, conversation, None)?;
    cards.retain(|card| {
        card.request == id && matches!(card.state, ApprovalState::Pending | ApprovalState::Allowed)
    });
    for card in &cards {
        if card.state == ApprovalState::Allowed && card.remaining.is_none() {
            approvals::set_remaining(tx, card.id, Some(ApprovalScope::Once))?;
        }
    }
    Ok(cards)
}

/// What becomes of a failed run's work item, if a refused host may be the cause.
pub(super) fn excuse_run(tx: &Tx, run: &Run) -> Result<Option<WorkState>> {
    let cards = excuse_failure(tx, run.conversation, &run.id.to_string())?;
    if cards.is_empty() {
        return Ok(None);
    }
    if cards
        .iter()
        .any(|card| card.state == ApprovalState::Pending)
    {
        return Ok(Some(WorkState::WaitingInput));
    }
    Ok(Some(WorkState::Queued))
}

/// Whether a failed job must be repeated, because a refused host may be the cause. The repeat waits
/// for the decisions.
pub fn excuse_job(tx: &Tx, job: &Job) -> Result<bool> {
    let task: Task = tx.get(job.task)?;
    let cards = excuse_failure(tx, task.conversation, &job.id.to_string())?;
    let is_excused = !cards.is_empty();
    for card in cards {
        if card.state == ApprovalState::Pending {
            approvals::set_waiter(tx, card, Waiter::Job)?;
        }
    }
    Ok(is_excused)
}

/// `Some` if a task's check or merge waits for a decision about a host.
pub fn task_wait_reason(db: &Db, task: TaskId) -> Result<Option<Waiting>> {
    let task: Task = db.get(task)?;
    let cards = hosts::list_pending(db, task.conversation)?;
    let awaited = cards.iter().find(|card| card.waiter == Waiter::Job);
    Ok(awaited.and_then(wait_reason))
}

/// `Some` if an agent that has stopped in a conversation can wait for a decision about a host.
pub fn agent_wait_reason(
    db: &Db,
    conversation: ConversationId,
    agent: ActorId,
) -> Result<Option<Waiting>> {
    let cards = hosts::list(db, conversation, Some(agent))?;
    let awaited = cards
        .iter()
        .find(|card| card.state == ApprovalState::Pending);
    Ok(awaited.and_then(wait_reason))
}

fn wait_reason(card: &Approval) -> Option<Waiting> {
    let detail = format!(
        "Waiting for a person to approve the host {}.",
        card.argument
    );
    waiting(WaitingReason::AwaitingApproval, None, detail)
}
