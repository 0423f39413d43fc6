//! Chooses the server and token that a command uses. Environment variables come first, then the
//! saved login, then the owner of the local data folder.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use belay_protocol::supervisor::MARKER;
use belay_supervisor::processes;
use serde::{Deserialize, Serialize};

use crate::local::{DataDir, is_inside_run, read_json, write_private};

#[derive(Serialize, Deserialize)]
pub struct Credentials {
    pub url: String,
    /// Empty for requests without authentication.
    pub token: String,
    pub fingerprint: Option<String>,
}

impl Credentials {
    /// A stored token is only sent to the server that it was stored for. An explicit data folder
    /// takes precedence over the saved login.
    pub fn resolve(data_dir: &DataDir) -> Result<Self> {
        let url = non_empty_env("BELAY_URL");
        let token = non_empty_env("BELAY_TOKEN");
        if let Some(url) = &url
            && let Some(token) = &token
        {
            return Ok(Self {
                url: url.clone(),
                token: token.clone(),
                fingerprint: non_empty_env("BELAY_FINGERPRINT"),
            });
        }
        ensure!(
            !is_inside_run() && !descends_from_run(),
            "Inside an agent's run, BELAY_URL and BELAY_TOKEN must be set. A person's login is \
             never used."
        );

        let login = if data_dir.is_explicit() {
            None
        } else {
            Self::load_login()?
        };
        let mut credentials = if let Some(url) = url {
            let mut candidates = login.into_iter().chain(Self::local_owner(data_dir).ok());
            candidates
                .find(|candidate| candidate.url == url.trim_end_matches('/'))
                .with_context(|| {
                    format!(
                        "There is no token for {url}. Set BELAY_TOKEN, or run `belay login {url}`."
                    )
                })?
        } else if let Some(login) = login {
            login
        } else {
            Self::local_owner(data_dir)?
        };
        if let Some(token) = token {
            credentials.token = token;
        }
        Ok(credentials)
    }

    /// Returns the owner's credentials for the server that is running in the data folder.
    pub fn local_owner(data_dir: &DataDir) -> Result<Self> {
        let folder = data_dir.path()?;
        let server = data_dir.running_server()?.with_context(|| {
            format!(
                "No Belay server is running in {}. Start one with `belay up{}`, or connect to one \
                 with `belay login URL`.",
                folder.display(),
                data_dir.flag_suffix()
            )
        })?;
        let token_file = folder.join("owner.token");
        let token = std::fs::read_to_string(&token_file)
            .with_context(|| format!("Cannot read {}", token_file.display()))?;
        Ok(Self {
            url: server.url,
            token: token.trim().to_owned(),
            fingerprint: Some(server.fingerprint),
        })
    }

    fn load_login() -> Result<Option<Self>> {
        let Some(file) = login_file() else {
            return Ok(None);
        };
        read_json(&file)
    }

    pub fn save_login(&self) -> Result<()> {
        let file =
            login_file().context("Cannot save the login: your home folder was not found.")?;
        write_private(&file, &serde_json::to_vec_pretty(self)?)
    }

    /// Deletes the saved login, and returns whether there was one.
    pub fn delete_login() -> Result<bool> {
        let Some(file) = login_file().filter(|file| file.exists()) else {
            return Ok(false);
        };
        std::fs::remove_file(&file).with_context(|| format!("Cannot remove {}", file.display()))?;
        Ok(true)
    }
}

/// Whether a run started this process with a reduced environment, as agent CLIs do for the MCP
/// servers in the user's own settings. A process with another HOME, such as a test, has no access
/// to the login that the run must not use.
fn descends_from_run() -> bool {
    let marker = format!("{MARKER}=");
    let home = format!("HOME={}", std::env::var("HOME").unwrap_or_default());
    let parent = |pid: &i32| Some(processes::describe(*pid)?.parent).filter(|pid| *pid > 0);
    let mut ancestors = std::iter::successors(Some(std::process::id().cast_signed()), parent);
    ancestors.any(|pid| {
        processes::any_env_entry(pid, |entry| entry.starts_with(marker.as_bytes()))
            && processes::has_env_entry(pid, &home)
    })
}

fn login_file() -> Option<PathBuf> {
    Some(dirs::config_dir()?.join("belay/login.json"))
}

fn non_empty_env(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?.trim().to_owned();
    if value.is_empty() { None } else { Some(value) }
}
