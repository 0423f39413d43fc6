//! `belay task approve-plan` and `reject-plan`, and the implementation plan in `belay task show`.

use anyhow::{Result, bail};
use belay_protocol::api::*;

use crate::args::parsers::text_or_stdin;
use crate::context::Context;
use crate::output::or_empty;

#[derive(clap::Args)]
pub struct ApprovePlanArgs {
    /// Task key, such as T12
    task: String,
    /// Remarks for the agent; `-` reads standard input
    #[arg(long, allow_hyphen_values = true, value_parser = text_or_stdin)]
    comment: Option<String>,
}

#[derive(clap::Args)]
pub struct RejectPlanArgs {
    /// Task key, such as T12
    task: String,
    /// What must change in the plan; `-` reads standard input
    #[arg(long, allow_hyphen_values = true, value_parser = text_or_stdin)]
    reason: String,
}

impl ApprovePlanArgs {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        decide(ctx, self.task, true, self.comment).await
    }
}

impl RejectPlanArgs {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        decide(ctx, self.task, false, Some(self.reason)).await
    }
}

async fn decide(ctx: &Context, task: String, allow: bool, reason: Option<String>) -> Result<()> {
    let task = ctx.call::<GetTask>(TaskKey { task }).await?;
    let key = &task.card.key;
    let plan = task.implementation_plan.as_ref();
    let Some(plan) = plan.filter(|plan| plan.state == ApprovalState::Pending) else {
        bail!("{key} has no implementation plan that waits for a decision.");
    };
    let decision = Decision {
        approval: plan.id,
        allow,
        scope: None,
        pattern: None,
        reason,
        answer: None,
    };
    let outcome = if allow { "approved" } else { "sent back" };
    let render = |_: &Approval| format!("The implementation plan of {key} is {outcome}.");
    ctx.call_and_print::<DecideApproval>(decision, render).await
}

/// Empty for a task without `plan_first`.
pub fn status(task: &Task) -> String {
    let Some(plan) = &task.implementation_plan else {
        return if task.plan_first { "no plan yet" } else { "" }.to_owned();
    };
    let person = or_empty(&plan.decided_by);
    match plan.state {
        ApprovalState::Pending => "awaiting approval".to_owned(),
        ApprovalState::Allowed => format!("approved by {person}"),
        ApprovalState::Denied => format!("sent back by {person}"),
        ApprovalState::Withdrawn => "withdrawn".to_owned(),
    }
}

pub fn markdown(task: &Task) -> &str {
    let plan = task.implementation_plan.as_ref();
    plan.and_then(|plan| plan.detail.as_deref())
        .unwrap_or_default()
}
