//! `belay doctor`: checks this machine's setup, and suggests a fix for each problem.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use belay_protocol::api::{GetMe, NoInput};
use belay_protocol::disk::DiskSpace;
use belay_protocol::errors::Code;
use belay_server::{Config, integrity};
use belay_worker::doctor::{self, Finding, Verdict};
use indicatif::HumanBytes;
use serde_json::{Value, json};

use crate::args::config::ServerConfigArgs;
use crate::client::{Client, Credentials};
use crate::context::Context;
use crate::local::DataDir;
use crate::output::single_line;
use crate::service::{ServiceRole, environment, has_server_database};

const BLOB_CHECK_TIME: Duration = Duration::from_secs(10);
const MAX_NAMED_BLOBS: usize = 5;

#[derive(clap::Args)]
pub struct DoctorArgs {
    /// Check this shell's environment, even if a service is installed
    #[arg(long)]
    here: bool,
    /// Name of the service whose environment this process runs in
    #[arg(long, hide = true)]
    in_service: Option<String>,
    #[command(flatten, next_help_heading = "Server settings")]
    server_config: ServerConfigArgs,
}

impl DoctorArgs {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        let folder = ctx.data_dir.path()?;
        if !self.here
            && self.in_service.is_none()
            && let Some(role) = ServiceRole::find_installed(&folder)
        {
            return exec_in_service_environment(role, &folder);
        }

        let findings = self.run_checks(&ctx.data_dir, &folder).await?;
        ctx.print(&json!({ "findings": findings }), |_| {
            render_findings(&findings)
        });
        let failed = findings
            .iter()
            .filter(|finding| finding.verdict == Verdict::Failed)
            .count();
        ensure!(failed == 0, "{failed} of {} checks failed.", findings.len());
        Ok(())
    }

    async fn run_checks(&self, data_dir: &DataDir, folder: &Path) -> Result<Vec<Finding>> {
        let environment = match &self.in_service {
            Some(service) => format!("from the service {service}"),
            None => "from this shell".to_owned(),
        };
        let mut findings = vec![Finding::ok("environment", environment)];

        let (server_config, worker_config) = match self.load_configs(data_dir, folder) {
            Ok(configs) => configs,
            Err(error) => {
                let fix = "Correct that line. The manual's configuration page lists every key.";
                findings.push(Finding::failed("configuration", format!("{error:#}"), fix));
                return Ok(findings);
            }
        };
        findings.push(Finding::ok(
            "configuration",
            format!("valid, in {}", folder.display()),
        ));

        let worker_min_free_mib = serde_json::from_value(worker_config["min_free_mib"].clone())?;
        findings.push(check_disk(
            folder,
            server_config.min_free_mib.max(worker_min_free_mib),
        ));

        let has_server = has_server_database(folder) || integrity::has_server(folder);
        let has_worker = belay_worker::is_joined(folder);
        if has_server {
            findings.extend(check_server(data_dir, &server_config).await?);
        }
        if has_worker {
            let start_command = if has_server { "up" } else { "worker run" };
            findings.push(check_running(data_dir, "worker", start_command)?);
            // A local worker gets its server's address at each start, so the saved address means
            // nothing while that server is stopped.
            if !has_server || data_dir.running_server()?.is_some() {
                findings.extend(doctor::link(folder).await);
            }
        }
        if has_worker || !has_server {
            findings.extend(doctor::programs(folder).await?);
        }
        Ok(findings)
    }

    /// Returns the server's configuration and the worker's.
    fn load_configs(&self, data_dir: &DataDir, folder: &Path) -> Result<(Config, Value)> {
        let server = self.server_config.load(data_dir)?;
        let worker = json!(belay_worker::configuration(folder)?);
        Ok((server, worker))
    }
}

/// Replaces this process with the same command in the service's environment. Returns only on error.
fn exec_in_service_environment(role: ServiceRole, folder: &Path) -> Result<()> {
    let variables = environment::read(&role.environment_file(folder))?;
    let error = environment::belay_command(&variables, folder)?
        .args(std::env::args_os().skip(1))
        .args(["--in-service", role.service_name()])
        .exec();
    Err(error).context("Cannot start Belay in the service's environment")
}

/// `component` is `server` or `worker`.
fn check_running(data_dir: &DataDir, component: &str, start_command: &str) -> Result<Finding> {
    if data_dir.is_locked(&format!("{component}.lock"))? {
        return Ok(Finding::ok(component, "running"));
    }
    let flag = data_dir.flag_suffix();
    let fix = format!(
        "Start it with `belay {start_command}{flag}`, or as a service with \
         `belay service install{flag}`."
    );
    Ok(Finding::failed(component, "not running", fix))
}

