//! `belay down`: stops the server and the worker of a data folder, and then every agent's processes.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;

use super::session::Session;
use crate::local::DataDir;

/// How long a process gets after each signal.
const GRACE: Duration = Duration::from_secs(20);

pub async fn down(session: &Session) -> Result<()> {
    let data_dir = &session.data_dir;
    let folder = data_dir.path()?;
    let worker_pid = || Ok(std::fs::read_to_string(folder.join("worker.lock"))?.trim().parse().ok());

    let worker = data_dir.is_locked("worker.lock")?;
    let server = stop(data_dir, "server.lock", || Ok(data_dir.server()?.map(|server| server.pid))).await?;
    stop(data_dir, "worker.lock", worker_pid).await?;
    let agents = if belay_worker::is_joined(&folder) { belay_worker::stop_everything(&folder).await? } else { 0 };

    session.print(&json!({ "server": server, "worker": worker, "agents": agents }), |_| {
        let stopped = [
            server.then(|| "the server".to_owned()),
            worker.then(|| "the worker".to_owned()),
            (agents > 0).then(|| format!("{agents} agent{}", if agents == 1 { "" } else { "s" })),
        ];
        match &stopped.into_iter().flatten().collect::<Vec<_>>()[..] {
            [] => format!("Nothing is running in {}.", folder.display()),
            stopped => format!("Stopped {}. Unfinished work resumes at the next start.", stopped.join(", ")),
        }
    });
    Ok(())
}

/// Ends the holder of a lock, and returns whether there was one. A recorded id counts only while the lock is held.
async fn stop(data_dir: &DataDir, lock: &str, holder: impl Fn() -> Result<Option<i32>>) -> Result<bool> {
    let was_held = data_dir.is_locked(lock)?;
    for signal in [Signal::SIGTERM, Signal::SIGKILL] {
        let (started, mut sent) = (Instant::now(), false);
        while started.elapsed() < GRACE {
            if !data_dir.is_locked(lock)? {
                return Ok(was_held);
            }
            if let Some(pid @ 2..) = holder()?.filter(|_| !sent) {
                match kill(Pid::from_raw(pid), signal) {
                    Err(Errno::ESRCH) => {}
                    outcome => sent = outcome.map(|()| true).with_context(|| format!("Cannot stop process {pid}"))?,
                }
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }
    bail!("A process still holds {}.", data_dir.path()?.join(lock).display())
}
