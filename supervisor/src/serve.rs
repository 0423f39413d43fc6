//! The supervisor's event loop: waits on the socket, the pipes and signals, and answers requests.

use std::fs::{DirBuilder, File, TryLockError};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::time::{Duration, Instant};

use belay_protocol::VERSION;
use belay_protocol::supervisor::request::Action;
use belay_protocol::supervisor::{
    Exited, Greeting, Launch, Launched, PROTOCOL, Reply, exited, notice, record,
};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use crate::child::Child;
use crate::journal::{SEGMENT_BYTES, Writer};
use crate::options::Options;
use crate::signals::Signals;
use crate::socket::{self, WorkerConnection};
use crate::sweep::{Sweep, SweepMethod};

/// How long to wait for the lock. An exiting supervisor closes its socket shortly before it
/// releases the lock.
const LOCK_TIMEOUT: Duration = Duration::from_secs(1);
/// How often a write to a full disk is retried.
const DISK_RETRY_INTERVAL: Duration = Duration::from_millis(250);
/// How often a supervisor without a worker checks that its folder still exists.
const ORPHAN_CHECK_INTERVAL: Duration = Duration::from_secs(5);

pub struct Supervisor {
    listener: UnixListener,
    worker: Option<WorkerConnection>,
    signals: Signals,
    journal: Writer,
    child: Option<Child>,
    max_journal_bytes: u64,
    sweep_method: SweepMethod,
    build_id: String,
    /// The supervisor exits as soon as it has no child.
    shutting_down: bool,
    lock: File,
}

