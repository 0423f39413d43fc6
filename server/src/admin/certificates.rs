//! Which certificate a client is shown.
//!
//! Whoever pins the server's self-made certificate asks for it in the handshake, and always gets it. So the
//! operator's certificate, which is for everyone else, can come, change and expire without a worker noticing.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use anyhow::{Context, bail, ensure};
use belay_protocol::tls::{self, PINNED_ALPN};
use belay_protocol::tokens::Fingerprint;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;

use crate::config::Tls;

#[derive(Debug)]
struct Certificates {
    own: Arc<CertifiedKey>,
    operators: Option<Renewable>,
}

/// A pair of files, read again when either changes.
#[derive(Debug)]
struct Renewable {
    certificate: PathBuf,
    key: PathBuf,
    loaded: Mutex<([Option<SystemTime>; 2], Arc<CertifiedKey>)>,
}

/// The fingerprint is that of the self-made certificate.
pub fn server_config(certificate: &Path, key: &Path, operators: &Tls) -> anyhow::Result<(ServerConfig, Fingerprint)> {
    let own = load(certificate, key)?;
    let fingerprint = Fingerprint::of(&own.cert[0]);
    let mut config = ServerConfig::builder_with_provider(tls::provider())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_cert_resolver(Arc::new(Certificates { own, operators: Renewable::open(operators)? }));
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok((config, fingerprint))
}

/// Whether a server could start with these files.
pub fn check(operators: &Tls) -> anyhow::Result<()> {
    Renewable::open(operators).map(drop)
}

fn load(certificate: &Path, key: &Path) -> anyhow::Result<Arc<CertifiedKey>> {
    let (certificate_name, key_name) = (certificate.display(), key.display());
    let chain: Vec<_> = CertificateDer::pem_file_iter(certificate)
        .and_then(Iterator::collect)
        .with_context(|| format!("cannot read {certificate_name}"))?;
    ensure!(!chain.is_empty(), "{certificate_name} holds no certificate in PEM form");
    let key = PrivateKeyDer::from_pem_file(key).with_context(|| format!("cannot read a PEM key from {key_name}"))?;
    let pair = CertifiedKey::from_der(chain, key, &tls::provider());
    pair.map(Arc::new).with_context(|| format!("{certificate_name} and {key_name} do not belong together"))
}

fn changed_at(certificate: &Path, key: &Path) -> [Option<SystemTime>; 2] {
    [certificate, key].map(|file| fs::metadata(file).and_then(|about| about.modified()).ok())
}

impl Renewable {
    fn open(files: &Tls) -> anyhow::Result<Option<Self>> {
        match (files.certificate.clone(), files.key.clone()) {
            (None, None) => Ok(None),
            (Some(certificate), Some(key)) => {
                let loaded = Mutex::new((changed_at(&certificate, &key), load(&certificate, &key)?));
                Ok(Some(Self { certificate, key, loaded }))
            }
            _ => bail!("`tls.certificate` and `tls.key` are needed together"),
        }
    }

    /// A renewal writes one file before the other, so the last good pair stands while they do not match.
    fn current(&self) -> Arc<CertifiedKey> {
        let now = changed_at(&self.certificate, &self.key);
        let mut loaded = self.loaded.lock().expect("no panic holds the lock");
        if std::mem::replace(&mut loaded.0, now) != now {
            match load(&self.certificate, &self.key) {
                Ok(renewed) => loaded.1 = renewed,
                Err(error) => tracing::warn!("{error:#}; the earlier certificate stays in use"),
            }
        }
        loaded.1.clone()
    }
}

impl ResolvesServerCert for Certificates {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let pins = hello.alpn().is_some_and(|mut offered| offered.any(|name| name == PINNED_ALPN));
        Some(self.operators.as_ref().filter(|_| !pins).map_or_else(|| self.own.clone(), Renewable::current))
    }
}
