//! The server's files: its lock, its key and certificate, and what it leaves for local clients.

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
    /// Holds the folder for a server.
    pub fn lock(path: &Path) -> anyhow::Result<Self> {
        let folder = Self::hold(path)?;
        if restore_marker(path).exists() {
            bail!("a restore into {} was cut short; run `belay restore --force` again", path.display());
        }
        // SQLite gives its other files the mode of this one.
        private().truncate(false).open(folder.database()).context("cannot create the database")?;
        Ok(folder)
    }

    /// Creates the folder if need be, and holds it against any server until this is dropped.
    pub fn hold(path: &Path) -> anyhow::Result<Self> {
        let open = || {
            DirBuilder::new().recursive(true).mode(0o700).create(path)?;
            private().truncate(false).open(path.join("server.lock"))
        };
        let lock = open().with_context(|| format!("cannot use {} as the data folder", path.display()))?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => bail!(
                "another Belay server is already using the data folder {}; stop it, or choose another --data-dir",
                path.display()
            ),
            Err(TryLockError::Error(error)) => return Err(error).context("cannot lock the data folder"),
        }
        let folder = Self { path: path.to_owned(), _lock: lock };
        // Whoever finds the lock held trusts this file, so it must not be a dead server's.
        let _ = fs::remove_file(path.join("server.json"));
        Ok(folder)
    }

    pub fn database(&self) -> PathBuf {
        database(&self.path)
    }

    pub fn blobs(&self) -> PathBuf {
        self.path.join("blobs")
    }

    pub fn master_key(&self) -> anyhow::Result<[u8; 32]> {
        let path = self.path.join("secret.key");
        if !path.exists() {
            if has_database(&self.path) {
                bail!(
                    "{} holds a database but no secret.key; copy that file from the server that the database came \
                     from, with tls.crt, tls.key and owner.token, or, if it is lost, {}",
                    self.path.display(),
                    how_to_replace_key(&self.path)
                );
            }
            write_whole(&path, &format!("{}\n", hex::encode(keys::random_bytes::<32>())))?;
        }
        let mut key = [0; 32];
        hex::decode_to_slice(fs::read_to_string(&path)?.trim(), &mut key)
            .with_context(|| format!("{} is damaged: it should hold 64 hex digits", path.display()))?;
        Ok(key)
    }

    /// Workers pin the certificate by its fingerprint, so it is made once and its names and dates do not matter.
    pub fn tls(&self, operators: &Tls) -> anyhow::Result<(ServerConfig, Fingerprint)> {
        let (certificate, key) = (self.path.join("tls.crt"), self.path.join("tls.key"));
        if !certificate.exists() {
            let made = rcgen::generate_simple_self_signed(["localhost".to_owned()])?;
            write_whole(&key, &made.signing_key.serialize_pem())?;
            write_whole(&certificate, &made.cert.pem())?;
        }
        certificates::server_config(&certificate, &key, operators)
    }

    /// Tells clients on this machine where the server is.
    pub fn announce(&self, url: &str, public_url: Option<&Url>, fingerprint: Fingerprint) -> anyhow::Result<()> {
        let public_url = public_url.map(|url| url.origin().ascii_serialization());
        let (fingerprint, pid) = (fingerprint.to_string(), std::process::id());
        let about = serde_json::json!({ "url": url, "public_url": public_url, "fingerprint": fingerprint, "pid": pid });
        write_whole(&self.path.join("server.json"), &format!("{about:#}\n")).context("cannot write server.json")
    }
}

pub fn database(folder: &Path) -> PathBuf {
    folder.join("belay.db")
}

pub fn has_database(folder: &Path) -> bool {
    database(folder).metadata().is_ok_and(|file| file.len() > 0)
}

/// Exists while a restore swaps the folder's files.
pub fn restore_marker(folder: &Path) -> PathBuf {
    folder.join("restore.unfinished")
}

pub fn how_to_replace_key(folder: &Path) -> String {
    let file = folder.join("secret.key");
    format!("write a new key to {} with `openssl rand -hex 32`, and set every secret again", file.display())
}

pub fn owner_token(folder: &Path) -> Option<String> {
    fs::read_to_string(folder.join("owner.token")).ok().map(|token| token.trim().to_owned())
}

pub fn owner_token_saver(folder: &Path) -> impl FnOnce(&str) -> io::Result<()> + use<> {
    let path = folder.join("owner.token");
    move |token| write_whole(&path, &format!("{token}\n"))
}

fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true).create(true).mode(0o600);
    options
}

/// After a crash the file is either as it was, or whole.
fn write_whole(path: &Path, text: &str) -> io::Result<()> {
    let partial = path.with_added_extension("partial");
    let mut file = private().truncate(true).open(&partial)?;
    file.write_all(text.as_bytes())?;
    file.sync_all()?;
    fs::rename(&partial, path)?;
    File::open(path.parent().unwrap_or(Path::new(".")))?.sync_all()
}
