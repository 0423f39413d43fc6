//! `belay up`: a server, a local worker, and an agent for each CLI that the worker finds, now or later.

use std::collections::BTreeSet;

use anyhow::Result;
use belay_protocol::api::*;
use belay_protocol::errors::Code;

use super::config::Settings;
use super::server::announce;
use super::session::Session;
use crate::client::events::changed;
use crate::client::{Client, Credentials};
use crate::local::{DataDir, on_interrupt, open_browser, read_json, start_logging, write_private};
use crate::machine::Machine;

/// The runtimes that were given an agent once, so that an agent which was deleted stays deleted.
const SERVED_RUNTIMES: &str = "agents-made.json";

#[derive(clap::Args)]
pub struct Up {
    #[command(flatten)]
    settings: Settings,
    /// Print the console's link, and do not open it
    #[arg(long)]
    no_browser: bool,
    /// Print no link that signs you in, as where the output goes to a log
    #[arg(long)]
    no_link: bool,
}

impl Up {
    pub async fn run(self, session: &Session) -> Result<()> {
        let data_dir = &session.data_dir;
        if data_dir.server()?.is_some() {
            return self
                .invite(session, "Belay is already running", &Client::new(&Credentials::of_owner(data_dir)?)?)
                .await;
        }
        start_logging("warn");
        let interrupted = on_interrupt()?;
        let machine = Machine::start(self.settings.resolve(data_dir)?).await?;
        let (client, worker) = (machine.client.clone(), machine.worker.clone());
        let serving = async {
            self.invite(session, "Belay is up", &client).await?;
            let local = Session::with_client(data_dir.clone(), session.json, client.clone());
            let offer = async {
                if let Err(error) = super::repository::offer_checkout(&local, &worker).await {
                    note!("This checkout did not become a project: {error:#}");
                }
            };
            if let ((), Err(error)) = tokio::join!(offer, make_agents(data_dir, &client, &worker)) {
                note!("No more agents will be made for new CLIs: {error:#}");
            }
            std::future::pending::<Result<()>>().await
        };
        machine.run_while(async { interrupted.run_until_cancelled(serving).await.unwrap_or(Ok(())) }).await?;
        let flag = data_dir.flag();
        note!("\nThe server has stopped. Its agents keep running until `belay down{flag}`.");
        note!("`belay up{flag}` picks their work up again.");
        Ok(())
    }

    async fn invite(&self, session: &Session, heading: &str, client: &Client) -> Result<()> {
        if self.no_link {
            return announce(session, heading, client.url());
        }
        let link = console_link(&session.data_dir, client).await?;
        announce(session, heading, &link)?;
        if !self.no_browser {
            open_browser(&link);
        }
        Ok(())
    }
}

/// A fresh link that signs the owner in, once.
pub async fn console_link(data_dir: &DataDir, client: &Client) -> Result<String> {
    let entry = belay_server::operator::sign_in_link(&data_dir.path()?, Default::default()).await?;
    Ok(format!("{}{}", client.url(), entry.link))
}

async fn make_agents(data_dir: &DataDir, client: &Client, worker: &str) -> Result<()> {
    let (file, flag) = (data_dir.path()?.join(SERVED_RUNTIMES), data_dir.flag());
    let mut served: BTreeSet<String> = read_json(&file)?.unwrap_or_default();
    let mut events = client.events(None);
    let mut told = BTreeSet::new();
    let mut tell = |news: String| {
        if told.insert(news.clone()) {
            note!("{news}");
        }
    };
    while changed(&mut events, |event| event["worker"] == worker).await? {
        let worker = client.call::<GetWorker>(WorkerName { worker: worker.to_owned() }).await?;
        if worker.status != WorkerStatus::Online {
            continue;
        }
        let clis: Vec<_> = worker.runtimes.iter().filter(|runtime| runtime.kind != "command").collect();
        if clis.is_empty() {
            tell(
                "No agent CLI is on the PATH. Install Claude Code, Codex or an ACP agent, and it appears here.".into(),
            );
            tell("Meanwhile `belay tour` shows a task being done, with no model.".into());
        }
        for Runtime { name, problem, .. } in clis {
            if let Some(problem) = problem {
                tell(format!("{name} is not ready: {problem}"));
            } else if !served.contains(name) {
                let permission = Some(Permission::Edits.min(worker.max_permission));
                let (name, worker) = (name.clone(), worker.name.clone());
                let agent = NewAgent {
                    name: name.clone(),
                    worker: Some(worker),
                    runtime: Some(name.clone()),
                    permission,
                    ..Default::default()
                };
                match client.call::<CreateAgent>(agent).await {
                    Ok(_) => {
                        tell(format!("Made the agent {name}. Try: belay task create \"…\" -a {name} --wait{flag}"))
                    }
                    Err(problem) if problem.code == Code::NameTaken => {}
                    Err(problem) => {
                        tell(format!("Cannot make an agent for {name}: {problem}"));
                        continue;
                    }
                }
                served.insert(name);
                write_private(&file, &serde_json::to_vec(&served)?)?;
            }
        }
    }
    Ok(())
}
