//! `belay rule`: the rules that let agents use a tool without approval.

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
    /// List what agents may do without approval in a project
    #[command(visible_alias = "ls")]
    List {
        /// Project name
        project: String,
        #[command(flatten)]
        limit: ListLimit,
    },
    /// Allow a command, or all commands with a given prefix, without approval
    Add {
        /// Project that the rule applies to
        project: String,
        #[arg(help = PATTERN_HELP)]
        pattern: String,
        /// Tool that the rule applies to, such as Edit [default: the shell]
        #[arg(long)]
        tool: Option<String>,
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
            Self::List { project, limit } => {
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
            } => {
                let input = NewRule {
                    project,
                    tool,
                    pattern,
                };
                ctx.call_and_print::<CreateRule>(input, render_rule).await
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

fn render_rule(rule: &Rule) -> String {
    single_line(&format!(
        "{} is allowed without approval for: {}",
        rule.tool, rule.pattern
    ))
}

impl TableRow for Rule {
    const HEADER: &[&str] = &["ID", "TASK", "TOOL", "PATTERN", "BY"];
    const EMPTY_MESSAGE: &str = "The project has no rules.";

    fn cells(&self) -> Vec<String> {
        vec![
            self.id.to_string(),
            or_empty(&self.task),
            self.tool.clone(),
            self.pattern.clone(),
            self.author.clone(),
        ]
    }
}
