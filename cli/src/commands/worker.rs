//! `belay worker`

use anyhow::{Context, Result, ensure};
use belay_protocol::api::*;
use futures_util::StreamExt;

use super::phrases::sharing;
use super::session::{Amount, Session, replacing, text_or_stdin};
use crate::local::{on_interrupt, start_logging};
use crate::output::{Row, ago, clock, details};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a token with which one machine can join, and print the line to run there
    Token {
        /// How long it works, such as 10m or 24h [default: 1h]
        #[arg(long)]
        ttl: Option<jiff::SignedDuration>,
    },
    /// Enrol this machine with a server, save the credential, and exit
    Join {
        /// The server's address, such as https://belay.example.com:7420
        url: String,
        /// From `belay worker token`; `-` reads standard input
        #[arg(value_parser = text_or_stdin)]
        token: String,
        /// By default, the host name
        #[arg(long)]
        name: Option<String>,
    },
    /// Run this machine's worker; agents keep running when it stops
    Run,
    /// Point this machine's worker, and its running agents, at the server's new address
    SetUrl {
        url: String,
        /// Even if the server does not answer there yet
        #[arg(long)]
        force: bool,
    },
    /// Replace this machine's binary with the server's
    Upgrade,
    /// List workers, with their runtimes
    #[command(visible_alias = "ls")]
    List(Amount),
    /// Show a worker
    Show { worker: String },
    /// Choose who may place agents on your worker, and so run code there
    Edit {
        worker: String,
        /// Let everyone in the organization
        #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
        shared: Option<bool>,
        /// Replaces the people who may
        #[arg(long, value_delimiter = ',', value_name = "NAME")]
        shared_with: Option<Vec<String>>,
    },
    /// Let a worker finish what it is running, and start nothing new there
    Drain {
        worker: String,
        /// Wait until it runs nothing
        #[arg(long)]
        wait: bool,
    },
    /// Let a drained worker take work again
    Undrain { worker: String },
    /// Give a worker a new token, without disturbing its runs
    Rotate { worker: String },
    /// Shut a worker out for good
    Revoke { worker: String },
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<()> {
        match self {
            Self::Token { ttl } => {
                let ttl_seconds = ttl.map(|ttl| ttl.as_secs().clamp(0, u32::MAX.into()) as u32);
                let reached_at = Some(session.client()?.url().to_owned());
                let joining = session.call::<CreateJoinToken>(NewJoinToken { ttl_seconds, reached_at }).await?;
                session.print(&joining, |joining| joining.token.clone());
                if !session.json {
                    note!("It works once, until {}.", clock(joining.expires_at));
                    for way in &joining.ways {
                        note!("\n{}\n  {}", way.text, way.command);
                    }
                }
                Ok(())
            }
            Self::Join { url, token, name } => {
                let joined = belay_worker::join(&session.data_dir.path()?, &url, token.trim(), name.as_deref()).await?;
                let (name, flag) = (&joined.name, session.data_dir.flag());
                let next = format!(
                    "Joined as {name}. `belay worker run{flag}` runs it in this terminal, and \
                     `belay service install{flag}` for good."
                );
                session.print(&serde_json::json!({ "name": joined.name }), |_| next);
                Ok(())
            }
            Self::Run => {
                start_logging("info");
                belay_worker::run(&session.data_dir.path()?, on_interrupt()?).await?;
                note!("The worker has stopped. Its agents keep running until `belay down{}`.", session.data_dir.flag());
                Ok(())
            }
            Self::SetUrl { url, force } => {
                let folder = session.data_dir.path()?;
                if !force {
                    belay_worker::check_url(&folder, &url).await.context("Nothing was changed (see --force)")?;
                }
                belay_worker::set_url(&folder, &url)?;
                session.print(&serde_json::json!({ "url": url }), |_| format!("The worker now dials {url}."));
                Ok(())
            }
            Self::Upgrade => super::upgrade::upgrade(session).await,
            Self::List(amount) => session.list::<ListWorkers, _>(Paging::default(), amount).await,
            Self::Show { worker } => session.show::<GetWorker>(WorkerName { worker }, describe).await,
            Self::Edit { worker, shared, shared_with } => {
                let changes = WorkerChanges { worker, shared, shared_with: replacing(shared_with) };
                session.show::<UpdateWorker>(changes, describe).await
            }
            Self::Drain { worker, wait } => drain(session, WorkerName { worker }, wait).await,
            Self::Undrain { worker } => {
                session
                    .show::<UndrainWorker>(WorkerName { worker }, |it| format!("{} takes work again.", it.name))
                    .await
            }
            Self::Rotate { worker } => {
                let told =
                    |it: &Worker| format!("{} takes up a new token as it reconnects, which ends the old one.", it.name);
                session.show::<RotateWorker>(WorkerName { worker }, told).await
            }
            Self::Revoke { worker } => {
                session.show::<RevokeWorker>(WorkerName { worker }, |it| format!("{} is {}.", it.name, it.status)).await
            }
        }
    }
}

