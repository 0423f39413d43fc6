//! Diagnoses what a worker would encounter in this process's environment. It changes nothing, and
//! does not disturb a running worker.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, bail};
use belay_protocol::VERSION;
use belay_protocol::time::Time;
use belay_protocol::worker::activity::Kind;
use belay_protocol::worker::{CheckReply, Ended, PROTOCOL, ended::Outcome, run_event::Payload};
use futures_util::future::join_all;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde::Serialize;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};

use crate::adapters::{Adapter, Effect, Exit, LaunchContext, Step};
use crate::config::Config;
use crate::credential::{self, Credential};
use crate::data_dir::{DataDir, Durability, write_private};
use crate::dial::{Address, ConnectError, Rejection};
use crate::runtime_probes::PROBE_TIMEOUT;
use crate::runtimes::RuntimeCatalog;
use crate::sandbox::Mode;
use crate::sandbox::self_test::SelfTest;
use crate::{environment, worker_state};

/// Beyond this, a worker's timestamps visibly disagree with the server's.
const CLOCK_TOLERANCE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Ok,
    Warning,
    Failed,
}

#[derive(Serialize)]
pub struct Finding {
    pub check: String,
    pub verdict: Verdict,
    pub detail: String,
    pub remedy: Option<String>,
}

impl Finding {
    pub fn ok(check: &str, detail: impl Into<String>) -> Self {
        Self {
            check: check.to_owned(),
            verdict: Verdict::Ok,
            detail: detail.into(),
            remedy: None,
        }
    }

    pub fn warning(check: &str, detail: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self {
            verdict: Verdict::Warning,
            remedy: Some(remedy.into()),
            ..Self::ok(check, detail)
        }
    }

    pub fn failed(check: &str, detail: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self {
            verdict: Verdict::Failed,
            ..Self::warning(check, detail, remedy)
        }
    }
}

/// Checks the connection to the server that the data folder is enrolled with.
pub async fn link(data_path: &Path) -> Vec<Finding> {
    let load = || {
        let credential = credential::load(&DataDir::new(data_path)?)?;
        anyhow::Ok((credential.url.parse::<Address>()?, credential))
    };
    match load() {
        Ok((address, credential)) => check_server(&address, &credential).await,
        Err(error) => vec![Finding::failed(
            "connection",
            format!("{error:#}"),
            ENROLL_AGAIN_ADVICE,
        )],
    }
}

const ENROLL_AGAIN_ADVICE: &str =
    "Make a token with `belay worker token`, and run `belay worker join` here.";

async fn check_server(address: &Address, credential: &Credential) -> Vec<Finding> {
    let proxy = match address.proxy() {
        Some(proxy) => format!("through {}", proxy.uri()),
        None => "none is used".to_owned(),
    };
    let mut findings = vec![Finding::ok("proxy", proxy)];
    let server = match credential.check().await {
        Ok(server) => server,
        Err(error) => {
            let failure = diagnose_connection_error(&error);
            if failure.check == "proxy" {
                findings.clear();
            }
            findings.push(failure);
            return findings;
        }
    };
    let trust = if address.is_secure() {
        "trusted"
    } else {
        "none is needed on loopback"
    };
    findings.push(Finding::ok("certificate", trust));
    findings.push(Finding::ok(
        "connection",
        format!("{address} knows this machine as {}", credential.name),
    ));
    findings.push(check_version(&server));
    findings.push(check_clock(Time::from_millis(server.now)));
    findings
}

fn diagnose_connection_error(error: &anyhow::Error) -> Finding {
    let (check, remedy) = match error.downcast_ref::<ConnectError>() {
        Some(ConnectError::Proxy(_)) => (
            "proxy",
            "Correct HTTPS_PROXY (http://user:password@host:port), or list the server in NO_PROXY.",
        ),
        Some(ConnectError::Certificate(_)) => (
            "certificate",
            "If a proxy terminates TLS, renew its certificate, or name its authority in \
             SSL_CERT_FILE. If the server has lost its data folder, join it again.",
        ),
        None if error.downcast_ref::<Rejection>().is_some() => ("connection", ENROLL_AGAIN_ADVICE),
        None => (
            "connection",
            "Check that the server is running, that its --listen and the firewall let this machine \
             in, and that any reverse proxy passes gRPC. If the server has moved, run \
             `belay worker set-url URL`.",
        ),
    };
    Finding::failed(check, format!("{error:#}"), remedy)
}

