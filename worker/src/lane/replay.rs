//! Reads a journal through its adapters: records in, lines and intents to the adapter, and out come
//! numbered writes and positioned events. The same records always give the same result.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use belay_protocol::limits::OUTPUT_LINE_BYTES;
use belay_protocol::supervisor::{Write, exited, record};
use belay_protocol::worker::run_event::What;
use belay_protocol::worker::{Activity, Ended, Failure, Partial, RunEvent, activity, ended, failure};
use belay_supervisor::journal::{Entry, Reader, segment_of};
use serde::{Deserialize, Serialize};

use super::checkpoint::{Checkpoint, Line, SavedLaunch};
use crate::adapters::{Adapter, Effect, Exit, Intent, Kind, Step};
use crate::machine::blocking;
use crate::probes::PROBE_PREFIX;
use crate::saved_state::{self, DecodeError};

/// A position is an offset in the journal, with room below it for the events of one line. So it
/// depends on no count, and a later version of an adapter gives its events the same neighbourhood.
const POSITION_BITS: u32 = 10;
/// A batch ends with the record that takes it past either of these.
const BATCH_BYTES: u64 = 256 << 10;
const BATCH_EVENTS: usize = 1000;
/// A checkpoint holds the unfinished lines, so longer ones put it off, though not for ever.
const CHECKPOINT_LINE_BYTES: usize = 1 << 20;
const CHECKPOINT_SEGMENTS: u64 = 64;

/// An adapter, with what the lane itself tracks of a launch. It is journalled with the launch.
#[derive(Serialize, Deserialize)]
pub struct Steering {
    kind: Kind,
    adapter: Adapter,
    #[serde(default)]
    writes: u64,
    /// The program has been told to exit.
    #[serde(default)]
    dismissed: bool,
}

impl Steering {
    pub fn new(kind: Kind, adapter: Adapter) -> Self {
        Self { kind, adapter, writes: 0, dismissed: false }
    }

    pub fn encode(&self) -> Vec<u8> {
        saved_state::encode(self).into_bytes()
    }
}

pub struct Launch {
    pub id: String,
    /// `None` once its state is unreadable. Such a launch is stopped, and ends as a fault.
    steering: Option<Steering>,
    /// State that a newer worker saved. Checkpoints keep it, so the error is the same on each replay.
    newer_state: Vec<u8>,
    stdout: Line,
    stderr: Line,
}

impl Launch {
    fn restore(SavedLaunch { id, steering, stdout, stderr }: SavedLaunch) -> Self {
        let decoded = saved_state::decode(&steering);
        let newer_state = match decoded {
            Err(DecodeError::NewerVersion(_)) => steering,
            Ok(_) | Err(DecodeError::Damaged(_)) => Vec::new(),
        };
        Self { id, steering: decoded.ok(), newer_state, stdout, stderr }
    }

    fn save(&self) -> SavedLaunch {
        let steering = match &self.steering {
            Some(steering) => steering.encode(),
            None => self.newer_state.clone(),
        };
        SavedLaunch { id: self.id.clone(), steering, stdout: self.stdout.clone(), stderr: self.stderr.clone() }
    }

    /// The failure message of a launch whose state is unreadable.
    fn unreadable_message(&self) -> String {
        let summary = "The worker could not read its own record of this run, so it stopped the run";
        match saved_state::decode::<Steering>(&self.newer_state) {
            Err(error @ DecodeError::NewerVersion(_)) => format!("{summary}: {error}."),
            Ok(_) | Err(DecodeError::Damaged(_)) => format!("{summary}."),
        }
    }

    pub fn is_probe(&self) -> bool {
        self.id.starts_with(PROBE_PREFIX)
    }

    pub fn is_adrift(&self) -> bool {
        self.steering.is_none()
    }

    pub fn is_dismissed(&self) -> bool {
        self.steering.as_ref().is_some_and(|steering| steering.dismissed)
    }

    fn line(&mut self, stderr: bool) -> &mut Line {
        if stderr { &mut self.stderr } else { &mut self.stdout }
    }
}

