//! Backups. This works on files, and never through the store: the database may be a running server's, or another
//! release's.

mod create;
mod files;
mod format;
mod progress;
mod restore;

pub(crate) use self::create::before_migration;
pub use self::create::take;
pub use self::format::{Header, Summary};
pub use self::progress::Watcher;
pub use self::restore::{Restore, check};
