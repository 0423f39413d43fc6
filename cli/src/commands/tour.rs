//! `belay tour`: runs a real task on a temporary server and worker. The agent is the shell script
//! in `cli/tour`.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;

use anyhow::{Context as _, Result};
use belay_protocol::api::*;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::task::watch::wait_until_done;
use super::up::create_sign_in_link;
use crate::client::Client;
use crate::context::Context;
use crate::local::{AllInOne, DataDir, init_logging, open_browser, shutdown_signal};

const AGENT_NAME: &str = "script";
const RUNTIME_NAME: &str = "no-model";
const TASK_TITLE: &str = "Make the shop's test pass";

const FILES: [(&str, &str); 3] = [
    ("agent.sh", include_str!("../../tour/agent.sh")),
    ("shop/total.sh", include_str!("../../tour/shop/total.sh")),
    ("shop/test.sh", include_str!("../../tour/shop/test.sh")),
];

const INTRODUCTION: &str = "\
This tour starts a server and a worker in a temporary folder, with a tiny project whose test fails.
The agent is a shell script and uses no model. Everything else works as with Claude Code or Codex.
";

const CONCLUSION: &str = "
An agent cannot verify its own work, so a task stays `completed` until someone else verifies it.
To run Belay with your own agents: belay up";

#[derive(clap::Args)]
pub struct TourArgs {
    /// After the task, open the console and keep running until Ctrl-C
    #[arg(long)]
    stay: bool,
}

impl TourArgs {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        init_logging("error");
        let shutdown = shutdown_signal()?;
        let temp_dir = tempfile::Builder::new()
            .prefix("belay-tour-")
            .tempdir()
            .context("Cannot create a temporary folder")?;
        let root = temp_dir.path();
        let data_dir = root.join("data");
        write_tour_files(root, &data_dir)
            .with_context(|| format!("Cannot write in {}", root.display()))?;
        errln!("{INTRODUCTION}");

        let config = belay_server::Config {
            data_dir: data_dir.clone(),
            listen: SocketAddr::from((Ipv4Addr::LOCALHOST, 0)),
            ..Default::default()
        };
        let belay = AllInOne::start(config).await?;
        let ctx = ctx.for_server(DataDir::new(&data_dir), belay.client.clone());
        let worker = belay.worker_name.clone();
        let result = belay
            .run_until(self.run_tour(&ctx, worker, &shutdown))
            .await;
        belay_worker::stop_everything(&data_dir).await?;
        result
    }

    async fn run_tour(
        &self,
        ctx: &Context,
        worker: String,
        shutdown: &CancellationToken,
    ) -> Result<()> {
        let finished = shutdown
            .run_until_cancelled(run_demo_task(ctx, worker))
            .await;
        finished.context("The tour was interrupted.")??;
        errln!("{CONCLUSION}");
        if self.stay {
            let link = create_sign_in_link(ctx).await?;
            errln!("\nSee the task in the console, and verify it there: {link}");
            errln!("Ctrl-C ends the tour.");
            open_browser(&link);
            shutdown.cancelled().await;
        }
        Ok(())
    }
}

/// Writes the demo project, the agent's script, and a worker configuration that runs the script.
fn write_tour_files(root: &Path, data_dir: &Path) -> Result<()> {
    std::fs::create_dir(root.join("shop"))?;
    std::fs::create_dir(data_dir)?;
    for (name, text) in FILES {
        std::fs::write(root.join(name), text)?;
    }
    let command = [
        Path::new("/bin/sh"),
        &root.join("agent.sh"),
        &root.join("shop"),
    ];
    let runtime = json!({ "kind": "command", "command": serde_json::to_value(command)? });
    let config = json!({ "detect": false, "runtimes": { RUNTIME_NAME: runtime } });
    std::fs::write(data_dir.join("worker.toml"), toml::to_string(&config)?)?;
    Ok(())
}

async fn run_demo_task(ctx: &Context, worker: String) -> Result<()> {
    wait_until_online(ctx.client()?, &worker).await?;
    let agent = NewAgent {
        name: AGENT_NAME.into(),
        worker: Some(worker),
        runtime: Some(RUNTIME_NAME.into()),
        ..Default::default()
    };
    ctx.call::<CreateAgent>(agent).await?;

    errln!("$ belay task create \"{TASK_TITLE}\" --assignee {AGENT_NAME} --wait");
    let task = NewTask {
        title: TASK_TITLE.into(),
        assignee: Some(AGENT_NAME.into()),
        max_attempts: Some(1),
        ..Default::default()
    };
    let key = ctx.call::<CreateTask>(task).await?.card.key;
    wait_until_done(ctx, &key).await
}

async fn wait_until_online(client: &Client, name: &str) -> Result<()> {
    let mut events = client.events(None);
    loop {
        events.wait_for_change(|_| true).await?;
        let worker = client
            .call::<GetWorker>(WorkerName {
                worker: name.to_owned(),
            })
            .await?;
        if worker.status == WorkerStatus::Online {
            return Ok(());
        }
    }
}
