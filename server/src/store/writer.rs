//! The single writer thread. It runs the waiting writes in one transaction, so that they share a disk
//! flush. A write that fails is undone alone. A caller gets its result only after the commit.

use std::collections::{HashSet, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, TrySendError, sync_channel};
use std::time::{Duration, Instant};

use belay_protocol::errors::Code;
use tokio::sync::oneshot;

use super::savepoint::Savepoint;
use super::signals::Signals;
use super::{Db, Reactions, Topic, Tx};
use crate::metrics::{METRICS, Queued};
use crate::{Error, Result};

/// When this many writes are waiting, callers are told to try again.
const MAX_QUEUED_WRITES: usize = 8192;

/// A transaction takes no further write after this long, which bounds how long the first one waits.
const MAX_BATCH_TIME: Duration = Duration::from_millis(5);
/// The same for bulk work, which the next command waits behind.
const MAX_BULK_TIME: Duration = Duration::from_millis(2);

/// A write that holds the writer for longer is logged and counted.
const SLOW_WRITE: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug)]
pub enum WritePriority {
    /// A caller is waiting for the reply.
    Command,
    /// Reports and housekeeping, which run after commands.
    Bulk,
}

type Reply = Box<dyn FnOnce(Result<()>) + Send>;

/// A write gets a transaction, or the reason why there is none.
type Write = Box<dyn FnOnce(Result<&Tx>) -> Outcome + Send>;

struct Outcome {
    succeeded: bool,
    /// Tells the caller how the commit went.
    reply: Reply,
}

pub(super) struct Writer {
    sender: SyncSender<(WritePriority, Write)>,
}

impl Writer {
    pub fn spawn(db: Db, reactions: Reactions, signals: Arc<Signals>) -> std::io::Result<Self> {
        let (sender, receiver) = sync_channel(MAX_QUEUED_WRITES);
        let mut backlog = Backlog {
            receiver,
            commands: VecDeque::new(),
            bulk: VecDeque::new(),
            bulk_was_skipped: false,
        };
        std::thread::Builder::new()
            .name("writer".to_owned())
            .spawn(move || {
                while backlog.wait() {
                    commit_batch(&db, reactions, &mut backlog, &signals);
                }
            })?;
        Ok(Self { sender })
    }

    pub async fn write<T: Send + 'static>(
        &self,
        priority: WritePriority,
        work: impl FnOnce(&Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (sender, receiver) = oneshot::channel();
        let queued = Queued::count();
        let write: Write = Box::new(move |tx| {
            drop(queued);
            let result = tx.and_then(|tx| {
                catch_panic(|| {
                    let value = work(tx)?;
                    tx.run_reactions()?;
                    Ok(value)
                })
            });
            Outcome {
                succeeded: result.is_ok(),
                reply: Box::new(move |committed| {
                    drop(sender.send(result.and_then(|value| committed.map(|()| value))))
                }),
            }
        });
        self.sender
            .try_send((priority, write))
            .map_err(|error| match error {
                TrySendError::Full(_) => Error::new(
                    Code::Unavailable,
                    "The server has too many writes waiting. Try again.",
                ),
                TrySendError::Disconnected(_) => stopping_error(),
            })?;
        receiver.await.map_err(|_| stopping_error())?
    }
}

fn stopping_error() -> Error {
    Error::new(
        Code::Unavailable,
        "The server is stopping. Try again when it is back.",
    )
}

/// A panic fails only its own command, and the shared writer goes on.
fn catch_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(Error::internal("a command panicked")))
}

struct Backlog {
    receiver: Receiver<(WritePriority, Write)>,
    commands: VecDeque<Write>,
    bulk: VecDeque<Write>,
    /// The last transaction did no bulk work, although some was waiting.
    bulk_was_skipped: bool,
}

impl Backlog {
    /// Blocks until a write is waiting. Returns false once the store is dropped and none is left.
    fn wait(&mut self) -> bool {
        !self.commands.is_empty()
            || !self.bulk.is_empty()
            || self
                .receiver
                .recv()
                .map(|write| self.enqueue(write))
                .is_ok()
    }

    fn enqueue(&mut self, (priority, write): (WritePriority, Write)) {
        match priority {
            WritePriority::Command => self.commands.push_back(write),
            WritePriority::Bulk => self.bulk.push_back(write),
        }
    }

    fn next_command(&mut self) -> Option<Write> {
        while self.commands.len() < MAX_QUEUED_WRITES
            && let Ok(write) = self.receiver.try_recv()
        {
            self.enqueue(write);
        }
        self.commands.pop_front()
    }

