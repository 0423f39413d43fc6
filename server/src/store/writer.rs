//! The one thread that writes. It takes what is waiting into one transaction, each job in a savepoint, so that
//! load shares a flush. A job hears of its result only after the commit.

use std::collections::{HashSet, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, TrySendError, sync_channel};
use std::time::{Duration, Instant};

use belay_protocol::errors::Code;
use tokio::sync::oneshot;

use super::signals::Signals;
use super::{Db, Reactions, Topic, Tx};
use crate::metrics::{METRICS, Queued};
use crate::{Error, Result};

/// Past this many waiting jobs, callers are told to try again.
const QUEUE: usize = 8192;

/// A transaction takes no further job after this long, which bounds how long the first one waits.
const BATCH_TIME: Duration = Duration::from_millis(5);
/// The same for bulk work, which the next command waits behind.
const BULK_TIME: Duration = Duration::from_millis(2);

#[derive(Clone, Copy, Debug)]
pub enum WritePriority {
    /// Somebody waits for the answer.
    Command,
    /// Reports and housekeeping, which go behind commands.
    Bulk,
}

type Reply = Box<dyn FnOnce(Result<()>) + Send>;

/// Given a transaction, or the reason that there is none, a job returns how to tell its caller of the commit.
type Job = Box<dyn FnOnce(Result<&Tx>) -> Reply + Send>;

pub(super) struct Writer {
    jobs: SyncSender<(WritePriority, Job)>,
}

impl Writer {
    pub fn spawn(db: Db, reactions: Reactions, signals: Arc<Signals>) -> std::io::Result<Self> {
        let (jobs, inbox) = sync_channel(QUEUE);
        let mut backlog = Backlog { inbox, commands: VecDeque::new(), bulk: VecDeque::new(), bulk_is_owed: false };
        std::thread::Builder::new().name("writer".to_owned()).spawn(move || {
            while backlog.wait() {
                commit_batch(&db, reactions, &mut backlog, &signals);
            }
        })?;
        Ok(Self { jobs })
    }

    pub async fn write<T: Send + 'static>(
        &self,
        priority: WritePriority,
        work: impl FnOnce(&Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (sender, receiver) = oneshot::channel();
        let queued = Queued::count();
        let job: Job = Box::new(move |tx| {
            drop(queued);
            let settled = |tx: &Tx| work(tx).and_then(|result| tx.run_reactions().map(|()| result));
            let result = tx.and_then(|tx| tx.savepoint(|| without_panic(|| settled(tx))));
            Box::new(move |committed| drop(sender.send(result.and_then(|value| committed.map(|()| value)))))
        });
        self.jobs.try_send((priority, job)).map_err(|error| match error {
            TrySendError::Full(_) => {
                Error::new(Code::Unavailable, "The server has too many writes waiting. Try again.")
            }
            TrySendError::Disconnected(_) => stopping(),
        })?;
        receiver.await.map_err(|_| stopping())?
    }
}

fn stopping() -> Error {
    Error::new(Code::Unavailable, "The server is stopping. Try again when it is back.")
}

/// A broken invariant fails its own command, and not the writer that everyone shares.
fn without_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(Error::internal("a command panicked")))
}

struct Backlog {
    inbox: Receiver<(WritePriority, Job)>,
    commands: VecDeque<Job>,
    bulk: VecDeque<Job>,
    /// The last transaction left bulk work waiting, and did none.
    bulk_is_owed: bool,
}

impl Backlog {
    /// Blocks until there is a job. False once the store is gone and nothing is left.
    fn wait(&mut self) -> bool {
        !self.commands.is_empty() || !self.bulk.is_empty() || self.inbox.recv().map(|job| self.sort(job)).is_ok()
    }

    fn sort(&mut self, (priority, job): (WritePriority, Job)) {
        match priority {
            WritePriority::Command => self.commands.push_back(job),
            WritePriority::Bulk => self.bulk.push_back(job),
        }
    }

    fn next_command(&mut self) -> Option<Job> {
        while self.commands.len() < QUEUE
            && let Ok(job) = self.inbox.try_recv()
        {
            self.sort(job);
        }
        self.commands.pop_front()
    }

    /// Bulk work goes only until a command comes, which then waits for nothing but other commands and the flush.
    /// It has a turn in every second transaction, so commands cannot starve the reports that end runs.
    fn fill(&mut self, batch: &mut Batch) {
        let started = Instant::now();
        let (mut took_command, mut took_bulk) = (false, false);
        while batch.open.is_ok() || batch.replies.is_empty() {
            let in_time = batch.replies.is_empty() || started.elapsed() < BATCH_TIME;
            let bulk_fits = !took_bulk || started.elapsed() < BULK_TIME;
            let bulk_first = self.bulk_is_owed && bulk_fits;
            if bulk_first && let Some(job) = self.bulk.pop_front() {
                took_bulk = true;
                batch.run(job);
            } else if in_time && let Some(job) = self.next_command() {
                took_command = true;
                batch.run(job);
            } else if bulk_fits
                && !took_command
                && let Some(job) = self.bulk.pop_front()
            {
                took_bulk = true;
                batch.run(job);
            } else {
                break;
            }
        }
        self.bulk_is_owed = !took_bulk && !self.bulk.is_empty();
    }
}

fn commit_batch(db: &Db, reactions: Reactions, backlog: &mut Backlog, signals: &Signals) {
    let started = Instant::now();
    let open = db.run("BEGIN IMMEDIATE", &[]).map(drop);
    let mut batch = Batch { db, reactions, open, replies: vec![], topics: HashSet::new() };
    backlog.fill(&mut batch);

    let committed = batch.open.and_then(|()| db.run("COMMIT", &[]).map(drop));
    METRICS.writer_transactions.observe(started.elapsed().as_secs_f64());
    match &committed {
        Ok(()) => signals.wake(batch.topics),
        Err(error) => {
            tracing::error!("a transaction failed: {error:#}");
            let _ = db.run("ROLLBACK", &[]);
        }
    }
    for reply in batch.replies {
        reply(committed.clone());
    }
}

struct Batch<'a> {
    db: &'a Db,
    reactions: Reactions,
    open: Result<()>,
    replies: Vec<Reply>,
    topics: HashSet<Topic>,
}

impl Batch<'_> {
    fn run(&mut self, job: Job) {
        let tx = Tx::new(self.db, self.reactions, super::now());
        self.replies.push(job(self.open.clone().map(|()| &tx)));
        self.topics.extend(tx.into_topics());
        if self.open.is_ok() && self.db.0.is_autocommit() {
            self.open =
                Err(Error::new(Code::Unavailable, "The server could not write to its disk, and changed nothing."));
        }
    }
}
