//! Runs a server and a local worker in one process and one data folder, for `belay up` and
//! `belay tour`. The worker connects over loopback, using the same protocol as any other worker.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use belay_protocol::api::{CreateJoinToken, GetWorker, NewJoinToken, WorkerName, WorkerStatus};
use belay_protocol::errors::Code;
use belay_server::{Config, Server};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::DataDir;
use crate::client::{Client, Credentials};

pub struct AllInOne {
    /// A client that is authenticated as the owner.
    pub client: Client,
    pub worker_name: String,
    shutdown: CancellationToken,
    /// The server and the worker.
    components: JoinSet<Result<()>>,
}

impl AllInOne {
    pub async fn start(config: Config) -> Result<Self> {
        let folder = config.data_dir.clone();
        let server = Server::start(config, belay_console::router()).await?;
        let owner = Credentials::local_owner(&DataDir::new(&folder))?;
        let client = Client::new(&owner)?;

        let shutdown = CancellationToken::new();
        let mut components = JoinSet::new();
        components.spawn(server.run_until(shutdown.clone()));
        let worker_name = ensure_enrolled(&folder, &client, owner.fingerprint).await?;
        components.spawn(run_worker(
            folder,
            client.clone(),
            worker_name.clone(),
            shutdown.clone(),
        ));
        Ok(Self {
            client,
            worker_name,
            shutdown,
            components,
        })
    }

    /// Runs until `work` finishes or a component fails, and then stops the server and the worker.
    /// Supervisors keep running. Returns the first error.
    pub async fn run_until<T>(mut self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut result = tokio::select! {
            result = work => result,
            Some(joined) = self.components.join_next() => match joined? {
                Ok(()) => Err(anyhow!("The server or the worker stopped unexpectedly.")),
                Err(error) => Err(error),
            },
        };
        self.shutdown.cancel();
        while let Some(joined) = self.components.join_next().await {
            let stopped = joined.unwrap_or_else(|error| Err(error.into()));
            if result.is_ok()
                && let Err(error) = stopped
            {
                result = Err(error);
            }
        }
        result
    }
}

async fn run_worker(
    folder: PathBuf,
    client: Client,
    name: String,
    shutdown: CancellationToken,
) -> Result<()> {
    let result = belay_worker::run(&folder, shutdown.clone()).await;
    // Revoking the local worker must not stop the server.
    if result.is_err() && is_revoked_or_unknown(&client, &name).await.unwrap_or(false) {
        errln!("The worker {name} was revoked. The next `belay up` enrolls a new one.");
        shutdown.cancelled().await;
        return Ok(());
    }
    result
}

/// Makes sure that the folder's worker is enrolled with the folder's server, and returns its name.
async fn ensure_enrolled(
    folder: &Path,
    client: &Client,
    fingerprint: Option<String>,
) -> Result<String> {
    if belay_worker::is_joined(folder) {
        let enrollment = belay_worker::joined(folder)?;
        ensure!(
            Some(enrollment.fingerprint) == fingerprint,
            "{} holds a worker of another server. Start that worker with `belay worker run`, or \
             give `belay up` a different --data-dir.",
            folder.display()
        );
        if !is_revoked_or_unknown(client, &enrollment.name).await? {
            // The server's address may have changed since the last start.
            belay_worker::set_url(folder, client.url())?;
            return Ok(enrollment.name);
        }
    }
    let name = unused_worker_name(client).await?;
    let token = client
        .call::<CreateJoinToken>(NewJoinToken::default())
        .await?
        .token;
    let enrollment = belay_worker::join(folder, client.url(), &token, Some(&name)).await?;
    Ok(enrollment.name)
}

/// Returns the first free name among `local`, `local-2`, `local-3` and so on.
async fn unused_worker_name(client: &Client) -> Result<String> {
    let mut name = "local".to_owned();
    let mut number = 1;
    while !is_revoked_or_unknown(client, &name).await? {
        number += 1;
        name = format!("local-{number}");
    }
    Ok(name)
}

/// Whether no worker with this name may connect, which also means that the name is free.
async fn is_revoked_or_unknown(client: &Client, name: &str) -> Result<bool> {
    match client
        .call::<GetWorker>(WorkerName {
            worker: name.to_owned(),
        })
        .await
    {
        Ok(worker) => Ok(worker.status == WorkerStatus::Revoked),
        Err(problem) if problem.code == Code::NotFound => Ok(true),
        Err(problem) => Err(problem.into()),
    }
}
