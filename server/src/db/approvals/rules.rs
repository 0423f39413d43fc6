//! Rules: what a person has allowed ahead of time.

use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, ConversationId, OrgId, ProjectId, RuleId};
use belay_protocol::time::Time;

use super::shell;
use crate::Result;
use crate::domain_events::Initiator;
use crate::store::{Db, Scope, Tx, record};

/// The tool of a rule about shell commands, whatever a CLI calls its shell.
pub const SHELL: &str = "Bash";

record! {
    Rule in "approval_rules" {
        id: RuleId,
        org: OrgId,
        project: Option<ProjectId>,
        conversation: Option<ConversationId>,
        author: ActorId,
        tool: String,
        pattern: String,
        created_at: Time,
    }
}

/// Whether these patterns allow a call of a tool. A shell command is allowed if one of them is the whole of it,
/// or if it is plain commands joined together and each of them is allowed.
pub fn allow(patterns: &[String], tool: &str, subject: &str) -> bool {
    let subject = subject.trim();
    if patterns.iter().any(|pattern| pattern == subject) {
        return true;
    }
    let covered = |part: &str| patterns.iter().any(|pattern| covers(pattern, part));
    if tool == SHELL {
        shell::plain_commands(subject).is_some_and(|parts| parts.iter().all(|part| covered(part)))
    } else {
        // A path must not climb out of the folder that a pattern names.
        !subject.split('/').any(|segment| segment == "..") && covered(subject)
    }
}

/// `cargo test *` covers `cargo test` with any arguments or none, and not `cargo testify`.
fn covers(pattern: &str, subject: &str) -> bool {
    match pattern.strip_suffix('*') {
        Some(beginning) => subject.starts_with(beginning) || subject == beginning.trim_end(),
        None => subject == pattern,
    }
}

/// The rules for a tool that hold in a conversation.
pub fn in_force(db: &Db, tool: &str, project: Option<ProjectId>, conversation: ConversationId) -> Result<Vec<Rule>> {
    db.all(
        "WHERE tool = ? AND (conversation = ? OR (project = ? AND conversation IS NULL))",
        &[&tool, &conversation, &project],
    )
}

pub fn save(tx: &Tx, initiator: Initiator, rule: &Rule) -> Result<()> {
    tx.execute("DELETE FROM approval_rules WHERE id = ?", &[&rule.id])?;
    tx.insert(rule)?;
    publish(tx, initiator, rule, false);
    Ok(())
}

pub fn delete(tx: &Tx, initiator: Initiator, rule: &Rule) -> Result<()> {
    tx.execute("DELETE FROM approval_rules WHERE id = ?", &[&rule.id])?;
    publish(tx, initiator, rule, true);
    Ok(())
}

fn publish(tx: &Tx, initiator: Initiator, rule: &Rule, deleted: bool) {
    let scope = rule.conversation.map(Scope::Conversation).or(rule.project.map(Scope::Project));
    let event = Event::RuleChanged { rule: rule.id, tool: rule.tool.clone(), pattern: rule.pattern.clone(), deleted };
    tx.publish(initiator, rule.org, scope.unwrap_or(Scope::Actor(rule.author)), event);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(allowed: bool, commands: &[&str]) {
        let patterns = ["git add *", "git commit *", "make test", "tail *"].map(str::to_owned);
        for command in commands {
            assert_eq!(allow(&patterns, SHELL, command), allowed, "{command}");
        }
    }

    #[test]
    fn plain_commands_are_allowed_part_by_part() {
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
    fn nothing_rides_along_with_an_allowed_command() {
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
    fn a_path_cannot_climb_out_of_its_pattern() {
        let patterns = ["src/*".to_owned()];
        assert!(allow(&patterns, "Edit", "src/a/b.rs"));
        assert!(!allow(&patterns, "Edit", "src/../../b.rs"));
    }
}
