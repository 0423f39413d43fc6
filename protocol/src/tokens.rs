//! Token formats. The prefix identifies the kind of token, and lets secret scanners detect it.

use sha2::{Digest, Sha256};

pub const PERSON_PREFIX: &str = "belay_pat_";
pub const SESSION_PREFIX: &str = "belay_session_";
pub const LINK_PREFIX: &str = "belay_link_";
pub const INVITATION_PREFIX: &str = "belay_invitation_";
pub const WORKER_PREFIX: &str = "belay_worker_";
pub const RUN_PREFIX: &str = "belay_run_";
pub const JOIN_PREFIX: &str = "belay_join_";

/// The SHA-256 of a server's certificate, written as 64 hex digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fingerprint([u8; 32]);

impl Fingerprint {
    pub fn from_certificate(certificate_der: &[u8]) -> Self {
        Self(Sha256::digest(certificate_der).into())
    }

    /// Extracts the fingerprint from a join token, which has the form
    /// `belay_join_<secret>.<fingerprint>`.
    pub fn in_join_token(token: &str) -> Option<Self> {
        let (_secret, fingerprint) = token.strip_prefix(JOIN_PREFIX)?.split_once('.')?;
        fingerprint.parse().ok()
    }
}

impl std::fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl std::str::FromStr for Fingerprint {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut bytes = [0; 32];
        hex::decode_to_slice(text, &mut bytes)
            .map_err(|_| format!("a fingerprint must be 64 hex digits, not `{text}`"))?;
        Ok(Self(bytes))
    }
}
