//! `belay rule`: the rules that allow or deny agents' requests without asking a person.

use anyhow::Result;
use belay_protocol::api::*;
use belay_protocol::ids::RuleId;

use crate::args::ListLimit;
use crate::context::Context;
use crate::output::{TableRow, or_empty, single_line};

const PATTERN_HELP: &str =
    "Exact command or argument, or a prefix followed by `*`, such as 'cargo test *'";

#[derive(clap::Subcommand)]
pub enum RuleCommand {
    /// List the rules of a project, or those for all projects
    #[command(visible_alias = "ls")]
    List {
        /// Project name [default: list the rules for all projects]
        project: Option<String>,
        #[command(flatten)]
        limit: ListLimit,
    },
    /// Allow or deny a command, or all commands with a given prefix, without asking
    #[command(allow_missing_positional = true)]
    Add {
        /// Project that the rule applies to
        #[arg(required_unless_present = "all_projects")]
        project: Option<String>,
        #[arg(help = PATTERN_HELP)]
        pattern: String,
        /// Tool that the rule applies to, such as Edit, or Network to deny a host [default: the shell]
        #[arg(long)]
        tool: Option<String>,
        /// Apply the rule in all projects and conversations
        #[arg(long, conflicts_with = "project")]
        all_projects: bool,
        /// Deny what matches, even if another rule allows it
        #[arg(long)]
        deny: bool,
        /// Explanation for the agent that is denied
        #[arg(long, requires = "deny")]
        reason: Option<String>,
    },
    /// Change a rule's pattern
    Edit {
        /// Rule id, from `belay rule list`
        rule: RuleId,
        #[arg(help = PATTERN_HELP)]
        pattern: String,
    },
    /// Delete a rule, so that agents need approval again
    Remove {
        /// Rule id, from `belay rule list`
        rule: RuleId,
    },
}

impl RuleCommand {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        match self {
            Self::List {
                project: None,
                limit,
            } => {
                ctx.print_list::<ListGlobalRules, _>(Paging::default(), limit)
                    .await
            }
            Self::List {
                project: Some(project),
                limit,
            } => {
                let filter = RuleFilter {
                    project,
                    ..Default::default()
                };
                ctx.print_list::<ListRules, _>(filter, limit).await
            }
            Self::Add {
                project,
                pattern,
                tool,
                deny,
                reason,
                all_projects: _,
            } => {
                let rule = NewGlobalRule {
                    tool,
                    pattern,
                    effect: deny.then_some(RuleEffect::Deny),
                    reason,
                };
                add(ctx, project, rule).await
            }
            Self::Edit { rule, pattern } => {
                ctx.call_and_print::<UpdateRule>(RuleChanges { rule, pattern }, render_rule)
                    .await
            }
            Self::Remove { rule } => {
                ctx.call_and_print::<DeleteRule>(RuleName { rule }, |_| "Deleted.".into())
                    .await
            }
        }
    }
}

async fn add(ctx: &Context, project: Option<String>, rule: NewGlobalRule) -> Result<()> {
    let Some(project) = project else {
        return ctx
            .call_and_print::<CreateGlobalRule>(rule, render_rule)
            .await;
    };
    let input = NewRule {
        project,
        tool: rule.tool,
        pattern: rule.pattern,
        effect: rule.effect,
        reason: rule.reason,
    };
    ctx.call_and_print::<CreateRule>(input, render_rule).await
}

fn render_rule(rule: &Rule) -> String {
    let effect = match rule.effect {
        RuleEffect::Allow => "allowed without approval",
        RuleEffect::Deny => "denied",
    };
    single_line(&format!("{} is {effect} for: {}", rule.tool, rule.pattern))
}

impl TableRow for Rule {
    const HEADER: &[&str] = &["ID", "TASK", "TOOL", "PATTERN", "BY", "EFFECT"];
    const EMPTY_MESSAGE: &str = "No rules.";

    fn cells(&self) -> Vec<String> {
        vec![
            self.id.to_string(),
            or_empty(&self.task),
            self.tool.clone(),
            self.pattern.clone(),
            self.author.clone(),
            self.effect.to_string(),
        ]
    }
}
