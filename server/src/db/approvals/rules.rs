//! Approval rules: patterns for the tool calls that a person has allowed or denied in advance.

use belay_protocol::api::{Order, RuleEffect};
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, ConversationId, OrgId, ProjectId, RuleId};
use belay_protocol::time::Time;

use super::shell;
use crate::Result;
use crate::db::paging::{PageRequest, RecordPage, Sort};
use crate::domain_events::Initiator;
use crate::store::{Db, Filter, Scope, Tx, record};

/// The tool name in rules for shell commands, whatever a CLI calls its own shell tool.
pub const SHELL_TOOL: &str = "Bash";

record! {
    ApprovalRule in "approval_rules" {
        id: RuleId,
        org: OrgId,
        project: Option<ProjectId>,
        conversation: Option<ConversationId>,
        author: ActorId,
        effect: RuleEffect,
        tool: String,
        pattern: String,
        /// Why the rule denies.
        reason: Option<String>,
        created_at: Time,
    }
}

/// Whether these patterns allow a tool call. A shell command is allowed if it equals a pattern, or
/// if it consists of simple commands that each match a pattern.
pub fn patterns_allow(patterns: &[String], tool: &str, subject: &str) -> bool {
    let subject = subject.trim();
    if patterns.iter().any(|pattern| pattern == subject) {
        return true;
    }
    let matches_any = |text: &str| {
        patterns
            .iter()
            .any(|pattern| pattern_matches(pattern, text))
    };
    if tool == SHELL_TOOL {
        let Some(commands) = shell::split_simple_commands(subject) else {
            return false;
        };
        commands.iter().all(|command| matches_any(command))
    } else {
        // A path must not leave the folder that a pattern names.
        !subject.split('/').any(|segment| segment == "..") && matches_any(subject)
    }
}

/// Whether a pattern denies a tool call. One matching command is enough to deny a shell script.
pub fn pattern_denies(pattern: &str, tool: &str, subject: &str) -> bool {
    if pattern_matches(pattern, subject.trim()) {
        return true;
    }
    let pattern = shell::unquote(pattern);
    tool == SHELL_TOOL
        && shell::find_commands(subject)
            .iter()
            .any(|command| pattern_matches(&pattern, command))
}

/// `cargo test *` matches `cargo test` with any arguments or none, but not `cargo testify`.
fn pattern_matches(pattern: &str, subject: &str) -> bool {
    match pattern.strip_suffix('*') {
        Some(prefix) => subject.starts_with(prefix) || subject == prefix.trim_end(),
        None => subject == pattern,
    }
}

pub fn find(db: &Db, org: OrgId, id: RuleId) -> Result<Option<ApprovalRule>> {
    db.find("WHERE id = ? AND org = ?", &[&id, &org])
}

/// Oldest first.
pub fn list_for_project(
    db: &Db,
    project: ProjectId,
    page: &PageRequest<RuleId>,
) -> Result<RecordPage<ApprovalRule>> {
    let filter = Filter::with_first(project).and("project = ?1");
    page.list(
        db,
        filter,
        Sort::by("id", Order::Asc, |rule: &ApprovalRule| rule.id),
    )
}

/// The rules for all projects, oldest first.
pub fn list_global(
    db: &Db,
    org: OrgId,
    page: &PageRequest<RuleId>,
) -> Result<RecordPage<ApprovalRule>> {
    let filter =
        Filter::with_first(org).and("org = ?1 AND project IS NULL AND conversation IS NULL");
    page.list(
        db,
        filter,
        Sort::by("id", Order::Asc, |rule: &ApprovalRule| rule.id),
    )
}

/// The rules for a tool that apply in a conversation: its own, those for its whole project, and
/// those for all projects.
pub fn list_applicable(
    db: &Db,
    org: OrgId,
    tool: &str,
    project: Option<ProjectId>,
    conversation: ConversationId,
) -> Result<Vec<ApprovalRule>> {
    db.all(
        "WHERE tool = ? AND (conversation = ? OR (project = ? AND conversation IS NULL)
            OR (project IS NULL AND conversation IS NULL AND org = ?))",
        &[&tool, &conversation, &project, &org],
    )
}

