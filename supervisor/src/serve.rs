//! The supervisor's one loop: it waits on the socket, the pipes and signals, and answers requests.

use std::fs::{DirBuilder, File, TryLockError};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::time::{Duration, Instant};

use belay_protocol::VERSION;
use belay_protocol::supervisor::request::Action;
use belay_protocol::supervisor::{Exited, Greeting, Launch, Launched, PROTOCOL, Reply, exited, notice, record};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use crate::child::Child;
use crate::journal::{SEGMENT_BYTES, Writer};
use crate::options::Options;
use crate::signals::Signals;
use crate::socket::{self, Peer};
use crate::sweep::{Method, Sweep};

/// A supervisor that is exiting closes its socket a moment before its lock.
const LOCK_PATIENCE: Duration = Duration::from_secs(1);
/// How often a full disk is tried again.
const DISK_RETRY: Duration = Duration::from_millis(250);
/// How often a supervisor without a worker checks that its folder still exists.
const ORPHAN_CHECK: Duration = Duration::from_secs(5);

pub struct Supervisor {
    listener: UnixListener,
    worker: Option<Peer>,
    signals: Signals,
    journal: Writer,
    child: Option<Child>,
    cap: u64,
    method: Method,
    build: String,
    /// It exits as soon as there is no child.
    leaving: bool,
    lock: File,
}

impl Supervisor {
    /// Takes the folder over, and ends whatever the last supervisor left running.
    pub fn open(options: &Options) -> io::Result<Self> {
        let build = build(&std::env::current_exe().unwrap_or_default());
        DirBuilder::new().recursive(true).mode(0o700).create(&options.folder)?;
        std::env::set_current_dir(&options.folder)?;
        let lock = lock()?;
        let signals = Signals::install()?;
        #[cfg(target_os = "linux")]
        nix::sys::prctl::set_child_subreaper(options.method == Method::Subreaper)?;
        let journal = Writer::open(Path::new("."), Sweep::abandoned)?;
        Ok(Self {
            listener: socket::listen()?,
            worker: None,
            signals,
            journal,
            child: None,
            // The segment being written is never trimmed, so it alone must not fill the cap.
            cap: options.cap.max(2 * SEGMENT_BYTES),
            method: options.method,
            build,
            leaving: false,
            lock,
        })
    }

    pub fn serve(mut self) -> io::Result<()> {
        while !self.is_done() {
            self.wait()?;
            if self.signals.take() {
                self.leave("its supervisor was told to end, as at a shutdown of the machine");
            }
            if self.worker.is_none() && self.lock.metadata().is_ok_and(|lock| lock.nlink() == 0) {
                self.leave("its supervisor's folder was removed");
            }
            self.accept();
            self.answer_requests();
            let _ = self.journal.catch_up();
            let reading = self.is_reading();
            let ended = self.child.take_if(|child| child.advance(reading, &mut self.journal)).is_some();
            self.worker.take_if(|worker| worker.flush(self.journal.end()).is_err());
            if ended {
                // After the worker is told, so that the flush delays no report.
                let _ = self.journal.sync();
            }
        }
        Ok(())
    }

    fn is_done(&self) -> bool {
        self.leaving && self.child.is_none()
    }

    /// Not reading fills the pipes, which pauses the child and loses nothing.
    fn is_reading(&self) -> bool {
        !self.journal.is_behind() && self.journal.bytes_on_disk() < self.cap
    }

