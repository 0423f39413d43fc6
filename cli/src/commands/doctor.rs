//! `belay doctor`: what is wrong on this machine, and what to do about it.

use std::os::unix::process::CommandExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use belay_protocol::api::{GetMe, Nothing};
use belay_protocol::disk::Space;
use belay_protocol::errors::Code;
use belay_server::Config;
use belay_worker::doctor::{self, Finding, Verdict};
use indicatif::HumanBytes;
use serde_json::json;

use super::config::Settings;
use super::session::Session;
use crate::client::{Client, Credentials};
use crate::local::DataDir;
use crate::output::one_line;
use crate::service::{self, Role};

#[derive(clap::Args)]
pub struct Doctor {
    /// Examine this shell's environment, even if a service is installed
    #[arg(long)]
    here: bool,
    /// The service whose environment this process has been given
    #[arg(long, hide = true)]
    in_service: Option<String>,
    #[command(flatten, next_help_heading = "The server's settings")]
    settings: Settings,
}

impl Doctor {
    pub async fn run(self, session: &Session) -> Result<()> {
        let data_dir = &session.data_dir;
        let folder = data_dir.path()?;
        if let Some(role) = Role::installed(&folder).next().filter(|_| !self.here && self.in_service.is_none()) {
            let mut again = service::belay_in(&service::read_environment(&role.environment_file(&folder))?, &folder)?;
            let error = again.args(std::env::args_os().skip(1)).args(["--in-service", role.name()]).exec();
            return Err(error).context("Cannot start Belay in the service's environment");
        }

        let findings = self.examine(data_dir, &folder).await?;
        session.print(&json!({ "findings": findings }), |_| render(&findings));
        let failed = findings.iter().filter(|finding| finding.verdict == Verdict::Failed).count();
        ensure!(failed == 0, "{failed} of {} checks failed.", findings.len());
        Ok(())
    }

    async fn examine(&self, data_dir: &DataDir, folder: &Path) -> Result<Vec<Finding>> {
        const MEND: &str = "Correct that line. The manual's page on configuration lists every key.";
        let whose =
            self.in_service.as_ref().map_or_else(|| "this shell's".to_owned(), |it| format!("the service {it}'s"));
        let mut findings = vec![Finding::ok("environment", whose)];
        let load = || anyhow::Ok((self.settings.resolve(data_dir)?, json!(belay_worker::configuration(folder)?)));
        let (config, worker) = match load() {
            Ok(both) => both,
            Err(error) => {
                findings.push(Finding::failed("configuration", format!("{error:#}"), MEND));
                return Ok(findings);
            }
        };
        let reserve = config.min_free_mib.max(serde_json::from_value(worker["min_free_mib"].clone())?);
        findings
            .extend([Finding::ok("configuration", format!("sound, in {}", folder.display())), disk(folder, reserve)]);

        let (serves, works) = (service::has_server(folder), belay_worker::is_joined(folder));
        if serves {
            findings.extend(server(data_dir, &config).await?);
        }
        if works {
            findings.push(running(data_dir, "worker", if serves { "up" } else { "worker run" })?);
            // A local worker learns its server's address at each start.
            if !serves || data_dir.server()?.is_some() {
                findings.extend(doctor::link(folder).await);
            }
        }
        if works || !serves {
            findings.extend(doctor::programs(folder).await?);
        }
        Ok(findings)
    }
}

fn running(data_dir: &DataDir, part: &str, command: &str) -> Result<Finding> {
    let flag = data_dir.flag();
    let remedy = format!("Start it with `belay {command}{flag}`, or for good with `belay service install{flag}`.");
    Ok(match data_dir.is_locked(&format!("{part}.lock"))? {
        true => Finding::ok(part, "running"),
        false => Finding::failed(part, "not running", remedy),
    })
}

async fn server(data_dir: &DataDir, config: &Config) -> Result<Vec<Finding>> {
    let start = if belay_worker::is_joined(&config.data_dir) { "up" } else { "server" };
    let mut findings = vec![running(data_dir, "server", start)?];
    if let Err(error) = belay_server::check_certificate(&config.tls) {
        let remedy = "Name the whole chain and its key, as PEM files that the server's user can read.";
        findings.push(Finding::failed("tls", format!("{error:#}"), remedy));
    }
    let Some(server) = data_dir.server()? else { return Ok(findings) };
    let Some(url) = server.public_url else { return Ok(findings) };
    // The operator's own certificate is looked at as a browser would. No token goes to an address that is in doubt.
    let fingerprint = config.tls.certificate.is_none().then_some(server.fingerprint);
    let knock = async {
        match Client::new(&Credentials { url: url.clone(), token: String::new(), fingerprint })?
            .call::<GetMe>(Nothing {})
            .await
        {
            Err(problem) if problem.code != Code::Unauthenticated => Err(anyhow::Error::from(problem)),
            _ => Ok(()),
        }
    };
    findings.push(match knock.await {
        Ok(()) => Finding::ok("public URL", format!("Belay answers at {url}")),
        Err(error) => Finding::failed(
            "public URL",
            format!("{error:#}"),
            "See to the name's DNS record, `listen`, the firewall, the reverse proxy and the certificate's dates.",
        ),
    });
    Ok(findings)
}

/// Low by the measure at which a server or a worker holds new work back.
fn disk(folder: &Path, min_free_mib: Option<u32>) -> Finding {
    let nearest = folder.ancestors().find(|it| it.exists()).unwrap_or(folder);
    let measure = || {
        tempfile::tempfile_in(nearest)?;
        anyhow::Ok(Space::of(nearest)?)
    };
    match measure() {
        Ok(space) if space.is_low(min_free_mib, false) => Finding::failed(
            "disk",
            format!("only {} free, so no new work starts", HumanBytes(space.free)),
            format!("Free at least {}, or lower `min_free_mib`.", HumanBytes(space.reserve(min_free_mib) - space.free)),
        ),
        Ok(space) => Finding::ok("disk", format!("{} free", HumanBytes(space.free))),
        Err(error) => Finding::failed(
            "disk",
            format!("cannot write to {}: {error:#}", nearest.display()),
            "Run Belay as the folder's owner, make room, or choose another --data-dir.",
        ),
    }
}

fn render(findings: &[Finding]) -> String {
    let width = findings.iter().map(|finding| finding.check.chars().count()).max().unwrap_or(0);
    let lines = findings.iter().map(|Finding { check, verdict, detail, remedy }| {
        let verdict = match verdict {
            Verdict::Ok => "ok",
            Verdict::Warning => "warning",
            Verdict::Failed => "FAILED",
        };
        let remedy = remedy.as_ref().map(|remedy| format!("\n{:9}{:width$}  → {remedy}", "", ""));
        format!("{verdict:9}{check:width$}  {}{}", one_line(detail), remedy.unwrap_or_default())
    });
    lines.collect::<Vec<_>>().join("\n")
}
