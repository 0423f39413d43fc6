//! `belay worker upgrade`: replaces this binary with the one that the worker's server runs.

use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::json;

use super::session::Session;
use crate::client::{Client, Credentials};

pub async fn upgrade(session: &Session) -> Result<()> {
    let folder = session.data_dir.path()?;
    let joined = belay_worker::joined(&folder)?;
    // Whatever answers there is about to be run, so it must be the server that knows this worker.
    belay_worker::check_url(&folder, &joined.url).await?;
    let client =
        Client::new(&Credentials { url: joined.url, token: String::new(), fingerprint: Some(joined.fingerprint) })?;

    let program = std::env::current_exe().context("Cannot find the path of the belay binary")?;
    let mut draft = tempfile::NamedTempFile::new_in(program.parent().unwrap_or(Path::new("/")))
        .with_context(|| format!("Cannot replace {}. If a package put it there, upgrade that", program.display()))?;
    let mut download = client.binary().await?;
    let bar = crate::output::progress("belay", download.content_length().unwrap_or_default());
    while let Some(chunk) = download.chunk().await.context("The download broke off, and nothing was changed")? {
        draft.write_all(&chunk)?;
        bar.inc(chunk.len() as u64);
    }
    drop(bar);
    draft.as_file().set_permissions(Permissions::from_mode(0o755))?;
    draft.as_file().sync_all()?;

    // A file that is open for writing cannot be run.
    let draft = draft.into_temp_path();
    let said = std::process::Command::new(&draft).arg("--version").output().ok().filter(|it| it.status.success());
    let version = said.and_then(|it| Some(str::from_utf8(&it.stdout).ok()?.strip_prefix("belay ")?.trim().to_owned()));
    let version = version.context(
        "The server's binary does not run on this machine, so nothing was changed. Install this platform's package.",
    )?;
    draft.persist(&program)?;
    session.print(&json!({ "program": program, "version": version }), |_| {
        format!("{} is now release {version}. Restart the worker; its agents keep running.", program.display())
    });
    Ok(())
}
