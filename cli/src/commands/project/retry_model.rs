//! `belay project retry-model`.

use anyhow::{Result, bail};
use belay_protocol::api::*;

use super::view::render_details;
use crate::args::enum_parser;
use crate::context::Context;

#[derive(clap::Args)]
pub struct RetryModelArgs {
    /// Project name
    project: String,
    /// The runtime whose agents this applies to, such as claude
    runtime: String,
    /// Model for the later attempts [default: the agent's]
    #[arg(long, short, required_unless_present_any = ["effort", "remove"])]
    model: Option<String>,
    /// Effort for the later attempts [default: the agent's]
    #[arg(long, value_parser = enum_parser!(Effort))]
    effort: Option<Effort>,
    /// The first attempt that uses them [default: 2]
    #[arg(long, value_name = "NUMBER")]
    from_attempt: Option<u32>,
    /// Use the agent's own model and effort for every attempt again
    #[arg(long, conflicts_with_all = ["model", "effort", "from_attempt"])]
    remove: bool,
}

impl RetryModelArgs {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        let Self {
            project, runtime, ..
        } = self;
        let name = ProjectName {
            project: project.clone(),
        };
        let mut models = ctx.call::<GetProject>(name).await?.retry_models;
        if !self.remove {
            let retry = RetryModel {
                model: self.model,
                effort: self.effort,
                from_attempt: self.from_attempt,
            };
            models.insert(runtime, retry);
        } else if models.remove(&runtime).is_none() {
            bail!("{project} has no retry model for the runtime `{runtime}`.");
        }
        let changes = ProjectChanges {
            project,
            retry_models: Some(models),
            ..ProjectChanges::default()
        };
        ctx.call_and_print::<UpdateProject>(changes, render_details)
            .await
    }
}
