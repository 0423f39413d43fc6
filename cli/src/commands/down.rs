//! `belay down`: stops a data folder's server and worker, and then all of its agents' processes.

use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, bail};
use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;

use crate::context::Context;
use crate::local::{DataDir, SERVER_LOCK, WORKER_LOCK};

/// How long a process has to exit after each signal.
const EXIT_TIMEOUT: Duration = Duration::from_secs(20);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

pub async fn run(ctx: &Context) -> Result<()> {
    let data_dir = &ctx.data_dir;
    let folder = data_dir.path()?;
    // Check both first: under `belay up`, stopping the server also stops the worker.
    let worker_was_running = data_dir.is_locked(WORKER_LOCK)?;
    let server_was_running = data_dir.is_locked(SERVER_LOCK)?;

    stop_lock_holder(data_dir, SERVER_LOCK, read_server_pid).await?;
    stop_lock_holder(data_dir, WORKER_LOCK, read_worker_pid).await?;
    let agents = if belay_worker::is_joined(&folder) {
        belay_worker::stop_everything(&folder).await?
    } else {
        0
    };

    let mut stopped = Vec::new();
    if server_was_running {
        stopped.push("the server".to_owned());
    }
    if worker_was_running {
        stopped.push("the worker".to_owned());
    }
    match agents {
        0 => {}
        1 => stopped.push("1 agent".to_owned()),
        _ => stopped.push(format!("{agents} agents")),
    }
    let message = if stopped.is_empty() {
        format!("Nothing is running in {}.", folder.display())
    } else {
        format!(
            "Stopped {}. Unfinished work resumes at the next start.",
            stopped.join(", ")
        )
    };
    let output =
        json!({ "server": server_was_running, "worker": worker_was_running, "agents": agents });
    ctx.print(&output, |_| message);
    Ok(())
}

fn read_server_pid(data_dir: &DataDir) -> Result<Option<i32>> {
    Ok(data_dir.running_server()?.map(|server| server.pid))
}

fn read_worker_pid(data_dir: &DataDir) -> Result<Option<i32>> {
    let text = std::fs::read_to_string(data_dir.path()?.join(WORKER_LOCK))?;
    Ok(text.trim().parse().ok())
}

/// Stops the process that holds a lock file, with SIGTERM and then SIGKILL. A recorded process id
/// is trusted only while the lock is held.
async fn stop_lock_holder(
    data_dir: &DataDir,
    lock_file: &str,
    read_pid: fn(&DataDir) -> Result<Option<i32>>,
) -> Result<()> {
    for signal in [Signal::SIGTERM, Signal::SIGKILL] {
        let started = Instant::now();
        let mut signaled = false;
        while started.elapsed() < EXIT_TIMEOUT {
            if !data_dir.is_locked(lock_file)? {
                return Ok(());
            }
            // Lower ids would signal init or a whole process group.
            if !signaled
                && let Some(pid) = read_pid(data_dir)?
                && pid > 1
            {
                signaled = send_signal(pid, signal)?;
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }
    bail!(
        "A process still holds {}.",
        data_dir.path()?.join(lock_file).display()
    )
}

/// Returns false if the process does not exist.
fn send_signal(pid: i32, signal: Signal) -> Result<bool> {
    match kill(Pid::from_raw(pid), signal) {
        Ok(()) => Ok(true),
        Err(Errno::ESRCH) => Ok(false),
        Err(error) => Err(error).with_context(|| format!("Cannot stop process {pid}")),
    }
}