/// What a stretch of the journal meant.
#[derive(Default)]
pub struct Batch {
    pub events: Vec<RunEvent>,
    pub writes: Vec<Write>,
    pub partial: Option<Partial>,
    /// The launches that ended, probes included, each with the position of its last event.
    pub ended: Vec<(String, u64, Ended)>,
    /// The batch ends where a checkpoint is worth saving: after a launch, or in a new segment.
    pub checkpoint_due: bool,
    /// The journal holds nothing more for now.
    pub exhausted: bool,
}

pub struct Replay {
    reader: Reader,
    pub journal: String,
    pub launch: Option<Launch>,
    /// The position of the last event, and its run.
    pub position: u64,
    pub last_run: String,
    due_in_segment: u64,
    /// Where and when the line or record in hand was written.
    offset: u64,
    at: i64,
    batch: Batch,
}

impl Replay {
    pub fn open(folder: &Path, journal: &str) -> Box<Self> {
        let Checkpoint { journal, offset, position, last_run, launch, .. } = Checkpoint::load(folder, journal);
        Box::new(Self {
            reader: Reader::new(folder, offset),
            journal,
            launch: launch.map(Launch::restore),
            position,
            last_run,
            due_in_segment: segment_of(offset),
            offset,
            at: 0,
            batch: Batch::default(),
        })
    }

    pub fn offset(&self) -> u64 {
        self.reader.offset()
    }

    pub fn checkpoint(&self) -> Checkpoint {
        let mut checkpoint = Checkpoint::at_start(&self.journal);
        (checkpoint.offset, checkpoint.position) = (self.offset(), self.position);
        checkpoint.last_run.clone_from(&self.last_run);
        checkpoint.launch = self.launch.as_ref().map(Launch::save);
        checkpoint
    }

