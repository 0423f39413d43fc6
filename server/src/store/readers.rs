//! Read-only connections, opened as they are needed and kept for the next reader.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use belay_protocol::errors::Code;
use tokio::sync::Semaphore;

use super::Db;
use super::db::Access;
use crate::{Error, Result};

/// Further readers wait their turn.
const CONNECTIONS: usize = 8;

pub(super) struct Readers {
    turns: Arc<Semaphore>,
    pool: Arc<Pool>,
}

struct Pool {
    path: PathBuf,
    idle: Mutex<Vec<Db>>,
}

impl Readers {
    pub fn new(path: &Path) -> Self {
        let pool = Pool { path: path.to_owned(), idle: Mutex::default() };
        Self { turns: Arc::new(Semaphore::new(CONNECTIONS)), pool: Arc::new(pool) }
    }

    pub async fn read<T: Send + 'static>(&self, work: impl FnOnce(&Db) -> Result<T> + Send + 'static) -> Result<T> {
        let turn = self.turns.clone().acquire_owned().await;
        let pool = self.pool.clone();
        let reading = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            let db = pool.begin()?;
            let result = work(&db);
            pool.end(db);
            result
        });
        reading.await.unwrap_or_else(|error| match error.is_panic() {
            true => Err(Error::internal("a query panicked")),
            false => Err(Error::new(Code::Unavailable, "The server is stopping. Try again when it is back.")),
        })
    }
}

impl Pool {
    fn begin(&self) -> Result<Db> {
        let idle = self.idle.lock().expect("readers").pop();
        let db = idle.map_or_else(|| Db::open(&self.path, Access::Read), Ok)?;
        db.run("BEGIN", &[])?;
        Ok(db)
    }

    fn end(&self, db: Db) {
        if db.run("ROLLBACK", &[]).is_ok() {
            self.idle.lock().expect("readers").push(db);
        }
    }
}
