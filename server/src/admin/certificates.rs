//! Chooses the TLS certificate for each connection.
//!
//! A client that pins the server's self-signed certificate asks for it through ALPN, and always
//! gets it. All other clients get the operator's custom certificate, if there is one. So the custom
//! certificate can be added, replaced or expire without affecting workers.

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
struct CertificateResolver {
    self_signed: Arc<CertifiedKey>,
    custom: Option<ReloadingCertificate>,
}

/// A certificate file and a key file, which are read again when either changes.
#[derive(Debug)]
struct ReloadingCertificate {
    certificate: PathBuf,
    key: PathBuf,
    loaded: Mutex<LoadedPair>,
}

#[derive(Debug)]
struct LoadedPair {
    /// The modification times of the two files at the last attempt to load them.
    modified: [Option<SystemTime>; 2],
    pair: Arc<CertifiedKey>,
}

/// Returns the TLS configuration and the fingerprint of the self-signed certificate.
pub fn server_config(
    certificate: &Path,
    key: &Path,
    custom: &Tls,
) -> anyhow::Result<(ServerConfig, Fingerprint)> {
    let self_signed = load(certificate, key)?;
    let fingerprint = Fingerprint::from_certificate(&self_signed.cert[0]);
    let mut config = ServerConfig::builder_with_provider(tls::provider())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_cert_resolver(Arc::new(CertificateResolver {
            self_signed,
            custom: ReloadingCertificate::open(custom)?,
        }));
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok((config, fingerprint))
}

/// Checks that a server could start with the custom certificate.
pub fn check(custom: &Tls) -> anyhow::Result<()> {
    ReloadingCertificate::open(custom)?;
    Ok(())
}

fn load(certificate: &Path, key: &Path) -> anyhow::Result<Arc<CertifiedKey>> {
    let certificate_name = certificate.display();
    let key_name = key.display();
    let chain: Vec<_> = CertificateDer::pem_file_iter(certificate)
        .and_then(Iterator::collect)
        .with_context(|| format!("cannot read {certificate_name}"))?;
    ensure!(
        !chain.is_empty(),
        "{certificate_name} contains no PEM certificate"
    );
    let key = PrivateKeyDer::from_pem_file(key)
        .with_context(|| format!("cannot read a PEM key from {key_name}"))?;
    let pair = CertifiedKey::from_der(chain, key, &tls::provider());
    pair.map(Arc::new)
        .with_context(|| format!("{certificate_name} and {key_name} do not match"))
}

fn modified_times(certificate: &Path, key: &Path) -> [Option<SystemTime>; 2] {
    [certificate, key].map(|file| {
        fs::metadata(file)
            .and_then(|metadata| metadata.modified())
            .ok()
    })
}

impl ReloadingCertificate {
    fn open(files: &Tls) -> anyhow::Result<Option<Self>> {
        match (files.certificate.clone(), files.key.clone()) {
            (None, None) => Ok(None),
            (Some(certificate), Some(key)) => {
                let loaded = Mutex::new(LoadedPair {
                    modified: modified_times(&certificate, &key),
                    pair: load(&certificate, &key)?,
                });
                Ok(Some(Self {
                    certificate,
                    key,
                    loaded,
                }))
            }
            _ => bail!("`tls.certificate` and `tls.key` are needed together"),
        }
    }

    /// Returns the current certificate. A renewal writes one file before the other, so the last
    /// valid pair stays in use while the files do not match.
    fn current(&self) -> Arc<CertifiedKey> {
        let modified = modified_times(&self.certificate, &self.key);
        let mut loaded = self.loaded.lock().expect("no panic holds the lock");
        if loaded.modified != modified {
            loaded.modified = modified;
            match load(&self.certificate, &self.key) {
                Ok(renewed) => loaded.pair = renewed,
                Err(error) => tracing::warn!("{error:#}; the earlier certificate stays in use"),
            }
        }
        loaded.pair.clone()
    }
}

impl ResolvesServerCert for CertificateResolver {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let is_pinned = hello
            .alpn()
            .is_some_and(|mut offered| offered.any(|name| name == PINNED_ALPN));
        match &self.custom {
            Some(custom) if !is_pinned => Some(custom.current()),
            _ => Some(self.self_signed.clone()),
        }
    }
}
