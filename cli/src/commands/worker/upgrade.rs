//! `belay worker upgrade`: replaces this binary with the one that the worker's server runs.

use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context as _, Result};
use serde_json::json;
use tempfile::{NamedTempFile, TempPath};

use crate::client::{Client, Credentials};
use crate::context::Context;
use crate::output::progress_bar;

pub async fn run(ctx: &Context) -> Result<()> {
    let folder = ctx.data_dir.path()?;
    let enrollment = belay_worker::joined(&folder)?;
    // The download will be executed, so first confirm that this server is the worker's own.
    belay_worker::check_url(&folder, &enrollment.url).await?;
    let client = Client::new(&Credentials {
        url: enrollment.url,
        token: String::new(),
        fingerprint: Some(enrollment.fingerprint),
    })?;

    let program = std::env::current_exe().context("Cannot find the path of the belay binary")?;
    let new_program = download_next_to(&client, &program).await?;
    let version = read_version(&new_program).context(
        "The server's binary does not run on this machine, so nothing was changed. Install the \
         package for this platform instead.",
    )?;
    new_program.persist(&program)?;
    ctx.print(&json!({ "program": program, "version": version }), |_| {
        format!(
            "{} is now release {version}. Restart the worker; its agents keep running.",
            program.display()
        )
    });
    Ok(())
}

/// Downloads the server's binary to an executable temporary file in the folder of `program`.
async fn download_next_to(client: &Client, program: &Path) -> Result<TempPath> {
    let folder = program.parent().unwrap_or(Path::new("/"));
    let mut temp_file = NamedTempFile::new_in(folder).with_context(|| {
        format!(
            "Cannot replace {}. If a package installed it, upgrade the package",
            program.display()
        )
    })?;
    let mut response = client.download_server_binary().await?;
    let progress = progress_bar("belay", response.content_length().unwrap_or_default());
    while let Some(chunk) = response
        .chunk()
        .await
        .context("The download was interrupted, and nothing was changed")?
    {
        temp_file.write_all(&chunk)?;
        progress.inc(chunk.len() as u64);
    }
    temp_file
        .as_file()
        .set_permissions(Permissions::from_mode(0o755))?;
    temp_file.as_file().sync_all()?;
    // Close the file: it cannot be executed while it is open for writing.
    Ok(temp_file.into_temp_path())
}

/// Runs `program --version`. Returns `None` if the program does not run on this machine.
fn read_version(program: &Path) -> Option<String> {
    let output = std::process::Command::new(program)
        .arg("--version")
        .output()
        .ok()?;
    if !output.status.success() {
        return None;
    }
    let stdout = str::from_utf8(&output.stdout).ok()?;
    Some(stdout.strip_prefix("belay ")?.trim().to_owned())
}
