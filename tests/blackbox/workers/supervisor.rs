//! `belay supervise` by itself, driven over its socket as a worker drives it.

use std::io::{Read, Write as _};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::{Duration, Instant};

use belay_protocol::supervisor::exited::Outcome;
use belay_protocol::supervisor::record::Payload;
use belay_protocol::supervisor::request::Action;
use belay_protocol::supervisor::{
    Launch, Note, Notice, Reply, Request, Shutdown, Stop, Trim, Write, decode_frame, encode_frame,
    notice,
};
use belay_supervisor::journal::{Reader, SEGMENT_BYTES};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

const TIMEOUT: Duration = Duration::from_secs(60);
const SWEEPS: [&str; 2] = ["subreaper", "portable"];
const CAP: u64 = 2 * SEGMENT_BYTES;

/// Leaves one grandchild in a session of its own, one without the marker and one deaf to SIGTERM.
/// It prints their ids and its own.
const BROOD: &str = r#"
    escape() { perl -MPOSIX -e 'setsid; $| = 1; $SIG{TERM} = shift; print "$$\n"; exec @ARGV' "$@"; }
    (escape DEFAULT sleep 600 &)
    (escape IGNORE sleep 600 &)
    (env -i /bin/sh -c 'echo $$; exec /bin/sleep 600' &)
    echo $$
    read line
"#;

struct Supervised {
    folder: PathBuf,
    sweep: &'static str,
    socket: UnixStream,
    received: Vec<u8>,
    reader: Reader,
    stdout: Vec<u8>,
    notes: Vec<Vec<u8>>,
    _scratch: tempfile::TempDir,
}

fn supervise(folder: &Path, sweep: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_belay"));
    command
        .arg("supervise")
        .arg(folder)
        .args(["--cap", &CAP.to_string()]);
    command
        .env_clear()
        .env(belay_supervisor::SWEEP_VARIABLE, sweep)
        .output()
        .unwrap()
}

fn start_and_connect(folder: &Path, sweep: &str) -> UnixStream {
    let output = supervise(folder, sweep);
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let socket = belay_supervisor::connect(folder).unwrap();
    socket.set_read_timeout(Some(TIMEOUT)).unwrap();
    socket
}

fn ps(field: &str, pid: i32) -> String {
    let output = Command::new("ps")
        .args(["-o", &format!("{field}="), "-p", &pid.to_string()])
        .output()
        .unwrap();
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}

fn lives(pid: &i32) -> bool {
    ps("stat", *pid)
        .chars()
        .next()
        .is_some_and(|state| state != 'Z')
}