fn check_version(server: &CheckReply) -> Finding {
    let versions = format!(
        "this is release {VERSION}, and the server is {}",
        server.version
    );
    if server.protocol != PROTOCOL {
        let older = if server.protocol < PROTOCOL {
            "the server"
        } else {
            "this machine"
        };
        Finding::failed(
            "version",
            format!("{versions}; they cannot work together"),
            format!("Upgrade {older}."),
        )
    } else if server.version != VERSION {
        Finding::warning(
            "version",
            versions,
            "They work together. Upgrade the older one at any time.",
        )
    } else {
        Finding::ok("version", format!("{VERSION}, like the server"))
    }
}

fn check_clock(server_time: Time) -> Finding {
    let now = Time::now();
    let (gap, direction) = if now > server_time {
        (now.since(server_time), "ahead of")
    } else {
        (server_time.since(now), "behind")
    };
    if gap <= CLOCK_TOLERANCE {
        return Finding::ok("clock", "agrees with the server's");
    }
    Finding::warning(
        "clock",
        format!("{:.0} s {direction} the server's", gap.as_secs_f64()),
        "Turn on time synchronisation on both machines, such as with `timedatectl \
         set-ntp true`.",
    )
}

/// Checks git, the sandbox and each runtime.
pub async fn programs(data_path: &Path) -> anyhow::Result<Vec<Finding>> {
    let data_dir = DataDir::new(data_path)?;
    let config = Config::load(&data_dir.config_file())?;
    let sandbox = SelfTest::default().outcome(&worker_state::current_binary()?, &config.sandbox);
    let catalog = RuntimeCatalog::scan(config, &data_dir, sandbox);
    let mut findings = vec![check_git(&catalog.config).await, check_sandbox(&catalog)];
    findings.extend(join_all(catalog.names().map(|name| check_runtime(&catalog, name))).await);
    if catalog.names().next().is_none() {
        let remedy = "Install Claude Code, Codex, opencode, Gemini CLI or Qwen Code, or name a \
             program in worker.toml.";
        findings.push(Finding::warning(
            "runtimes",
            "no agent CLI is on the PATH",
            remedy,
        ));
    }
    Ok(findings)
}

fn check_sandbox(catalog: &RuntimeCatalog) -> Finding {
    const CHECK: &str = "sandbox";
    let problem = match &catalog.sandbox {
        Ok(program) => {
            return Finding::ok(CHECK, format!("{} passes the self-test", program.display()));
        }
        Err(problem) => problem,
    };
    let cause = problem.cause.trim_end_matches('.');
    match catalog.config.sandbox.mode {
        Mode::Off => Finding::ok(CHECK, cause),
        Mode::Available => Finding::warning(
            CHECK,
            format!("{cause}, so `auto` agents cannot work here"),
            &problem.remedy,
        ),
        Mode::Required => Finding::failed(
            CHECK,
            format!("{cause}, so nothing can run here"),
            &problem.remedy,
        ),
    }
}

async fn check_git(config: &Config) -> Finding {
    const REMEDY: &str = "Install git. Without it, agents here cannot work on a project that has a \
         repository.";
    match Command::new("git")
        .arg("--version")
        .env_clear()
        .envs(environment::for_workspace_helper(config))
        .output()
        .await
    {
        Ok(git) if git.status.success() => {
            Finding::ok("git", String::from_utf8_lossy(&git.stdout).trim())
        }
        Ok(git) => Finding::warning("git", String::from_utf8_lossy(&git.stderr).trim(), REMEDY),
        Err(error) => Finding::warning("git", format!("git does not start: {error}"), REMEDY),
    }
}

async fn check_runtime(catalog: &RuntimeCatalog, name: &str) -> Finding {
    let check = format!("runtime {name}");
    let mut warnings = Vec::new();
    match probe_runtime(catalog, name, &mut warnings).await {
        Ok(detail) if warnings.is_empty() => Finding::ok(&check, detail),
        Ok(detail) => Finding::warning(
            &check,
            format!("{detail}, but warns: {}", warnings.join(" ")),
            "Correct what the CLI names. If it needs user namespaces, allow them to bubblewrap, as \
             for Belay's own sandbox.",
        ),
        Err(error) => Finding::failed(
            &check,
            format!("{error:#}"),
            "Make it start in your shell, or correct its `command` in worker.toml. If the worker is \
             a service, run `belay service install` again from that shell.",
        ),
    }
}

