//! The files in the server's data folder: the lock, the master key, the certificate, and the files
//! that local clients read.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use belay_protocol::tokens::Fingerprint;
use rustls::ServerConfig;
use url::Url;

use super::certificates;
use crate::config::Tls;
use crate::keys;

pub struct DataFolder {
    path: PathBuf,
    _lock: File,
}

impl DataFolder {
    /// Locks the folder for a server.
    pub fn lock(path: &Path) -> anyhow::Result<Self> {
        let folder = Self::lock_only(path)?;
        if restore_marker(path).exists() {
            bail!(
                "a restore into {} was interrupted; run `belay restore --force` again",
                path.display()
            );
        }
        Ok(folder)
    }

    /// Creates the database file if it is missing.
    pub fn create_database(&self) -> anyhow::Result<()> {
        // SQLite gives its other files the mode of this one.
        private_file_options()
            .truncate(false)
            .open(self.database())
            .context("cannot create the database")?;
        Ok(())
    }

    /// Records that the database has been set up, so that its loss is not taken for a first start.
    pub fn mark_initialized(&self) -> anyhow::Result<()> {
        let path = initialized_marker(&self.path);
        if path.exists() {
            return Ok(());
        }
        write_atomically(&path, "").with_context(|| format!("cannot write {}", path.display()))
    }

    /// Creates the folder if it is missing, and locks it. No server can start until this is
    /// dropped.
    pub fn lock_only(path: &Path) -> anyhow::Result<Self> {
        let open = || {
            DirBuilder::new().recursive(true).mode(0o700).create(path)?;
            private_file_options()
                .truncate(false)
                .open(path.join("server.lock"))
        };
        let lock =
            open().with_context(|| format!("cannot use {} as the data folder", path.display()))?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => bail!(
                "another Belay server is already using the data folder {}; stop it, or choose \
                 another --data-dir",
                path.display()
            ),
            Err(TryLockError::Error(error)) => {
                return Err(error).context("cannot lock the data folder");
            }
        }
        let folder = Self {
            path: path.to_owned(),
            _lock: lock,
        };
        // A client that finds the folder locked trusts this file, so a dead server's file must not
        // remain.
        let _ = fs::remove_file(path.join("server.json"));
        Ok(folder)
    }

    pub fn database(&self) -> PathBuf {
        database(&self.path)
    }

    pub fn blobs(&self) -> PathBuf {
        blobs(&self.path)
    }

    pub fn master_key(&self) -> anyhow::Result<[u8; 32]> {
        let path = self.path.join("secret.key");
        if !path.exists() {
            if has_database(&self.path) {
                bail!(
                    "{} holds a database but no secret.key; copy that file from the server that \
                     the database came from, with tls.crt, tls.key and owner.token, or, if it is \
                     lost, {}",
                    self.path.display(),
                    how_to_replace_key(&self.path)
                );
            }
            write_atomically(
                &path,
                &format!("{}\n", hex::encode(keys::random_bytes::<32>())),
            )?;
        }
        let mut key = [0; 32];
        hex::decode_to_slice(fs::read_to_string(&path)?.trim(), &mut key).with_context(|| {
            format!(
                "{} is damaged: it should hold 64 hex digits",
                path.display()
            )
        })?;
        Ok(key)
    }

    /// Returns the TLS configuration and the fingerprint of the self-signed certificate. Workers
    /// pin that fingerprint, so the certificate is generated only once, and its names and dates do
    /// not matter.
    pub fn tls(&self, custom: &Tls) -> anyhow::Result<(ServerConfig, Fingerprint)> {
        let certificate = self.path.join("tls.crt");
        let key = self.path.join("tls.key");
        if !certificate.exists() {
            let generated = rcgen::generate_simple_self_signed(["localhost".to_owned()])?;
            write_atomically(&key, &generated.signing_key.serialize_pem())?;
            write_atomically(&certificate, &generated.cert.pem())?;
        }
        certificates::server_config(&certificate, &key, custom)
    }

    /// Writes `server.json`, which tells clients on this machine where the server is.
    pub fn write_server_info(
        &self,
        url: &str,
        public_url: Option<&Url>,
        fingerprint: Fingerprint,
    ) -> anyhow::Result<()> {
        let public_url = public_url.map(|url| url.origin().ascii_serialization());
        let fingerprint = fingerprint.to_string();
        let pid = std::process::id();
        let info = serde_json::json!({ "url": url, "public_url": public_url, "fingerprint": fingerprint, "pid": pid });
        write_atomically(&self.path.join("server.json"), &format!("{info:#}\n"))
            .context("cannot write server.json")
    }
}

pub fn database(folder: &Path) -> PathBuf {
    folder.join("belay.db")
}

pub fn blobs(folder: &Path) -> PathBuf {
    folder.join("blobs")
}

/// The path of a file that exists once a server has finished its first start.
pub fn initialized_marker(folder: &Path) -> PathBuf {
    folder.join("server.initialized")
}

pub fn has_database(folder: &Path) -> bool {
    database(folder).metadata().is_ok_and(|file| file.len() > 0)
}

/// The path of a file that exists while a restore replaces the folder's files.
pub fn restore_marker(folder: &Path) -> PathBuf {
    folder.join("restore.unfinished")
}

pub fn how_to_replace_key(folder: &Path) -> String {
    let file = folder.join("secret.key");
    format!(
        "write a new key to {} with `openssl rand -hex 32`, and set every secret again",
        file.display()
    )
}

pub fn read_owner_token(folder: &Path) -> Option<String> {
    fs::read_to_string(folder.join("owner.token"))
        .ok()
        .map(|token| token.trim().to_owned())
}

pub fn owner_token_saver(folder: &Path) -> impl FnOnce(&str) -> io::Result<()> + use<> {
    let path = folder.join("owner.token");
    move |token| write_atomically(&path, &format!("{token}\n"))
}

fn private_file_options() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true).create(true).mode(0o600);
    options
}

/// After a crash, the file has either its old contents or all of the new contents.
fn write_atomically(path: &Path, text: &str) -> io::Result<()> {
    let partial = path.with_added_extension("partial");
    let mut file = private_file_options().truncate(true).open(&partial)?;
    file.write_all(text.as_bytes())?;
    file.sync_all()?;
    fs::rename(&partial, path)?;
    File::open(path.parent().unwrap_or(Path::new(".")))?.sync_all()
}
