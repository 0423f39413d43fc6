//! Replays a journal through its adapters. Records become lines and intents for the adapter, and
//! its effects become numbered writes and positioned events. The same records always give the same
//! result.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use belay_protocol::limits::MAX_OUTPUT_LINE_BYTES;
use belay_protocol::supervisor::{Exited, Write, exited, record};
use belay_protocol::worker::run_event::Payload;
use belay_protocol::worker::{
    Activity, Ended, Failure, Partial, Resources, RunEvent, activity, ended, failure,
};
use belay_supervisor::journal::{Entry, Reader, segment_number};

use super::active_launch::{ActiveLaunch, Stream};
use super::checkpoint::{Checkpoint, PartialLine, SavedLaunch};
use crate::adapters::{Effect, Exit, Intent, RuntimeKind, Step};
use crate::worker_state::run_blocking;

/// An event's position is a journal offset, shifted to leave room for all events of one line. So it
/// depends on no counter, and a later version of an adapter gives its events nearby positions.
const POSITION_BITS: u32 = 10;
/// A batch ends with the record that takes it past either of these.
const MAX_BATCH_BYTES: u64 = 256 << 10;
const MAX_BATCH_EVENTS: usize = 1000;
/// A checkpoint includes the unfinished lines. Longer lines postpone it, by at most this many
/// segments.
const MAX_CHECKPOINT_LINE_BYTES: usize = 1 << 20;
const MAX_SEGMENTS_PER_CHECKPOINT: u64 = 64;

/// The result of replaying a range of the journal.
#[derive(Default)]
pub struct Batch {
    pub events: Vec<RunEvent>,
    pub writes: Vec<Write>,
    pub partial: Option<Partial>,
    /// The launches that ended, including probes.
    pub ended: Vec<EndedLaunch>,
    /// The batch ends where a checkpoint is worth saving: after a launch, or in a new segment.
    pub checkpoint_due: bool,
    /// The journal has no more records for now.
    pub exhausted: bool,
}

pub struct EndedLaunch {
    pub id: String,
    /// The position of the launch's last event.
    pub position: u64,
    pub outcome: Ended,
}

pub struct Replay {
    reader: Reader,
    pub journal: String,
    pub launch: Option<ActiveLaunch>,
    /// The position of the last event, and its run.
    pub position: u64,
    pub last_run: String,
    last_checkpoint_segment: u64,
    /// The offset and time of the line or record that is being processed.
    offset: u64,
    at: i64,
    /// What the supervisor measured, while an exit is being processed.
    resources: Option<Resources>,
    batch: Batch,
}

impl Replay {
    pub fn open(folder: &Path, journal: &str) -> Box<Self> {
        let Checkpoint {
            journal,
            offset,
            position,
            last_run,
            launch,
            ..
        } = Checkpoint::load(folder, journal);
        Box::new(Self {
            reader: Reader::new(folder, offset),
            journal,
            launch: launch.map(ActiveLaunch::restore),
            position,
            last_run,
            last_checkpoint_segment: segment_number(offset),
            offset,
            at: 0,
            resources: None,
            batch: Batch::default(),
        })
    }

    pub fn offset(&self) -> u64 {
        self.reader.offset()
    }

    pub fn checkpoint(&self) -> Checkpoint {
        let mut checkpoint = Checkpoint::at_start(&self.journal);
        checkpoint.offset = self.offset();
        checkpoint.position = self.position;
        checkpoint.last_run.clone_from(&self.last_run);
        checkpoint.launch = self.launch.as_ref().map(ActiveLaunch::save);
        checkpoint
    }

    /// Replays the next batch of the records that begin before `until`.
    pub async fn advance(mut self: Box<Self>, until: u64) -> io::Result<(Box<Self>, Batch)> {
        run_blocking(move || {
            let until = until.min(self.offset() + MAX_BATCH_BYTES);
            while self.offset() < until
                && self.batch.events.len() < MAX_BATCH_EVENTS
                && !self.batch.checkpoint_due
            {
                let Some(entry) = self.reader.read()? else {
                    self.batch.exhausted = true;
                    break;
                };
                self.apply(entry);
            }
            let batch = std::mem::take(&mut self.batch);
            Ok((self, batch))
        })
        .await
    }

