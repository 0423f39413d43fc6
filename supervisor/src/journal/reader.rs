//! Reads a journal, also while its supervisor writes to it or after it has died.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use belay_protocol::supervisor::{MESSAGE_BYTES, Record, record};
use prost::Message;

use super::format::{PREFIX_BYTES, if_there, segment_of, segment_path, segments, start_of};

pub struct Entry {
    pub offset: u64,
    pub record: Record,
    /// Something unreadable, such as a torn tail, was passed over to get here.
    pub after_damage: bool,
}

pub struct Reader {
    folder: PathBuf,
    offset: u64,
    segment: Option<File>,
}

impl Reader {
    /// Reads the journal of the supervisor's `folder` from `offset`, or from the first record after it.
    pub fn new(folder: &Path, offset: u64) -> Self {
        Self { folder: folder.to_owned(), offset, segment: None }
    }

    /// The id of the journal in `folder`, if there is one.
    pub fn journal_id(folder: &Path) -> io::Result<Option<String>> {
        Ok(match Self::new(folder, 0).read()?.and_then(|entry| entry.record.what) {
            Some(record::What::Header(header)) => Some(header.journal),
            _ => None,
        })
    }

    /// Where the journal in `folder` ends now, torn tail included.
    pub fn journal_end(folder: &Path) -> io::Result<u64> {
        let Some(last) = segments(folder)?.pop() else { return Ok(0) };
        Ok(start_of(last) + segment_path(folder, last).metadata()?.len())
    }

    /// Where the last record that was read ends.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// The next record, or `None` if there is none yet.
    pub fn read(&mut self) -> io::Result<Option<Entry>> {
        let mut after_damage = false;
        loop {
            let offset = self.offset;
            let mut record = self.read_here()?;
            if record.is_none() {
                let Some(next) = self.next_segment()? else { return Ok(None) };
                // Only now is this segment known to be complete, and it may have grown since the first look.
                record = self.read_here()?;
                if record.is_none() {
                    if let Some(file) = self.segment.take() {
                        after_damage |= file.metadata()?.len() > self.place();
                    }
                    self.offset = start_of(next);
                }
            }
            if let Some(record) = record {
                return Ok(Some(Entry { offset, record, after_damage }));
            }
        }
    }

    fn place(&self) -> u64 {
        self.offset - start_of(segment_of(self.offset))
    }

    fn next_segment(&self) -> io::Result<Option<u64>> {
        Ok(segments(&self.folder)?.into_iter().find(|number| *number > segment_of(self.offset)))
    }

    fn read_here(&mut self) -> io::Result<Option<Record>> {
        if self.segment.is_none() {
            self.segment = if_there(File::open(segment_path(&self.folder, segment_of(self.offset))))?;
        }
        let Some(file) = &self.segment else { return Ok(None) };
        let mut prefix = [[0; 4]; 2];
        if !fill(file, prefix.as_flattened_mut(), self.place())? {
            return Ok(None);
        }
        let [length, checksum] = prefix.map(u32::from_le_bytes);
        // A power cut can leave zeros, which would pass for an empty record.
        if length == 0 || length as usize > MESSAGE_BYTES {
            return Ok(None);
        }
        let mut body = vec![0; length as usize];
        if !fill(file, &mut body, self.place() + PREFIX_BYTES as u64)? || crc32fast::hash(&body) != checksum {
            return Ok(None);
        }
        let Ok(record) = Record::decode(body.as_slice()) else { return Ok(None) };
        self.offset += (PREFIX_BYTES + body.len()) as u64;
        Ok(Some(record))
    }
}

fn fill(file: &File, buffer: &mut [u8], place: u64) -> io::Result<bool> {
    match file.read_exact_at(buffer, place) {
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => Ok(false),
        other => other.map(|()| true),
    }
}
