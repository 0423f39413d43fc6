//! A server and its workers, each with a disk of its own, and each worker on a network of its own.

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
    /// They are unmounted before the scratch folder goes.
    pub disks: Vec<Volume>,
    pub belay: Belay,
    pub sites: Vec<Site>,
    pub agents: Vec<String>,
    /// Whoever holds a machine's turn may kill, stop or start its daemon.
    pub turns: [Mutex<()>; WORKERS + 1],
    /// The last words of each daemon that exited by itself.
    pub exits: RefCell<Vec<String>>,
}

pub struct Site {
    pub worker: Worker,
    pub remote: RemoteNetwork,
    /// The worker's TLS passes through it.
    pub relay: Proxy,
}

impl Cluster {
    pub async fn start(agents: usize) -> Self {
        let (belay, servers_disk) = server_on_own_disk().await;
        for folder in ["ledgers", "running"] {
            std::fs::create_dir(belay.scratch.path(folder)).unwrap();
        }
        belay.gate("never");
        let script = belay.scratch.script("agent", include_str!("agent.sh"));

        let (mut disks, mut sites) = (Vec::new(), Vec::new());
        for number in 0..WORKERS {
            let (remote, folder) = (
                RemoteNetwork::new(number),
                belay.scratch.path(format!("worker-{number}")),
            );
            let relay = Proxy::between(&remote.gateway, belay.port.address()).await;
            disks.push(Volume::mount(&folder));
            let plan = (belay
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
            let plan = plan
                .url(&relay.url.replace("http:", "https:"))
                .launcher(&remote.launcher());
            sites.push(Site {
                worker: plan.start().await,
                remote,
                relay,
            });
        }
        disks.push(servers_disk);

        let agents = Vec::from_iter((0..agents).map(|number| format!("agent-{number}")));
        for (number, name) in agents.iter().enumerate() {
            belay
                .create_agent(
                    name,
                    &sites[number % WORKERS].worker.name,
                    ["command", "claude"][number % 2],
                )
                .await;
        }
        Self {
            disks,
            belay,
            sites,
            agents,
            turns: Default::default(),
            exits: RefCell::default(),
        }
    }

    pub fn daemon(&self, machine: usize) -> &Daemon {
        self.sites
            .get(machine)
            .map_or(&self.belay.server, |site| &site.worker)
    }

    /// What a service manager does. A server cannot start on a full disk.
    pub async fn restart_what_exits(&self) -> Infallible {
        loop {
            tokio::time::sleep(Duration::from_millis(200)).await;
            for (machine, turn) in self.turns.iter().enumerate() {
                let daemon = self.daemon(machine);
                if let Ok(_turn) = turn.try_lock()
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

    /// Waits until no agent has anything to do. If they never get there, the checker says what is stuck.
    pub async fn settle(&self) {
        let busy = "SELECT (SELECT count(*) FROM work_items WHERE state IN ('queued', 'active'))
            + (SELECT count(*) FROM workers WHERE status != 'online')";
        let (mut fewest, mut progress) = (u32::MAX, Instant::now());
        while fewest > 0 && progress.elapsed() < WAIT_TIMEOUT {
            tokio::time::sleep(Duration::from_millis(200)).await;
            let busy = self
                .belay
                .database()
                .query_row(busy, [], |row| row.get(0))
                .unwrap_or(u32::MAX);
            if busy < fewest {
                (fewest, progress) = (busy, Instant::now());
            }
        }
    }

    /// Stops every agent, and returns whatever still runs besides the daemons.
    pub async fn leftovers(&self) -> Vec<Process> {
        for agent in &self.agents {
            self.belay
                .post(&format!("/agents/{agent}/stop"), json!({}))
                .await;
        }
        let daemons = Vec::from_iter((0..=SERVER).map(|machine| self.daemon(machine).pid()));
        let started = Instant::now();
        loop {
            let mut left = self.belay.scratch.processes();
            left.retain(|process| !daemons.contains(&process.pid));
            if left.is_empty() || started.elapsed() > WAIT_TIMEOUT {
                return left;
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
        system(&format!(
            "mount --mkdir -t tmpfs -o size={},mode=700 none {}",
            Self::SIZE,
            folder.display()
        ));
        Self(folder.to_owned())
    }

    /// Shrinks it to a little more than it holds, and takes the rest.
    pub fn fill(&self) {
        let usage = nix::sys::statvfs::statvfs(&self.0).unwrap();
        let used = (usage.blocks() - usage.blocks_free()) * usage.fragment_size();
        self.resize(&(used + (8 << 20)).to_string());
        let mut ballast = std::fs::File::create(self.0.join("ballast")).unwrap();
        let refusal = std::io::copy(&mut std::io::repeat(0), &mut ballast).unwrap_err();
        assert_eq!(refusal.kind(), std::io::ErrorKind::StorageFull);
    }

    pub fn free(&self) {
        self.resize(Self::SIZE);
        let _ = std::fs::remove_file(self.0.join("ballast"));
    }

    fn resize(&self, size: &str) {
        system(&format!(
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
