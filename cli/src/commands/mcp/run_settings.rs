//! Starts the bridge of an agent's run with the settings that the worker wrote for it.

use std::collections::BTreeMap;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use belay_protocol::bridge::{NETWORK_FILE, PENDING_FILE, Part, SETTINGS_FILE, Settings};
use belay_protocol::supervisor::MARKER;

use crate::local::read_json;

/// Replaces this process with a bridge that has the run's variables and no others. Libraries read
/// the proxy and the certificates from the environment, and the supervisor finds a run's processes
/// by it. Returns only on failure.
pub fn exec_bridge(scratch: &Path, part: Option<Part>) -> Result<()> {
    let settings_file = scratch.join(SETTINGS_FILE);
    let settings: Settings = read_json(&settings_file)?.with_context(|| {
        format!(
            "{} does not exist, so the run has ended. A person's login is never used.",
            settings_file.display()
        )
    })?;
    let network: Option<BTreeMap<String, Option<String>>> = read_json(&scratch.join(NETWORK_FILE))?;

    let mut bridge = Command::new(std::env::current_exe()?);
    bridge.arg("mcp");
    bridge.args(settings.work.map(|work| format!("--work={work}")));
    bridge.args(part.map(|part| format!("--part={part}")));
    // A run that has only its other tools cannot do its work.
    if part != Some(Part::Other) {
        bridge.arg("--pending-file").arg(scratch.join(PENDING_FILE));
    }
    bridge
        .current_dir(&settings.folder)
        .env_clear()
        .envs(settings.variables);
    for (name, value) in network.unwrap_or_default() {
        match value {
            Some(value) => bridge.env(name, value),
            None => bridge.env_remove(name),
        };
    }
    let error = bridge.env(MARKER, settings.run).exec();
    Err(error).with_context(|| format!("Cannot start in {}", settings.folder.display()))
}
