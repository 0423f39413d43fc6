//! Runs closures in SQLite transactions: one writer, whose commands share a disk flush, and a pool
//! of readers. It knows none of the tables.

mod clock;
mod db;
mod filter;
mod meter;
mod migrate;
mod readers;
mod savepoint;
mod signals;
#[cfg(test)]
mod tests;
mod time_limit;
mod tx;
mod writer;

use std::panic::Location;
use std::path::Path;
use std::sync::Arc;

use tokio::sync::watch;

use crate::Result;

pub use clock::now;
#[cfg(test)]
pub use clock::set_clock;
pub use db::{Db, Json, Params, Record};
pub(crate) use db::{column_name, record};
pub use filter::Filter;
pub use migrate::SCHEMA;
pub use signals::Topic;
pub use tx::{OutboxEvent, Reactions, Scope, Tx};
pub use writer::WritePriority;

pub struct Store {
    writer: writer::Writer,
    readers: readers::Readers,
    signals: Arc<signals::Signals>,
}

impl Store {
    /// Opens the database, creating or migrating it as needed.
    pub fn open(path: &Path, reactions: Reactions) -> anyhow::Result<Self> {
        let db = Db::open(path, db::Access::Write)?;
        migrate::to_latest(&db)?;
        Self::with_connection(db, path, reactions)
    }

    /// Opens a database that a running server may be using, without migrating it. That server's
    /// subscribers learn of a change made here only at its own next commit.
    pub fn attach(path: &Path, reactions: Reactions) -> anyhow::Result<Self> {
        anyhow::ensure!(path.exists(), "the file does not exist");
        let db = Db::open(path, db::Access::Write)?;
        migrate::require_latest(&db)?;
        Self::with_connection(db, path, reactions)
    }

    fn with_connection(db: Db, path: &Path, reactions: Reactions) -> anyhow::Result<Self> {
        let signals = Arc::<signals::Signals>::default();
        let writer = writer::Writer::spawn(db, reactions, signals.clone())?;
        Ok(Self {
            writer,
            readers: readers::Readers::new(path),
            signals,
        })
    }

    /// Runs `work` and its reactions on the writer, and returns once the changes are on disk. On an
    /// error, nothing is changed. The metrics name the write after the calling module, unless `work`
    /// calls [`Tx::set_operation`].
    #[track_caller]
    pub fn write<T: Send + 'static>(
        &self,
        priority: WritePriority,
        work: impl FnOnce(&Tx) -> Result<T> + Send + 'static,
    ) -> impl Future<Output = Result<T>> {
        let file = Location::caller().file();
        let module = file.rsplit("src/").next().unwrap_or(file);
        self.writer.write(priority, move |tx| {
            tx.set_operation(module.trim_end_matches(".rs"));
            work(tx)
        })
    }

    /// Runs `work` on one consistent snapshot. It fails if it takes longer than the read time limit.
    pub async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Db) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.readers.read(work).await
    }

    /// The receiver is notified after each commit that woke `topic`. Subscribe before you read, so that
    /// no change is missed.
    pub fn subscribe(&self, topic: Topic) -> watch::Receiver<()> {
        self.signals.subscribe(topic)
    }
}
