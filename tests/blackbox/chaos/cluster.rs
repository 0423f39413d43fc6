//! A server and its workers. Each has its own disk, and each worker has its own network namespace.

use std::cell::RefCell;
use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use crate::support::*;

pub const WORKERS: usize = 3;
/// Machines are numbered with the workers first.
pub const SERVER: usize = WORKERS;

pub struct Cluster {
    /// Declared first, so that the disks are unmounted before the scratch folder is deleted.
    pub disks: Vec<Volume>,
    pub belay: Belay,
    pub hosts: Vec<WorkerHost>,
    pub agents: Vec<String>,
    /// Only the holder of a machine's lock may kill, stop or start its daemon.
    pub daemon_locks: [Mutex<()>; WORKERS + 1],
    /// The last log line of each daemon that exited by itself.
    pub exits: RefCell<Vec<String>>,
}

pub struct WorkerHost {
    pub worker: Worker,
    pub remote: RemoteNetwork,
    /// The worker's TLS connection passes through this proxy.
    pub proxy: Proxy,
}

impl Cluster {
    pub async fn start(agents: usize) -> Self {
        let (belay, servers_disk) = server_on_own_disk().await;
        for folder in ["agent-logs", "running"] {
            std::fs::create_dir(belay.scratch.path(folder)).unwrap();
        }
        belay.gate("never");
        let script = belay.scratch.script("agent", include_str!("agent.sh"));

        let mut disks = Vec::new();
        let mut hosts = Vec::new();
        for number in 0..WORKERS {
            let remote = RemoteNetwork::new(number);
            let folder = belay.scratch.path(format!("worker-{number}"));
            let proxy = Proxy::between(&remote.gateway, belay.port.address()).await;
            disks.push(Volume::mount(&folder));
            let builder = (belay
                .worker(&format!("worker-{number}"))
                .data_dir(folder)
                .set("slots", agents))
            .runtime(
                "command",
                json!({ "kind": "command", "command": ["bash", script] }),
            )
            .runtime(
                "claude",
                json!({ "kind": "claude", "command": ["bash", script] }),
            );
            let builder = builder
                .url(&proxy.url.replace("http:", "https:"))
                .launcher(&remote.launcher());
            hosts.push(WorkerHost {
                worker: builder.start().await,
                remote,
                proxy,
            });
        }
        disks.push(servers_disk);

        let agents = Vec::from_iter((0..agents).map(|number| format!("agent-{number}")));
        for (number, name) in agents.iter().enumerate() {
            belay
                .create_agent(
                    name,
                    &hosts[number % WORKERS].worker.name,
                    ["command", "claude"][number % 2],
                )
                .await;
        }
        Self {
            disks,
            belay,
            hosts,
            agents,
            daemon_locks: Default::default(),
            exits: RefCell::default(),
        }
    }

    pub fn daemon(&self, machine: usize) -> &Daemon {
        self.hosts
            .get(machine)
            .map_or(&self.belay.server, |host| &host.worker)
    }

    /// Acts as a service manager, which is needed because a server cannot start on a full disk.
    pub async fn restart_exited_daemons(&self) -> Infallible {
        loop {
            tokio::time::sleep(Duration::from_millis(200)).await;
            for (machine, lock) in self.daemon_locks.iter().enumerate() {
                let daemon = self.daemon(machine);
                if let Ok(_guard) = lock.try_lock()
                    && daemon.exit_status().is_some()
                {
                    self.exits
                        .borrow_mut()
                        .push(daemon.log().lines().last().unwrap_or_default().to_owned());
                    daemon.spawn();
                }
            }
        }
    }

    /// Waits until no agent has work. If that never happens, the checker reports what is stuck.
    pub async fn wait_until_idle(&self) {
        let busy = "SELECT (SELECT count(*) FROM work_items WHERE state IN ('queued', 'active'))
            + (SELECT count(*) FROM workers WHERE status != 'online')";
        let mut fewest = u32::MAX;
        let mut last_progress = Instant::now();
        while fewest > 0 && last_progress.elapsed() < WAIT_TIMEOUT {
            tokio::time::sleep(Duration::from_millis(200)).await;
            let busy = self
                .belay
                .database()
                .query_row(busy, [], |row| row.get(0))
                .unwrap_or(u32::MAX);
            if busy < fewest {
                (fewest, last_progress) = (busy, Instant::now());
            }
        }
    }

    /// Stops every agent, and returns whatever still runs besides the daemons.
    pub async fn leftover_processes(&self) -> Vec<Process> {
        for agent in &self.agents {
            self.belay
                .post(&format!("/agents/{agent}/stop"), json!({}))
                .await;
        }
        let daemons = Vec::from_iter((0..=SERVER).map(|machine| self.daemon(machine).pid()));
        let started = Instant::now();
        loop {
            let mut remaining = self.belay.scratch.processes();
            remaining.retain(|process| !daemons.contains(&process.pid));
            if remaining.is_empty() || started.elapsed() > WAIT_TIMEOUT {
                return remaining;
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }
}

pub async fn server_on_own_disk() -> (Belay, Volume) {
    let mut disk = None;
    let mount = |server: &mut std::process::Command, _| {
        disk = Some(Volume::mount(
            &server.get_current_dir().unwrap().join("server"),
        ));
    };
    (Belay::start_with(mount).await, disk.unwrap())
}

/// A file system in memory, which can be filled to its last block.
pub struct Volume(PathBuf);

impl Volume {
    const SIZE: &str = "16g";

    fn mount(folder: &Path) -> Self {
        run_system_command(&format!(
            "mount --mkdir -t tmpfs -o size={},mode=700 none {}",
            Self::SIZE,
            folder.display()
        ));
        Self(folder.to_owned())
    }

    /// Shrinks the volume to a little more than its contents, and fills the rest.
    pub fn fill(&self) {
        let usage = nix::sys::statvfs::statvfs(&self.0).unwrap();
        let used = (usage.blocks() - usage.blocks_free()) * usage.fragment_size();
        self.resize(&(used + (8 << 20)).to_string());
        let mut filler = std::fs::File::create(self.0.join("filler")).unwrap();
        let error = std::io::copy(&mut std::io::repeat(0), &mut filler).unwrap_err();
        assert_eq!(error.kind(), std::io::ErrorKind::StorageFull);
    }

    pub fn free(&self) {
        self.resize(Self::SIZE);
        let _ = std::fs::remove_file(self.0.join("filler"));
    }

    fn resize(&self, size: &str) {
        run_system_command(&format!(
            "mount -o remount,size={size} {}",
            self.0.display()
        ));
    }
}

impl Drop for Volume {
    fn drop(&mut self) {
        let _ = std::process::Command::new("umount")
            .arg("--lazy")
            .arg(&self.0)
            .status();
    }
}
