//! The worker: connects to the server, keeps a lane for each agent and job, and turns journals into
//! reports.
//!
//! It keeps nothing important in memory. Supervisors keep the agents running and the server is the
//! source of truth, so the worker can be killed at any moment, and starting is the same as
//! recovering.

pub mod adapters;
mod backoff;
mod config;
mod credential;
mod data_dir;
pub mod dial;
pub mod doctor;
mod environment;
mod json;
mod lane;
mod lane_registry;
mod link;
mod memory;
mod runtime_probes;
mod runtime_versions;
mod runtimes;
pub mod sandbox;
mod saved_state;
mod skills;
mod slots;
mod supervisor_client;
mod tunnels;
mod untrusted_folder;
mod uplink;
mod warm_folders;
mod worker_state;
pub mod workspaces;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;

pub use credential::{Enrollment, check_url, is_joined, join, joined, set_url};
use data_dir::DataDir;
use dial::Rejection;
use lane_registry::LaneRegistry;
use worker_state::WorkerState;

/// How long `stop_everything` waits for an exiting worker to release the data folder.
const WORKER_EXIT_TIMEOUT: Duration = Duration::from_secs(10);

/// Runs the worker for the server that the data folder is enrolled with, until `shutdown`. Agents
/// keep running afterwards.
pub async fn run(data_path: &Path, shutdown: CancellationToken) -> anyhow::Result<()> {
    let data_dir = DataDir::new(data_path)?;
    let credential = credential::load(&data_dir)?;
    credential::require_not_refused(&data_dir)?;
    let _lock = data_dir.lock(Duration::ZERO).await?;
    let worker = Arc::new(WorkerState::new(data_dir, credential)?);
    // A tunnel helper that was killed has left its HOME there.
    let _ = workspaces::remove_path(&worker.data_dir.tunnels_folder());
    let lanes = LaneRegistry::open(&worker)?;
    let rejection = tokio::select! {
        rejection = link::maintain(&worker, &lanes) => rejection,
        never = worker.watch_runtimes() => match never {},
        () = worker.task_panicked.cancelled() => bail!("the worker had an internal error; its agents keep running"),
        () = shutdown.cancelled() => return Ok(()),
    };
    drop(lanes);
    let server = worker.credential().url;
    match rejection {
        Rejection::Credential(message) => {
            stop_supervisors(&worker.data_dir, "its worker was revoked").await?;
            bail!(
                "this worker was revoked, or {server} does not know it ({message}). Its runs are stopped. \
                 To work again, enroll it with `belay worker join` and a new join token"
            )
        }
        Rejection::Duplicate(message) => {
            let recorded = credential::record_refusal(&worker.data_dir, &message);
            stop_supervisors(
                &worker.data_dir,
                "another machine is connected as its worker",
            )
            .await?;
            recorded.context(message.clone())?;
            bail!("{server} has refused this machine, whose runs are stopped: {message}")
        }
        Rejection::Protocol(message) => {
            bail!("{server} cannot work with this version of Belay: {message}")
        }
    }
}

/// The folder's `worker.toml`, with the defaults filled in.
pub fn configuration(data_path: &Path) -> anyhow::Result<impl serde::Serialize + use<>> {
    config::Config::load(&DataDir::new(data_path)?.config_file())
}

/// The variables of this process that a worker on this data folder would pass to at least one
/// runtime.
pub fn variables(data_path: &Path) -> anyhow::Result<std::collections::BTreeMap<String, String>> {
    Ok(environment::for_any_runtime(&config::Config::load(
        &DataDir::new(data_path)?.config_file(),
    )?))
}

/// Stops every supervisor of the data folder with its descendants, and returns how many there were.
///
/// It needs no server. The journals are kept, so the next `run` reports the interrupted runs as
/// faults.
pub async fn stop_everything(data_path: &Path) -> anyhow::Result<usize> {
    let data_dir = DataDir::new(data_path)?;
    if data_dir.lane_ids()?.is_empty() {
        return Ok(0);
    }
    let _lock = data_dir.lock(WORKER_EXIT_TIMEOUT).await?;
    stop_supervisors(&data_dir, "Belay was stopped on its machine").await
}

async fn stop_supervisors(data_dir: &DataDir, reason: &str) -> anyhow::Result<usize> {
    let belay = &worker_state::current_binary()?;
    let stops = data_dir.lane_ids()?.into_iter().map(|id| async move {
        let folder = data_dir.lane_folder(&id);
        supervisor_client::stop(&folder, belay, reason)
            .await
            .with_context(|| format!("cannot stop {}", folder.display()))
    });
    join_all(stops)
        .await
        .into_iter()
        .map(|was_alive| was_alive.map(usize::from))
        .sum()
}
