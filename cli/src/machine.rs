//! A server and its local worker in one process and one folder. They meet over loopback, as any worker would.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use belay_protocol::api::{CreateJoinToken, GetWorker, NewJoinToken, WorkerName, WorkerStatus};
use belay_protocol::errors::Code;
use belay_server::{Config, Server};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::client::{Client, Credentials};
use crate::local::DataDir;

pub struct Machine {
    /// Calls as the owner.
    pub client: Client,
    /// The worker's name.
    pub worker: String,
    shutdown: CancellationToken,
    parts: JoinSet<Result<()>>,
}

impl Machine {
    pub async fn start(config: Config) -> Result<Self> {
        let folder = config.data_dir.clone();
        let server = Server::start(config).await?;
        let owner = Credentials::of_owner(&DataDir::at(&folder))?;
        let client = Client::new(&owner)?;
        let (shutdown, mut parts) = (CancellationToken::new(), JoinSet::new());
        parts.spawn(server.run_until(shutdown.clone()));

        let worker = enrol(&folder, &client, owner.fingerprint).await?;
        parts.spawn({
            let (client, worker, shutdown) = (client.clone(), worker.clone(), shutdown.clone());
            async move {
                let outcome = belay_worker::run(&folder, shutdown.clone()).await;
                // Whoever revokes the worker does not mean to stop the server.
                if outcome.is_err() && is_shut_out(&client, &worker).await.unwrap_or(false) {
                    note!("The worker {worker} was revoked. The next `belay up` enrols a new one.");
                    shutdown.cancelled().await;
                    return Ok(());
                }
                outcome
            }
        });
        Ok(Self { client, worker, shutdown, parts })
    }

    /// Runs until `work` ends or a part fails, and then stops both parts. Supervisors are left running.
    pub async fn run_while<T>(mut self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut outcome = tokio::select! {
            outcome = work => outcome,
            Some(ended) = self.parts.join_next() => ended?.and(Err(anyhow!("The server or the worker stopped."))),
        };
        self.shutdown.cancel();
        while let Some(ended) = self.parts.join_next().await {
            outcome = outcome.and_then(|value| ended?.map(|()| value));
        }
        outcome
    }
}

/// Makes sure that the folder's worker belongs to the folder's server, and returns its name.
async fn enrol(folder: &Path, client: &Client, fingerprint: Option<String>) -> Result<String> {
    if belay_worker::is_joined(folder) {
        let joined = belay_worker::joined(folder)?;
        ensure!(
            Some(joined.fingerprint) == fingerprint,
            "{} holds a worker of another server. Run that with `belay worker run`, or give `belay up` another \
             --data-dir.",
            folder.display()
        );
        if !is_shut_out(client, &joined.name).await? {
            // The server may listen elsewhere than it did last time.
            belay_worker::set_url(folder, client.url())?;
            return Ok(joined.name);
        }
    }
    let mut name = "local".to_owned();
    for number in 2.. {
        if is_shut_out(client, &name).await? {
            break;
        }
        name = format!("local-{number}");
    }
    let token = client.call::<CreateJoinToken>(NewJoinToken::default()).await?.token;
    Ok(belay_worker::join(folder, client.url(), &token, Some(&name)).await?.name)
}

/// Whether no worker of this name may connect, which also means that the name is free.
async fn is_shut_out(client: &Client, name: &str) -> Result<bool> {
    match client.call::<GetWorker>(WorkerName { worker: name.to_owned() }).await {
        Ok(worker) => Ok(worker.status == WorkerStatus::Revoked),
        Err(problem) if problem.code == Code::NotFound => Ok(true),
        Err(problem) => Err(problem.into()),
    }
}
