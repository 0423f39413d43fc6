//! Examines what a worker would meet in this process's environment. It changes nothing, and disturbs no running worker.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, bail};
use belay_protocol::VERSION;
use belay_protocol::time::Time;
use belay_protocol::worker::{Ended, PROTOCOL, ended::How, run_event::What};
use futures_util::future::join_all;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde::Serialize;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};

use crate::adapters::{Adapter, Effect, Exit, Setting, Step};
use crate::config::Config;
use crate::credential::{self, Credential};
use crate::dial::{Address, Obstacle, Refusal};
use crate::home::{Durability, Home, write_private};
use crate::probes::PROBE_TIMEOUT;
use crate::runtimes::Catalog;
use crate::{environment, machine};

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
        Self { check: check.to_owned(), verdict: Verdict::Ok, detail: detail.into(), remedy: None }
    }

    pub fn warning(check: &str, detail: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { verdict: Verdict::Warning, remedy: Some(remedy.into()), ..Self::ok(check, detail) }
    }

    pub fn failed(check: &str, detail: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { verdict: Verdict::Failed, ..Self::warning(check, detail, remedy) }
    }
}

/// The way to the server that `data_dir` has joined.
pub async fn link(data_dir: &Path) -> Vec<Finding> {
    let load = || {
        let credential = credential::load(&Home::at(data_dir)?)?;
        anyhow::Ok((credential.url.parse::<Address>()?, credential))
    };
    match load() {
        Ok((address, credential)) => reach(&address, &credential).await,
        Err(error) => vec![Finding::failed("connection", format!("{error:#}"), JOIN_AGAIN)],
    }
}

const JOIN_AGAIN: &str = "Make a token with `belay worker token`, and run `belay worker join` here.";

async fn reach(address: &Address, credential: &Credential) -> Vec<Finding> {
    let proxy = address.proxy().map_or_else(|| "none is used".to_owned(), |proxy| format!("through {}", proxy.uri()));
    let mut findings = vec![Finding::ok("proxy", proxy)];
    let server = match credential.check().await {
        Ok(server) => server,
        Err(error) => {
            let refused = error.downcast_ref::<Refusal>().is_some();
            let (check, remedy) = match error.downcast_ref::<Obstacle>() {
                Some(Obstacle::Proxy(_)) => {
                    findings.clear();
                    ("proxy", "Correct HTTPS_PROXY (http://user:password@host:port), or list the server in NO_PROXY.")
                }
                Some(Obstacle::Certificate(_)) => (
                    "certificate",
                    "If a proxy ends TLS, renew its certificate, or name its authority in SSL_CERT_FILE. If the server \
                     has lost its data folder, join it again.",
                ),
                None if refused => ("connection", JOIN_AGAIN),
                None => (
                    "connection",
                    "See that the server runs, that its --listen and the firewall let this machine in, and that a \
                     reverse proxy passes gRPC. If it has moved, run `belay worker set-url URL`.",
                ),
            };
            findings.push(Finding::failed(check, format!("{error:#}"), remedy));
            return findings;
        }
    };
    let (here, there) = (Time::now(), Time::from_millis(server.now));
    let trust = if address.is_secure() { "trusted" } else { "none is needed on loopback" };
    findings.push(Finding::ok("certificate", trust));
    findings.push(Finding::ok("connection", format!("{address} knows this machine as {}", credential.name)));

    let versions = format!("this is release {VERSION}, and the server is {}", server.version);
    findings.push(if server.protocol != PROTOCOL {
        let older = if server.protocol < PROTOCOL { "the server" } else { "this machine" };
        Finding::failed("version", format!("{versions}; they cannot work together"), format!("Upgrade {older}."))
    } else if server.version != VERSION {
        Finding::warning("version", versions, "They work together. Upgrade the older one when it suits you.")
    } else {
        Finding::ok("version", format!("{VERSION}, like the server"))
    });

    let (gap, side) = if here > there { (here.since(there), "ahead of") } else { (there.since(here), "behind") };
    findings.push(match gap > CLOCK_TOLERANCE {
        true => Finding::warning(
            "clock",
            format!("{:.0} s {side} the server's", gap.as_secs_f64()),
            "Turn on time synchronisation on both machines, such as with `timedatectl set-ntp true`.",
        ),
        false => Finding::ok("clock", "agrees with the server's"),
    });
    findings
}

