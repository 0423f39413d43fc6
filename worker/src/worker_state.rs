//! The state that all lanes share: the data folder, the runtimes, the slots and the current link.

use std::collections::HashMap;
use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Context;
use belay_protocol::disk::DiskSpace;
use belay_protocol::limits::MAX_WARM_JOBS;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::config::Config;
use crate::credential::{self, Credential};
use crate::data_dir::{DataDir, create_private_folder};
use crate::runtime_probes::LastProbe;
use crate::runtimes::RuntimeCatalog;
use crate::sandbox::self_test::{self, SelfTest};
use crate::slots::Slots;
use crate::uplink::Uplink;

/// How soon a newly installed CLI or an edit of `worker.toml` is noticed.
const REFRESH_INTERVAL: Duration = Duration::from_secs(2);

pub struct WorkerState {
    pub data_dir: DataDir,
    /// The credential as it was last read.
    credential: Mutex<Credential>,
    pub belay: PathBuf,
    pub catalog: watch::Sender<Arc<RuntimeCatalog>>,
    pub slots: Slots,
    /// For the jobs of warm folders, which take none of `slots`.
    pub warm_slots: Slots,
    /// The latest probe of each runtime, by name.
    pub probes: Mutex<HashMap<String, Arc<LastProbe>>>,
    /// The latest link, which may have closed.
    pub uplink: watch::Sender<Option<Arc<Uplink>>>,
    /// Cancelled when a task panics. The worker then exits, because a restart is safe and a dead
    /// lane would go unnoticed.
    pub task_panicked: CancellationToken,
    /// The last error in `worker.toml`, so that it is logged only once. Locked during a refresh.
    config_error: Mutex<Option<String>>,
    self_test: Mutex<SelfTest>,
}

impl WorkerState {
    pub fn new(data_dir: DataDir, credential: Credential) -> anyhow::Result<Self> {
        let config = Config::load(&data_dir.config_file())?;
        let belay = current_binary()?;
        link_binary(&belay, &data_dir.bin_folder())
            .with_context(|| format!("cannot write to {}", data_dir.bin_folder().display()))?;
        let mut self_test = SelfTest::default();
        let sandbox = self_test.outcome(&belay, &config.sandbox);
        let catalog = scan_catalog(config, &data_dir, sandbox, None);
        catalog.save_detected_paths(&data_dir);
        Ok(Self {
            credential: Mutex::new(credential),
            belay,
            slots: Slots::new(catalog.config.slots),
            warm_slots: Slots::new(MAX_WARM_JOBS),
            catalog: watch::Sender::new(Arc::new(catalog)),
            data_dir,
            probes: Mutex::default(),
            uplink: watch::Sender::new(None),
            task_panicked: CancellationToken::new(),
            config_error: Mutex::default(),
            self_test: Mutex::new(self_test),
        })
    }

    /// Reads the file each time, since the server's address and the token can change while the
    /// worker runs.
    pub fn credential(&self) -> Credential {
        let mut cached = self.credential.lock().expect("no panic holds the lock");
        if let Ok(saved) = credential::load(&self.data_dir) {
            *cached = saved;
        }
        cached.clone()
    }

    pub fn slots_for(&self, is_warm_job: bool) -> &Slots {
        if is_warm_job {
            &self.warm_slots
        } else {
            &self.slots
        }
    }

    pub async fn watch_runtimes(self: &Arc<Self>) -> Infallible {
        loop {
            tokio::time::sleep(REFRESH_INTERVAL).await;
            self.refresh_catalog().await;
        }
    }

    /// Reads `worker.toml`, PATH and the free disk space again. While the file is invalid, its last
    /// valid contents stay in use.
    pub async fn refresh_catalog(self: &Arc<Self>) -> Arc<RuntimeCatalog> {
        let worker = self.clone();
        run_blocking(move || {
            let mut config_error = worker.config_error.lock().expect("no panic holds the lock");
            let loaded =
                Config::load(&worker.data_dir.config_file()).map_err(|error| format!("{error:#}"));
            if let Err(error) = &loaded
                && config_error.as_ref() != Some(error)
            {
                tracing::warn!("{error}; the previous configuration stays in use");
            }
            *config_error = loaded.clone().err();
            let config = loaded.unwrap_or_else(|_| worker.catalog.borrow().config.clone());
            let previous = worker.catalog.borrow().clone();
            let mut self_test = worker.self_test.lock().expect("no panic holds the lock");
            let sandbox = self_test.outcome(&worker.belay, &config.sandbox);
            let catalog = Arc::new(scan_catalog(
                config,
                &worker.data_dir,
                sandbox,
                Some(&previous),
            ));
            if *worker.catalog.borrow() != catalog {
                catalog.save_detected_paths(&worker.data_dir);
                worker.slots.set_limit(catalog.config.slots);
                worker.catalog.send_replace(catalog.clone());
            }
            catalog
        })
        .await
    }
}

fn scan_catalog(
    config: Config,
    data_dir: &DataDir,
    sandbox: self_test::Outcome,
    previous: Option<&RuntimeCatalog>,
) -> RuntimeCatalog {
    let was_low = previous.is_some_and(|catalog| catalog.low_disk);
    let is_low = DiskSpace::measure(data_dir.path())
        .is_ok_and(|space| space.is_low(config.min_free_mib, was_low));
    if is_low != was_low {
        let state = if is_low {
            "is nearly full, so nothing new starts here"
        } else {
            "has room again"
        };
        tracing::warn!("the disk of {} {state}", data_dir.path().display());
    }
    let mut catalog = RuntimeCatalog::scan(config, data_dir, sandbox);
    catalog.low_disk = is_low;
    let reported = previous.and_then(|catalog| catalog.memory);
    catalog.memory = crate::memory::to_report(catalog.config.placement_memory_mib, reported);
    catalog
}

/// Runs file work, or the parsing of a long line, off the runtime's threads.
pub async fn run_blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work)
        .await
        .map_err(tokio::task::JoinError::try_into_panic)
    {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and drops the caller next.
        Err(Err(_)) => std::future::pending().await,
    }
}

pub fn current_binary() -> anyhow::Result<PathBuf> {
    std::env::current_exe().context("cannot find the path of the belay binary")
}

fn link_binary(belay: &Path, bin: &Path) -> std::io::Result<()> {
    let link = bin.join("belay");
    let temporary = bin.join("belay.new");
    // An operator may keep the binary itself at that path.
    if link
        .canonicalize()
        .is_ok_and(|target| belay.canonicalize().is_ok_and(|belay| belay == target))
    {
        return Ok(());
    }
    create_private_folder(bin)?;
    let _ = std::fs::remove_file(&temporary);
    std::os::unix::fs::symlink(belay, &temporary)?;
    std::fs::rename(temporary, link)
}
