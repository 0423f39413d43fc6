//! What an agent's CLI finds inside the sandbox: a folder of its own for each task, the user's
//! settings, a placeholder for each key, and a copy of a subscription login.
//!
//! This module knows no vendor. Each adapter describes its CLI through a [`CliSetup`].

mod folder;
mod keys;
mod login;
mod mcp_programs;
mod model_access;
mod refresh_lock;
mod setup;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use self::folder::{Folder, parse_json, read_json, read_text};
pub use self::keys::Key;
use self::login::Login;
pub use self::login::{LoginFile, Refresh};
pub use self::model_access::{Endpoint, ModelAccess, Origin};
pub use self::setup::CliSetup;
use super::Mount;
use crate::adapters::RuntimeKind;
use crate::environment::Environment;

pub struct CliState {
    /// In the order in which they must be made.
    pub mounts: Vec<Mount>,
    /// The code of the user's MCP servers, to be shown like a toolchain.
    pub programs: Vec<PathBuf>,
    /// For the run's activity.
    pub notices: Vec<String>,
    /// The CLI's whole environment, with placeholders for its keys.
    pub env: Environment,
    pub model: ModelAccess,
    logins: Vec<Arc<Login>>,
}

impl CliState {
    /// `agent_variables` names the variables in `env` that the agent's settings supplied, rather
    /// than the machine's owner. `home` is the real one. `state_folder` lasts as long as the task's
    /// folder, and no sandbox that has it may be running.
    pub fn prepare(
        kind: RuntimeKind,
        command: &[String],
        env: Environment,
        agent_variables: &[String],
        home: &Path,
        state_folder: &Path,
    ) -> anyhow::Result<Self> {
        let mut setup = CliSetup::new(command, env, agent_variables, home, state_folder);
        kind.set_up_sandbox(&mut setup)?;
        setup.into_state()
    }

    /// Saves a refreshed login and removes the copy. Call it when the sandbox has ended.
    pub fn finish(self) {
        for login in &self.logins {
            login.close();
        }
    }
}
