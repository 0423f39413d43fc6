//! Keeps a sandbox's copy of a subscription login in step with the user's file.
//!
//! A refresh token works once, and a provider may end the login when it sees one again. So the
//! proxy lets a CLI reach the login's host only during a [`Refresh`]: under a lock that all of the
//! machine's sandboxes share, and with a copy that is current.

use std::fs::File;
use std::io::Write;
use std::mem::discriminant;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use serde_json::Value;
use tokio::time::{sleep, timeout};

use super::folder::{Folder, read_json};
use super::refresh_lock::RefreshLock;

const FOLLOW_INTERVAL: Duration = Duration::from_secs(1);
const POLL_INTERVAL: Duration = Duration::from_millis(20);
const LOCK_TIMEOUT: Duration = Duration::from_secs(90);
/// The connection to the login's host is closed after this long.
const REFRESH_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a CLI may take from reading its token to connecting, and from the reply to saving.
const CLI_DELAY: Duration = Duration::from_secs(5);

/// A JSON file in a CLI's folder that holds a login.
pub struct LoginFile {
    pub name: &'static str,
    /// JSON pointers to the fields that a refresh changes. No other field is ever saved.
    pub token_fields: Vec<String>,
    /// The subfolder that the CLI creates while it refreshes, if it has such a lock.
    pub cli_lock: Option<&'static str>,
}

pub struct Login {
    folder: Folder,
    file: LoginFile,
    state: Mutex<State>,
}

struct State {
    /// The copy, as of the last time that it agreed with the user's file.
    contents: Value,
    /// When a refresh from elsewhere last changed the copy.
    updated_at: Option<Instant>,
    phase: Phase,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Following,
    Refreshing,
    Closed,
}

/// The sole right to use the refresh token. Dropping it saves what the CLI has written.
pub struct Refresh {
    login: Arc<Login>,
    lock: RefreshLock,
}

impl Login {
    /// `contents` is what the copy holds.
    pub(super) fn new(folder: Folder, file: LoginFile, contents: Value) -> Self {
        let state = State {
            contents,
            updated_at: None,
            phase: Phase::Following,
        };
        Self {
            folder,
            file,
            state: Mutex::new(state),
        }
    }

    /// Passes on the refreshes of other runs and of the user's own CLI. It never returns.
    pub async fn follow_original(&self) {
        loop {
            sleep(FOLLOW_INTERVAL).await;
            // A file that is being rewritten is read again the next time.
            let _ = self.update_copy();
        }
    }

    pub async fn begin_refresh(self: Arc<Self>) -> anyhow::Result<Refresh> {
        let asked_at = Instant::now();
        let lock = self.lock_original().await?;
        self.update_copy()?;

        let mut state = self.state();
        ensure!(state.phase == Phase::Following, "the run has ended");
        let may_hold_old_token = state
            .updated_at
            .is_some_and(|updated_at| asked_at < updated_at + CLI_DELAY);
        ensure!(
            !may_hold_old_token,
            "another process has just refreshed it; read it again"
        );
        // Whatever was written to the copy before now is not the result of a refresh.
        self.folder.write_json(self.file.name, &state.contents)?;
        state.phase = Phase::Refreshing;
        drop(state);
        Ok(Refresh { login: self, lock })
    }

    pub(super) fn close(&self) {
        self.save_or_warn();
        self.state().phase = Phase::Closed;
        let _ = self.folder.write(self.file.name, None);
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no panic holds the lock")
    }

    async fn lock_original(&self) -> anyhow::Result<RefreshLock> {
        let deadline = Instant::now() + LOCK_TIMEOUT;
        loop {
            if let Some(lock) = RefreshLock::try_take(&self.folder.real, self.file.cli_lock)? {
                return Ok(lock);
            }
            ensure!(
                Instant::now() < deadline,
                "another process is still refreshing it"
            );
            sleep(POLL_INTERVAL).await;
        }
    }

