//! Handles a CLI's request for permission to use a tool. Either a rule allows it at once, or an
//! approval card is posted for a person to decide.

use belay_protocol::api::{ActorStatus, ApprovalState, MessageKind};
use belay_protocol::ids::ApprovalId;
use belay_protocol::limits::truncate;
use belay_protocol::worker::command::Action;
use belay_protocol::worker::{ApprovalRequested, Decide, PLAN_TOOL};

use crate::Result;
use crate::db::agents::Agent;
use crate::db::approvals::rules::{self, SHELL_TOOL};
use crate::db::approvals::{self, Approval};
use crate::db::conversations::Conversation;
use crate::db::conversations::messages::{self, ParsedBody};
use crate::db::identity::actors::Actor;
use crate::db::repositories::settings;
use crate::db::runs::{Run, RunState};
use crate::db::tasks::Task;
use crate::domain_events::Initiator;
use crate::services::authz::access;
use crate::services::run_control;
use crate::store::{Db, Json, Tx};

/// A task's agent may always commit its work. Git's global options, such as `-C`, come before the
/// subcommand, so these patterns do not allow them.
const COMMIT_PATTERNS: [&str; 3] = ["git add *", "git commit *", "git status *"];
const MAX_CARD_ARGUMENT_BYTES: usize = 500;

/// A person's response to an approval.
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
pub fn handle_request(tx: &Tx, run: &Run, request: ApprovalRequested) -> Result<()> {
    if !run.holds_token() {
        return Ok(());
    }
    let (tool, rule_subject) = match (&request.question, request.command) {
        (Some(_), _) => (request.tool, None),
        _ if request.tool == PLAN_TOOL => (request.tool, None),
        (None, Some(command)) => (SHELL_TOOL.to_owned(), Some(command)),
        // The command was too long to be reported in full, so no rule may allow it.
        (None, None) if request.tool == SHELL_TOOL => (request.tool, None),
        (None, None) => (request.tool, Some(request.argument.clone())),
    };
    if let Some(subject) = &rule_subject
        && is_allowed_by_rules(tx, run, &tool, subject)?
    {
        return send_decision(
            tx,
            run,
            Decide {
                id: request.id,
                allow: true,
                ..Decide::default()
            },
        );
    }

    let (question, choices) = request
        .question
        .map(|question| (question.text, question.choices))
        .unzip();
    let body = match &question {
        Some(text) => text.clone(),
        None => format!(
            "May I use {tool}?\n\n{}",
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
        run: run.id,
        request: request.id,
        conversation: run.conversation,
        message: card.id,
        state: ApprovalState::Pending,
        decider: None,
        remark: None,
        created_at: tx.now,
        tool,
        argument: request.argument,
        rule_subject,
        detail: request.detail,
        detail_language: request.detail_language,
        question,
        choices: Json(choices.unwrap_or_default()),
    };
    approvals::create(tx, Initiator::System, &approval)
}

/// Formats an indented Markdown code block. Unlike a fenced block, its content cannot end it.
fn format_code_block(text: &str) -> String {
    truncate(text, MAX_CARD_ARGUMENT_BYTES)
        .split(['\n', '\r'])
        .map(|line| format!("    {line}\n"))
        .collect()
}

/// Whether a run may call a tool without asking. A task's run may also commit, and may run the
/// project's setup command and the task's check command.
pub fn is_allowed_by_rules(db: &Db, run: &Run, tool: &str, subject: &str) -> Result<bool> {
    let agent: Agent = db.get(run.agent)?;
    let project = db.get::<Conversation>(run.conversation)?.project;
    let mut patterns = Vec::new();
    for rule in rules::list_applicable(db, tool, project, run.conversation)? {
        // A rule decides on behalf of its author, who must still be allowed to direct the agent.
        let author: Actor = db.get(rule.author)?;
        if author.status == ActorStatus::Active && access::can_direct(db, &author, &agent)? {
            patterns.push(rule.pattern);
        }
    }
    if tool == SHELL_TOOL
        && let Some(task) = run.task
    {
        patterns.extend(COMMIT_PATTERNS.map(str::to_owned));
        let task: Task = db.get(task)?;
        let settings = settings::get_or_default(db, task.project)?;
        for command in [settings.setup.as_deref(), settings.check_command_for(&task)]
            .into_iter()
            .flatten()
        {
            if command == subject.trim() {
                return Ok(true);
            }
            // A final `*` in a command is a shell glob, and must not act as a rule's wildcard.
            if !command.ends_with('*') {
                patterns.push(command.to_owned());
            }
        }
    }
    Ok(rules::patterns_allow(&patterns, tool, subject))
}

/// Records a person's verdict, and sends it to the run.
pub fn decide(tx: &Tx, initiator: Initiator, approval: &Approval, verdict: Verdict) -> Result<()> {
    let (state, remark) = match &verdict {
        Verdict::Allow { answer } => (ApprovalState::Allowed, answer),
        Verdict::Deny { reason } => (ApprovalState::Denied, reason),
    };
    approvals::close(tx, initiator, approval, state, remark.as_deref())?;
    let run: Run = tx.get(approval.run)?;
    if run.state == RunState::Concluded {
        // The run's deadline to exit did not apply while it waited for a person.
        run_control::start_exit_timer(tx, run.id)?;
    }
    let id = approval.request.clone();
    let decision = match verdict {
        Verdict::Allow { answer } => Decide {
            id,
            allow: true,
            answer,
            ..Decide::default()
        },
        Verdict::Deny { reason } => {
            let reason = reason.unwrap_or_else(|| "A person denied this request.".to_owned());
            Decide {
                id,
                allow: false,
                reason,
                ..Decide::default()
            }
        }
    };
    send_decision(tx, &run, decision)
}

fn send_decision(tx: &Tx, run: &Run, decision: Decide) -> Result<()> {
    run_control::send(
        tx,
        run,
        Action::Decide(Decide {
            run: run.id.to_string(),
            ..decision
        }),
    )
}
