//! Commands, run to their end or watched while they run.

use std::process::{Command, Stdio};

use serde_json::Value;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStdin};
use tokio::sync::watch;

use super::{Signal, WAIT_TIMEOUT, dispatch_check, signal};

pub async fn run(command: Command) -> Finished {
    Running::start(command).finish().await
}

#[derive(Debug, Default)]
struct Printed {
    stdout: Vec<u8>,
    stderr: Vec<u8>,
}

impl Printed {
    fn both(&self) -> String {
        format!(
            "{}{}",
            String::from_utf8_lossy(&self.stdout),
            String::from_utf8_lossy(&self.stderr)
        )
    }
}

pub struct Running {
    what: String,
    child: Child,
    stdin: Option<ChildStdin>,
    /// Closes when both pipes have.
    printed: watch::Receiver<Printed>,
}

impl Running {
    pub fn start(command: Command) -> Self {
        let what = format!(
            "{:?} {:?}",
            command.get_program(),
            command.get_args().collect::<Vec<_>>()
        );
        let mut command = tokio::process::Command::from(command);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        let mut child = command
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {what}: {error}"));
        let (sink, printed) = watch::channel(Printed::default());
        tokio::spawn(collect(
            child.stdout.take().unwrap(),
            sink.clone(),
            |printed| &mut printed.stdout,
        ));
        tokio::spawn(collect(child.stderr.take().unwrap(), sink, |printed| {
            &mut printed.stderr
        }));
        Self {
            what,
            stdin: child.stdin.take(),
            child,
            printed,
        }
    }

    pub async fn write(&mut self, input: &str) {
        self.stdin
            .as_mut()
            .unwrap()
            .write_all(input.as_bytes())
            .await
            .unwrap();
    }

    /// Waits for a whole line that contains `part`, on stdout or stderr, and returns the first such.
    pub async fn wait_for_line(&mut self, part: &str) -> String {
        let find = |printed: &Printed| {
            [&printed.stdout, &printed.stderr]
                .into_iter()
                .find_map(|bytes| {
                    let text = String::from_utf8_lossy(bytes);
                    let line = text
                        .split_inclusive('\n')
                        .find(|line| line.ends_with('\n') && line.contains(part))?;
                    Some(line.trim_end().to_owned())
                })
        };
        let _ = tokio::time::timeout(
            WAIT_TIMEOUT,
            self.printed.wait_for(|printed| find(printed).is_some()),
        )
        .await;
        let printed = self.printed.borrow();
        find(&printed).unwrap_or_else(|| {
            panic!(
                "{} never printed `{part}`, only:\n{}",
                self.what,
                printed.both()
            )
        })
    }

    pub fn pid(&self) -> i32 {
        self.child.id().expect("it still runs") as i32
    }

    /// Ctrl-C.
    pub async fn interrupt(self) -> Finished {
        signal(self.pid(), Signal::SIGINT);
        self.finish().await
    }

    /// Closes its input, and waits for its exit.
    pub async fn finish(mut self) -> Finished {
        self.stdin = None;
        let ending = async {
            while self.printed.changed().await.is_ok() {}
            self.child.wait().await.unwrap()
        };
        let status = tokio::time::timeout(WAIT_TIMEOUT, ending).await;
        let printed = self.printed.borrow();
        let status = status.unwrap_or_else(|_| {
            panic!("{} did not end. It printed:\n{}", self.what, printed.both())
        });
        let [stdout, stderr] = [&printed.stdout, &printed.stderr]
            .map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        Finished {
            what: self.what.clone(),
            code: status.code(),
            stdout,
            stderr,
        }
    }
}

impl Drop for Running {
    /// The command may be a server, such as `belay up`, whose log goes to this pipe.
    fn drop(&mut self) {
        if !std::thread::panicking() {
            let log = String::from_utf8_lossy(&self.printed.borrow().stderr).into_owned();
            dispatch_check::assert_no_repairs(&log);
        }
    }
}

async fn collect(
    mut pipe: impl AsyncRead + Unpin,
    sink: watch::Sender<Printed>,
    side: fn(&mut Printed) -> &mut Vec<u8>,
) {
    let mut buffer = vec![0; 64 * 1024];
    while let Ok(count @ 1..) = pipe.read(&mut buffer).await {
        sink.send_modify(|printed| side(printed).extend_from_slice(&buffer[..count]));
    }
}

#[derive(Debug)]
pub struct Finished {
    what: String,
    /// None if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    #[track_caller]
    pub fn expect_exit_code(self, code: i32) -> Self {
        let Self {
            what,
            code: found,
            stdout,
            stderr,
        } = &self;
        assert!(
            *found == Some(code),
            "{what} should exit with {code}, not {found:?}:\n{stdout}{stderr}"
        );
        self
    }

    /// Asserts exit code 0, and returns stdout.
    #[track_caller]
    pub fn ok(self) -> String {
        self.expect_exit_code(0).stdout
    }

    /// Asserts exit code 1, and returns stderr.
    #[track_caller]
    pub fn failed(self) -> String {
        self.expect_exit_code(1).stderr
    }

    /// Asserts exit code 0, and returns stdout as JSON.
    #[track_caller]
    pub fn json(self) -> Value {
        let stdout = self.ok();
        serde_json::from_str(&stdout)
            .unwrap_or_else(|error| panic!("stdout is not JSON ({error}):\n{stdout}"))
    }
}
