//! The journal on disk: numbered segments of checksummed records.
//!
//! A record is its length and its CRC-32, four little-endian bytes each, and then a `Record` message.
//! An offset is a segment's number and a place in it, so offsets rise but leave holes. Every supervisor
//! begins a new segment, which is why no offset is used twice, even when a power cut has eaten a tail.

use std::io;
use std::path::{Path, PathBuf};

use belay_protocol::supervisor::Record;
use prost::Message;

/// A segment ends with the record that takes it past this size.
pub const SEGMENT_BYTES: u64 = 4 << 20;
/// Room for a full segment and the longest record.
const PLACE_BITS: u32 = 24;
pub(super) const PREFIX_BYTES: usize = 8;

/// The number of the segment that holds `offset`.
pub fn segment_of(offset: u64) -> u64 {
    offset >> PLACE_BITS
}

/// About how many bytes lie between two offsets. A segment that ended early counts as full.
pub fn bytes_between(from: u64, to: u64) -> u64 {
    let dense = |offset: u64| segment_of(offset) * SEGMENT_BYTES + (offset - start_of(segment_of(offset)));
    dense(to).saturating_sub(dense(from))
}

pub(super) fn start_of(segment: u64) -> u64 {
    segment << PLACE_BITS
}

pub(super) fn segments_folder(folder: &Path) -> PathBuf {
    folder.join("journal")
}

pub(super) fn segment_path(folder: &Path, segment: u64) -> PathBuf {
    segments_folder(folder).join(format!("{segment:010}"))
}

/// The numbers of the segments on disk, in order.
pub(super) fn segments(folder: &Path) -> io::Result<Vec<u64>> {
    let Some(entries) = if_there(std::fs::read_dir(segments_folder(folder)))? else { return Ok(Vec::new()) };
    let mut numbers = Vec::new();
    for entry in entries {
        numbers.extend(entry?.file_name().to_str().and_then(|name| name.parse::<u64>().ok()));
    }
    numbers.sort_unstable();
    Ok(numbers)
}

pub(super) fn if_there<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

pub(super) fn encode(record: &Record) -> Vec<u8> {
    let body = record.encode_to_vec();
    [&(body.len() as u32).to_le_bytes(), &crc32fast::hash(&body).to_le_bytes(), body.as_slice()].concat()
}
