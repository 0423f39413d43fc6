//! Showing how far a backup or a restore is, and giving it up.

use std::io::{self, Read};

use sha2::{Digest, Sha256};
use tokio_util::sync::CancellationToken;

type Show = dyn Fn(&'static str, u64, u64) + Send + Sync;

/// Whoever waits for a backup or a restore.
pub struct Watcher {
    /// Gives the work up, and leaves nothing of it behind.
    pub stop: CancellationToken,
    /// Gets the stage, the bytes that are done, and the bytes in all.
    pub show: Box<Show>,
}

impl Watcher {
    pub(crate) fn silent(stop: CancellationToken) -> Self {
        Self { stop, show: Box::new(|_, _, _| {}) }
    }

    pub(super) fn stage(&self, name: &'static str, total: u64) -> Stage<'_> {
        (self.show)(name, 0, total);
        Stage { watcher: self, name, done: 0, total }
    }
}

pub(super) struct Stage<'a> {
    watcher: &'a Watcher,
    name: &'static str,
    done: u64,
    total: u64,
}

impl Stage<'_> {
    pub(super) fn advance(&mut self, bytes: u64) -> io::Result<()> {
        self.done += bytes;
        (self.watcher.show)(self.name, self.done.min(self.total), self.total);
        if self.watcher.stop.is_cancelled() { Err(io::Error::other("it was interrupted")) } else { Ok(()) }
    }
}

/// Hashes and counts what is read through it.
pub(super) struct Metered<'a, 'b, R> {
    bytes: R,
    hasher: Sha256,
    stage: &'a mut Stage<'b>,
}

impl<'a, 'b, R> Metered<'a, 'b, R> {
    pub(super) fn new(bytes: R, stage: &'a mut Stage<'b>) -> Self {
        Self { bytes, hasher: Sha256::new(), stage }
    }

    pub(super) fn sha256(self) -> String {
        hex::encode(self.hasher.finalize())
    }
}

impl<R: Read> Read for Metered<'_, '_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.bytes.read(buffer)?;
        self.hasher.update(&buffer[..count]);
        self.stage.advance(count as u64)?;
        Ok(count)
    }
}
