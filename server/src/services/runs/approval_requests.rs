//! What happens when a CLI asks before it acts: a rule answers at once, or a card goes before a person.

use belay_protocol::api::{ActorStatus, ApprovalState, MessageKind};
use belay_protocol::ids::ApprovalId;
use belay_protocol::limits::clip;
use belay_protocol::worker::command::Action;
use belay_protocol::worker::{ApprovalRequested, Decide};

use crate::Result;
use crate::db::agents::Agent;
use crate::db::approvals::rules::{self, SHELL};
use crate::db::approvals::{self, Approval};
use crate::db::conversations::Conversation;
use crate::db::conversations::messages::{self, Parsed};
use crate::db::identity::actors::Actor;
use crate::db::repositories::settings;
use crate::db::runs::{Run, RunState};
use crate::db::tasks::Task;
use crate::domain_events::Initiator;
use crate::services::authz::access;
use crate::services::run_control;
use crate::store::{Db, Json, Tx};

/// A task's agent may always commit its work. An option of git itself, such as `-C`, would come before these words.
const COMMITTING: [&str; 3] = ["git add *", "git commit *", "git status *"];
const CARD_BYTES: usize = 500;

pub fn requested(tx: &Tx, run: &Run, request: ApprovalRequested) -> Result<()> {
    if !run.holds_token() {
        return Ok(());
    }
    let (tool, rule_subject) = match (&request.question, request.command) {
        (Some(_), _) => (request.tool, None),
        (None, Some(command)) => (SHELL.to_owned(), Some(command)),
        // A command that is too long to be shown whole is not one that a rule can vouch for.
        (None, None) if request.tool == SHELL => (request.tool, None),
        (None, None) => (request.tool, Some(request.argument.clone())),
    };
    if let Some(subject) = &rule_subject
        && is_allowed(tx, run, &tool, subject)?
    {
        return send(tx, run, Decide { id: request.id, allow: true, ..Decide::default() });
    }

    let (question, choices) = request.question.map(|question| (question.text, question.choices)).unzip();
    let body = question.clone().unwrap_or_else(|| format!("May I use {tool}?\n\n{}", as_code(&request.argument)));
    let card = messages::append(
        tx,
        Initiator::Actor(run.agent),
        run.conversation,
        MessageKind::Approval,
        body,
        Parsed::default(),
    )?;
    let approval = Approval {
        id: ApprovalId::random(),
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
    approvals::open(tx, Initiator::System, &approval)
}

/// An indented block, which no text can end.
fn as_code(text: &str) -> String {
    clip(text, CARD_BYTES).split(['\n', '\r']).map(|line| format!("    {line}\n")).collect()
}

/// A rule speaks for its author, so it holds only for the agents that its author may direct today.
pub fn is_allowed(db: &Db, run: &Run, tool: &str, subject: &str) -> Result<bool> {
    let agent: Agent = db.get(run.agent)?;
    let project = db.get::<Conversation>(run.conversation)?.project;
    let mut patterns = Vec::new();
    for rule in rules::in_force(db, tool, project, run.conversation)? {
        let author: Actor = db.get(rule.author)?;
        if author.status == ActorStatus::Active && access::directs(db, &author, &agent)? {
            patterns.push(rule.pattern);
        }
    }
    if let Some(task) = run.task.filter(|_| tool == SHELL) {
        patterns.extend(COMMITTING.map(str::to_owned));
        let task: Task = db.get(task)?;
        let settings = settings::of(db, task.project)?;
        for command in [settings.setup.as_deref(), settings.check_of(&task)].into_iter().flatten() {
            if command == subject.trim() {
                return Ok(true);
            }
            // A command's last star is the shell's, and must not make it a pattern.
            patterns.extend((!command.ends_with('*')).then(|| command.to_owned()));
        }
    }
    Ok(rules::allow(&patterns, tool, subject))
}

/// Records a person's decision, and sends it. `remark` is the reason for a denial, or the answer to a question.
pub fn decide(tx: &Tx, initiator: Initiator, approval: &Approval, allow: bool, remark: Option<String>) -> Result<()> {
    let state = if allow { ApprovalState::Allowed } else { ApprovalState::Denied };
    approvals::close(tx, initiator, approval, state, remark.as_deref())?;
    let run: Run = tx.get(approval.run)?;
    if run.state == RunState::Concluded {
        // Its deadline did not count while a person was awaited.
        run_control::start_grace(tx, run.id)?;
    }
    let (reason, answer) =
        if allow { (String::new(), remark) } else { (remark.unwrap_or_else(|| "A person said no.".to_owned()), None) };
    send(tx, &run, Decide { id: approval.request.clone(), allow, reason, answer, ..Decide::default() })
}

fn send(tx: &Tx, run: &Run, decision: Decide) -> Result<()> {
    run_control::send(tx, run, Action::Decide(Decide { run: run.id.to_string(), ..decision }))
}
