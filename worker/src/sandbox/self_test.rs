//! The self-test, which must pass before a worker offers its sandbox. A confined probe must fail to
//! read a file, to write one and to connect to a port.

use std::ffi::OsString;
use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};

use super::handle::{self, PROGRAM};
use super::{COMMAND, Mode, Mount, Policy, Sandbox, SandboxConfig};

pub const ACTION: &str = "probe";

const TIMEOUT: Duration = Duration::from_secs(20);
/// How soon a change to the machine that mends a failure is noticed.
const RETRY_INTERVAL: Duration = Duration::from_secs(30);

#[derive(Clone, PartialEq)]
pub struct Problem {
    pub cause: String,
    pub remedy: String,
}

impl std::fmt::Display for Problem {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            formatter,
            "{}. {}",
            self.cause.trim_end_matches('.'),
            self.remedy
        )
    }
}

/// The path of the program that creates sandboxes, if the test has passed.
pub type Outcome = Result<PathBuf, Problem>;

/// Keeps the last outcome, until something that it depends on changes.
#[derive(Default)]
pub struct SelfTest(Option<Completed>);

struct Completed {
    config: SandboxConfig,
    program: Option<PathBuf>,
    at: Instant,
    outcome: Outcome,
}

impl SelfTest {
    pub fn outcome(&mut self, belay: &Path, config: &SandboxConfig) -> Outcome {
        let program = handle::find_program();
        if let Some(last) = &self.0
            && last.config == *config
            && last.program == program
            && (last.outcome.is_ok() || last.at.elapsed() < RETRY_INTERVAL)
        {
            return last.outcome.clone();
        }
        let outcome = run(belay, config, program.clone());
        self.0 = Some(Completed {
            config: config.clone(),
            program,
            at: Instant::now(),
            outcome: outcome.clone(),
        });
        outcome
    }
}

fn run(belay: &Path, config: &SandboxConfig, program: Option<PathBuf>) -> Outcome {
    if config.mode == Mode::Off {
        return Err(Problem {
            cause: "worker.toml turns the sandbox off".to_owned(),
            remedy: "Set `mode = \"available\"` under [sandbox] there.".to_owned(),
        });
    }
    let Some(program) = program else {
        return Err(Problem {
            cause: format!("`{PROGRAM}` is not on the worker's PATH"),
            remedy: handle::remedy(None),
        });
    };
    let (sender, receiver) = mpsc::channel();
    let inputs = (program.clone(), belay.to_owned(), config.clone());
    std::thread::spawn(move || sender.send(confine_probe(&inputs.0, &inputs.1, &inputs.2)));
    let Err(error) = receiver
        .recv_timeout(TIMEOUT)
        .context("it did not end")
        .flatten()
    else {
        return Ok(program);
    };
    let is_from_config = *config != SandboxConfig::default()
        && run(belay, &SandboxConfig::default(), Some(program.clone())).is_ok();
    Err(Problem {
        cause: format!("The sandbox failed its self-test: {error:#}"),
        remedy: if is_from_config {
            "Correct [sandbox] in worker.toml, since the test passes without those settings."
                .to_owned()
        } else {
            handle::remedy(Some(&program))
        },
    })
}

fn confine_probe(program: &Path, belay: &Path, config: &SandboxConfig) -> anyhow::Result<()> {
    let root = tempfile::tempdir().context("cannot create a temporary folder")?;
    let root = root.path().canonicalize()?;
    let home = Mount {
        source: root.join("private-home"),
        target: root.join("home"),
        writable: true,
    };
    let secret = home.target.join("secret");
    let read_only = root.join("read-only");
    fs::create_dir(&home.target)?;
    fs::create_dir(&read_only)?;
    fs::write(&secret, "secret")?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;

    let name = format!("self-test-{}", std::process::id());
    let mut policy = Policy::new(belay, config, home, &root, &name)?;
    policy.mounts.push(Mount::read_only(&read_only));
    let (sandbox, _) = Sandbox::start(program, &policy, &[])?;
    let mut command = Command::new(belay);
    command
        .args([COMMAND, ACTION])
        .arg(secret)
        .arg(read_only.join("written"))
        .arg(listener.local_addr()?.to_string());
    let mut output = tempfile::tempfile_in(&root)?;
    let input = File::open("/dev/null")?;
    let probe = sandbox.spawn(
        &mut command,
        [input.as_fd(), output.as_fd(), output.as_fd()],
    )?;
    let status = probe.wait();
    let report = handle::read_from_start(&mut output)?;
    ensure!(status.success(), "{} ({status})", report.trim());
    Ok(())
}

/// `belay sandbox probe FILE_TO_READ FILE_TO_WRITE ADDRESS`, which runs inside.
pub(super) fn probe(targets: &[OsString]) -> anyhow::Result<()> {
    let [secret, read_only, address] = targets else {
        bail!("the probe takes two files and an address");
    };
    fs::write(std::env::temp_dir().join("written"), "")
        .context("the probe cannot write to its own folder")?;
    ensure!(
        fs::read(secret).is_err(),
        "the probe could read a hidden file"
    );
    ensure!(
        fs::write(read_only, "").is_err(),
        "the probe could write to a read-only folder"
    );
    let address = address.to_string_lossy();
    ensure!(
        TcpStream::connect(&*address).is_err(),
        "the probe could connect to a port outside"
    );
    Ok(())
}
