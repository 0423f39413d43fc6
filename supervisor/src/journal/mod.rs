//! The journal: a record of the child's input and output, kept on disk until the server has stored
//! it.

mod format;
mod reader;
mod writer;

pub use self::format::{SEGMENT_BYTES, bytes_between, segment_number};
pub use self::reader::{Entry, Reader};
pub use self::writer::Writer;