async fn check_server(data_dir: &DataDir, config: &Config) -> Result<Vec<Finding>> {
    let start_command = if belay_worker::is_joined(&config.data_dir) {
        "up"
    } else {
        "server"
    };
    let mut findings = vec![check_running(data_dir, "server", start_command)?];
    findings.extend(check_storage(config));
    if let Err(error) = belay_server::check_certificate(&config.tls) {
        let fix = "Configure the full certificate chain and its key, as PEM files that the \
                   server's user can read.";
        findings.push(Finding::failed("tls", format!("{error:#}"), fix));
    }
    if let Some(server) = data_dir.running_server()?
        && let Some(url) = server.public_url
    {
        // A certificate that the operator supplied is verified as a browser would verify it.
        let is_self_signed = config.tls.certificate.is_none();
        let fingerprint = is_self_signed.then_some(server.fingerprint);
        findings.push(check_public_url(&url, fingerprint).await);
    }
    Ok(findings)
}

/// Checks the database and, if it is intact, the blobs that it lists.
fn check_storage(config: &Config) -> Vec<Finding> {
    let unreadable = |check: &str, error: anyhow::Error| {
        let fix = "Run `belay doctor` as the owner of the data folder.";
        Finding::failed(check, format!("cannot be checked: {error:#}"), fix)
    };
    match integrity::check_database(&config.data_dir) {
        Ok(None) => vec![
            Finding::ok("database", "intact"),
            check_blobs(config).unwrap_or_else(|error| unreadable("blobs", error)),
        ],
        Ok(Some(problem)) => {
            let fix = integrity::how_to_restore_database(config);
            vec![Finding::failed("database", problem, fix)]
        }
        Err(error) => vec![unreadable("database", error)],
    }
}

fn check_blobs(config: &Config) -> Result<Finding> {
    let report = integrity::check_blobs(config, BLOB_CHECK_TIME)?;
    if !report.damaged.is_empty() {
        let count = report.damaged.len();
        let named = Vec::from_iter(report.damaged.into_iter().take(MAX_NAMED_BLOBS));
        let detail = format!("{count} damaged or missing: {}", named.join(", "));
        let fix = integrity::how_to_restore_blobs(config);
        return Ok(Finding::failed("blobs", detail, fix));
    }
    let mut detail = format!("{} intact", report.verified);
    if report.skipped > 0 {
        detail += &format!(
            ", and {} not checked, which `belay backup` does",
            report.skipped
        );
    }
    Ok(Finding::ok("blobs", detail))
}

async fn check_public_url(url: &str, fingerprint: Option<String>) -> Finding {
    match probe_server(url, fingerprint).await {
        Ok(()) => Finding::ok("public URL", format!("Belay answers at {url}")),
        Err(error) => Finding::failed(
            "public URL",
            format!("{error:#}"),
            "Check the host's DNS record, the `listen` setting, the firewall, the reverse proxy \
             and the certificate's dates.",
        ),
    }
}

/// Succeeds if Belay responds at `url`. No token is sent, because the address is not yet verified.
async fn probe_server(url: &str, fingerprint: Option<String>) -> Result<()> {
    let credentials = Credentials {
        url: url.to_owned(),
        token: String::new(),
        fingerprint,
    };
    match Client::new(&credentials)?.call::<GetMe>(NoInput {}).await {
        Err(problem) if problem.code != Code::Unauthenticated => Err(problem.into()),
        _ => Ok(()),
    }
}

/// Uses the same threshold at which a server or a worker stops starting new work.
fn check_disk(folder: &Path, min_free_mib: Option<u32>) -> Finding {
    let existing_folder = folder
        .ancestors()
        .find(|ancestor| ancestor.exists())
        .unwrap_or(folder);
    match writable_space(existing_folder) {
        Ok(space) if space.is_low(min_free_mib, false) => {
            let shortfall = HumanBytes(space.reserve(min_free_mib) - space.free);
            Finding::failed(
                "disk",
                format!(
                    "only {} free, so no new work starts",
                    HumanBytes(space.free)
                ),
                format!("Free at least {shortfall}, or lower `min_free_mib`."),
            )
        }
        Ok(space) => Finding::ok("disk", format!("{} free", HumanBytes(space.free))),
        Err(error) => Finding::failed(
            "disk",
            format!("cannot write to {}: {error:#}", existing_folder.display()),
            "Run Belay as the folder's owner, free some space, or choose another --data-dir.",
        ),
    }
}

/// Measures the folder's disk. Fails if a file cannot be created there.
fn writable_space(folder: &Path) -> Result<DiskSpace> {
    tempfile::tempfile_in(folder)?;
    Ok(DiskSpace::measure(folder)?)
}

fn render_findings(findings: &[Finding]) -> String {
    let width = findings
        .iter()
        .map(|finding| finding.check.chars().count())
        .max()
        .unwrap_or(0);
    let mut lines = Vec::new();
    for finding in findings {
        let verdict = match finding.verdict {
            Verdict::Ok => "ok",
            Verdict::Warning => "warning",
            Verdict::Failed => "FAILED",
        };
        lines.push(format!(
            "{verdict:9}{:width$}  {}",
            finding.check,
            single_line(&finding.detail)
        ));
        if let Some(fix) = &finding.remedy {
            lines.push(format!("{:9}{:width$}  → {fix}", "", ""));
        }
    }
    lines.join("\n")
}