    fn update_copy(&self) -> anyhow::Result<()> {
        let mut state = self.state();
        if state.phase != Phase::Following {
            return Ok(());
        }
        let original = read_json(&self.folder.real.join(self.file.name))?;
        ensure!(!original.is_null(), "the user has logged out");
        let mut contents = state.contents.clone();
        if self.copy_tokens(&original, &mut contents) {
            self.folder.write_json(self.file.name, &contents)?;
            state.contents = contents;
            state.updated_at = Some(Instant::now());
        }
        Ok(())
    }

    /// Returns whether the CLI has written new tokens, which are then saved.
    fn save(&self) -> anyhow::Result<bool> {
        let mut state = self.state();
        if state.phase != Phase::Refreshing {
            return Ok(false);
        }
        let Some(written) = self.folder.read_private_json(self.file.name) else {
            return Ok(false);
        };
        let mut contents = state.contents.clone();
        if !self.copy_tokens(&written, &mut contents) {
            return Ok(false);
        }

        let path = self.folder.real.join(self.file.name).canonicalize()?;
        let mut original = read_json(&path)?;
        // The user may have logged in again meanwhile, and that login wins.
        let is_unchanged =
            |field: &&String| original.pointer(field) == state.contents.pointer(field);
        let changed_by_cli =
            |field: &&String| contents.pointer(field) != state.contents.pointer(field);
        let fields: Vec<_> = self
            .file
            .token_fields
            .iter()
            .filter(changed_by_cli)
            .collect();
        if fields.iter().all(is_unchanged) {
            for field in fields {
                copy_field(&contents, &mut original, field);
            }
            let folder = path.parent().context("the login's file has no folder")?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(&serde_json::to_vec_pretty(&original)?)?;
            file.as_file().sync_data()?;
            file.persist(&path)?;
            File::open(folder)?.sync_all()?;
        }
        state.contents = contents;
        Ok(true)
    }

    fn save_or_warn(&self) {
        if let Err(error) = self.save() {
            let path = self.folder.real.join(self.file.name);
            eprintln!(
                "Cannot save the refreshed login in {}: {error:#}",
                path.display()
            );
        }
    }

    /// Returns whether anything changed.
    fn copy_tokens(&self, from: &Value, to: &mut Value) -> bool {
        let mut changed = false;
        for field in &self.file.token_fields {
            changed |= copy_field(from, to, field);
        }
        changed
    }
}

impl Refresh {
    /// Drives the CLI's connection until the new tokens are saved, and then closes it, so that the
    /// next refresh needs the lock again.
    pub async fn save_after(self, connection: impl Future<Output = ()>) {
        let saved = async {
            while !self.login.save().unwrap_or(false) {
                self.lock.touch();
                sleep(POLL_INTERVAL).await;
            }
        };
        let gave_up = async {
            let _ = timeout(REFRESH_TIMEOUT, connection).await;
            sleep(CLI_DELAY).await;
        };
        tokio::select! {
            () = saved => {}
            () = gave_up => {}
        }
    }
}

impl Drop for Refresh {
    fn drop(&mut self) {
        self.login.save_or_warn();
        let mut state = self.login.state();
        if state.phase == Phase::Refreshing {
            state.phase = Phase::Following;
        }
    }
}

/// Copies a string or a number over a different one of its kind, and returns whether it did. A CLI
/// empties its tokens to log out, which must not log the user out.
fn copy_field(from: &Value, to: &mut Value, field: &str) -> bool {
    let (Some(new), Some(old)) = (from.pointer(field), to.pointer_mut(field)) else {
        return false;
    };
    let is_token = new.is_number() || new.as_str().is_some_and(|text| !text.is_empty());
    let is_same_kind = old.is_null() || discriminant(new) == discriminant(&*old);
    if !is_token || !is_same_kind || new == old {
        return false;
    }
    *old = new.clone();
    true
}
