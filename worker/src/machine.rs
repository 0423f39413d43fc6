//! What all lanes share: the data folder, the runtimes, the slots and the current link.

use std::collections::HashMap;
use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Context;
use belay_protocol::disk::Space;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::config::Config;
use crate::credential::{self, Credential};
use crate::home::{Home, create_private_folder};
use crate::probes::LastProbe;
use crate::runtimes::Catalog;
use crate::slots::Slots;
use crate::uplink::Uplink;

/// How soon a newly installed CLI or an edit of `worker.toml` is noticed.
const SURVEY_INTERVAL: Duration = Duration::from_secs(2);

pub struct Machine {
    pub home: Home,
    /// As it was last read.
    credential: Mutex<Credential>,
    pub belay: PathBuf,
    pub catalog: watch::Sender<Arc<Catalog>>,
    pub slots: Slots,
    /// By runtime.
    pub probes: Mutex<HashMap<String, Arc<LastProbe>>>,
    /// The latest link, which may have closed.
    pub uplink: watch::Sender<Option<Arc<Uplink>>>,
    /// A task has panicked. The worker exits, since a restart is safe and a dead lane would be silent.
    pub broken: CancellationToken,
    /// What is wrong with `worker.toml`, so that it is logged once. It is held during a survey.
    complaint: Mutex<Option<String>>,
}

impl Machine {
    pub fn new(home: Home, credential: Credential) -> anyhow::Result<Self> {
        let config = Config::load(&home.config())?;
        let belay = own_program()?;
        link_program(&belay, &home.bin()).with_context(|| format!("cannot write to {}", home.bin().display()))?;
        let catalog = take_stock(config, &home, false);
        catalog.remember(&home);
        Ok(Self {
            credential: Mutex::new(credential),
            belay,
            slots: Slots::new(catalog.config.slots),
            catalog: watch::Sender::new(Arc::new(catalog)),
            home,
            probes: Mutex::default(),
            uplink: watch::Sender::new(None),
            broken: CancellationToken::new(),
            complaint: Mutex::default(),
        })
    }

    /// Reads the file each time, since the server's address and the token can change while the worker runs.
    pub fn credential(&self) -> Credential {
        let mut known = self.credential.lock().expect("no panic holds the lock");
        if let Ok(saved) = credential::load(&self.home) {
            *known = saved;
        }
        known.clone()
    }

    pub async fn watch_runtimes(self: &Arc<Self>) -> Infallible {
        loop {
            tokio::time::sleep(SURVEY_INTERVAL).await;
            self.survey().await;
        }
    }

    /// Looks at `worker.toml`, PATH and the disk again. While the file is faulty, its last good contents stand.
    pub async fn survey(self: &Arc<Self>) -> Arc<Catalog> {
        let machine = self.clone();
        blocking(move || {
            let mut complaint = machine.complaint.lock().expect("no panic holds the lock");
            let loaded = Config::load(&machine.home.config()).map_err(|error| format!("{error:#}"));
            if let Err(error) = &loaded
                && complaint.as_ref() != Some(error)
            {
                tracing::warn!("{error}; the earlier configuration stays in force");
            }
            *complaint = loaded.clone().err();
            let config = loaded.unwrap_or_else(|_| machine.catalog.borrow().config.clone());
            let was_low = machine.catalog.borrow().low_disk;
            let catalog = Arc::new(take_stock(config, &machine.home, was_low));
            if *machine.catalog.borrow() != catalog {
                catalog.remember(&machine.home);
                machine.slots.set_limit(catalog.config.slots);
                machine.catalog.send_replace(catalog.clone());
            }
            catalog
        })
        .await
    }
}

fn take_stock(config: Config, home: &Home, was_low: bool) -> Catalog {
    let low = Space::of(home.folder()).is_ok_and(|space| space.is_low(config.min_free_mib, was_low));
    if low != was_low {
        let state = if low { "is nearly full, so nothing new starts here" } else { "has room again" };
        tracing::warn!("the disk of {} {state}", home.folder().display());
    }
    let mut catalog = Catalog::survey(config, home);
    catalog.low_disk = low;
    catalog
}

/// Runs file work, or the parsing of a long line, off the runtime's threads.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and drops the caller next.
        Err(Err(_)) => std::future::pending().await,
    }
}

pub fn own_program() -> anyhow::Result<PathBuf> {
    std::env::current_exe().context("cannot find the path of the belay binary")
}

fn link_program(belay: &Path, bin: &Path) -> std::io::Result<()> {
    let (link, draft) = (bin.join("belay"), bin.join("belay.new"));
    // An operator may keep the binary itself there.
    if link.canonicalize().is_ok_and(|target| belay.canonicalize().is_ok_and(|belay| belay == target)) {
        return Ok(());
    }
    create_private_folder(bin)?;
    let _ = std::fs::remove_file(&draft);
    std::os::unix::fs::symlink(belay, &draft)?;
    std::fs::rename(draft, link)
}
