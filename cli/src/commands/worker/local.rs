//! `belay worker join`, `run` and `set-url`, which act on the worker in this machine's data folder.

use anyhow::{Context as _, Result};
use serde_json::json;

use crate::args::parsers::text_or_stdin;
use crate::context::Context;
use crate::local::{init_logging, shutdown_signal};

#[derive(clap::Args)]
pub struct JoinArgs {
    /// The server's address, such as https://belay.example.com:7420
    url: String,
    /// Join token from `belay worker token`; `-` reads standard input
    #[arg(value_parser = text_or_stdin)]
    token: String,
    /// Name for the worker [default: the host name]
    #[arg(long)]
    name: Option<String>,
}

impl JoinArgs {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        let folder = ctx.data_dir.path()?;
        let enrollment =
            belay_worker::join(&folder, &self.url, self.token.trim(), self.name.as_deref()).await?;
        let name = enrollment.name;
        let flag = ctx.data_dir.flag_suffix();
        let message = format!(
            "Joined as {name}. Start the worker in this terminal with `belay worker run{flag}`, or \
             as a service with `belay service install{flag}`."
        );
        ctx.print(&json!({ "name": name }), |_| message);
        Ok(())
    }
}

pub async fn run_worker(ctx: &Context) -> Result<()> {
    init_logging("info");
    belay_worker::run(&ctx.data_dir.path()?, shutdown_signal()?).await?;
    errln!(
        "The worker has stopped. Its agents keep running until `belay down{}`.",
        ctx.data_dir.flag_suffix()
    );
    Ok(())
}

#[derive(clap::Args)]
pub struct SetUrlArgs {
    /// The server's new address
    url: String,
    /// Save the address even if the server does not answer there yet
    #[arg(long)]
    force: bool,
}

impl SetUrlArgs {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        let folder = ctx.data_dir.path()?;
        let url = self.url;
        if !self.force {
            belay_worker::check_url(&folder, &url)
                .await
                .context("Nothing was changed (see --force)")?;
        }
        belay_worker::set_url(&folder, &url)?;
        ctx.print(&json!({ "url": url }), |_| {
            format!("The worker now connects to {url}.")
        });
        Ok(())
    }
}
