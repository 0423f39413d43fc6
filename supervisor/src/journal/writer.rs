//! Appends to the journal and trims it. What the disk refuses waits in memory, in order.
//!
//! A record is safe from any process's death once it is written. It is flushed to the device only as a
//! segment or a launch ends: a power cut kills the child too, so its run is a fault either way.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use belay_protocol::supervisor::record::What;
use belay_protocol::supervisor::{Header, PROTOCOL, Record, Spawned};

use super::format::{SEGMENT_BYTES, encode, if_there, segment_of, segment_path, segments, segments_folder, start_of};
use super::reader::Reader;

/// A launch is repeated only until its receipt is stored, so the repeat is of one of the last few.
const REMEMBERED_LAUNCHES: usize = 64;

pub struct Writer {
    folder: PathBuf,
    /// What the written records add up to, which is the next segment's header.
    summary: Header,
    /// The number and size of each complete segment.
    complete: VecDeque<(u64, u64)>,
    segment: u64,
    file: File,
    size: u64,
    unwritten: VecDeque<Record>,
}

impl Writer {
    /// Continues the journal in `folder`, or begins one. If the last supervisor died during a launch,
    /// `sweep` gets its id and its child before the journal says that the launch is over.
    pub fn open(folder: &Path, sweep: impl FnOnce(&str, Option<Spawned>)) -> io::Result<Self> {
        let numbers = segments(folder)?;
        let mut summary = Header::default();
        for number in numbers.iter().rev() {
            let mut reader = Reader::new(folder, start_of(*number));
            while let Some(entry) = reader.read()? {
                summarize(&mut summary, &entry.record);
            }
            if !summary.journal.is_empty() {
                break;
            }
        }
        if let (Some(launch), spawned) = (summary.running.take(), summary.spawned.take()) {
            sweep(&launch, spawned);
        }
        if summary.journal.is_empty() {
            summary.journal = uuid::Uuid::new_v4().to_string();
        }
        summary.protocol = PROTOCOL;

        let sized = |number: &u64| Ok((*number, segment_path(folder, *number).metadata()?.len()));
        let complete = numbers.iter().map(sized).collect::<io::Result<_>>()?;
        let segment = numbers.last().map_or(1, |last| last + 1);
        std::fs::create_dir_all(segments_folder(folder))?;
        let (file, size) = begin_segment(folder, segment, &summary)?;
        Ok(Self { folder: folder.to_owned(), summary, complete, segment, file, size, unwritten: VecDeque::new() })
    }

    pub fn id(&self) -> &str {
        &self.summary.journal
    }

    pub fn end(&self) -> u64 {
        start_of(self.segment) + self.size
    }

    pub fn bytes_on_disk(&self) -> u64 {
        self.size + self.complete.iter().map(|(_, size)| size).sum::<u64>()
    }

    pub fn remembers(&self, launch: &str) -> bool {
        self.summary.launches.iter().any(|id| id == launch)
    }

    /// Whether records wait for the disk.
    pub fn is_behind(&self) -> bool {
        !self.unwritten.is_empty()
    }

    /// Writes the record now, or keeps it for `catch_up`.
    pub fn append(&mut self, what: What) {
        self.unwritten.push_back(stamp(what));
        let _ = self.catch_up();
    }

    /// Writes the record now, or never.
    pub fn append_now(&mut self, what: What) -> io::Result<()> {
        self.catch_up()?;
        self.write(&stamp(what))
    }

    pub fn catch_up(&mut self) -> io::Result<()> {
        while let Some(record) = self.unwritten.pop_front() {
            if let Err(error) = self.write(&record) {
                self.unwritten.push_front(record);
                return Err(error);
            }
        }
        Ok(())
    }

    pub fn sync(&self) -> io::Result<()> {
        self.file.sync_data()
    }

    /// Removes the segments that end before `offset`.
    pub fn trim(&mut self, offset: u64) -> io::Result<()> {
        while let Some((number, _)) = self.complete.front().filter(|(number, _)| *number < segment_of(offset)) {
            if_there(std::fs::remove_file(segment_path(&self.folder, *number)))?;
            self.complete.pop_front();
        }
        Ok(())
    }

    fn write(&mut self, record: &Record) -> io::Result<()> {
        if self.size >= SEGMENT_BYTES {
            self.sync()?;
            let (file, size) = begin_segment(&self.folder, self.segment + 1, &self.summary)?;
            self.complete.push_back((self.segment, self.size));
            (self.segment, self.file, self.size) = (self.segment + 1, file, size);
        }
        let bytes = encode(record);
        if let Err(error) = self.file.write_all_at(&bytes, self.size) {
            // The part that did fit would read as damage.
            let _ = self.file.set_len(self.size);
            return Err(error);
        }
        self.size += bytes.len() as u64;
        summarize(&mut self.summary, record);
        Ok(())
    }
}

fn summarize(summary: &mut Header, record: &Record) {
    match &record.what {
        Some(What::Header(header)) => *summary = header.clone(),
        Some(What::Launched(launched)) => {
            summary.running = Some(launched.id.clone());
            summary.launches.push(launched.id.clone());
            summary.launches.drain(..summary.launches.len().saturating_sub(REMEMBERED_LAUNCHES));
        }
        Some(What::Spawned(spawned)) => summary.spawned = Some(*spawned),
        Some(What::Exited(_)) => (summary.running, summary.spawned) = (None, None),
        Some(What::Note(_) | What::Stdout(_) | What::Stderr(_)) | None => {}
    }
}

/// A segment appears with its header or not at all, and its number survives a power cut.
fn begin_segment(folder: &Path, number: u64, summary: &Header) -> io::Result<(File, u64)> {
    let draft = segments_folder(folder).join("next");
    let mut file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
    let header = encode(&stamp(What::Header(summary.clone())));
    file.write_all(&header)?;
    file.sync_data()?;
    std::fs::rename(draft, segment_path(folder, number))?;
    // Readers may be in the segment already, so there is no going back if this fails.
    let _ = File::open(segments_folder(folder)).and_then(|folder| folder.sync_all());
    Ok((file, header.len() as u64))
}

fn stamp(what: What) -> Record {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    Record { at: now.as_millis() as i64, what: Some(what) }
}
