//! Reads and writes the CLI's small state files.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;

/// Reads a JSON file. Returns `None` if the file does not exist.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let message = || format!("Cannot read {}", path.display());
    let bytes = match fs::read(path) {
        Ok(bytes) => bytes,
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(error).with_context(message),
    };
    let value = serde_json::from_slice(&bytes).with_context(message)?;
    Ok(Some(value))
}

/// Atomically replaces a file with one that only the current user can read.
pub fn write_private(path: &Path, bytes: &[u8]) -> Result<()> {
    replace_file(path, bytes).with_context(|| format!("Cannot write {}", path.display()))
}

fn replace_file(path: &Path, bytes: &[u8]) -> Result<()> {
    let folder = path.parent().context("the path does not name a file")?;
    fs::create_dir_all(folder)?;
    let mut temp_file = tempfile::NamedTempFile::new_in(folder)?;
    temp_file.write_all(bytes)?;
    temp_file.as_file().sync_all()?;
    temp_file.persist(path)?;
    Ok(())
}
