//! Appends to the journal and trims it. Records that cannot be written, as on a full disk, wait in
//! memory in order.
//!
//! A written record survives the death of any process. It is synced to the device only at the end
//! of a segment or a launch: a power cut also kills the child, so its run fails either way.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use belay_protocol::supervisor::record::Payload;
use belay_protocol::supervisor::{Header, PROTOCOL, Record, Spawned};

use super::format::{
    SEGMENT_BYTES, encode, ignore_not_found, list_segments, segment_number, segment_path,
    segment_start, segments_folder,
};
use super::reader::Reader;

/// The server repeats a launch only until it has stored the ack, so only recent launches can be
/// repeated.
const MAX_RECENT_LAUNCHES: usize = 64;

pub struct Writer {
    folder: PathBuf,
    /// The state after all written records. It becomes the next segment's header.
    summary: Header,
    /// The number and size of each complete segment.
    complete_segments: VecDeque<(u64, u64)>,
    segment: u64,
    file: File,
    size: u64,
    pending: VecDeque<Record>,
}

impl Writer {
    /// Continues the journal in `folder`, or creates one. If the previous supervisor died during a
    /// launch, `sweep` is called with that launch's id and child before the journal marks the
    /// launch as ended.
    pub fn open(folder: &Path, sweep: impl FnOnce(&str, Option<Spawned>)) -> io::Result<Self> {
        let numbers = list_segments(folder)?;
        let mut summary = recover_summary(folder, &numbers)?;
        let spawned = summary.spawned.take();
        if let Some(launch) = summary.running.take() {
            sweep(&launch, spawned);
        }
        if summary.journal.is_empty() {
            summary.journal = uuid::Uuid::new_v4().to_string();
        }
        summary.protocol = PROTOCOL;

        let mut complete_segments = VecDeque::new();
        for number in &numbers {
            complete_segments.push_back((*number, segment_path(folder, *number).metadata()?.len()));
        }
        let segment = numbers.last().map_or(1, |last| last + 1);
        std::fs::create_dir_all(segments_folder(folder))?;
        let (file, size) = create_segment(folder, segment, &summary)?;
        Ok(Self {
            folder: folder.to_owned(),
            summary,
            complete_segments,
            segment,
            file,
            size,
            pending: VecDeque::new(),
        })
    }

    pub fn id(&self) -> &str {
        &self.summary.journal
    }

    pub fn end(&self) -> u64 {
        segment_start(self.segment) + self.size
    }

    pub fn bytes_on_disk(&self) -> u64 {
        self.size
            + self
                .complete_segments
                .iter()
                .map(|(_, size)| size)
                .sum::<u64>()
    }

    pub fn has_recent_launch(&self, launch: &str) -> bool {
        self.summary.launches.iter().any(|id| id == launch)
    }

    /// Whether any records are waiting in memory to be written.
    pub fn has_pending_records(&self) -> bool {
        !self.pending.is_empty()
    }

    /// Writes the record now, or queues it for [`Self::flush_pending`] if that fails.
    pub fn append(&mut self, payload: Payload) {
        self.pending.push_back(timestamped(payload));
        let _ = self.flush_pending();
    }

    /// Writes the record now, or returns an error without queueing it.
    pub fn try_append(&mut self, payload: Payload) -> io::Result<()> {
        self.flush_pending()?;
        self.write(&timestamped(payload))
    }

    pub fn flush_pending(&mut self) -> io::Result<()> {
        while let Some(record) = self.pending.pop_front() {
            if let Err(error) = self.write(&record) {
                self.pending.push_front(record);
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
        while let Some((number, _)) = self
            .complete_segments
            .front()
            .filter(|(number, _)| *number < segment_number(offset))
        {
            ignore_not_found(std::fs::remove_file(segment_path(&self.folder, *number)))?;
            self.complete_segments.pop_front();
        }
        Ok(())
    }

    fn write(&mut self, record: &Record) -> io::Result<()> {
        if self.size >= SEGMENT_BYTES {
            self.sync()?;
            let (file, size) = create_segment(&self.folder, self.segment + 1, &self.summary)?;
            self.complete_segments.push_back((self.segment, self.size));
            self.segment += 1;
            self.file = file;
            self.size = size;
        }
        let bytes = encode(record);
        if let Err(error) = self.file.write_all_at(&bytes, self.size) {
            // A partly written record would be read as damage.
            let _ = self.file.set_len(self.size);
            return Err(error);
        }
        self.size += bytes.len() as u64;
        update_summary(&mut self.summary, record);
        Ok(())
    }
}

/// Rebuilds the summary from the newest segment that has a readable header.
fn recover_summary(folder: &Path, segment_numbers: &[u64]) -> io::Result<Header> {
    let mut summary = Header::default();
    for number in segment_numbers.iter().rev() {
        let mut reader = Reader::new(folder, segment_start(*number));
        while let Some(entry) = reader.read()? {
            update_summary(&mut summary, &entry.record);
        }
        if !summary.journal.is_empty() {
            break;
        }
    }
    Ok(summary)
}

fn update_summary(summary: &mut Header, record: &Record) {
    match &record.payload {
        Some(Payload::Header(header)) => *summary = header.clone(),
        Some(Payload::Launched(launched)) => {
            summary.running = Some(launched.id.clone());
            summary.launches.push(launched.id.clone());
            summary
                .launches
                .drain(..summary.launches.len().saturating_sub(MAX_RECENT_LAUNCHES));
        }
        Some(Payload::Spawned(spawned)) => summary.spawned = Some(*spawned),
        Some(Payload::Exited(_)) => {
            summary.running = None;
            summary.spawned = None;
        }
        Some(Payload::Note(_) | Payload::Stdout(_) | Payload::Stderr(_)) | None => {}
    }
}

/// Creates a segment with its header atomically, so that its number survives a power cut.
fn create_segment(folder: &Path, number: u64, summary: &Header) -> io::Result<(File, u64)> {
    let temporary = segments_folder(folder).join("next");
    let mut file = File::options()
        .write(true)
        .create(true)
        .truncate(true)
        .mode(0o600)
        .open(&temporary)?;
    let header = encode(&timestamped(Payload::Header(summary.clone())));
    file.write_all(&header)?;
    file.sync_data()?;
    std::fs::rename(temporary, segment_path(folder, number))?;
    // Readers may already have opened the segment, so a failure here cannot be undone.
    let _ = File::open(segments_folder(folder)).and_then(|folder| folder.sync_all());
    Ok((file, header.len() as u64))
}

fn timestamped(payload: Payload) -> Record {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    Record {
        at: now.as_millis() as i64,
        payload: Some(payload),
    }
}
