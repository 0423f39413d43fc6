//! Progress reporting and cancellation for backups and restores.

use std::io::{self, Read};

use sha2::{Digest, Sha256};
use tokio_util::sync::CancellationToken;

type ProgressCallback = dyn Fn(&'static str, u64, u64) + Send + Sync;

/// Receives the progress of a backup or a restore, and can cancel it.
pub struct Progress {
    /// Cancels the operation, which then removes its temporary files.
    pub stop: CancellationToken,
    /// Called with the stage's name, the bytes done, and the total bytes.
    pub show: Box<ProgressCallback>,
}

impl Progress {
    pub(crate) fn silent(stop: CancellationToken) -> Self {
        Self {
            stop,
            show: Box::new(|_, _, _| {}),
        }
    }

    pub(super) fn stage(&self, name: &'static str, total: u64) -> Stage<'_> {
        (self.show)(name, 0, total);
        Stage {
            progress: self,
            name,
            done: 0,
            total,
        }
    }
}

pub(super) struct Stage<'a> {
    progress: &'a Progress,
    name: &'static str,
    done: u64,
    total: u64,
}

impl Stage<'_> {
    pub(super) fn advance(&mut self, bytes: u64) -> io::Result<()> {
        self.done += bytes;
        (self.progress.show)(self.name, self.done.min(self.total), self.total);
        if self.progress.stop.is_cancelled() {
            Err(io::Error::other("it was interrupted"))
        } else {
            Ok(())
        }
    }
}

/// A reader that hashes the bytes and reports them as progress.
pub(super) struct HashingReader<'a, 'b, R> {
    inner: R,
    hasher: Sha256,
    stage: &'a mut Stage<'b>,
}

impl<'a, 'b, R> HashingReader<'a, 'b, R> {
    pub(super) fn new(inner: R, stage: &'a mut Stage<'b>) -> Self {
        Self {
            inner,
            hasher: Sha256::new(),
            stage,
        }
    }

    pub(super) fn sha256(self) -> String {
        hex::encode(self.hasher.finalize())
    }
}

impl<R: Read> Read for HashingReader<'_, '_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.hasher.update(&buffer[..count]);
        self.stage.advance(count as u64)?;
        Ok(count)
    }
}
