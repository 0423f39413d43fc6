//! The worker: it dials the server, keeps a lane for each agent, and turns journals into reports.
//!
//! It holds nothing that matters in memory. Supervisors keep the agents running and the server keeps
//! the truth, so it can be killed at any moment, and starting is the same as recovering.

pub mod adapters;
mod backoff;
mod config;
mod credential;
pub mod dial;
pub mod doctor;
mod environment;
mod home;
mod json;
mod lane;
mod lanes;
mod link;
mod machine;
mod probes;
mod runtimes;
mod saved_state;
mod skills;
mod slots;
mod supervisor;
mod uplink;
pub mod workspaces;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;

pub use credential::{Joined, check_url, is_joined, join, joined, set_url};
use dial::Refusal;
use home::Home;
use lanes::Lanes;
use machine::Machine;

/// How long `stop_everything` waits for a worker that is on its way out.
const EXIT_PATIENCE: Duration = Duration::from_secs(10);

/// Works for the server that `data_dir` has joined, until `shutdown`. Agents keep running afterwards.
pub async fn run(data_dir: &Path, shutdown: CancellationToken) -> anyhow::Result<()> {
    let home = Home::at(data_dir)?;
    let credential = credential::load(&home)?;
    let _lock = home.lock(Duration::ZERO).await?;
    let machine = Arc::new(Machine::new(home, credential)?);
    let lanes = Lanes::open(&machine)?;
    let refusal = tokio::select! {
        refusal = link::maintain(&machine, &lanes) => refusal,
        never = machine.watch_runtimes() => match never {},
        () = machine.broken.cancelled() => bail!("the worker met an internal error; its agents keep running"),
        () = shutdown.cancelled() => return Ok(()),
    };
    drop(lanes);
    let server = machine.credential().url;
    match refusal {
        Refusal::Credential(message) => {
            stop_supervisors(&machine.home, "its worker was revoked").await?;
            bail!(
                "this worker was revoked, or {server} does not know it ({message}). Its runs are stopped. \
                 To work again, enrol it with `belay worker join` and a new join token"
            )
        }
        Refusal::Protocol(message) => bail!("{server} cannot work with this version of Belay: {message}"),
    }
}

/// The folder's `worker.toml`, with the defaults filled in.
pub fn configuration(data_dir: &Path) -> anyhow::Result<impl serde::Serialize + use<>> {
    config::Config::load(&Home::at(data_dir)?.config())
}

/// The variables of this process that a worker on `data_dir` would pass on to some runtime.
pub fn variables(data_dir: &Path) -> anyhow::Result<std::collections::BTreeMap<String, String>> {
    Ok(environment::of_any_runtime(&config::Config::load(&Home::at(data_dir)?.config())?))
}

/// Stops every supervisor of `data_dir` with its descendants, and says how many there were.
///
/// It needs no server. The journals stay, so the next `run` reports the interrupted runs as faults.
pub async fn stop_everything(data_dir: &Path) -> anyhow::Result<usize> {
    let home = Home::at(data_dir)?;
    if home.lane_ids()?.is_empty() {
        return Ok(0);
    }
    let _lock = home.lock(EXIT_PATIENCE).await?;
    stop_supervisors(&home, "Belay was stopped on its machine").await
}

async fn stop_supervisors(home: &Home, reason: &str) -> anyhow::Result<usize> {
    let belay = &machine::own_program()?;
    let stops = home.lane_ids()?.into_iter().map(|id| async move {
        let folder = home.lane(&id);
        supervisor::stop(&folder, belay, reason).await.with_context(|| format!("cannot stop {}", folder.display()))
    });
    join_all(stops).await.into_iter().map(|was_alive| was_alive.map(usize::from)).sum()
}