/// git, and each runtime.
pub async fn programs(data_dir: &Path) -> anyhow::Result<Vec<Finding>> {
    let home = Home::at(data_dir)?;
    let catalog = Catalog::survey(Config::load(&home.config())?, &home);
    let mut findings = vec![git(&catalog.config).await];
    findings.extend(join_all(catalog.names().map(|name| runtime(&catalog, name))).await);
    if catalog.names().next().is_none() {
        let remedy = "Install Claude Code, Codex or opencode, or name a program in worker.toml.";
        findings.push(Finding::warning("runtimes", "no agent CLI is on the PATH", remedy));
    }
    Ok(findings)
}

async fn git(config: &Config) -> Finding {
    const REMEDY: &str = "Install git. Without it, agents here cannot work on a project that has a repository.";
    match Command::new("git").arg("--version").env_clear().envs(environment::of_machine(config)).output().await {
        Ok(git) if git.status.success() => Finding::ok("git", String::from_utf8_lossy(&git.stdout).trim()),
        Ok(git) => Finding::warning("git", String::from_utf8_lossy(&git.stderr).trim(), REMEDY),
        Err(error) => Finding::warning("git", format!("it does not start: {error}"), REMEDY),
    }
}

async fn runtime(catalog: &Catalog, name: &str) -> Finding {
    let check = format!("runtime {name}");
    match probe(catalog, name).await {
        Ok(detail) => Finding::ok(&check, detail),
        Err(error) => Finding::failed(
            &check,
            format!("{error:#}"),
            "Make it start in your shell, or correct its `command` in worker.toml. If the worker is a service, run \
             `belay service install` again from that shell.",
        ),
    }
}

/// The same handshake that starts an agent, with no supervisor in between.
async fn probe(catalog: &Catalog, name: &str) -> anyhow::Result<String> {
    let runtime = &catalog.usable(name)?.config;
    let program = &runtime.command[0];
    let (scratch, folder) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let (belay, env) = (machine::own_program()?, environment::of_runtime(&catalog.config, runtime));
    let setting =
        Setting { command: &runtime.command, belay: &belay, folder: folder.path(), scratch: scratch.path(), env: &env };
    let Some(plan) = runtime.kind.probe(&setting) else {
        return Ok(format!("{program} is there; a command is started only for work"));
    };
    for (path, text) in &plan.files {
        write_private(path, text.as_bytes(), Durability::Crash)?;
    }
    let mut command = Command::new(&plan.argv[0]);
    command.args(&plan.argv[1..]).env_clear().envs(&env).envs(&plan.env).current_dir(folder.path()).process_group(0);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().with_context(|| format!("{program} does not start"))?;
    let ended = tokio::time::timeout(PROBE_TIMEOUT, converse(&mut child, plan.adapter)).await;
    if let Some(group) = child.id() {
        let _ = killpg(Pid::from_raw(group.cast_signed()), Signal::SIGKILL);
    }
    match ended.with_context(|| format!("{program} did not answer within {} s", PROBE_TIMEOUT.as_secs()))??.how {
        Some(How::Succeeded(_)) => Ok(format!("{program} starts and answers")),
        Some(How::Failed(failure)) => bail!("{program} does not start: {}", failure.message),
        _ => bail!("{program} ended without an answer"),
    }
}

async fn converse(child: &mut Child, mut adapter: Adapter) -> anyhow::Result<Ended> {
    use std::os::unix::process::ExitStatusExt;

    let mut stdin = child.stdin.take();
    let mut stdout = BufReader::new(child.stdout.take().context("it has no stdout")?).split(b'\n');
    let mut stderr = BufReader::new(child.stderr.take().context("it has no stderr")?).split(b'\n');
    let mut effects = Vec::new();
    adapter.step(Step::Started, &mut effects);
    loop {
        for effect in std::mem::take(&mut effects) {
            match (effect, &mut stdin) {
                // A program that has closed its input is about to say why.
                (Effect::Write(bytes), Some(pipe)) => drop(pipe.write_all(&bytes).await),
                (Effect::CloseStdin, pipe) => *pipe = None,
                (Effect::Event(What::Ended(ended)), _) => return Ok(ended),
                _ => {}
            }
        }
        let (line, stderr) = tokio::select! {
            biased;
            Ok(Some(line)) = stdout.next_segment() => (line, false),
            Ok(Some(line)) = stderr.next_segment() => (line, true),
            status = child.wait() => {
                let status = status?;
                let exit = status.code().map_or_else(|| Exit::Signal(status.signal().unwrap_or_default()), Exit::Code);
                adapter.step(Step::Exited(exit), &mut effects);
                continue;
            }
        };
        adapter.step(Step::Line { bytes: &line, stderr, cut: false }, &mut effects);
    }
}