impl Supervisor {
    /// Locks the folder, and kills whatever the previous supervisor left running.
    pub fn open(options: &Options) -> io::Result<Self> {
        let build_id = build_id(&std::env::current_exe().unwrap_or_default());
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&options.folder)?;
        std::env::set_current_dir(&options.folder)?;
        let lock = acquire_lock()?;
        let signals = Signals::install()?;
        #[cfg(target_os = "linux")]
        nix::sys::prctl::set_child_subreaper(options.sweep_method == SweepMethod::Subreaper)?;
        let journal = Writer::open(Path::new("."), Sweep::kill_abandoned)?;
        Ok(Self {
            listener: socket::listen()?,
            worker: None,
            signals,
            journal,
            child: None,
            // The segment being written is never trimmed, so it alone must not fill the cap.
            max_journal_bytes: options.max_journal_bytes.max(2 * SEGMENT_BYTES),
            sweep_method: options.sweep_method,
            build_id,
            shutting_down: false,
            lock,
        })
    }

    pub fn serve(mut self) -> io::Result<()> {
        while !self.is_done() {
            self.wait_for_events()?;
            if self.signals.take_termination_request() {
                self.begin_shutdown(
                    "its supervisor was terminated, for example by a shutdown of the machine",
                );
            }
            if self.worker.is_none() && self.lock.metadata().is_ok_and(|lock| lock.nlink() == 0) {
                self.begin_shutdown("its supervisor's folder was removed");
            }
            self.accept();
            self.handle_requests();
            let _ = self.journal.flush_pending();
            let read_output = self.should_read_output();
            let ended = self
                .child
                .as_mut()
                .is_some_and(|child| child.advance(read_output, &mut self.journal));
            if ended {
                self.child = None;
            }
            if let Some(worker) = &mut self.worker
                && worker.flush(self.journal.end()).is_err()
            {
                self.worker = None;
            }
            if ended {
                // Sync after notifying the worker, so that the sync does not delay the report.
                let _ = self.journal.sync();
            }
        }
        Ok(())
    }

    fn is_done(&self) -> bool {
        self.shutting_down && self.child.is_none()
    }

    /// While output is not read, the pipes fill up. That pauses the child and loses nothing.
    fn should_read_output(&self) -> bool {
        !self.journal.has_pending_records() && self.journal.bytes_on_disk() < self.max_journal_bytes
    }

    fn wait_for_events(&self) -> io::Result<()> {
        let mut fds = vec![
            PollFd::new(self.signals.as_fd(), PollFlags::POLLIN),
            PollFd::new(self.listener.as_fd(), PollFlags::POLLIN),
        ];
        if let Some(worker) = &self.worker {
            fds.push(worker.poll_fd());
        }
        if let Some(child) = &self.child {
            fds.extend(child.poll_fds(self.should_read_output()));
        }
        let timeouts = [
            self.child
                .as_ref()
                .and_then(Child::deadline)
                .map(|deadline| deadline.saturating_duration_since(Instant::now())),
            self.journal
                .has_pending_records()
                .then_some(DISK_RETRY_INTERVAL),
            self.worker.is_none().then_some(ORPHAN_CHECK_INTERVAL),
        ];
        let rounded_up =
            |timeout: Duration| u16::try_from(timeout.as_millis() + 1).unwrap_or(u16::MAX);
        let timeout = timeouts.into_iter().flatten().min().map(rounded_up);
        match poll(&mut fds, PollTimeout::from(timeout)) {
            Ok(_) | Err(nix::Error::EINTR) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    fn accept(&mut self) {
        let Ok(mut worker) = self
            .listener
            .accept()
            .and_then(|(stream, _)| WorkerConnection::new(stream))
        else {
            return;
        };
        worker.queue(notice::Payload::Greeting(Greeting {
            protocol: PROTOCOL,
            build: self.build_id.clone(),
            journal: self.journal.id().to_owned(),
            end: self.journal.end(),
        }));
        self.worker = Some(worker);
    }

    fn handle_requests(&mut self) {
        let Some(mut worker) = self.worker.take() else {
            return;
        };
        while !self.is_done() {
            match worker.read_request() {
                Ok(Some(request)) => {
                    let refusal = self.handle_request(request.action).err();
                    worker.queue(notice::Payload::Reply(Reply {
                        refusal,
                        end: self.journal.end(),
                    }));
                }
                Ok(None) => break,
                Err(_) => return,
            }
        }
        self.worker = Some(worker);
    }

    fn handle_request(&mut self, action: Option<Action>) -> Result<(), String> {
        let action = action.ok_or("this supervisor is too old for that request")?;
        match (action, &mut self.child) {
            (Action::Launch(launch), _) => return self.launch(launch),
            (Action::Note(note), Some(child)) if child.launch_id == note.launch => {
                child.add_note(note, &mut self.journal)
            }
            (Action::Write(write), Some(child)) if child.launch_id == write.launch => {
                child.queue_write(write)
            }
            (Action::Stop(stop), Some(child)) if child.launch_id == stop.launch => child.stop(stop),
            (Action::Note(_) | Action::Write(_) | Action::Stop(_), _) => {}
            (Action::Trim(trim), _) => self
                .journal
                .trim(trim.before)
                .map_err(|error| error.to_string())?,
            (Action::Shutdown(shutdown), child) => {
                if shutdown.only_if_idle && (child.is_some() || self.journal.has_pending_records())
                {
                    return Err("the supervisor is not idle".into());
                }
                self.begin_shutdown(&shutdown.reason);
            }
        }
        Ok(())
    }

    fn launch(&mut self, mut launch: Launch) -> Result<(), String> {
        if self.journal.has_recent_launch(&launch.id) {
            return Ok(());
        }
        if let Some(child) = &self.child {
            return Err(format!("the launch {} is still running", child.launch_id));
        }
        let launched = Launched {
            id: launch.id.clone(),
            note: std::mem::take(&mut launch.note),
        };
        self.journal
            .try_append(record::Payload::Launched(launched))
            .map_err(|error| format!("the journal cannot be written: {error}"))?;
        match Child::spawn(&launch, self.sweep_method, &mut self.journal) {
            Ok(child) => self.child = Some(child),
            Err(error) => {
                let program = launch.argv.first().map_or("", String::as_str);
                let outcome = exited::Outcome::Unstarted(format!(
                    "`{program}` could not be started: {error}"
                ));
                self.journal.append(record::Payload::Exited(Exited {
                    outcome: Some(outcome),
                    ..Exited::default()
                }));
            }
        }
        Ok(())
    }

    fn begin_shutdown(&mut self, reason: &str) {
        self.shutting_down = true;
        if let Some(child) = &mut self.child {
            child.interrupt(reason);
        }
    }
}

/// Identifies the binary at `program`. A supervisor whose greeting has a different id is outdated.
pub fn build_id(program: &Path) -> String {
    match program.metadata() {
        Ok(file) => format!(
            "{VERSION}+{:x}.{:x}.{:x}",
            file.len(),
            file.mtime(),
            file.mtime_nsec()
        ),
        Err(_) => VERSION.to_owned(),
    }
}

/// The file closes on `exec`, so no child inherits the lock.
fn acquire_lock() -> io::Result<File> {
    let file = File::options().create(true).append(true).open("lock")?;
    let started = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) if started.elapsed() > LOCK_TIMEOUT => {
                return Err(io::Error::other("another supervisor holds this folder"));
            }
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(5)),
        }
    }
}
