//! Keys derived from the server's master key, and random tokens. The master key is stored in
//! `secret.key`, outside the database.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use belay_protocol::errors::Code;
use belay_protocol::ids::RunId;
use belay_protocol::tokens::{Fingerprint, RUN_PREFIX, WORKER_PREFIX};
use ring::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::hmac;
use ring::rand::{SecureRandom, SystemRandom};
use sha2::{Digest, Sha256};

use crate::{Error, Result};

pub struct Keys {
    runs: hmac::Key,
    digests: hmac::Key,
    encryption: LessSafeKey,
    /// The fingerprint of the server's self-signed certificate.
    pub fingerprint: Fingerprint,
}

impl Keys {
    pub fn new(master: &[u8; 32], fingerprint: Fingerprint) -> Self {
        let master = hmac::Key::new(hmac::HMAC_SHA256, master);
        // The purpose strings are inputs to the derivation, and must never change.
        let derive = |purpose: &str| hmac::sign(&master, purpose.as_bytes());
        Self {
            runs: hmac::Key::new(hmac::HMAC_SHA256, derive("run tokens").as_ref()),
            digests: hmac::Key::new(hmac::HMAC_SHA256, derive("digests").as_ref()),
            encryption: LessSafeKey::new(
                UnboundKey::new(&AES_256_GCM, derive("sealing").as_ref()).expect("32 bytes"),
            ),
            fingerprint,
        }
    }

    /// Derives a run's token from its id, so that the token does not need to be stored.
    pub fn run_token(&self, run: RunId) -> String {
        format!(
            "{RUN_PREFIX}{}_{}",
            run.0.simple(),
            hex::encode(hmac::sign(&self.runs, run.0.as_bytes()))
        )
    }

    pub fn run_of_token(&self, token: &str) -> Option<RunId> {
        let (run, signature) = token.strip_prefix(RUN_PREFIX)?.split_once('_')?;
        let run: RunId = run.parse().ok()?;
        hmac::verify(&self.runs, run.0.as_bytes(), &hex::decode(signature).ok()?).ok()?;
        Some(run)
    }

    /// Derives the token that replaces a worker's current one. It does not need to be stored, and
    /// is the same each time that it is sent to the worker.
    pub fn next_worker_token(&self, current_hash: &[u8]) -> String {
        let secret = self.digest(&[b"the worker token after ".as_slice(), current_hash].concat());
        format!("{WORKER_PREFIX}{}", BASE64_URL_SAFE_NO_PAD.encode(secret))
    }

    /// A digest from which even guessable input cannot be recovered without the key.
    pub fn digest(&self, bytes: &[u8]) -> Vec<u8> {
        hmac::sign(&self.digests, bytes).as_ref().to_vec()
    }

    /// Encrypts with AES-256-GCM. Decrypting needs the same `context`, so an encrypted value cannot
    /// be moved to another row.
    pub fn encrypt(&self, context: &[u8], plaintext: &[u8]) -> Vec<u8> {
        let nonce = random_bytes::<NONCE_LEN>();
        let mut ciphertext = plaintext.to_vec();
        self.encryption
            .seal_in_place_append_tag(
                Nonce::assume_unique_for_key(nonce),
                Aad::from(context),
                &mut ciphertext,
            )
            .expect("the value is far shorter than GCM's limit");
        ciphertext.extend(nonce);
        ciphertext
    }

    pub fn decrypt(&self, context: &[u8], ciphertext: &[u8]) -> Result<Vec<u8>> {
        let failed = || {
            Error::new(
                Code::Internal,
                "A stored value cannot be decrypted with this server's secret.key.",
            )
        };
        let (body, nonce) = ciphertext
            .split_last_chunk::<NONCE_LEN>()
            .ok_or_else(failed)?;
        let mut body = body.to_vec();
        let plaintext = self
            .encryption
            .open_in_place(
                Nonce::assume_unique_for_key(*nonce),
                Aad::from(context),
                &mut body,
            )
            .map_err(|_| failed())?;
        Ok(plaintext.to_vec())
    }
}

pub fn random_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    SystemRandom::new()
        .fill(&mut bytes)
        .expect("the system has a source of randomness");
    bytes
}

pub fn random_token(prefix: &str) -> String {
    format!(
        "{prefix}{}",
        BASE64_URL_SAFE_NO_PAD.encode(random_bytes::<32>())
    )
}

/// Returns the hash under which a token is stored. Tokens are unguessable, so a plain hash is
/// enough.
pub fn token_hash(token: &str) -> Vec<u8> {
    Sha256::digest(token).to_vec()
}
