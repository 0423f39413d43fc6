//! The server's side of what workers say and are told.

mod calls;
mod greeting;
mod reports;
mod stream;

pub use self::greeting::must_speak;
pub use self::stream::Link;
