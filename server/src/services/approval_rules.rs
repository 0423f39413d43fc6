//! Decides what the approval rules say about a tool call or a host. A rule that denies wins.

use belay_protocol::api::{ActorStatus, RuleEffect};
use belay_protocol::ids::{ActorId, ConversationId, OrgId, ProjectId};

use crate::Result;
use crate::db::agents::Agent;
use crate::db::approvals::hosts::NETWORK_TOOL;
use crate::db::approvals::rules::{self, ApprovalRule, SHELL_TOOL};
use crate::db::conversations::{Conversation, checkouts};
use crate::db::identity::actors::{self, Actor};
use crate::db::reads::visibility;
use crate::db::repositories::settings;
use crate::db::runs::Run;
use crate::db::tasks::Task;
use crate::services::authz::access;
use crate::store::Db;

/// A task's agent may always commit its work. Git's global options, such as `-C`, come before the
/// subcommand, so these patterns do not allow them.
const COMMIT_PATTERNS: [&str; 3] = ["git add *", "git commit *", "git status *"];

pub struct ToolCall<'a> {
    pub tool: &'a str,
    /// The text that rules are matched against, or `None` if no rule may allow the call.
    pub subject: Option<&'a str>,
    pub argument: &'a str,
}

pub enum Ruling {
    Allow,
    /// With the explanation for the model.
    Deny(String),
    Ask,
}

pub fn judge(db: &Db, run: &Run, call: &ToolCall) -> Result<Ruling> {
    let project = db.get::<Conversation>(run.conversation)?.project;
    let mut patterns = Vec::new();
    for rule in list_in_force(db, run.agent, call.tool, project, run.conversation)? {
        let subject = call.subject.unwrap_or(call.argument);
        match rule.effect {
            RuleEffect::Allow => patterns.push(rule.pattern),
            RuleEffect::Deny if rules::pattern_denies(&rule.pattern, call.tool, subject) => {
                return explain_denial(db, &rule).map(Ruling::Deny);
            }
            RuleEffect::Deny => {}
        }
    }
    match call.subject {
        Some(subject) if is_allowed(db, run, call.tool, subject, patterns)? => Ok(Ruling::Allow),
        _ => Ok(Ruling::Ask),
    }
}

/// Besides what the patterns allow, a task's run may commit, and may run the project's set-up
/// command and the task's check command.
fn is_allowed(
    db: &Db,
    run: &Run,
    tool: &str,
    subject: &str,
    mut patterns: Vec<String>,
) -> Result<bool> {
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

fn explain_denial(db: &Db, rule: &ApprovalRule) -> Result<String> {
    let author = actors::name(db, rule.author)?;
    let mut text = format!(
        "A rule by {author} denies `{}`. Do not try to do the same in another way.",
        rule.pattern
    );
    if let Some(reason) = &rule.reason {
        text += &format!(" The reason: {reason}");
    }
    Ok(text)
}

/// The patterns of the hosts about which nobody is asked when an agent is refused them.
pub fn list_denied_hosts(
    db: &Db,
    agent: ActorId,
    conversation: ConversationId,
) -> Result<Vec<String>> {
    let project = checkouts::find_project(db, &db.get(conversation)?)?;
    Ok(
        list_in_force(db, agent, NETWORK_TOOL, project, conversation)?
            .into_iter()
            .filter(|rule| rule.effect == RuleEffect::Deny)
            .map(|rule| rule.pattern)
            .collect(),
    )
}

/// The hosts that any rule denies to a whole project, whichever agents it holds for.
pub fn list_hosts_denied_in_project(
    db: &Db,
    org: OrgId,
    project: ProjectId,
) -> Result<Vec<String>> {
    let no_conversation = ConversationId(uuid::Uuid::nil());
    let rules = rules::list_applicable(db, org, NETWORK_TOOL, Some(project), no_conversation)?;
    Ok(rules
        .into_iter()
        .filter(|rule| rule.effect == RuleEffect::Deny)
        .map(|rule| rule.pattern)
        .collect())
}

/// A rule decides on behalf of its author, who must still be allowed to direct the agent. A rule
/// that denies only takes rights away, so an admin's holds for every agent, and it outlasts its
/// author's membership.
fn list_in_force(
    db: &Db,
    agent: ActorId,
    tool: &str,
    project: Option<ProjectId>,
    conversation: ConversationId,
) -> Result<Vec<ApprovalRule>> {
    let agent: Agent = db.get(agent)?;
    let mut in_force = Vec::new();
    for rule in rules::list_applicable(db, agent.org, tool, project, conversation)? {
        let author: Actor = db.get(rule.author)?;
        let can_direct = access::can_direct(db, &author, &agent)?;
        let is_in_force = match rule.effect {
            RuleEffect::Deny => can_direct || author.is_admin(),
            RuleEffect::Allow => {
                can_direct
                    && author.status == ActorStatus::Active
                    && (rule.project.is_some()
                        || visibility::can_see_conversation(db, author.id, conversation)?)
            }
        };
        if is_in_force {
            in_force.push(rule);
        }
    }
    Ok(in_force)
}
