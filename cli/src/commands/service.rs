//! `belay service`

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::session::Session;
use crate::local::DataDir;
use crate::output::details;
use crate::service::{self, Manager, Role, Service};

/// How long a service may take to claim its data folder.
const START_PATIENCE: Duration = Duration::from_secs(30);

#[derive(clap::Subcommand)]
pub enum Command {
    /// Start Belay now and at every boot, with this shell's PATH; run it again to restart, or to renew the PATH
    Install {
        #[command(flatten)]
        which: Which,
        /// Print the unit, and change nothing
        #[arg(long)]
        print: bool,
    },
    /// Say whether the service runs; exits with 1 if not
    Status(Which),
    /// Stop and remove the service; the data stays, and agents keep running
    Uninstall(Which),
}

#[derive(clap::Args)]
pub struct Which {
    /// What it runs [default: what the data folder holds]
    role: Option<Role>,
    /// A service of the machine, which still runs as you; it calls sudo itself
    #[arg(long)]
    system: bool,
    /// [default: the platform's]
    #[arg(long)]
    manager: Option<Manager>,
}

impl Which {
    fn service(self, data_dir: &DataDir) -> Result<Service> {
        Service::new(self.role, self.manager.unwrap_or(Manager::NATIVE), self.system, data_dir)
    }

    fn installed(self, data_dir: &DataDir) -> Result<Service> {
        let service = self.service(data_dir)?;
        let (name, folder) = (service.role.name(), service.folder.display());
        ensure!(service.environment_file().exists(), "No service {name} is installed for {folder}.");
        Ok(service)
    }
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<()> {
        let data_dir = &session.data_dir;
        match self {
            Self::Install { which, print: true } => say!("{}", which.service(data_dir)?.unit().trim_end()),
            Self::Install { which, print: false } => {
                let service = which.service(data_dir)?;
                install(&service, data_dir).await?;
                report(session, &service)?;
            }
            Self::Status(which) => report(session, &which.installed(data_dir)?)?,
            Self::Uninstall(which) => {
                let service = which.installed(data_dir)?;
                service.remove()?;
                std::fs::remove_file(service.environment_file())?;
                let (name, flag) = (service.role.name(), data_dir.flag());
                let text = format!("Removed the service {name}. Agents keep running until `belay down{flag}`.");
                session.print(&json!({ "name": name }), |_| text);
            }
        }
        Ok(())
    }
}

fn held_locks(service: &Service, data_dir: &DataDir) -> usize {
    service.role.locks().iter().filter(|lock| data_dir.is_locked(lock).unwrap_or(false)).count()
}

fn is_running(service: &Service, data_dir: &DataDir) -> bool {
    held_locks(service, data_dir) == service.role.locks().len() && service.is_active()
}

async fn install(service: &Service, data_dir: &DataDir) -> Result<()> {
    let Service { role, folder, .. } = service;
    let (file, unit) = (service.environment_file(), service.unit_file()?);
    let renewing = file.exists();
    ensure!(
        *role != Role::Worker || belay_worker::is_joined(folder),
        "{} has not joined a server. Run `belay worker join URL TOKEN` first.",
        folder.display()
    );
    ensure!(renewing || !unit.exists(), "{} runs Belay on another data folder. Uninstall that first.", unit.display());
    ensure!(
        held_locks(service, data_dir) == 0 || (renewing && service.is_active()),
        "Belay already runs on {}. Stop it with Ctrl-C, which leaves its agents running, and try again.",
        folder.display()
    );
    if std::env::var_os("SUDO_USER").is_some() && nix::unistd::getuid().is_root() {
        note!("Under sudo, agents will run as root, with sudo's PATH. --system calls sudo itself when it needs to.");
    }

    let environment = role.environment_here(folder)?;
    let checked = service::belay_in(&environment, folder)?.arg("config").current_dir("/").output()?;
    let complaint = String::from_utf8_lossy(&checked.stderr);
    ensure!(checked.status.success(), "{}", complaint.trim().trim_start_matches("error: "));
    let mut dropped = service::read_environment(&file).unwrap_or_default();
    dropped.retain(|name, _| !environment.contains_key(name));
    service::write_environment(&file, &environment)?;
    if let Err(error) = service.start() {
        if !renewing && !service.system {
            // So that nothing claims to be installed.
            let _ = (std::fs::remove_file(&unit), std::fs::remove_file(&file));
        }
        if !service.system {
            note!("If your user has no service manager of its own, try --system.");
        }
        return Err(error);
    }
    note!("It keeps these variables: {}", environment.into_keys().collect::<Vec<_>>().join(", "));
    if !dropped.is_empty() {
        note!("It no longer has these, which this shell lacks: {}", Vec::from_iter(dropped.into_keys()).join(", "));
    }

    let started = Instant::now();
    while !is_running(service, data_dir) && started.elapsed() < START_PATIENCE {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    Ok(())
}

fn report(session: &Session, service: &Service) -> Result<()> {
    let (name, running, log) = (service.role.name(), is_running(service, &session.data_dir), service.log());
    let [unit, environment] = [service.unit_file()?, service.environment_file()].map(|it| it.display().to_string());
    let about = json!({ "name": name, "running": running, "unit": unit, "environment": environment, "log": log });
    let heading = format!("The service {name} is {}", if running { "running" } else { "not running" });
    session.print(&about, |_| details(heading, &[("Unit", unit), ("Variables", environment), ("Log", log)], &[]));
    running.then_some(()).with_context(|| format!("See its log, or run `belay doctor{}`.", session.data_dir.flag()))
}
