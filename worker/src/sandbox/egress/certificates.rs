//! The authority with which the gateway ends TLS, and the files that make a sandbox trust it. Each
//! sandbox has its own, and the private key is never written.

use std::path::Path;
use std::sync::Arc;

use anyhow::Context;
use belay_protocol::tls;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio_rustls::TlsAcceptor;

use crate::environment::Environment;
use crate::sandbox::cli_state::Origin;

/// Names a file of authorities that are trusted in addition to the system's.
const EXTRA_VARIABLE: &str = "NODE_EXTRA_CA_CERTS";
/// Each names a file that replaces the system's authorities.
const BUNDLE_VARIABLES: [&str; 3] = ["SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"];
const SYSTEM_BUNDLES: [&str; 4] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub fn generate() -> anyhow::Result<Self> {
        let mut params = CertificateParams::default();
        params
            .distinguished_name
            .push(DnType::CommonName, "Belay sandbox");
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate()?)?;
        Ok(Self(issuer))
    }

    pub fn acceptor_for(&self, origin: &Origin) -> anyhow::Result<TlsAcceptor> {
        let mut params = CertificateParams::new([origin.bare_host()])?;
        params
            .distinguished_name
            .push(DnType::CommonName, "Belay key gateway");
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        let certificate = params.signed_by(&key, &self.0)?;

        let private_key = PrivatePkcs8KeyDer::from(key.serialize_der());
        let mut config = ServerConfig::builder_with_provider(tls::provider())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![certificate.der().clone()], private_key.into())?;
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(TlsAcceptor::from(Arc::new(config)))
    }
}

/// The files of authorities that the machine's owner has named. `cli_variables` are a CLI's own
/// names for such a file.
pub fn owner_files(worker_env: &Environment, cli_variables: &[&str]) -> Vec<String> {
    [EXTRA_VARIABLE]
        .iter()
        .chain(&BUNDLE_VARIABLES)
        .chain(cli_variables)
        .filter_map(|name| worker_env.get(*name).cloned())
        .collect()
}

/// Writes the authorities that the sandbox trusts, and returns the variables that name the files.
/// The owner's are copied, since their files may be invisible inside.
pub fn publish(
    authority: Option<&Authority>,
    cli_variables: &[&str],
    worker_env: &Environment,
    folder: &Path,
) -> anyhow::Result<Environment> {
    let owner_files = owner_files(worker_env, cli_variables);
    let mut extra: String = owner_files.iter().map(read_certificates).collect();
    if let Some(authority) = authority {
        extra += &authority.0.pem();
    }
    let mut env = Environment::new();
    if extra.is_empty() {
        return Ok(env);
    }

    // An owner who has replaced the system's authorities does not get them back.
    let mut bundle = Vec::new();
    if !worker_env.contains_key(BUNDLE_VARIABLES[0]) {
        let system = SYSTEM_BUNDLES
            .iter()
            .find_map(|path| std::fs::read(path).ok());
        bundle = system.unwrap_or_default();
        bundle.push(b'\n');
    }
    bundle.extend(extra.as_bytes());

    let write = |name: &str, contents: &[u8]| {
        let path = folder.join(name).display().to_string();
        std::fs::write(&path, contents).with_context(|| format!("cannot write {path}"))?;
        anyhow::Ok(path)
    };
    let extra_file = write("extra-authorities.pem", extra.as_bytes())?;
    let bundle_file = write("authorities.pem", &bundle)?;
    env.insert(EXTRA_VARIABLE.into(), extra_file);
    for name in BUNDLE_VARIABLES.iter().chain(cli_variables) {
        env.insert((*name).into(), bundle_file.clone());
    }
    Ok(env)
}

/// Only the certificates of a PEM file, which may hold a private key too.
fn read_certificates(path: &String) -> String {
    const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
    const END: &str = "-----END CERTIFICATE-----";
    let bytes = std::fs::read(path).unwrap_or_default();
    String::from_utf8_lossy(&bytes)
        .split(BEGIN)
        .skip(1)
        .filter_map(|rest| rest.split_once(END))
        .map(|(body, _)| format!("{BEGIN}{body}{END}\n"))
        .collect()
}
