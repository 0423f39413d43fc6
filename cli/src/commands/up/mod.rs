//! `belay up`: runs a server and a local worker, and sets up the first agents and project.

mod default_agents;
mod suggest_project;

use anyhow::Result;

use super::server::print_banner;
use crate::args::config::ServerConfigArgs;
use crate::client::{Client, Credentials};
use crate::context::Context;
use crate::local::{AllInOne, init_logging, open_browser, shutdown_signal};

#[derive(clap::Args)]
pub struct UpArgs {
    /// Print the console's link without opening a browser
    #[arg(long)]
    no_browser: bool,
    /// Do not print a sign-in link, for example when the output goes to a log
    #[arg(long)]
    no_link: bool,
    #[command(flatten, next_help_heading = "Server settings")]
    server_config: ServerConfigArgs,
}

impl UpArgs {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        let data_dir = &ctx.data_dir;
        if data_dir.running_server()?.is_some() {
            let client = Client::new(&Credentials::local_owner(data_dir)?)?;
            let ctx = ctx.for_server(data_dir.clone(), client);
            return self.show_console(&ctx, "Belay is already running").await;
        }

        init_logging("warn");
        let shutdown = shutdown_signal()?;
        let belay = AllInOne::start(self.server_config.load(data_dir)?).await?;
        let ctx = ctx.for_server(data_dir.clone(), belay.client.clone());
        let worker = belay.worker_name.clone();
        let until_shutdown = async {
            shutdown
                .run_until_cancelled(self.serve(&ctx, &worker))
                .await
                .unwrap_or(Ok(()))
        };
        belay.run_until(until_shutdown).await?;

        let flag = data_dir.flag_suffix();
        errln!("\nThe server has stopped. Its agents keep running until `belay down{flag}`.");
        errln!("Run `belay up{flag}` to reconnect to them.");
        Ok(())
    }

    /// Shows the console, and then sets up agents and a project. Returns only if the console's
    /// link cannot be shown: an error in the setup must not stop the server.
    async fn serve(&self, ctx: &Context, worker: &str) -> Result<()> {
        self.show_console(ctx, "Belay is up").await?;
        let project = async {
            if let Err(error) = suggest_project::run(ctx, worker).await {
                errln!("Cannot create a project for this checkout: {error:#}");
            }
        };
        let agents = async {
            if let Err(error) = default_agents::run(ctx, worker).await {
                errln!("Stopped creating agents for new agent CLIs: {error:#}");
            }
        };
        tokio::join!(project, agents);
        std::future::pending().await
    }

    async fn show_console(&self, ctx: &Context, heading: &str) -> Result<()> {
        if self.no_link {
            return print_banner(ctx, heading, ctx.client()?.url());
        }
        let link = create_sign_in_link(ctx).await?;
        print_banner(ctx, heading, &link)?;
        if !self.no_browser {
            open_browser(&link);
        }
        Ok(())
    }
}

/// Creates a one-time link that signs the owner in to the console.
pub async fn create_sign_in_link(ctx: &Context) -> Result<String> {
    let folder = ctx.data_dir.path()?;
    let sign_in = belay_server::local_admin::sign_in_link(&folder, Default::default()).await?;
    Ok(format!("{}{}", ctx.client()?.url(), sign_in.link))
}
