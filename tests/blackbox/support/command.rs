//! Runs commands to completion, or watches their output while they run.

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
struct Output {
    stdout: Vec<u8>,
    stderr: Vec<u8>,
}

impl Output {
    fn combined(&self) -> String {
        format!(
            "{}{}",
            String::from_utf8_lossy(&self.stdout),
            String::from_utf8_lossy(&self.stderr)
        )
    }
}

pub struct Running {
    description: String,
    child: Child,
    stdin: Option<ChildStdin>,
    /// The channel closes when both pipes have closed.
    output: watch::Receiver<Output>,
}

impl Running {
    pub fn start(command: Command) -> Self {
        let description = format!(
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
            .unwrap_or_else(|error| panic!("cannot start {description}: {error}"));
        let (sender, output) = watch::channel(Output::default());
        tokio::spawn(collect(
            child.stdout.take().unwrap(),
            sender.clone(),
            |output| &mut output.stdout,
        ));
        tokio::spawn(collect(child.stderr.take().unwrap(), sender, |output| {
            &mut output.stderr
        }));
        Self {
            description,
            stdin: child.stdin.take(),
            child,
            output,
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

    /// Returns the first complete line on stdout or stderr that contains `part`, and waits for one
    /// if necessary.
    pub async fn wait_for_line(&mut self, part: &str) -> String {
        let find = |output: &Output| {
            [&output.stdout, &output.stderr]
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
            self.output.wait_for(|output| find(output).is_some()),
        )
        .await;
        let output = self.output.borrow();
        find(&output).unwrap_or_else(|| {
            panic!(
                "{} never printed `{part}`, only:\n{}",
                self.description,
                output.combined()
            )
        })
    }

    pub fn pid(&self) -> i32 {
        self.child.id().expect("the process is still running") as i32
    }

    /// Sends SIGINT, as Ctrl-C does, and waits for the exit.
    pub async fn interrupt(self) -> Finished {
        signal(self.pid(), Signal::SIGINT);
        self.finish().await
    }

    /// Closes stdin, and waits for the exit.
    pub async fn finish(mut self) -> Finished {
        self.stdin = None;
        let exiting = async {
            while self.output.changed().await.is_ok() {}
            self.child.wait().await.unwrap()
        };
        let status = tokio::time::timeout(WAIT_TIMEOUT, exiting).await;
        let output = self.output.borrow();
        let status = status.unwrap_or_else(|_| {
            panic!(
                "{} did not end. It printed:\n{}",
                self.description,
                output.combined()
            )
        });
        let [stdout, stderr] = [&output.stdout, &output.stderr]
            .map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        Finished {
            description: self.description.clone(),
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
            let log = String::from_utf8_lossy(&self.output.borrow().stderr).into_owned();
            dispatch_check::assert_no_repairs(&log);
        }
    }
}

async fn collect(
    mut pipe: impl AsyncRead + Unpin,
    sender: watch::Sender<Output>,
    select_buffer: fn(&mut Output) -> &mut Vec<u8>,
) {
    let mut buffer = vec![0; 64 * 1024];
    while let Ok(count @ 1..) = pipe.read(&mut buffer).await {
        sender.send_modify(|output| select_buffer(output).extend_from_slice(&buffer[..count]));
    }
}

#[derive(Debug)]
pub struct Finished {
    description: String,
    /// `None` if a signal ended the process.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    #[track_caller]
    pub fn expect_exit_code(self, code: i32) -> Self {
        let Self {
            description,
            code: found,
            stdout,
            stderr,
        } = &self;
        assert!(
            *found == Some(code),
            "{description} should exit with {code}, not {found:?}:\n{stdout}{stderr}"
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
