//! The server's key, which lives in a file apart from the database, and what is derived from it.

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
    sealing: LessSafeKey,
    /// Of the certificate that the server presents.
    pub fingerprint: Fingerprint,
}

impl Keys {
    pub fn new(master: &[u8; 32], fingerprint: Fingerprint) -> Self {
        let master = hmac::Key::new(hmac::HMAC_SHA256, master);
        let derive = |purpose: &str| hmac::sign(&master, purpose.as_bytes());
        Self {
            runs: hmac::Key::new(hmac::HMAC_SHA256, derive("run tokens").as_ref()),
            digests: hmac::Key::new(hmac::HMAC_SHA256, derive("digests").as_ref()),
            sealing: LessSafeKey::new(UnboundKey::new(&AES_256_GCM, derive("sealing").as_ref()).expect("32 bytes")),
            fingerprint,
        }
    }

    /// A run's token is derived from its id, so that it is stored nowhere.
    pub fn run_token(&self, run: RunId) -> String {
        format!("{RUN_PREFIX}{}_{}", run.0.simple(), hex::encode(hmac::sign(&self.runs, run.0.as_bytes())))
    }

    pub fn run_of_token(&self, token: &str) -> Option<RunId> {
        let (run, signature) = token.strip_prefix(RUN_PREFIX)?.split_once('_')?;
        let run: RunId = run.parse().ok()?;
        hmac::verify(&self.runs, run.0.as_bytes(), &hex::decode(signature).ok()?).ok().map(|()| run)
    }

    /// Derived, so that it is stored nowhere, and is the same however often the worker must be told.
    pub fn next_worker_token(&self, current_hash: &[u8]) -> String {
        let secret = self.digest(&[b"the worker token after ".as_slice(), current_hash].concat());
        format!("{WORKER_PREFIX}{}", BASE64_URL_SAFE_NO_PAD.encode(secret))
    }

    /// A digest from which even guessable input cannot be recovered without the key.
    pub fn digest(&self, bytes: &[u8]) -> Vec<u8> {
        hmac::sign(&self.digests, bytes).as_ref().to_vec()
    }

    /// Encrypts with AES-256-GCM. Opening needs the same `context`, so a sealed value cannot be moved to another row.
    pub fn seal(&self, context: &[u8], plain: &[u8]) -> Vec<u8> {
        let nonce = random_bytes::<NONCE_LEN>();
        let mut sealed = plain.to_vec();
        self.sealing
            .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::from(context), &mut sealed)
            .expect("the value is far shorter than GCM's limit");
        sealed.extend(nonce);
        sealed
    }

    pub fn open(&self, context: &[u8], sealed: &[u8]) -> Result<Vec<u8>> {
        let opened = sealed.split_last_chunk::<NONCE_LEN>().and_then(|(body, nonce)| {
            let mut body = body.to_vec();
            let plain = self.sealing.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(context), &mut body);
            plain.ok().map(|plain| plain.to_vec())
        });
        opened.ok_or_else(|| Error::new(Code::Internal, "A stored value does not open with this server's secret.key."))
    }
}

pub fn random_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    SystemRandom::new().fill(&mut bytes).expect("the system has a source of randomness");
    bytes
}

pub fn random_token(prefix: &str) -> String {
    format!("{prefix}{}", BASE64_URL_SAFE_NO_PAD.encode(random_bytes::<32>()))
}

/// What is stored of a token. Tokens are unguessable, so a plain hash is enough.
pub fn token_hash(token: &str) -> Vec<u8> {
    Sha256::digest(token).to_vec()
}
