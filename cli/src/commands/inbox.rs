//! `belay inbox`: lists the items that need a person, each with the commands that resolve it.

use anyhow::Result;
use belay_protocol::api::*;
use belay_protocol::ids::InboxItemId;

use crate::args::{ListLimit, enum_parser};
use crate::context::Context;
use crate::output::{indent, join, or_empty, single_line, time_ago};
use crate::render;

#[derive(clap::Args)]
pub struct InboxArgs {
    #[command(subcommand)]
    command: Option<InboxCommand>,
    /// Filter by kind of item
    #[arg(long, short, value_parser = enum_parser!(InboxItemKind))]
    kind: Option<InboxItemKind>,
    #[command(flatten)]
    limit: ListLimit,
}

#[derive(clap::Subcommand)]
enum InboxCommand {
    /// Take one of the actions that an inbox item offers
    Resolve {
        /// Item id, from `belay inbox`
        item: InboxItemId,
        /// Action to take
        #[arg(value_parser = enum_parser!(InboxAction))]
        action: InboxAction,
        /// Who takes over the work (for reassign), or the worker to move to (for move)
        #[arg(long, value_name = "NAME")]
        to: Option<String>,
    },
}

impl InboxArgs {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        match self.command {
            Some(InboxCommand::Resolve { item, action, to }) => {
                let input = Resolution { item, action, to };
                ctx.call_and_print::<ResolveInboxItem>(input, |_| "Done.".into())
                    .await
            }
            None => list(ctx, self.kind, self.limit).await,
        }
    }
}

pub async fn list(ctx: &Context, kind: Option<InboxItemKind>, limit: ListLimit) -> Result<()> {
    let filter = InboxFilter {
        kind,
        ..Default::default()
    };
    let page = ctx.fetch_list::<ListInbox, _>(filter, limit).await?;
    ctx.print_page(&page, "Nothing needs your attention.", |items| {
        join(items.iter().map(render_item), "\n\n")
    });
    Ok(())
}

fn render_item(item: &InboxItem) -> String {
    let heading = format!(
        "{} {} {} ({})",
        item.kind.as_str().replace('_', " "),
        or_empty(&item.task),
        or_empty(&item.agent),
        time_ago(item.opened_at)
    );
    format!(
        "{}\n  {}\n{}",
        single_line(&heading),
        single_line(&item.summary),
        indent(&suggested_commands(item))
    )
}

fn suggested_commands(item: &InboxItem) -> String {
    match item.kind {
        InboxItemKind::Question => or_empty(
            &item
                .question
                .as_ref()
                .map(render::approvals::answer_instructions),
        ),
        InboxItemKind::Approval => or_empty(
            &item
                .approval
                .as_ref()
                .map(render::approvals::request_with_commands),
        ),
        InboxItemKind::BlockedTask
        | InboxItemKind::FailedAgent
        | InboxItemKind::SilentRun
        | InboxItemKind::SilentJob
        | InboxItemKind::OfflineWorker
        | InboxItemKind::FailedReview => resolve_commands(item),
        InboxItemKind::Review if item.task_state == Some(TaskState::Verified) => {
            format!("$ belay task merge {}", or_empty(&item.task))
        }
        InboxItemKind::Review => {
            let task = or_empty(&item.task);
            format!("$ belay task verify {task}\n$ belay task reject {task} --reason WHY")
        }
        InboxItemKind::ExhaustedWakeBudget => {
            let chain = or_empty(&item.chain);
            format!("$ belay chain continue {chain}\n$ belay chain end {chain}")
        }
        InboxItemKind::BudgetWarning | InboxItemKind::BudgetExhausted => {
            "$ belay budget list".to_owned()
        }
        InboxItemKind::FailedDestination => "$ belay notify log".to_owned(),
        InboxItemKind::LowDisk | InboxItemKind::FailedBackup => "$ belay config".to_owned(),
        InboxItemKind::ExcessiveOutput => resolve_commands(item),
        InboxItemKind::DuplicateWorker => "$ belay worker rotate WORKER".to_owned(),
        InboxItemKind::DamagedDatabase | InboxItemKind::DamagedBlobs => "$ belay doctor".to_owned(),
        InboxItemKind::RepositoryUnavailable => "$ belay project test PROJECT".to_owned(),
        InboxItemKind::TeamProblem => "$ belay team show TEAM".to_owned(),
        InboxItemKind::MissingCapability => "$ belay worker show WORKER".to_owned(),
        InboxItemKind::FailedAutomation => "$ belay schedule list\n$ belay trigger list".to_owned(),
        InboxItemKind::Paused => "$ belay resume".to_owned(),
        InboxItemKind::Login | InboxItemKind::ProviderLimit => "$ belay provider retry".to_owned(),
        InboxItemKind::Mention => {
            let conversation = item
                .task
                .clone()
                .unwrap_or_else(|| or_empty(&item.conversation));
            format!("$ belay message list {conversation}\n$ belay message mark-read {conversation}")
        }
    }
}

/// Returns one `belay inbox resolve` command for each action that the item offers.
fn resolve_commands(item: &InboxItem) -> String {
    let commands = item.actions.iter().map(|action| {
        let flag = if *action == InboxAction::Reassign {
            " --to NAME"
        } else {
            ""
        };
        format!("$ belay inbox resolve {} {action}{flag}", item.id)
    });
    join(commands, "\n")
}
