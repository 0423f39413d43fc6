//! Handles a CLI's request for permission to use a tool. Either a rule decides it at once, or an
//! approval card is posted for a person to decide.

use belay_protocol::api::{ApprovalState, MessageKind};
use belay_protocol::ids::ApprovalId;
use belay_protocol::limits::truncate;
use belay_protocol::worker::command::Action;
use belay_protocol::worker::{ApprovalRequested, Decide, PLAN_TOOL};

use super::{approval_parking, cli_questions, read_only};
use crate::Result;
use crate::db::approvals::rules::SHELL_TOOL;
use crate::db::approvals::{self, Approval, Waiter};
use crate::db::conversations::messages::{self, ParsedBody};
use crate::db::runs::{Run, RunMode, RunState};
use crate::domain_events::Initiator;
use crate::services::approval_rules::{self, Ruling, ToolCall};
use crate::services::run_control;
use crate::store::{Db, Json, Tx};

const MAX_CARD_ARGUMENT_BYTES: usize = 500;

/// The response to an approval.
pub enum Verdict {
    /// `answer` is set if the CLI asked a question.
    Allow {
        answer: Option<String>,
    },
    Deny {
        reason: Option<String>,
    },
}

/// Handles a worker's report that a CLI is waiting for approval.
pub fn handle_request(tx: &Tx, run: &Run, mut request: ApprovalRequested) -> Result<()> {
    if !run.holds_token() {
        return Ok(());
    }
    if run.mode == RunMode::ReadOnly
        && let Some(verdict) = read_only::judge(tx, run, &request)?
    {
        return send_verdict(tx, run, request.id, verdict);
    }
    let rule_subject = match (&request.question, &request.command) {
        (Some(_), _) => None,
        _ if request.tool == PLAN_TOOL => None,
        (None, Some(command)) => {
            request.tool = SHELL_TOOL.to_owned();
            Some(command.clone())
        }
        // The command was too long to be reported in full, so no rule may allow it.
        (None, None) if request.tool == SHELL_TOOL => None,
        (None, None) => Some(request.argument.clone()),
    };
    if request.question.is_none() {
        let call = ToolCall {
            tool: &request.tool,
            subject: rule_subject.as_deref(),
            argument: &request.argument,
        };
        if let Some(verdict) = find_verdict_of_rules(tx, run, &call)? {
            return send_verdict(tx, run, request.id, verdict);
        }
    }
    if approval_parking::take_allowed_call(tx, run, &request)? {
        return send_verdict(tx, run, request.id, Verdict::Allow { answer: None });
    }
    if approval_parking::reuse_card(tx, run, &request)? {
        return Ok(());
    }
    post_card(tx, run, request, rule_subject)
}

fn find_verdict_of_rules(db: &Db, run: &Run, call: &ToolCall) -> Result<Option<Verdict>> {
    // Only a person decides a plan.
    if call.tool == PLAN_TOOL {
        return Ok(None);
    }
    Ok(match approval_rules::judge(db, run, call)? {
        Ruling::Allow => Some(Verdict::Allow { answer: None }),
        Ruling::Deny(reason) => Some(Verdict::Deny {
            reason: Some(reason),
        }),
        Ruling::Ask => None,
    })
}

fn post_card(
    tx: &Tx,
    run: &Run,
    request: ApprovalRequested,
    rule_subject: Option<String>,
) -> Result<()> {
    let (question, choices) = request
        .question
        .map(|question| (question.text, question.choices))
        .unzip();
    let body = match &question {
        Some(text) => text.clone(),
        None => format!(
            "May I use {}?\n\n{}",
            request.tool,
            format_code_block(&request.argument)
        ),
    };
    let author = Initiator::Actor(run.agent);
    let card = messages::append(
        tx,
        author,
        run.conversation,
        MessageKind::Approval,
        body,
        ParsedBody::default(),
    )?;
    let approval = Approval {
        id: ApprovalId::new(),
        org: run.org,
        agent: run.agent,
        run: Some(run.id),
        item: Some(run.item),
        request: request.id,
        waiter: Waiter::Cli,
        conversation: run.conversation,
        message: card.id,
        state: ApprovalState::Pending,
        decider: None,
        remark: None,
        remaining: None,
        created_at: tx.now,
        host: None,
        tool: request.tool,
        argument: request.argument,
        rule_subject,
        detail: request.detail,
        detail_language: request.detail_language,
        question,
        choices: Json(choices.unwrap_or_default()),
    };
    approvals::create(tx, Initiator::System, &approval)?;
    if approval.question.is_some() {
        cli_questions::open(tx, run, &approval)?;
    }
    approval_parking::start_timer(tx, approval.id)
}

/// Formats an indented Markdown code block. Unlike a fenced block, its content cannot end it.
pub(super) fn format_code_block(text: &str) -> String {
    truncate(text, MAX_CARD_ARGUMENT_BYTES)
        .split(['\n', '\r'])
        .map(|line| format!("    {line}\n"))
        .collect()
}

/// Records the verdict on a tool call or a question, and passes it to the work that asked.
pub fn decide(tx: &Tx, initiator: Initiator, approval: &Approval, verdict: Verdict) -> Result<()> {
    let (state, remark) = match &verdict {
        Verdict::Allow { answer } => (ApprovalState::Allowed, answer),
        Verdict::Deny { reason } => (ApprovalState::Denied, reason),
    };
    approvals::close(tx, initiator, approval, state, remark.as_deref())?;
    if approval.waiter == Waiter::WorkItem {
        return approval_parking::resume(tx, initiator, &tx.get(approval.id)?);
    }
    let run: Run = tx.get(approval.run)?;
    if run.state == RunState::Concluded {
        // The run's deadline to exit did not apply while it waited for a person.
        run_control::start_exit_timer(tx, run.id)?;
    }
    send_verdict(tx, &run, approval.request.clone(), verdict)
}

/// Decides the pending requests of a run and its work item that the rules now cover.
pub fn apply_rules(tx: &Tx, initiator: Initiator, run: &Run) -> Result<()> {
    let mut pending = approvals::list_pending_for_run(tx, run.id)?;
    pending.extend(approvals::list_parked(tx, run.item)?);
    for approval in pending {
        let call = ToolCall {
            tool: &approval.tool,
            subject: approval.rule_subject.as_deref(),
            argument: &approval.argument,
        };
        if approval.question.is_none()
            && let Some(verdict) = find_verdict_of_rules(tx, run, &call)?
        {
            decide(tx, initiator, &approval, verdict)?;
        }
    }
    Ok(())
}

fn send_verdict(tx: &Tx, run: &Run, request: String, verdict: Verdict) -> Result<()> {
    let mut decision = Decide {
        run: run.id.to_string(),
        id: request,
        ..Decide::default()
    };
    match verdict {
        Verdict::Allow { answer } => {
            decision.allow = true;
            decision.answer = answer;
        }
        Verdict::Deny { reason } => {
            decision.reason = reason.unwrap_or_else(|| "A person denied this request.".to_owned());
        }
    }
    run_control::send(tx, run, Action::Decide(decision))
}
