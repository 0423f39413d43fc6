//! `belay tour`: a real task on a Belay of its own, in a temporary folder. The agent is the script in `cli/tour`.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;

use anyhow::{Context, Result};
use belay_protocol::api::*;

use super::session::Session;
use super::{activity, up};
use crate::client::Client;
use crate::client::events::changed;
use crate::local::{DataDir, on_interrupt, open_browser, start_logging};
use crate::machine::Machine;

const AGENT: &str = "script";

const FILES: [(&str, &str); 3] = [
    ("agent.sh", include_str!("../../tour/agent.sh")),
    ("shop/total.sh", include_str!("../../tour/shop/total.sh")),
    ("shop/test.sh", include_str!("../../tour/shop/test.sh")),
];

const INTRODUCTION: &str = "\
This tour starts a server and a worker in a temporary folder, with a tiny project whose test fails.
Its agent is a shell script and uses no model. All the rest is what Claude Code or Codex would go through.
";

const NEXT: &str = "
The agent's word is only a claim, so a task stays `completed` until someone else verifies it.
To run Belay with your own agents: belay up";

#[derive(clap::Args)]
pub struct Tour {
    /// Afterwards, open the console and keep it up until Ctrl-C
    #[arg(long)]
    stay: bool,
}

impl Tour {
    pub async fn run(self, session: &Session) -> Result<()> {
        start_logging("error");
        let interrupted = on_interrupt()?;
        let folder =
            tempfile::Builder::new().prefix("belay-tour-").tempdir().context("Cannot make a temporary folder")?;
        let data = folder.path().join("data");
        lay_out(folder.path(), &data).with_context(|| format!("Cannot write in {}", folder.path().display()))?;
        note!("{INTRODUCTION}");

        let data_dir = DataDir::at(&data);
        let listen = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
        let machine =
            Machine::start(belay_server::Config { data_dir: data.clone(), listen, ..Default::default() }).await?;
        let session = Session::with_client(data_dir, session.json, machine.client.clone());
        let worker = machine.worker.clone();
        let touring = async {
            interrupted
                .run_until_cancelled(fix_the_test(&session, worker))
                .await
                .context("The tour was interrupted.")??;
            note!("{NEXT}");
            if self.stay {
                let link = up::console_link(&session.data_dir, session.client()?).await?;
                note!("\nSee it in the console, and verify it there: {link}\nCtrl-C ends the tour.");
                open_browser(&link);
                interrupted.cancelled().await;
            }
            Ok(())
        };
        let outcome = machine.run_while(touring).await;
        belay_worker::stop_everything(&data).await?;
        outcome
    }
}

fn lay_out(folder: &Path, data: &Path) -> Result<()> {
    std::fs::create_dir(folder.join("shop"))?;
    std::fs::create_dir(data)?;
    for (name, text) in FILES {
        std::fs::write(folder.join(name), text)?;
    }
    let command = [Path::new("/bin/sh"), &folder.join("agent.sh"), &folder.join("shop")];
    let runtime = serde_json::json!({ "kind": "command", "command": serde_json::to_value(command)? });
    let config = serde_json::json!({ "detect": false, "runtimes": { "no-model": runtime } });
    Ok(std::fs::write(data.join("worker.toml"), toml::to_string(&config)?)?)
}

async fn fix_the_test(session: &Session, worker: String) -> Result<()> {
    worker_online(session.client()?, &worker).await?;
    let (name, runtime) = (AGENT.into(), Some("no-model".into()));
    session.call::<CreateAgent>(NewAgent { name, worker: Some(worker), runtime, ..Default::default() }).await?;

    let title = "Make the shop's test pass";
    note!("$ belay task create \"{title}\" --assignee {AGENT} --wait");
    let new =
        NewTask { title: title.into(), assignee: Some(AGENT.into()), max_attempts: Some(1), ..Default::default() };
    let key = session.call::<CreateTask>(new).await?.card.key;
    activity::await_outcome(session, &key).await
}

async fn worker_online(client: &Client, name: &str) -> Result<()> {
    let mut events = client.events(None);
    while changed(&mut events, |_| true).await? {
        if client.call::<GetWorker>(WorkerName { worker: name.to_owned() }).await?.status == WorkerStatus::Online {
            break;
        }
    }
    Ok(())
}
