//! The journal's format on disk: numbered segments of checksummed records.
//!
//! A record is its length and its CRC-32, four little-endian bytes each, followed by a `Record`
//! message. An offset combines a segment number and a position in that segment, so offsets increase
//! but have gaps. Every supervisor starts a new segment, so no offset is used twice, even after a
//! power cut has truncated the last segment.

use std::io;
use std::path::{Path, PathBuf};

use belay_protocol::supervisor::Record;
use prost::Message;

/// A segment ends with the record that takes it past this size.
pub const SEGMENT_BYTES: u64 = 4 << 20;
/// The low bits of an offset, which hold the position. Enough for a full segment plus the longest
/// record.
const POSITION_BITS: u32 = 24;
pub(super) const PREFIX_BYTES: usize = 8;

/// The number of the segment that holds `offset`.
pub fn segment_number(offset: u64) -> u64 {
    offset >> POSITION_BITS
}

/// The approximate number of bytes between two offsets. A segment that ended early counts as full.
pub fn bytes_between(from: u64, to: u64) -> u64 {
    let dense = |offset: u64| {
        segment_number(offset) * SEGMENT_BYTES + (offset - segment_start(segment_number(offset)))
    };
    dense(to).saturating_sub(dense(from))
}

pub(super) fn segment_start(segment: u64) -> u64 {
    segment << POSITION_BITS
}

pub(super) fn segments_folder(folder: &Path) -> PathBuf {
    folder.join("journal")
}

pub(super) fn segment_path(folder: &Path, segment: u64) -> PathBuf {
    segments_folder(folder).join(format!("{segment:010}"))
}

/// The numbers of the segments on disk, in order.
pub(super) fn list_segments(folder: &Path) -> io::Result<Vec<u64>> {
    let Some(entries) = ignore_not_found(std::fs::read_dir(segments_folder(folder)))? else {
        return Ok(Vec::new());
    };
    let mut numbers = Vec::new();
    for entry in entries {
        numbers.extend(
            entry?
                .file_name()
                .to_str()
                .and_then(|name| name.parse::<u64>().ok()),
        );
    }
    numbers.sort_unstable();
    Ok(numbers)
}

pub(super) fn ignore_not_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
        Ok(value) => Ok(Some(value)),
    }
}

pub(super) fn encode(record: &Record) -> Vec<u8> {
    let body = record.encode_to_vec();
    [
        &(body.len() as u32).to_le_bytes(),
        &crc32fast::hash(&body).to_le_bytes(),
        body.as_slice(),
    ]
    .concat()
}