    /// Runs writes until the batch is full. Bulk work stops when a command arrives, so a command waits
    /// only for other commands and the flush. Bulk work gets a share of every second transaction, so
    /// commands cannot starve the reports that end runs.
    fn fill(&mut self, batch: &mut Batch) {
        let started = Instant::now();
        let mut took_command = false;
        let mut took_bulk = false;
        while batch.open.is_ok() || batch.replies.is_empty() {
            let in_time = batch.replies.is_empty() || started.elapsed() < MAX_BATCH_TIME;
            let bulk_fits = !took_bulk || started.elapsed() < MAX_BULK_TIME;
            let bulk_first = self.bulk_was_skipped && bulk_fits;
            if bulk_first && let Some(write) = self.bulk.pop_front() {
                took_bulk = true;
                batch.run(write);
            } else if in_time && let Some(write) = self.next_command() {
                took_command = true;
                batch.run(write);
            } else if bulk_fits
                && !took_command
                && let Some(write) = self.bulk.pop_front()
            {
                took_bulk = true;
                batch.run(write);
            } else {
                break;
            }
        }
        self.bulk_was_skipped = !took_bulk && !self.bulk.is_empty();
    }
}

fn commit_batch(db: &Db, reactions: Reactions, backlog: &mut Backlog, signals: &Signals) {
    let started = Instant::now();
    let open = db.control("BEGIN IMMEDIATE");
    let mut batch = Batch {
        db,
        reactions,
        open,
        replies: vec![],
        costs: vec![],
        topics: HashSet::new(),
    };
    backlog.fill(&mut batch);

    let commit_started = Instant::now();
    let committed = batch.open.and_then(|()| db.control("COMMIT"));
    let commit_time = commit_started.elapsed();
    METRICS
        .writer_transactions
        .observe(started.elapsed().as_secs_f64());
    match &committed {
        Ok(()) => signals.wake(batch.topics),
        Err(error) => {
            tracing::error!("a transaction failed: {error:#}");
            let _ = db.control("ROLLBACK");
        }
    }
    for cost in &batch.costs {
        cost.record(commit_time);
    }
    for reply in batch.replies {
        reply(committed.clone());
    }
}

struct WriteCost {
    operation: &'static str,
    time: Duration,
    steps: u64,
}

impl WriteCost {
    /// Each write of a transaction is charged with its whole commit.
    fn record(&self, commit_time: Duration) {
        let time = self.time + commit_time;
        let label = [("operation", self.operation)];
        METRICS.writes.get_or_create(&label).inc();
        METRICS.write_steps.get_or_create(&label).inc_by(self.steps);
        METRICS
            .write_seconds
            .get_or_create(&label)
            .inc_by(time.as_secs_f64());
        if time > SLOW_WRITE {
            METRICS.slow_writes.inc();
            tracing::warn!(
                operation = self.operation,
                ms = time.as_millis(),
                commit_ms = commit_time.as_millis(),
                steps = self.steps,
                "a write was slow"
            );
        }
    }
}

struct Batch<'a> {
    db: &'a Db,
    reactions: Reactions,
    open: Result<()>,
    replies: Vec<Reply>,
    costs: Vec<WriteCost>,
    topics: HashSet<Topic>,
}

impl Batch<'_> {
    fn run(&mut self, write: Write) {
        let started = Instant::now();
        let tx = Tx::new(self.db, self.reactions, super::now());
        let reply = match &self.open {
            Ok(()) if self.replies.is_empty() => run_first(&tx, write),
            Ok(()) => run_in_savepoint(&tx, write),
            Err(error) => write(Err(error.clone())).reply,
        };
        self.replies.push(reply);
        self.costs.push(WriteCost {
            operation: tx.operation(),
            time: started.elapsed(),
            steps: self.db.meter.steps(),
        });
        self.topics.extend(tx.into_topics());
        if self.open.is_ok() && self.db.connection.is_autocommit() {
            self.open = Err(Error::new(
                Code::Unavailable,
                "The server could not write to its disk, and changed nothing.",
            ));
        }
    }
}

/// The first write has no earlier one to protect, so it needs no savepoint. A savepoint copies each
/// page that changes, and makes every later statement slower.
fn run_first(tx: &Tx, write: Write) -> Reply {
    let outcome = write(Ok(tx));
    if !outcome.succeeded && !tx.connection.is_autocommit() {
        let restarted = tx
            .control("ROLLBACK")
            .and_then(|()| tx.control("BEGIN IMMEDIATE"));
        if let Err(error) = restarted {
            tracing::error!("cannot undo a write: {error:#}");
            let _ = tx.control("ROLLBACK");
        }
    }
    outcome.reply
}

fn run_in_savepoint(tx: &Tx, write: Write) -> Reply {
    let savepoint = match Savepoint::begin(tx) {
        Ok(savepoint) => savepoint,
        Err(error) => return write(Err(error)).reply,
    };
    let outcome = write(Ok(tx));
    if outcome.succeeded
        && let Err(error) = savepoint.release()
    {
        return Box::new(move |_| (outcome.reply)(Err(error)));
    }
    outcome.reply
}