/// For what no socket announces.
fn await_that(what: &str, predicate: impl Fn() -> bool) {
    let began = Instant::now();
    while !predicate() {
        assert!(began.elapsed() < TIMEOUT, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

impl Supervised {
    fn start(sweep: &'static str) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        // Too long for a socket's address.
        let folder = scratch.path().join("f".repeat(200));
        let (socket, reader) = (start_and_connect(&folder, sweep), Reader::new(&folder, 0));
        Self {
            folder,
            sweep,
            socket,
            reader,
            received: vec![],
            stdout: vec![],
            notes: vec![],
            _scratch: scratch,
        }
    }

    fn replace(&mut self) {
        self.socket = start_and_connect(&self.folder, self.sweep);
        self.received.clear();
    }

    fn notice(&mut self) -> Option<notice::Payload> {
        loop {
            if let Some(Notice { payload }) = decode_frame(&mut self.received).unwrap() {
                return payload;
            }
            let mut buffer = [0; 4096];
            match self.socket.read(&mut buffer).unwrap() {
                0 => return None,
                count => self.received.extend(&buffer[..count]),
            }
        }
    }

    fn ask(&mut self, action: Action) -> Reply {
        self.socket
            .write_all(&encode_frame(&Request {
                action: Some(action),
            }))
            .unwrap();
        loop {
            if let notice::Payload::Reply(reply) = self.notice().expect("the supervisor answers") {
                return reply;
            }
        }
    }

    /// The marker finds processes all over the machine, so launch ids must not repeat between tests.
    fn id(&self, name: &str) -> String {
        format!("{name}{}", self.folder.parent().unwrap().display())
    }

    fn launch(&mut self, name: &str, script: &str) -> Reply {
        self.ask(Action::Launch(Launch {
            id: self.id(name),
            argv: ["/bin/sh", "-c", script].map(String::from).into(),
            env: [
                ("PATH".into(), "/usr/bin:/bin".into()),
                ("KEY".into(), "never-on-disk".into()),
            ]
            .into(),
            folder: self.folder.to_str().unwrap().into(),
            note: Vec::new(),
        }))
    }

    fn write(&mut self, name: &str, number: u64, data: &str, close: bool) {
        self.ask(Action::Write(Write {
            launch: self.id(name),
            number,
            data: data.into(),
            close,
        }));
    }

    fn stop(&mut self, name: &str, after_ms: u32) {
        self.ask(Action::Stop(Stop {
            launch: self.id(name),
            after_ms,
            note: b"stop".into(),
        }));
    }

    /// Takes the journal's next record, and returns it if it is an exit.
    fn step(&mut self) -> Option<Outcome> {
        loop {
            let Some(entry) = self.reader.read().unwrap() else {
                self.notice().expect("the supervisor lives");
                continue;
            };
            match entry.record.payload.unwrap() {
                Payload::Stdout(bytes) => self.stdout.extend(bytes),
                Payload::Note(note) => self.notes.push(note),
                Payload::Exited(exited) => return exited.outcome,
                _ => {}
            }
            return None;
        }
    }

    fn exit(&mut self) -> Outcome {
        std::iter::repeat_with(|| self.step())
            .flatten()
            .next()
            .unwrap()
    }

    fn numbers(&mut self, count: usize) -> Vec<i32> {
        while self.stdout.iter().filter(|byte| **byte == b'\n').count() < count {
            assert_eq!(self.step(), None);
        }
        String::from_utf8(std::mem::take(&mut self.stdout))
            .unwrap()
            .lines()
            .map(|one| one.parse().unwrap())
            .collect()
    }

    fn pid(&mut self) -> i32 {
        self.launch("pid", "echo $PPID");
        assert_eq!(self.exit(), Outcome::Code(0));
        self.numbers(1)[0]
    }

    fn segments(&self) -> Vec<Vec<u8>> {
        let files = std::fs::read_dir(self.folder.join("journal")).unwrap();
        files
            .filter_map(|file| std::fs::read(file.unwrap().path()).ok())
            .collect()
    }

    fn await_cap(&self) {
        await_that("the journal is full", || {
            self.segments().iter().map(Vec::len).sum::<usize>() as u64 >= CAP
        });
    }

    fn trim(&mut self) {
        self.ask(Action::Trim(Trim {
            before: self.reader.offset(),
        }));
    }
}

impl Drop for Supervised {
    fn drop(&mut self) {
        let _ = self.socket.write_all(&encode_frame(&Request {
            action: Some(Action::Shutdown(Shutdown::default())),
        }));
        let _ = self.socket.read_to_end(&mut Vec::new());
    }
}

#[test]
fn a_repeated_launch_write_or_note_is_done_once() {
    let mut it = Supervised::start(SWEEPS[0]);
    for _ in 0..2 {
        assert_eq!(it.launch("a", "echo started; cat; exit 7").refusal, None);
        it.write("a", 1, "one\n", false);
        it.ask(Action::Note(Note {
            launch: it.id("a"),
            id: "n".into(),
            note: b"noted".into(),
        }));
    }
    assert!(
        it.launch("b", "echo second")
            .refusal
            .unwrap()
            .contains("still running")
    );
    it.write("a", 2, "two\n", true);

    assert_eq!(it.exit(), Outcome::Code(7));
    assert_eq!(it.stdout, b"started\none\ntwo\n");
    assert_eq!(it.notes, [b"noted"]);
    assert!(!String::from_utf8_lossy(&it.segments().concat()).contains("never-on-disk"));
}

#[test]
fn a_launch_is_remembered_across_trimming_and_replacement() {
    let mut it = Supervised::start(SWEEPS[0]);
    it.launch("a", "echo once");
    it.exit();
    for round in ["b", "c"] {
        it.ask(Action::Shutdown(Shutdown {
            only_if_idle: true,
            ..Default::default()
        }));
        it.replace();
        assert_eq!(it.launch("a", "echo twice").refusal, None);
        it.launch(round, "echo other");
        it.exit();
        it.trim();
        assert_eq!(it.segments().len(), 1);
    }
    assert_eq!(it.stdout, b"once\nother\nother\n");
}

#[test]
fn a_second_supervisor_for_one_folder_is_refused() {
    let mut it = Supervised::start(SWEEPS[0]);
    let second = supervise(&it.folder, it.sweep);
    assert_eq!(second.status.code(), Some(1));
    assert!(
        String::from_utf8_lossy(&second.stderr).contains("another supervisor holds this folder")
    );
    assert!(lives(&it.pid()));
}

#[test]
fn a_program_that_cannot_start_ends_its_launch_with_the_cause() {
    let mut it = Supervised::start(SWEEPS[0]);
    let argv = vec!["/no/such/program".into()];
    it.ask(Action::Launch(Launch {
        id: it.id("a"),
        argv,
        folder: "/".into(),
        ..Default::default()
    }));
    assert!(matches!(it.exit(), Outcome::Unstarted(why) if why.contains("/no/such/program")));
}

/// Starts the brood under each sweep, ends it with `end`, and expects no survivor.
fn check_nothing_survives(end: impl Fn(&mut Supervised, Pid) + Sync) {
    std::thread::scope(|scope| {
        for sweep in SWEEPS {
            let end = &end;
            scope.spawn(move || {
                let mut it = Supervised::start(sweep);
                let supervisor = Pid::from_raw(it.pid());
                it.launch("a", BROOD);
                let brood = it.numbers(4);
                assert!(brood.iter().all(lives));
                end(&mut it, supervisor);
                assert_eq!(brood.into_iter().find(lives), None, "{sweep}");
            });
        }
    });
}

#[test]
fn stopping_ends_every_descendant() {
    check_nothing_survives(|it, _| {
        it.stop("a", 0);
        it.exit();
        assert_eq!(it.notes, [b"stop"]);
    });
}

#[test]
fn an_exit_is_recorded_only_when_every_descendant_is_gone() {
    check_nothing_survives(|it, _| {
        it.write("a", 1, "\n", false);
        assert_eq!(it.exit(), Outcome::Code(0));
    });
}

#[test]
fn the_next_supervisor_ends_what_a_killed_one_left() {
    check_nothing_survives(|it, supervisor| {
        kill(supervisor, Signal::SIGKILL).unwrap();
        it.replace();
        assert_eq!(it.launch("b", "true").refusal, None);
    });
}

#[test]
fn a_terminated_supervisor_takes_its_descendants_along() {
    check_nothing_survives(|it, supervisor| {
        kill(supervisor, Signal::SIGTERM).unwrap();
        assert!(matches!(it.exit(), Outcome::Interrupted(_)));
    });
}

#[test]
fn a_supervisor_whose_folder_is_removed_leaves() {
    check_nothing_survives(|it, supervisor| {
        std::fs::remove_dir_all(&it.folder).unwrap();
        it.socket.shutdown(std::net::Shutdown::Both).unwrap();
        await_that("the supervisor exits", || !lives(&supervisor.as_raw()));
    });
}

#[test]
fn a_child_may_exit_by_itself_until_its_deadline() {
    let mut it = Supervised::start(SWEEPS[0]);
    it.launch("a", "read line");
    it.stop("a", 600_000);
    it.write("a", 1, "\n", false);
    assert_eq!((it.exit(), it.notes.len()), (Outcome::Code(0), 0));

    it.launch("b", "exec sleep 600");
    it.stop("b", 600_000);
    it.stop("b", 50);
    assert_eq!(
        (it.exit(), it.notes.len()),
        (Outcome::Signal(Signal::SIGTERM as i32), 1)
    );
}

#[test]
fn at_the_cap_the_child_is_paused_and_nothing_is_lost() {
    let mut it = Supervised::start(SWEEPS[0]);
    it.launch("a", "head -c 20000000 /dev/zero; touch finished");
    it.await_cap();
    it.write("a", 1, "", true);
    assert!(!it.folder.join("finished").exists());
    assert!((it.segments().concat().len() as u64) < CAP + 100_000);

    while it.step().is_none() {
        it.trim();
    }
    assert_eq!(it.stdout.len(), 20_000_000);
    assert!(it.folder.join("finished").exists());
}

#[test]
fn a_paused_child_can_be_stopped() {
    for sweep in SWEEPS {
        let mut it = Supervised::start(sweep);
        it.launch("a", "exec cat /dev/zero");
        it.await_cap();
        it.stop("a", 0);
        assert_eq!(it.exit(), Outcome::Signal(Signal::SIGTERM as i32));
    }
}

/// A limit on the size of files fails writes as a full disk does, and can be lifted from outside.
#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_pauses_the_child_and_does_not_keep_it_from_being_stopped() {
    let mut it = Supervised::start(SWEEPS[0]);
    let supervisor = it.pid();
    let limit_files = |bytes: &str| {
        let limited = Command::new("prlimit")
            .arg(format!("--pid={supervisor}"))
            .arg(format!("--fsize={bytes}:"))
            .status();
        assert!(limited.unwrap().success());
    };
    it.launch("a", "echo $$; read line; seq 100000; exec sleep 600");
    let child = it.numbers(1)[0];

    limit_files("50000");
    it.write("a", 1, "\n", false);
    it.step();
    limit_files("unlimited");
    assert!(it.numbers(100_000).into_iter().eq(1..=100_000));

    limit_files("1");
    it.stop("a", 0);
    await_that("the child is gone", || !lives(&child));
    assert!(it.launch("b", "true").refusal.is_some());
    limit_files("unlimited");
    it.exit();
    assert_eq!(it.notes, [b"stop"]);
    assert_eq!(it.launch("b", "true").refusal, None);
}
