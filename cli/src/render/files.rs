//! Formats uploaded files.

use belay_protocol::api::File;
use indicatif::HumanBytes;

/// Formats a file's id, name and size on one line.
pub fn summary(file: &File) -> String {
    format!("{}  {} ({})", file.id, file.name, HumanBytes(file.size))
}
