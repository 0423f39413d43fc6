//! Read-only connections, opened as they are needed and kept for the next reader.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use belay_protocol::errors::Code;
use tokio::sync::Semaphore;

use super::Db;
use super::db::Access;
use super::time_limit::TimeLimit;
use crate::{Error, Result};

/// Further readers wait for a free connection.
const MAX_CONNECTIONS: usize = 8;

pub(super) struct Readers {
    permits: Arc<Semaphore>,
    pool: Arc<Pool>,
}

struct Pool {
    path: PathBuf,
    idle: Mutex<Vec<Db>>,
}

impl Readers {
    pub fn new(path: &Path) -> Self {
        let pool = Pool {
            path: path.to_owned(),
            idle: Mutex::default(),
        };
        Self {
            permits: Arc::new(Semaphore::new(MAX_CONNECTIONS)),
            pool: Arc::new(pool),
        }
    }

    pub async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Db) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let permit = self.permits.clone().acquire_owned().await;
        let pool = self.pool.clone();
        let reading = tokio::task::spawn_blocking(move || {
            let _permit = permit;
            let db = pool.begin()?;
            let limit = TimeLimit::start(&db);
            let result = work(&db);
            // An interrupted connection is closed, and not used again.
            limit.finish()?;
            pool.end(db);
            result
        });
        match reading.await {
            Ok(result) => result,
            Err(error) if error.is_panic() => Err(Error::internal("a query panicked")),
            Err(_) => Err(Error::new(
                Code::Unavailable,
                "The server is stopping. Try again when it is back.",
            )),
        }
    }
}

impl Pool {
    fn begin(&self) -> Result<Db> {
        let idle = self.idle.lock().expect("readers").pop();
        let db = match idle {
            Some(db) => db,
            None => Db::open(&self.path, Access::Read)?,
        };
        db.control("BEGIN")?;
        Ok(db)
    }

    fn end(&self, db: Db) {
        if db.control("ROLLBACK").is_ok() {
            self.idle.lock().expect("readers").push(db);
        }
    }
}