    fn apply(&mut self, entry: Entry) {
        let Entry {
            offset,
            record,
            after_damage,
        } = entry;
        self.offset = offset;
        self.at = record.at;
        if after_damage {
            self.emit(gap_event(
                "Part of this run's journal on the worker was unreadable.",
            ));
        }
        match record.payload {
            Some(record::Payload::Header(header)) => self.enter_segment(header.running),
            Some(record::Payload::Launched(launched)) => {
                self.end_launch(Exit::Lost("its journal has no exit record".into()));
                self.begin_launch(launched.id, launched.note);
                self.step(Step::Started);
            }
            Some(record::Payload::Note(note)) => match serde_json::from_slice(&note) {
                Ok(intent) => self.step(Step::Intent(&intent)),
                Err(_) => {
                    if let Some(launch) = &mut self.launch {
                        launch.adapter_state = None;
                    }
                }
            },
            Some(record::Payload::Stdout(chunk)) => self.append_output(&chunk, Stream::Stdout),
            Some(record::Payload::Stderr(chunk)) => self.append_output(&chunk, Stream::Stderr),
            Some(record::Payload::Exited(exited)) => self.apply_exit(exited),
            Some(record::Payload::Spawned(_)) | None => {}
        }
    }

    fn apply_exit(&mut self, exited: Exited) {
        self.resources = (exited.peak_memory_bytes > 0).then_some(Resources {
            peak_memory_bytes: exited.peak_memory_bytes,
            cpu_ms: exited.cpu_ms,
        });
        self.end_launch(match exited.outcome {
            Some(exited::Outcome::Code(code)) => Exit::Code(code),
            Some(exited::Outcome::Signal(signal)) => Exit::Signal(signal),
            Some(exited::Outcome::Unstarted(cause) | exited::Outcome::Interrupted(cause)) => {
                Exit::Lost(cause)
            }
            None => Exit::Lost("it ended in a way that this worker is too old to recognize".into()),
        });
        self.resources = None;
    }

    fn enter_segment(&mut self, running: Option<String>) {
        if self.launch.as_ref().map(|launch| &launch.id) != running.as_ref() {
            self.end_launch(Exit::Lost(
                "its supervisor died, or the machine restarted".into(),
            ));
            // The launch record has been trimmed, and no checkpoint holds the launch's state.
            if let Some(id) = running {
                self.begin_launch(id, Vec::new());
            }
        }
        let segment = segment_number(self.offset);
        let unfinished = self.launch.as_ref().map_or(0, |launch| {
            launch.stdout.bytes.len() + launch.stderr.bytes.len()
        });
        // There is nothing to trim before the first segment.
        if segment > 1
            && (unfinished <= MAX_CHECKPOINT_LINE_BYTES
                || segment >= self.last_checkpoint_segment + MAX_SEGMENTS_PER_CHECKPOINT)
        {
            self.mark_checkpoint();
        }
    }

    fn mark_checkpoint(&mut self) {
        self.batch.checkpoint_due = true;
        self.last_checkpoint_segment = segment_number(self.offset);
    }

    fn begin_launch(&mut self, id: String, adapter_state: Vec<u8>) {
        self.launch = Some(ActiveLaunch::restore(SavedLaunch {
            id,
            adapter_state,
            ..SavedLaunch::default()
        }));
    }