    fn wait(&self) -> io::Result<()> {
        let own = [self.signals.as_fd(), self.listener.as_fd()].map(|one| PollFd::new(one, PollFlags::POLLIN));
        let mut interests = Vec::from(own);
        interests.extend(self.worker.iter().map(Peer::interest));
        interests.extend(self.child.iter().flat_map(|child| child.interests(self.is_reading())));
        let timeouts = [
            self.child.as_ref().and_then(Child::deadline).map(|at| at.saturating_duration_since(Instant::now())),
            self.journal.is_behind().then_some(DISK_RETRY),
            self.worker.is_none().then_some(ORPHAN_CHECK),
        ];
        let rounded_up = |timeout: Duration| u16::try_from(timeout.as_millis() + 1).unwrap_or(u16::MAX);
        match poll(&mut interests, PollTimeout::from(timeouts.into_iter().flatten().min().map(rounded_up))) {
            Ok(_) | Err(nix::Error::EINTR) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    fn accept(&mut self) {
        let Ok(mut worker) = self.listener.accept().and_then(|(stream, _)| Peer::new(stream)) else { return };
        worker.queue(notice::What::Greeting(Greeting {
            protocol: PROTOCOL,
            build: self.build.clone(),
            journal: self.journal.id().to_owned(),
            end: self.journal.end(),
        }));
        self.worker = Some(worker);
    }

    fn answer_requests(&mut self) {
        let Some(mut worker) = self.worker.take() else { return };
        while !self.is_done() {
            match worker.request() {
                Ok(Some(request)) => {
                    let refusal = self.answer(request.action).err();
                    worker.queue(notice::What::Reply(Reply { refusal, end: self.journal.end() }));
                }
                Ok(None) => break,
                Err(_) => return,
            }
        }
        self.worker = Some(worker);
    }

    fn answer(&mut self, action: Option<Action>) -> Result<(), String> {
        match (action.ok_or("this supervisor is too old for that request")?, &mut self.child) {
            (Action::Launch(launch), _) => return self.launch(launch),
            (Action::Note(note), Some(child)) if child.launch == note.launch => child.note(note, &mut self.journal),
            (Action::Write(write), Some(child)) if child.launch == write.launch => child.write(write),
            (Action::Stop(stop), Some(child)) if child.launch == stop.launch => child.stop(stop),
            (Action::Note(_) | Action::Write(_) | Action::Stop(_), _) => {}
            (Action::Trim(trim), _) => self.journal.trim(trim.before).map_err(|error| error.to_string())?,
            (Action::Shutdown(shutdown), child) => {
                if shutdown.only_if_idle && (child.is_some() || self.journal.is_behind()) {
                    return Err("the supervisor is not idle".into());
                }
                self.leave(&shutdown.reason);
            }
        }
        Ok(())
    }

    fn launch(&mut self, mut launch: Launch) -> Result<(), String> {
        if self.journal.remembers(&launch.id) {
            return Ok(());
        }
        if let Some(child) = &self.child {
            return Err(format!("the launch {} is still running", child.launch));
        }
        let launched = Launched { id: launch.id.clone(), note: std::mem::take(&mut launch.note) };
        self.journal
            .append_now(record::What::Launched(launched))
            .map_err(|error| format!("the journal cannot be written: {error}"))?;
        match Child::spawn(&launch, self.method, &mut self.journal) {
            Ok(child) => self.child = Some(child),
            Err(error) => {
                let program = launch.argv.first().map_or("", String::as_str);
                let how = exited::How::Unstarted(format!("`{program}` could not be started: {error}"));
                self.journal.append(record::What::Exited(Exited { how: Some(how) }));
            }
        }
        Ok(())
    }

    fn leave(&mut self, reason: &str) {
        self.leaving = true;
        if let Some(child) = &mut self.child {
            child.interrupt(reason);
        }
    }
}

/// Names the binary at `program`. A supervisor that greets with another name is outdated.
pub fn build(program: &Path) -> String {
    match program.metadata() {
        Ok(file) => format!("{VERSION}+{:x}.{:x}.{:x}", file.len(), file.mtime(), file.mtime_nsec()),
        Err(_) => VERSION.to_owned(),
    }
}

/// The file closes on `exec`, so no child inherits the lock.
fn lock() -> io::Result<File> {
    let file = File::options().create(true).append(true).open("lock")?;
    let began = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) if began.elapsed() > LOCK_PATIENCE => {
                return Err(io::Error::other("another supervisor holds this folder"));
            }
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(5)),
        }
    }
}
