//! `belay approval`: decides agents' requests to use a tool or to reach a host.

use anyhow::{Result, bail};
use belay_protocol::api::*;
use belay_protocol::ids::ApprovalId;

use crate::args::parsers::text_or_stdin;
use crate::args::{ListLimit, enum_parser};
use crate::context::Context;
use crate::output::{indent, join, or_empty, single_line, time_ago};
use crate::render;

const APPROVAL_HELP: &str = "Approval id, or the key of the task that is waiting for it";

#[derive(clap::Subcommand)]
pub enum ApprovalCommand {
    /// List pending approval requests
    #[command(visible_alias = "ls")]
    List(ListLimit),
    /// Allow a request
    Allow {
        #[arg(help = APPROVAL_HELP)]
        approval: String,
        /// Also allow the same request for the rest of the task, or always in the project
        #[arg(long = "for", value_parser = enum_parser!(ApprovalScope))]
        scope: Option<ApprovalScope>,
        /// Pattern to allow instead of the exact command or host, such as 'cargo test *'
        #[arg(long, requires = "scope")]
        pattern: Option<String>,
    },
    /// Deny a request
    Deny {
        #[arg(help = APPROVAL_HELP)]
        approval: String,
        /// Explanation for the agent; `-` reads standard input
        #[arg(long, value_parser = text_or_stdin)]
        reason: Option<String>,
        /// Also deny the same request for the rest of the task, or always in the project
        #[arg(long = "for", value_parser = enum_parser!(ApprovalScope))]
        scope: Option<ApprovalScope>,
        /// Pattern to deny instead of the exact command or host, such as 'git push *'
        #[arg(long, requires = "scope")]
        pattern: Option<String>,
    },
    /// Answer a question that an agent CLI asks in the middle of a turn
    Answer {
        #[arg(help = APPROVAL_HELP)]
        approval: String,
        /// One of the offered choices, or any other text
        answer: String,
    },
}

impl ApprovalCommand {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        let decision = match self {
            Self::List(limit) => return list(ctx, limit).await,
            Self::Allow {
                approval,
                scope,
                pattern,
            } => Decision {
                scope,
                pattern,
                ..allow_once(resolve_id(ctx, &approval).await?)
            },
            Self::Deny {
                approval,
                reason,
                scope,
                pattern,
            } => Decision {
                approval: resolve_id(ctx, &approval).await?,
                allow: false,
                scope,
                pattern,
                reason,
                answer: None,
            },
            Self::Answer { approval, answer } => Decision {
                answer: Some(answer),
                ..allow_once(resolve_id(ctx, &approval).await?)
            },
        };
        let render = |approval: &Approval| {
            single_line(&format!("{}: {}", approval.state, approval.argument))
        };
        ctx.call_and_print::<DecideApproval>(decision, render).await
    }
}

fn allow_once(approval: ApprovalId) -> Decision {
    Decision {
        approval,
        allow: true,
        scope: None,
        pattern: None,
        reason: None,
        answer: None,
    }
}

async fn list(ctx: &Context, limit: ListLimit) -> Result<()> {
    let page = ctx
        .fetch_list::<ListApprovals, _>(pending_filter(None), limit)
        .await?;
    ctx.print_page(&page, "No pending approvals.", |approvals| {
        join(approvals.iter().map(render_approval), "\n\n")
    });
    Ok(())
}

fn pending_filter(task: Option<String>) -> ApprovalFilter {
    ApprovalFilter {
        state: Some(ApprovalState::Pending),
        task,
        ..Default::default()
    }
}

/// Accepts an approval id, or the key of a task that has exactly one pending approval.
async fn resolve_id(ctx: &Context, id_or_task: &str) -> Result<ApprovalId> {
    if let Ok(id) = id_or_task.parse() {
        return Ok(id);
    }
    let task = id_or_task;
    let pending = ctx
        .fetch_all::<ListApprovals, _>(pending_filter(Some(task.to_owned())))
        .await?;
    match pending.as_slice() {
        [approval] => Ok(approval.id),
        [] => bail!("{task} has no pending approval."),
        _ => bail!("{task} has several pending approvals. Use an id from `belay approval list`."),
    }
}

fn render_approval(approval: &Approval) -> String {
    let heading = format!(
        "{} {} ({})",
        approval.agent,
        or_empty(&approval.task),
        time_ago(approval.created_at)
    );
    let request = render::approvals::request_with_commands(approval);
    format!("{}\n{}", single_line(&heading), indent(&request))
}