    fn append_output(&mut self, mut chunk: &[u8], stream: Stream) {
        while let Some(launch) = &mut self.launch {
            let newline = memchr::memchr(b'\n', chunk);
            let part = &chunk[..newline.unwrap_or(chunk.len())];
            let partial_line = launch.partial_line(stream);
            let room = MAX_OUTPUT_LINE_BYTES - partial_line.bytes.len();
            partial_line
                .bytes
                .extend_from_slice(&part[..part.len().min(room)]);
            partial_line.truncated |= part.len() > room;
            let Some(newline) = newline else { return };
            self.offset += newline as u64 + 1;
            self.finish_line(stream);
            chunk = &chunk[newline + 1..];
        }
    }

    fn finish_line(&mut self, stream: Stream) {
        let Some(launch) = &mut self.launch else {
            return;
        };
        let PartialLine { bytes, truncated } = std::mem::take(launch.partial_line(stream));
        self.step(Step::Line {
            bytes: &bytes,
            stderr: stream == Stream::Stderr,
            truncated,
        });
    }

    fn end_launch(&mut self, exit: Exit) {
        for stream in [Stream::Stdout, Stream::Stderr] {
            if self
                .launch
                .as_mut()
                .is_some_and(|launch| !launch.partial_line(stream).bytes.is_empty())
            {
                self.finish_line(stream);
            }
        }
        self.step(Step::Exited(exit));
        if let Some(launch) = &self.launch
            && launch.is_unreadable()
        {
            let message = launch.unreadable_message();
            let fault = Failure {
                class: failure::Class::Fault.into(),
                message,
                ..Failure::default()
            };
            self.emit(Payload::Ended(Ended {
                resources: None,
                outcome: Some(ended::Outcome::Failed(fault)),
            }));
        }
        if self.launch.take().is_some() {
            self.mark_checkpoint();
        }
    }

    fn step(&mut self, step: Step) {
        let Some(launch) = &mut self.launch else {
            return;
        };
        let Some(mut adapter_state) = launch.adapter_state.take() else {
            return;
        };
        adapter_state.told_to_exit |= matches!(step, Step::Intent(Intent::Finish));
        let mut effects = Vec::new();
        // A line that makes an adapter panic would do so on every replay, so it must fail only its
        // own run.
        if catch_unwind(AssertUnwindSafe(|| adapter_state.step(step, &mut effects))).is_err() {
            return;
        }
        let mut events = Vec::new();
        for effect in effects {
            let mut write = |data, close| {
                adapter_state.writes += 1;
                self.batch.writes.push(Write {
                    launch: launch.id.clone(),
                    number: adapter_state.writes,
                    data,
                    close,
                });
            };
            match effect {
                Effect::Write(data) => write(data, false),
                Effect::CloseStdin => {
                    write(Vec::new(), true);
                    // For a `command` runtime, closing stdin only ends the prompt.
                    adapter_state.told_to_exit |= adapter_state.kind != RuntimeKind::Command;
                }
                Effect::Event(payload) => events.push(payload),
                Effect::Partial(text) => {
                    self.batch.partial = Some(Partial {
                        run: launch.id.clone(),
                        text,
                    })
                }
            }
        }
        launch.adapter_state = Some(adapter_state);
        for event in events {
            self.emit(event);
        }
    }

    fn emit(&mut self, mut payload: Payload) {
        let Some(launch) = &self.launch else { return };
        let position = (self.offset << POSITION_BITS).max(self.position + 1);
        if let Payload::Ended(ended) = &mut payload {
            ended.resources = ended.resources.or(self.resources);
            self.batch.ended.push(EndedLaunch {
                id: launch.id.clone(),
                position,
                outcome: ended.clone(),
            });
        }
        if !launch.is_probe() {
            self.position = position;
            self.last_run.clone_from(&launch.id);
            self.batch.events.push(RunEvent {
                run: launch.id.clone(),
                position,
                at: self.at,
                payload: Some(payload),
            });
        }
    }
}

pub fn gap_event(text: &str) -> Payload {
    Payload::Activity(Activity {
        kind: activity::Kind::Gap.into(),
        text: text.to_owned(),
        ..Activity::default()
    })
}
