//! Which server a command calls, and as whom: the environment, then a saved login, then the local data folder.

use std::path::PathBuf;

use anyhow::{Context, bail};
use serde::{Deserialize, Serialize};

use crate::local::{DataDir, inside_run, read_json, write_private};

#[derive(Serialize, Deserialize)]
pub struct Credentials {
    pub url: String,
    pub token: String,
    pub fingerprint: Option<String>,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

impl Credentials {
    /// A stored token goes only to the server that it was stored for. A folder that was named beats a login.
    pub fn find(data_dir: &DataDir) -> anyhow::Result<Self> {
        let (url, token) = (variable("BELAY_URL"), variable("BELAY_TOKEN"));
        if let (Some(url), Some(token)) = (url.clone(), token.clone()) {
            return Ok(Self { url, token, fingerprint: variable("BELAY_FINGERPRINT") });
        }
        if inside_run() {
            bail!("Inside an agent's run, BELAY_URL and BELAY_TOKEN must be set. A person's login is never used.");
        }
        let login = if data_dir.is_named() { None } else { Self::saved()? };
        let stored = match &url {
            None => login.map_or_else(|| Self::of_owner(data_dir), Ok)?,
            Some(url) => [login, Self::of_owner(data_dir).ok()]
                .into_iter()
                .flatten()
                .find(|stored| stored.url == url.trim_end_matches('/'))
                .with_context(|| {
                    format!("There is no token for {url}. Set BELAY_TOKEN, or run `belay login {url}`.")
                })?,
        };
        Ok(Self { token: token.unwrap_or(stored.token), ..stored })
    }

    pub fn of_owner(data_dir: &DataDir) -> anyhow::Result<Self> {
        let path = data_dir.path()?;
        let server = data_dir.server()?.with_context(|| {
            let (path, flag) = (path.display(), data_dir.flag());
            format!("No Belay is running in {path}. Start one with `belay up{flag}`, or use `belay login URL`.")
        })?;
        let file = path.join("owner.token");
        let token = std::fs::read_to_string(&file).with_context(|| format!("Cannot read {}", file.display()))?;
        Ok(Self { url: server.url, token: token.trim().to_owned(), fingerprint: Some(server.fingerprint) })
    }

    fn login_file() -> Option<PathBuf> {
        Some(dirs::config_dir()?.join("belay/login.json"))
    }

    fn saved() -> anyhow::Result<Option<Self>> {
        Self::login_file().map_or(Ok(None), |file| read_json(&file))
    }

    pub fn save(&self) -> anyhow::Result<()> {
        let file = Self::login_file().context("There is no home folder to save the login in.")?;
        write_private(&file, &serde_json::to_vec_pretty(self)?)
    }

    /// Returns whether there was a login.
    pub fn forget() -> anyhow::Result<bool> {
        let Some(file) = Self::login_file().filter(|file| file.exists()) else { return Ok(false) };
        std::fs::remove_file(&file).with_context(|| format!("Cannot remove {}", file.display()))?;
        Ok(true)
    }
}
