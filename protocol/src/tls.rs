//! How workers and clients verify a server: by the fingerprint of its self-signed certificate or,
//! when a reverse proxy terminates TLS, with the system's certificate authorities.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, Error, SignatureScheme};

use crate::tokens::Fingerprint;

/// A client offers this ALPN protocol to request the server's self-signed certificate. The server
/// never selects it.
pub const PINNED_ALPN: &[u8] = b"belay-pinned";

/// The only crypto provider that Belay links. `ring` has no post-quantum key exchange, but it
/// builds with only a C compiler.
#[allow(deprecated)]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// Returns a client configuration that accepts the certificate with this fingerprint for any host
/// name. Any other certificate must be issued for the host by an authority that this machine
/// trusts.
pub fn pinned(fingerprint: Fingerprint) -> ClientConfig {
    let mut config = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .expect("ring supports the default versions")
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(PinnedVerifier {
            fingerprint,
            provider: provider(),
        }))
        .with_no_client_auth();
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec(), PINNED_ALPN.to_vec()];
    config
}

#[derive(Debug)]
struct PinnedVerifier {
    fingerprint: Fingerprint,
    provider: Arc<CryptoProvider>,
}

impl ServerCertVerifier for PinnedVerifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let actual = Fingerprint::from_certificate(certificate);
        if actual == self.fingerprint {
            return Ok(ServerCertVerified::assertion());
        }
        let verified =
            rustls_platform_verifier::Verifier::new(self.provider.clone()).and_then(|system| {
                system.verify_server_cert(certificate, intermediates, name, ocsp, now)
            });
        verified.map_err(|cause| {
            Error::General(format!(
                "the server's certificate has the fingerprint {actual}, but {} was expected, \
                 and this machine does not otherwise trust it ({cause}); this is another server, \
                 or the connection is being intercepted",
                self.fingerprint
            ))
        })
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(
            message,
            certificate,
            signature,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(
            message,
            certificate,
            signature,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider
            .signature_verification_algorithms
            .supported_schemes()
    }
}
