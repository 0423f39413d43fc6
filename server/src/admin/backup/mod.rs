//! Creating, checking and restoring backups. This works on files and never through the store,
//! because the database may belong to a running server or to another release.

mod create;
mod files;
mod format;
mod progress;
mod restore;
mod unpack;

pub(crate) use self::create::before_migration;
pub use self::create::create;
pub use self::format::{Header, Summary};
pub use self::progress::Progress;
pub use self::restore::{Restore, check};