    /// Takes the next batch of the records that begin before `until`.
    pub async fn advance(mut self: Box<Self>, until: u64) -> io::Result<(Box<Self>, Batch)> {
        blocking(move || {
            let until = until.min(self.offset() + BATCH_BYTES);
            while self.offset() < until && self.batch.events.len() < BATCH_EVENTS && !self.batch.checkpoint_due {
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

    fn apply(&mut self, Entry { offset, record, after_damage }: Entry) {
        (self.offset, self.at) = (offset, record.at);
        if after_damage {
            self.emit(gap("Part of this run's journal on the worker was unreadable."));
        }
        match record.what {
            Some(record::What::Header(header)) => self.enter_segment(header.running),
            Some(record::What::Launched(launched)) => {
                self.end(Exit::Lost("its journal holds no exit".into()));
                self.begin(launched.id, launched.note);
                self.step(Step::Started);
            }
            Some(record::What::Note(note)) => match serde_json::from_slice(&note) {
                Ok(intent) => self.step(Step::Intent(&intent)),
                Err(_) => self.launch.iter_mut().for_each(|launch| launch.steering = None),
            },
            Some(record::What::Stdout(piece)) => self.output(&piece, false),
            Some(record::What::Stderr(piece)) => self.output(&piece, true),
            Some(record::What::Exited(exited)) => self.end(match exited.how {
                Some(exited::How::Code(code)) => Exit::Code(code),
                Some(exited::How::Signal(signal)) => Exit::Signal(signal),
                Some(exited::How::Unstarted(cause) | exited::How::Interrupted(cause)) => Exit::Lost(cause),
                None => Exit::Lost("it ended in a way that this worker is too old to know".into()),
            }),
            Some(record::What::Spawned(_)) | None => {}
        }
    }

    fn enter_segment(&mut self, running: Option<String>) {
        if self.launch.as_ref().map(|launch| &launch.id) != running.as_ref() {
            self.end(Exit::Lost("its supervisor died, or the machine restarted".into()));
            // Its beginning is trimmed, and no checkpoint tells what became of it.
            running.into_iter().for_each(|id| self.begin(id, Vec::new()));
        }
        let segment = segment_of(self.offset);
        let unfinished = self.launch.as_ref().map_or(0, |launch| launch.stdout.bytes.len() + launch.stderr.bytes.len());
        // The first segment has nothing before it to let go.
        if segment > 1 && (unfinished <= CHECKPOINT_LINE_BYTES || segment >= self.due_in_segment + CHECKPOINT_SEGMENTS)
        {
            self.mark_checkpoint();
        }
    }

    fn mark_checkpoint(&mut self) {
        (self.batch.checkpoint_due, self.due_in_segment) = (true, segment_of(self.offset));
    }

    fn begin(&mut self, id: String, steering: Vec<u8>) {
        self.launch = Some(Launch::restore(SavedLaunch { id, steering, ..SavedLaunch::default() }));
    }

    fn output(&mut self, mut piece: &[u8], stderr: bool) {
        while let Some(launch) = &mut self.launch {
            let newline = memchr::memchr(b'\n', piece);
            let (part, line) = (&piece[..newline.unwrap_or(piece.len())], launch.line(stderr));
            let room = OUTPUT_LINE_BYTES - line.bytes.len();
            line.bytes.extend_from_slice(&part[..part.len().min(room)]);
            line.cut |= part.len() > room;
            let Some(newline) = newline else { return };
            self.offset += newline as u64 + 1;
            self.finish_line(stderr);
            piece = &piece[newline + 1..];
        }
    }

    fn finish_line(&mut self, stderr: bool) {
        if let Some(Line { bytes, cut }) = self.launch.as_mut().map(|launch| std::mem::take(launch.line(stderr))) {
            self.step(Step::Line { bytes: &bytes, stderr, cut });
        }
    }

    fn end(&mut self, exit: Exit) {
        for stderr in [false, true] {
            if self.launch.as_mut().is_some_and(|launch| !launch.line(stderr).bytes.is_empty()) {
                self.finish_line(stderr);
            }
        }
        self.step(Step::Exited(exit));
        if let Some(launch) = &self.launch
            && launch.is_adrift()
        {
            let message = launch.unreadable_message();
            let fault = Failure { class: failure::Class::Fault.into(), message, resets_at: None };
            self.emit(What::Ended(Ended { how: Some(ended::How::Failed(fault)) }));
        }
        if self.launch.take().is_some() {
            self.mark_checkpoint();
        }
    }

    fn step(&mut self, step: Step) {
        let Some(launch) = &mut self.launch else { return };
        let Some(mut steering) = launch.steering.take() else { return };
        steering.dismissed |= matches!(step, Step::Intent(Intent::Finish));
        let mut effects = Vec::new();
        // A line that makes an adapter panic would do so on every replay, and must cost only its run.
        if catch_unwind(AssertUnwindSafe(|| steering.adapter.step(step, &mut effects))).is_err() {
            return;
        }
        let mut events = Vec::new();
        for effect in effects {
            let mut write = |data, close| {
                steering.writes += 1;
                self.batch.writes.push(Write { launch: launch.id.clone(), number: steering.writes, data, close });
            };
            match effect {
                Effect::Write(data) => write(data, false),
                Effect::CloseStdin => {
                    write(Vec::new(), true);
                    // For a command, that is only the end of its brief.
                    steering.dismissed |= steering.kind != Kind::Command;
                }
                Effect::Event(what) => events.push(what),
                Effect::Partial(text) => self.batch.partial = Some(Partial { run: launch.id.clone(), text }),
            }
        }
        launch.steering = Some(steering);
        events.into_iter().for_each(|what| self.emit(what));
    }

    fn emit(&mut self, what: What) {
        let Some(launch) = &self.launch else { return };
        let position = (self.offset << POSITION_BITS).max(self.position + 1);
        if let What::Ended(ended) = &what {
            self.batch.ended.push((launch.id.clone(), position, ended.clone()));
        }
        if !launch.is_probe() {
            self.position = position;
            self.last_run.clone_from(&launch.id);
            self.batch.events.push(RunEvent { run: launch.id.clone(), position, at: self.at, what: Some(what) });
        }
    }
}

pub fn gap(text: &str) -> What {
    What::Activity(Activity { kind: activity::Kind::Gap.into(), text: text.to_owned(), ..Activity::default() })
}