/// Runs the same handshake that starts an agent, but without a supervisor.
async fn probe_runtime(
    catalog: &RuntimeCatalog,
    name: &str,
    warnings: &mut Vec<String>,
) -> anyhow::Result<String> {
    let runtime = &catalog.get_usable(name)?.config;
    let program = &runtime.command[0];
    let scratch = tempfile::tempdir()?;
    let folder = tempfile::tempdir()?;
    let belay = worker_state::current_binary()?;
    let env = environment::for_runtime(&catalog.config, runtime);
    crate::runtime_versions::check(runtime, &env).await?;
    let context = LaunchContext {
        command: &runtime.command,
        belay: &belay,
        folder: folder.path(),
        scratch: scratch.path(),
        env: &env,
    };
    let Some(spec) = runtime.kind.probe_spec(&context) else {
        return Ok(format!(
            "{program} exists; a command runtime is not started until it has work"
        ));
    };
    for (path, text) in &spec.files {
        write_private(path, text.as_bytes(), Durability::Crash)?;
    }
    let mut command = Command::new(&spec.argv[0]);
    command
        .args(&spec.argv[1..])
        .env_clear()
        .envs(&env)
        .envs(&spec.env)
        .current_dir(folder.path())
        .process_group(0);
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command
        .spawn()
        .with_context(|| format!("{program} does not start"))?;
    let handshake = drive_adapter(&mut child, spec.adapter, warnings);
    let ended = tokio::time::timeout(PROBE_TIMEOUT, handshake).await;
    if let Some(group) = child.id() {
        let _ = killpg(Pid::from_raw(group.cast_signed()), Signal::SIGKILL);
    }
    match ended
        .with_context(|| {
            format!(
                "{program} did not answer within {} s",
                PROBE_TIMEOUT.as_secs()
            )
        })??
        .outcome
    {
        Some(Outcome::Succeeded(_)) => Ok(format!("{program} starts and answers")),
        Some(Outcome::Failed(failure)) => bail!("{program} does not start: {}", failure.message),
        _ => bail!("{program} ended without an answer"),
    }
}

async fn drive_adapter(
    child: &mut Child,
    mut adapter: Adapter,
    warnings: &mut Vec<String>,
) -> anyhow::Result<Ended> {
    use std::os::unix::process::ExitStatusExt;

    let mut stdin = child.stdin.take();
    let mut stdout =
        BufReader::new(child.stdout.take().context("the process has no stdout")?).split(b'\n');
    let mut stderr =
        BufReader::new(child.stderr.take().context("the process has no stderr")?).split(b'\n');
    let mut effects = Vec::new();
    adapter.step(Step::Started, &mut effects);
    loop {
        for effect in std::mem::take(&mut effects) {
            match (effect, &mut stdin) {
                // Ignore write errors: the output and exit of a program that closed stdin explain
                // more.
                (Effect::Write(bytes), Some(pipe)) => {
                    let _ = pipe.write_all(&bytes).await;
                }
                (Effect::CloseStdin, pipe) => *pipe = None,
                (Effect::Event(Payload::Ended(ended)), _) => return Ok(ended),
                (Effect::Event(Payload::Activity(entry)), _) if entry.kind() == Kind::Error => {
                    warnings.push(entry.text)
                }
                _ => {}
            }
        }
        let (line, stderr) = tokio::select! {
            biased;
            Ok(Some(line)) = stdout.next_segment() => (line, false),
            Ok(Some(line)) = stderr.next_segment() => (line, true),
            status = child.wait() => {
                let status = status?;
                let exit = match status.code() { Some(code) => Exit::Code(code), None => Exit::Signal(status.signal().unwrap_or_default()) };
                adapter.step(Step::Exited(exit), &mut effects);
                continue;
            }
        };
        adapter.step(
            Step::Line {
                bytes: &line,
                stderr,
                truncated: false,
            },
            &mut effects,
        );
    }
}
