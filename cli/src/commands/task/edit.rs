//! The flags of `belay task edit`.

use belay_protocol::api::TaskChanges;

use super::TaskKeyArg;
use crate::args::model::TaskModelArgs;
use crate::args::parsers::text_or_stdin;
use crate::args::priority_labels::PriorityLabelEditArgs;
use crate::args::replacement_list;

#[derive(clap::Args)]
pub struct EditArgs {
    #[command(flatten)]
    key: TaskKeyArg,
    /// New title
    #[arg(long, short)]
    title: Option<String>,
    /// New description, in Markdown; `-` reads standard input
    #[arg(long, short, allow_hyphen_values = true, value_parser = text_or_stdin)]
    description: Option<String>,
    /// New reviewer; "" removes the reviewer
    #[arg(long, short)]
    reviewer: Option<String>,
    #[command(flatten)]
    common: PriorityLabelEditArgs,
    #[command(flatten)]
    model_settings: TaskModelArgs,
    /// Whether the agent can only read until a person approves its implementation plan
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    plan_first: Option<bool>,
    /// Tasks that must be done first, separated by commas; replaces the current list
    #[arg(long, value_delimiter = ',', value_name = "TASK")]
    depends_on: Option<Vec<String>>,
    /// Shell command that must pass before the task is completed; "" uses the project's check
    #[arg(long, value_name = "COMMAND")]
    check: Option<String>,
    /// Branch to merge into; "" uses the project's base branch
    #[arg(long, value_name = "BRANCH")]
    base: Option<String>,
    /// Block the task after this many failed attempts
    #[arg(long)]
    max_attempts: Option<u32>,
}

impl From<EditArgs> for TaskChanges {
    fn from(args: EditArgs) -> Self {
        Self {
            task: args.key.task,
            title: args.title,
            description: args.description,
            reviewer: args.reviewer,
            priority: args.common.priority,
            model: args.model_settings.model,
            effort: args.model_settings.effort,
            labels: replacement_list(args.common.labels),
            plan_first: args.plan_first,
            depends_on: replacement_list(args.depends_on),
            check: args.check,
            base: args.base,
            max_attempts: args.max_attempts,
        }
    }
}
