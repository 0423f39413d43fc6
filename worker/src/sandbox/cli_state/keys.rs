//! A model's key, and the placeholder that stands for it inside the sandbox.

use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use hyper::header::{HeaderMap, HeaderValue};
use tokio::sync::Mutex;

use crate::environment::Environment;

/// A placeholder is replaced only in these. A provider may quote any other header in an error.
const CREDENTIAL_HEADERS: [&str; 4] = ["authorization", "x-api-key", "api-key", "x-goog-api-key"];
const COMMAND_TIMEOUT: Duration = Duration::from_secs(60);
const COMMAND_KEY_LIFETIME: Duration = Duration::from_secs(5 * 60);

#[derive(Clone)]
pub struct Key {
    pub placeholder: String,
    pub(super) source: Source,
    /// A further header that the user's settings send it in.
    pub(super) header: Option<String>,
    pub(super) is_from_agent: bool,
}

#[derive(Clone)]
pub(super) enum Source {
    Text(String),
    Command(Arc<KeyCommand>),
}

/// A command in the user's own settings that prints a key. It runs outside the sandbox.
pub(super) struct KeyCommand {
    pub argv: Vec<String>,
    pub env: Environment,
    pub folder: PathBuf,
    pub last_key: Mutex<Option<(Instant, String)>>,
}

impl Key {
    pub fn in_header(self, name: &str) -> Self {
        Self {
            header: Some(name.to_ascii_lowercase()),
            ..self
        }
    }

    pub async fn replace_placeholder(&self, headers: &mut HeaderMap) -> anyhow::Result<()> {
        for name in CREDENTIAL_HEADERS.into_iter().chain(self.header.as_deref()) {
            let Some(value) = headers.get_mut(name) else {
                continue;
            };
            let scheme = match value.as_bytes().strip_suffix(self.placeholder.as_bytes()) {
                Some(b"") => "",
                Some(scheme) if scheme.eq_ignore_ascii_case(b"Bearer ") => "Bearer ",
                _ => continue,
            };
            let key = match &self.source {
                Source::Text(key) => key.clone(),
                Source::Command(command) => command.key().await?,
            };
            *value = HeaderValue::try_from(format!("{scheme}{}", key.trim()))
                .context("it has a character that a header cannot hold")?;
            value.set_sensitive(true);
        }
        Ok(())
    }
}

impl KeyCommand {
    async fn key(&self) -> anyhow::Result<String> {
        let mut last_key = self.last_key.lock().await;
        if let Some((printed_at, key)) = &*last_key
            && printed_at.elapsed() < COMMAND_KEY_LIFETIME
        {
            return Ok(key.clone());
        }
        let (program, arguments) = self.argv.split_first().context("its command is empty")?;
        let mut command = tokio::process::Command::new(program);
        command
            .args(arguments)
            .env_clear()
            .envs(&self.env)
            .current_dir(&self.folder)
            .stdin(Stdio::null())
            .kill_on_drop(true);
        let output = tokio::time::timeout(COMMAND_TIMEOUT, command.output())
            .await
            .context("the command that prints it did not finish")?
            .context("the command that prints it did not start")?;
        ensure!(
            output.status.success(),
            "the command that prints it failed ({})",
            output.status
        );
        let key = String::from_utf8_lossy(&output.stdout).into_owned();
        *last_key = Some((Instant::now(), key.clone()));
        Ok(key)
    }
}