async fn drain(session: &Session, name: WorkerName, wait: bool) -> Result<()> {
    let progress = |worker: &Worker| match worker.slots_used {
        0 => format!("{} is drained, and runs nothing.", worker.name),
        1 => format!("{} is draining, with 1 run left.", worker.name),
        runs => format!("{} is draining, with {runs} runs left.", worker.name),
    };
    let mut worker = session.call::<DrainWorker>(name.clone()).await?;
    let (mut events, mut told) = (session.client()?.events(None), 0);
    while wait && worker.slots_used > 0 {
        if std::mem::replace(&mut told, worker.slots_used) != worker.slots_used {
            note!("{}", progress(&worker));
        }
        // Any event will do, since the caller may not see those of the runs. The stream itself sends one now and then.
        events.next().await.transpose()?;
        worker = session.call::<GetWorker>(name.clone()).await?;
        ensure!(worker.draining, "{} was told to take work again.", worker.name);
    }
    session.print(&worker, progress);
    Ok(())
}

fn marks(worker: &Worker) -> String {
    let marks = [(worker.draining, ", draining"), (worker.rotating, ", rotating")];
    marks.into_iter().filter_map(|(set, mark)| set.then_some(mark)).collect()
}

fn runtimes(worker: &Worker) -> String {
    let name = |runtime: &Runtime| match &runtime.problem {
        Some(problem) => format!("{} (not ready: {problem})", runtime.name),
        None => runtime.name.clone(),
    };
    worker.runtimes.iter().map(name).collect::<Vec<_>>().join(", ")
}

fn describe(worker: &Worker) -> String {
    let facts = [
        ("Status", format!("{} since {}{}", worker.status, clock(worker.status_since), marks(worker))),
        ("Runtimes", runtimes(worker)),
        ("Slots", format!("{} of {} in use", worker.slots_used, worker.slots)),
        ("Labels", worker.labels.join(", ")),
        ("Permission", format!("at most {}", worker.max_permission)),
        ("Host", worker.hostname.clone()),
        ("Platform", worker.platform.clone()),
        ("Version", worker.version.clone()),
        ("Skew", worker.skew.clone().unwrap_or_default()),
        ("Owner", worker.owner.clone()),
        ("Shared with", sharing(worker.shared, &worker.shared_with)),
    ];
    details(&worker.name, &facts, &[])
}

impl Row for Worker {
    const HEADER: &[&str] = &["NAME", "STATUS", "SINCE", "SLOTS", "OWNER", "VERSION", "RUNTIMES"];
    const NONE: &str = "No workers. `belay worker token` lets a machine join.";

    fn cells(&self) -> Vec<String> {
        let Self { name, status_since, slots_used, slots, owner, .. } = self;
        let slots = format!("{slots_used}/{slots}");
        let version = format!("{}{}", self.version, if self.skew.is_some() { " (differs)" } else { "" });
        vec![
            name.clone(),
            format!("{}{}", self.status, marks(self)),
            ago(*status_since),
            slots,
            owner.clone(),
            version,
            runtimes(self),
        ]
    }
}