pub fn save(tx: &Tx, initiator: Initiator, rule: &ApprovalRule) -> Result<()> {
    tx.execute("DELETE FROM approval_rules WHERE id = ?", &[&rule.id])?;
    tx.insert(rule)?;
    publish(tx, initiator, rule, RuleEvent::Saved);
    Ok(())
}

pub fn delete(tx: &Tx, initiator: Initiator, rule: &ApprovalRule) -> Result<()> {
    tx.execute("DELETE FROM approval_rules WHERE id = ?", &[&rule.id])?;
    publish(tx, initiator, rule, RuleEvent::Deleted);
    Ok(())
}

#[derive(PartialEq)]
enum RuleEvent {
    Saved,
    Deleted,
}

fn publish(tx: &Tx, initiator: Initiator, rule: &ApprovalRule, kind: RuleEvent) {
    let scope = match (rule.conversation, rule.project) {
        (Some(conversation), _) => Scope::Conversation(conversation),
        (None, Some(project)) => Scope::Project(project),
        (None, None) => Scope::Org,
    };
    let event = Event::RuleChanged {
        rule: rule.id,
        tool: rule.tool.clone(),
        pattern: rule.pattern.clone(),
        deleted: kind == RuleEvent::Deleted,
    };
    tx.publish(initiator, rule.org, scope, event);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(allowed: bool, commands: &[&str]) {
        let patterns = ["git add *", "git commit *", "make test", "tail *"].map(str::to_owned);
        for command in commands {
            assert_eq!(
                patterns_allow(&patterns, SHELL_TOOL, command),
                allowed,
                "{command}"
            );
        }
    }

    #[test]
    fn a_script_is_allowed_if_each_simple_command_is() {
        check(
            true,
            &[
                "make test",
                "make test 2>&1 | tail -n 20",
                "git add -A && git commit -m 'Costs $5; see `x` (really)'",
                "git add *.rs; git commit -m \"Say \\\"hi\\\" && more\"",
                "git commit -m \"$(cat <<'EOF'\nFix it (again)\n\nIt's done.\nEOF\n)\"",
            ],
        );
    }

    #[test]
    fn an_allowed_command_does_not_allow_anything_added_to_it() {
        check(
            false,
            &[
                "",
                "make test all",
                "git addendum",
                "make test && rm x",
                "git add . ; rm x",
                "git add .\nrm x",
                "git add . & rm x",
                "git add $(rm x)",
                "git add \"`rm x`\"",
                "git add . > x",
                "git add <(rm x)",
                "git add 'x",
                "git add \\' ; rm x ; \\'",
                "git add # '\nrm x\n'",
                "git commit -m \"$(cat <<'EOF'\nx\nEOF\nrm x\nEOF\n)\"",
                "git commit -m '\"$(cat <<'EOF'\n' ; rm x ; '\nEOF\n)\"'",
                "X=1 git add .",
            ],
        );
    }

    #[test]
    fn a_script_is_denied_if_any_command_in_it_is() {
        for (script, denied) in [
            ("git push", true),
            ("make && git  push -f", true),
            ("echo $(git push) > log", true),
            ("for r in a b; do X=1 git push $r; done", true),
            ("bash -c 'git push origin'", true),
            ("sudo /usr/bin/git \"push\"", true),
            ("git pushed", false),
            ("git commit -m 'Do not git push'", false),
        ] {
            let result = pattern_denies("git push *", SHELL_TOOL, script);
            assert_eq!(result, denied, "{script}");
        }
    }

    #[test]
    fn a_path_cannot_leave_the_folder_of_its_pattern() {
        let patterns = ["src/*".to_owned()];
        assert!(patterns_allow(&patterns, "Edit", "src/a/b.rs"));
        assert!(!patterns_allow(&patterns, "Edit", "src/../../b.rs"));
    }
}
