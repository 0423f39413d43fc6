//! Reads a journal. Safe while its supervisor is writing, and after the supervisor has died.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use belay_protocol::supervisor::{MAX_MESSAGE_BYTES, Record, record};
use prost::Message;

use super::format::{
    PREFIX_BYTES, ignore_not_found, list_segments, segment_number, segment_path, segment_start,
};

pub struct Entry {
    pub offset: u64,
    pub record: Record,
    /// Unreadable data, such as a partly written record, was skipped to reach this entry.
    pub after_damage: bool,
}

pub struct Reader {
    folder: PathBuf,
    offset: u64,
    segment: Option<File>,
}

impl Reader {
    /// Reads the journal of the supervisor's `folder` from `offset`, or from the first record after
    /// it.
    pub fn new(folder: &Path, offset: u64) -> Self {
        Self {
            folder: folder.to_owned(),
            offset,
            segment: None,
        }
    }

    /// The id of the journal in `folder`, if there is one.
    pub fn journal_id(folder: &Path) -> io::Result<Option<String>> {
        Ok(
            match Self::new(folder, 0)
                .read()?
                .and_then(|entry| entry.record.payload)
            {
                Some(record::Payload::Header(header)) => Some(header.journal),
                _ => None,
            },
        )
    }

    /// The offset at which the journal in `folder` ends, including any partly written record.
    pub fn journal_end(folder: &Path) -> io::Result<u64> {
        let Some(last) = list_segments(folder)?.pop() else {
            return Ok(0);
        };
        Ok(segment_start(last) + segment_path(folder, last).metadata()?.len())
    }

    /// The offset just after the last record that was read.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// The next record, or `None` if there is none yet.
    pub fn read(&mut self) -> io::Result<Option<Entry>> {
        let mut after_damage = false;
        loop {
            let offset = self.offset;
            let mut record = self.read_at_offset()?;
            if record.is_none() {
                let Some(next) = self.next_segment()? else {
                    return Ok(None);
                };
                // Only now is this segment known to be complete, and it may have grown since the
                // first read.
                record = self.read_at_offset()?;
                if record.is_none() {
                    if let Some(file) = self.segment.take() {
                        after_damage |= file.metadata()?.len() > self.position_in_segment();
                    }
                    self.offset = segment_start(next);
                }
            }
            if let Some(record) = record {
                return Ok(Some(Entry {
                    offset,
                    record,
                    after_damage,
                }));
            }
        }
    }

    fn position_in_segment(&self) -> u64 {
        self.offset - segment_start(segment_number(self.offset))
    }

    fn next_segment(&self) -> io::Result<Option<u64>> {
        Ok(list_segments(&self.folder)?
            .into_iter()
            .find(|number| *number > segment_number(self.offset)))
    }

    fn read_at_offset(&mut self) -> io::Result<Option<Record>> {
        if self.segment.is_none() {
            self.segment = ignore_not_found(File::open(segment_path(
                &self.folder,
                segment_number(self.offset),
            )))?;
        }
        let Some(file) = &self.segment else {
            return Ok(None);
        };
        let mut prefix = [[0; 4]; 2];
        if !try_read_exact(file, prefix.as_flattened_mut(), self.position_in_segment())? {
            return Ok(None);
        }
        let [length, checksum] = prefix.map(u32::from_le_bytes);
        // A power cut can leave zeros, which would otherwise parse as an empty record.
        if length == 0 || length as usize > MAX_MESSAGE_BYTES {
            return Ok(None);
        }
        let mut body = vec![0; length as usize];
        if !try_read_exact(
            file,
            &mut body,
            self.position_in_segment() + PREFIX_BYTES as u64,
        )? || crc32fast::hash(&body) != checksum
        {
            return Ok(None);
        }
        let Ok(record) = Record::decode(body.as_slice()) else {
            return Ok(None);
        };
        self.offset += (PREFIX_BYTES + body.len()) as u64;
        Ok(Some(record))
    }
}

/// Returns false if the file ends before `buffer` is full.
fn try_read_exact(file: &File, buffer: &mut [u8], position: u64) -> io::Result<bool> {
    match file.read_exact_at(buffer, position) {
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => Ok(false),
        other => other.map(|()| true),
    }
}
