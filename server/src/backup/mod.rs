//! Backups. This works on files, and never through the store: the database may be a running server's, or another
//! release's.

mod files;
mod format;
mod progress;
mod restore;
mod take;

pub use self::format::{Header, Summary};
pub use self::progress::Watcher;
pub use self::restore::{Restore, check};
pub(crate) use self::take::before_migration;
pub use self::take::take;
