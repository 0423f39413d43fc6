//! The server's side of what workers say and are told.

mod calls;
mod handshake;
mod reports;
mod stream;

pub use self::handshake::must_speak;
pub use self::stream::Link;
