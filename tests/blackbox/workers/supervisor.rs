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
const SWEEP_METHODS: [&str; 2] = ["subreaper", "portable"];
const JOURNAL_CAP: u64 = 2 * SEGMENT_BYTES;

/// Starts one grandchild in its own session, one without the marker variable, and one that ignores
/// SIGTERM. Prints their process ids and its own.
const PROCESS_TREE_SCRIPT: &str = r#"
    escape() { perl -MPOSIX -e 'setsid; $| = 1; $SIG{TERM} = shift; print "$$\n"; exec @ARGV' "$@"; }
    (escape DEFAULT sleep 600 &)
    (escape IGNORE sleep 600 &)
    (env -i /bin/sh -c 'echo $$; exec /bin/sleep 600' &)
    echo $$
    read line
"#;

struct TestSupervisor {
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
        .args(["--cap", &JOURNAL_CAP.to_string()]);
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

fn is_alive(pid: &i32) -> bool {
    ps("stat", *pid)
        .chars()
        .next()
        .is_some_and(|state| state != 'Z')
}

/// Polls for a condition that no socket announces.
fn poll_until(what: &str, predicate: impl Fn() -> bool) {
    let started = Instant::now();
    while !predicate() {
        assert!(started.elapsed() < TIMEOUT, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

impl TestSupervisor {
    fn start(sweep: &'static str) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        // Too long for a socket's address.
        let folder = scratch.path().join("f".repeat(200));
        let socket = start_and_connect(&folder, sweep);
        let reader = Reader::new(&folder, 0);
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

    fn request(&mut self, action: Action) -> Reply {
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

    /// The marker finds processes all over the machine, so launch ids must not repeat between
    /// tests.
    fn id(&self, name: &str) -> String {
        format!("{name}{}", self.folder.parent().unwrap().display())
    }

    fn launch(&mut self, name: &str, script: &str) -> Reply {
        self.request(Action::Launch(Launch {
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
        self.request(Action::Write(Write {
            launch: self.id(name),
            number,
            data: data.into(),
            close,
        }));
    }

    fn stop(&mut self, name: &str, after_ms: u32) {
        self.request(Action::Stop(Stop {
            launch: self.id(name),
            after_ms,
            note: b"stop".into(),
        }));
    }

    /// Takes the journal's next record, and returns it if it is an exit.
    fn read_record(&mut self) -> Option<Outcome> {
        loop {
            let Some(entry) = self.reader.read().unwrap() else {
                self.notice().expect("the supervisor is running");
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

    fn wait_for_exit(&mut self) -> Outcome {
        std::iter::repeat_with(|| self.read_record())
            .flatten()
            .next()
            .unwrap()
    }

    fn read_numbers(&mut self, count: usize) -> Vec<i32> {
        while self.stdout.iter().filter(|byte| **byte == b'\n').count() < count {
            assert_eq!(self.read_record(), None);
        }
        String::from_utf8(std::mem::take(&mut self.stdout))
            .unwrap()
            .lines()
            .map(|line| line.parse().unwrap())
            .collect()
    }

    fn pid(&mut self) -> i32 {
        self.launch("pid", "echo $PPID");
        assert_eq!(self.wait_for_exit(), Outcome::Code(0));
        self.read_numbers(1)[0]
    }

    fn segments(&self) -> Vec<Vec<u8>> {
        let files = std::fs::read_dir(self.folder.join("journal")).unwrap();
        files
            .filter_map(|file| std::fs::read(file.unwrap().path()).ok())
            .collect()
    }

    fn wait_for_full_journal(&self) {
        poll_until("the journal is full", || {
            self.segments().iter().map(Vec::len).sum::<usize>() as u64 >= JOURNAL_CAP
        });
    }

    fn trim(&mut self) {
        self.request(Action::Trim(Trim {
            before: self.reader.offset(),
        }));
    }
}

impl Drop for TestSupervisor {
    fn drop(&mut self) {
        let _ = self.socket.write_all(&encode_frame(&Request {
            action: Some(Action::Shutdown(Shutdown::default())),
        }));
        let _ = self.socket.read_to_end(&mut Vec::new());
    }
}

#[test]
fn a_repeated_launch_write_or_note_takes_effect_once() {
    let mut supervisor = TestSupervisor::start(SWEEP_METHODS[0]);
    for _ in 0..2 {
        assert_eq!(
            supervisor.launch("a", "echo started; cat; exit 7").refusal,
            None
        );
        supervisor.write("a", 1, "one\n", false);
        supervisor.request(Action::Note(Note {
            launch: supervisor.id("a"),
            id: "n".into(),
            note: b"noted".into(),
        }));
    }
    assert!(
        supervisor
            .launch("b", "echo second")
            .refusal
            .unwrap()
            .contains("still running")
    );
    supervisor.write("a", 2, "two\n", true);

    assert_eq!(supervisor.wait_for_exit(), Outcome::Code(7));
    assert_eq!(supervisor.stdout, b"started\none\ntwo\n");
    assert_eq!(supervisor.notes, [b"noted"]);
    assert!(!String::from_utf8_lossy(&supervisor.segments().concat()).contains("never-on-disk"));
}

#[test]
fn a_launch_is_remembered_across_trimming_and_replacement() {
    let mut supervisor = TestSupervisor::start(SWEEP_METHODS[0]);
    supervisor.launch("a", "echo once");
    supervisor.wait_for_exit();
    for round in ["b", "c"] {
        supervisor.request(Action::Shutdown(Shutdown {
            only_if_idle: true,
            ..Default::default()
        }));
        supervisor.replace();
        assert_eq!(supervisor.launch("a", "echo twice").refusal, None);
        supervisor.launch(round, "echo other");
        supervisor.wait_for_exit();
        supervisor.trim();
        assert_eq!(supervisor.segments().len(), 1);
    }
    assert_eq!(supervisor.stdout, b"once\nother\nother\n");
}

#[test]
fn a_second_supervisor_for_one_folder_is_refused() {
    let mut supervisor = TestSupervisor::start(SWEEP_METHODS[0]);
    let second = supervise(&supervisor.folder, supervisor.sweep);
    assert_eq!(second.status.code(), Some(1));
    assert!(
        String::from_utf8_lossy(&second.stderr).contains("another supervisor holds this folder")
    );
    assert!(is_alive(&supervisor.pid()));
}

#[test]
fn a_program_that_cannot_start_ends_its_launch_with_the_cause() {
    let mut supervisor = TestSupervisor::start(SWEEP_METHODS[0]);
    let argv = vec!["/no/such/program".into()];
    supervisor.request(Action::Launch(Launch {
        id: supervisor.id("a"),
        argv,
        folder: "/".into(),
        ..Default::default()
    }));
    assert!(
        matches!(supervisor.wait_for_exit(), Outcome::Unstarted(reason) if reason.contains("/no/such/program"))
    );
}

/// With each method of finding descendants, starts the process tree, ends it with `end`, and
/// asserts that no process survives.
fn check_nothing_survives(end: impl Fn(&mut TestSupervisor, Pid) + Sync) {
    std::thread::scope(|scope| {
        for sweep in SWEEP_METHODS {
            let end = &end;
            scope.spawn(move || {
                let mut supervisor = TestSupervisor::start(sweep);
                let supervisor_pid = Pid::from_raw(supervisor.pid());
                supervisor.launch("a", PROCESS_TREE_SCRIPT);
                let descendants = supervisor.read_numbers(4);
                assert!(descendants.iter().all(is_alive));
                end(&mut supervisor, supervisor_pid);
                assert_eq!(descendants.into_iter().find(is_alive), None, "{sweep}");
            });
        }
    });
}

#[test]
fn stopping_ends_every_descendant() {
    check_nothing_survives(|supervisor, _| {
        supervisor.stop("a", 0);
        supervisor.wait_for_exit();
        assert_eq!(supervisor.notes, [b"stop"]);
    });
}

#[test]
fn an_exit_is_recorded_only_when_every_descendant_is_gone() {
    check_nothing_survives(|supervisor, _| {
        supervisor.write("a", 1, "\n", false);
        assert_eq!(supervisor.wait_for_exit(), Outcome::Code(0));
    });
}

#[test]
fn the_next_supervisor_kills_the_descendants_of_a_killed_one() {
    check_nothing_survives(|supervisor, supervisor_pid| {
        kill(supervisor_pid, Signal::SIGKILL).unwrap();
        supervisor.replace();
        assert_eq!(supervisor.launch("b", "true").refusal, None);
    });
}

#[test]
fn a_terminated_supervisor_kills_its_descendants() {
    check_nothing_survives(|supervisor, supervisor_pid| {
        kill(supervisor_pid, Signal::SIGTERM).unwrap();
        assert!(matches!(
            supervisor.wait_for_exit(),
            Outcome::Interrupted(_)
        ));
    });
}

#[test]
fn a_supervisor_exits_when_its_folder_is_removed() {
    check_nothing_survives(|supervisor, supervisor_pid| {
        std::fs::remove_dir_all(&supervisor.folder).unwrap();
        supervisor
            .socket
            .shutdown(std::net::Shutdown::Both)
            .unwrap();
        poll_until("the supervisor exits", || {
            !is_alive(&supervisor_pid.as_raw())
        });
    });
}

#[test]
fn a_child_may_exit_by_itself_until_its_deadline() {
    let mut supervisor = TestSupervisor::start(SWEEP_METHODS[0]);
    supervisor.launch("a", "read line");
    supervisor.stop("a", 600_000);
    supervisor.write("a", 1, "\n", false);
    assert_eq!(
        (supervisor.wait_for_exit(), supervisor.notes.len()),
        (Outcome::Code(0), 0)
    );

    supervisor.launch("b", "exec sleep 600");
    supervisor.stop("b", 600_000);
    supervisor.stop("b", 50);
    assert_eq!(
        (supervisor.wait_for_exit(), supervisor.notes.len()),
        (Outcome::Signal(Signal::SIGTERM as i32), 1)
    );
}

#[test]
fn a_full_journal_pauses_the_child_and_loses_nothing() {
    let mut supervisor = TestSupervisor::start(SWEEP_METHODS[0]);
    supervisor.launch("a", "head -c 20000000 /dev/zero; touch finished");
    supervisor.wait_for_full_journal();
    supervisor.write("a", 1, "", true);
    assert!(!supervisor.folder.join("finished").exists());
    assert!((supervisor.segments().concat().len() as u64) < JOURNAL_CAP + 100_000);

    while supervisor.read_record().is_none() {
        supervisor.trim();
    }
    assert_eq!(supervisor.stdout.len(), 20_000_000);
    assert!(supervisor.folder.join("finished").exists());
}

#[test]
fn a_paused_child_can_be_stopped() {
    for sweep in SWEEP_METHODS {
        let mut supervisor = TestSupervisor::start(sweep);
        supervisor.launch("a", "exec cat /dev/zero");
        supervisor.wait_for_full_journal();
        supervisor.stop("a", 0);
        assert_eq!(
            supervisor.wait_for_exit(),
            Outcome::Signal(Signal::SIGTERM as i32)
        );
    }
}

/// A file size limit makes writes fail as a full disk does, and can be lifted from outside.
#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_pauses_the_child_and_does_not_keep_it_from_being_stopped() {
    let mut supervisor = TestSupervisor::start(SWEEP_METHODS[0]);
    let supervisor_pid = supervisor.pid();
    let limit_files = |bytes: &str| {
        let limited = Command::new("prlimit")
            .arg(format!("--pid={supervisor_pid}"))
            .arg(format!("--fsize={bytes}:"))
            .status();
        assert!(limited.unwrap().success());
    };
    supervisor.launch("a", "echo $$; read line; seq 100000; exec sleep 600");
    let child = supervisor.read_numbers(1)[0];

    limit_files("50000");
    supervisor.write("a", 1, "\n", false);
    supervisor.read_record();
    limit_files("unlimited");
    assert!(supervisor.read_numbers(100_000).into_iter().eq(1..=100_000));

    limit_files("1");
    supervisor.stop("a", 0);
    poll_until("the child is gone", || !is_alive(&child));
    assert!(supervisor.launch("b", "true").refusal.is_some());
    limit_files("unlimited");
    supervisor.wait_for_exit();
    assert_eq!(supervisor.notes, [b"stop"]);
    assert_eq!(supervisor.launch("b", "true").refusal, None);
}
