//! The journal: what a supervisor's child was given and what it printed, kept on disk until the server has it.

mod format;
mod reader;
mod writer;

pub use self::format::{SEGMENT_BYTES, bytes_between, segment_of};
pub use self::reader::{Entry, Reader};
pub use self::writer::Writer;
