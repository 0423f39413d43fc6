//! `belay man`: writes one man page for each command.

use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::help::root_command;

#[derive(clap::Args)]
pub struct ManArgs {
    /// Folder to write the pages to; it is created if needed
    folder: PathBuf,
}

impl ManArgs {
    pub fn run(self) -> Result<()> {
        let message = || format!("Cannot write to {}", self.folder.display());
        std::fs::create_dir_all(&self.folder).with_context(message)?;
        clap_mangen::generate_to(root_command(), &self.folder).with_context(message)
    }
}
