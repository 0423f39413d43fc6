//! Keeps a console session out of a forwarded connection.
//!
//! Browsers send a host's cookies to all its ports. So if the console is on this machine, a task's
//! web server would get the session of whoever opens its page.

use belay_protocol::tokens::SESSION_PREFIX;

const HEADER: &[u8] = b"cookie:";

/// Overwrites session tokens in the `Cookie` lines of a stream. It changes no length and holds no
/// byte back, so other protocols pass as they are.
#[derive(Clone, Copy)]
pub enum CookieMask {
    /// This many bytes of a line have matched the header's name.
    LineStart(usize),
    OtherLine,
    /// In a `Cookie` line, the last this many bytes have matched the token's prefix.
    Cookies(usize),
    Token,
}

impl CookieMask {
    pub const START: Self = Self::LineStart(0);

    pub fn apply(&mut self, bytes: &mut [u8]) {
        for byte in bytes {
            *self = self.after(*byte);
            if matches!(self, Self::Token) {
                *byte = b'x';
            }
        }
    }

    fn after(self, byte: u8) -> Self {
        let prefix = SESSION_PREFIX.as_bytes();
        match (self, byte) {
            (_, b'\n') => Self::START,
            (Self::OtherLine, _) => Self::OtherLine,
            (Self::LineStart(count), _) if count == HEADER.len() => Self::Cookies(0),
            (Self::LineStart(count), _) if byte.to_ascii_lowercase() == HEADER[count] => {
                Self::LineStart(count + 1)
            }
            (Self::LineStart(_), _) => Self::OtherLine,
            (_, b';' | b'\r') => Self::Cookies(0),
            (Self::Token, _) => Self::Token,
            (Self::Cookies(count), _) if count == prefix.len() => Self::Token,
            (Self::Cookies(count), _) if byte == prefix[count] => Self::Cookies(count + 1),
            (Self::Cookies(_), _) => Self::Cookies(0),
        }
    }
}
