//! `belay service`: installs, inspects and removes Belay's systemd or launchd service.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;

use crate::context::Context;
use crate::local::DataDir;
use crate::output::{details, join};
use crate::service::environment::{self, Environment};
use crate::service::{Service, ServiceManager, ServiceRole, ServiceScope};

/// How long a new service may take to lock its data folder.
const START_TIMEOUT: Duration = Duration::from_secs(30);
const START_POLL_INTERVAL: Duration = Duration::from_millis(100);

#[derive(clap::Subcommand)]
pub enum ServiceCommand {
    /// Start Belay now and at every boot, with this shell's PATH
    #[command(after_help = "Run this command again to restart the service or to update its PATH.")]
    Install {
        #[command(flatten)]
        service: ServiceArgs,
        /// Print the unit file instead of installing it
        #[arg(long)]
        print: bool,
    },
    /// Show whether the service is running; exits with 1 if it is not
    Status(ServiceArgs),
    /// Stop and remove the service; its data is kept, and agents keep running
    Uninstall(ServiceArgs),
}

#[derive(clap::Args)]
pub struct ServiceArgs {
    /// What the service runs [default: inferred from the data folder]
    role: Option<ServiceRole>,
    /// Use a system-wide service that still runs as you; calls sudo when needed
    #[arg(long)]
    system: bool,
    /// Service manager to use [default: launchd on macOS, otherwise systemd]
    #[arg(long)]
    manager: Option<ServiceManager>,
}

impl ServiceArgs {
    fn resolve(self, data_dir: &DataDir) -> Result<Service> {
        let manager = self.manager.unwrap_or(ServiceManager::NATIVE);
        let scope = if self.system {
            ServiceScope::System
        } else {
            ServiceScope::User
        };
        Service::new(self.role, manager, scope, data_dir)
    }

    fn resolve_installed(self, data_dir: &DataDir) -> Result<Service> {
        let service = self.resolve(data_dir)?;
        ensure!(
            service.environment_file().exists(),
            "No service {} is installed for {}.",
            service.name(),
            service.data_dir.display()
        );
        Ok(service)
    }
}

impl ServiceCommand {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        let data_dir = &ctx.data_dir;
        match self {
            Self::Install { service, print } => {
                let service = service.resolve(data_dir)?;
                if print {
                    outln!("{}", service.unit_text().trim_end());
                    return Ok(());
                }
                install(&service, data_dir)?;
                wait_until_running(&service, data_dir).await;
                print_status(ctx, &service)
            }
            Self::Status(service) => print_status(ctx, &service.resolve_installed(data_dir)?),
            Self::Uninstall(service) => uninstall(ctx, &service.resolve_installed(data_dir)?),
        }
    }
}

fn install(service: &Service, data_dir: &DataDir) -> Result<()> {
    let environment_file = service.environment_file();
    let unit_file = service.unit_file()?;
    let is_reinstall = environment_file.exists();
    ensure_can_install(service, data_dir)?;
    if std::env::var_os("SUDO_USER").is_some() && nix::unistd::getuid().is_root() {
        errln!(
            "Under sudo, agents will run as root, with sudo's PATH. You do not need sudo for \
             --system, which calls it when needed."
        );
    }

    let variables = environment::capture(service.role, &service.data_dir)?;
    validate_config(&variables, &service.data_dir)?;
    let mut removed_variables = environment::read(&environment_file).unwrap_or_default();
    removed_variables.retain(|name, _| !variables.contains_key(name));
    environment::write(&environment_file, &variables)?;

    if let Err(error) = service.install_and_start() {
        if !service.is_system_wide() {
            if !is_reinstall {
                // These files would make the service look installed.
                let _ = std::fs::remove_file(&unit_file);
                let _ = std::fs::remove_file(&environment_file);
            }
            errln!("If your user has no service manager of its own, try --system.");
        }
        return Err(error);
    }
    errln!(
        "The service has these variables: {}",
        join(variables.keys(), ", ")
    );
    if !removed_variables.is_empty() {
        errln!(
            "Removed these variables, which this shell does not set: {}",
            join(removed_variables.keys(), ", ")
        );
    }
    Ok(())
}

fn ensure_can_install(service: &Service, data_dir: &DataDir) -> Result<()> {
    let folder = &service.data_dir;
    let unit_file = service.unit_file()?;
    let is_reinstall = service.environment_file().exists();
    ensure!(
        service.role != ServiceRole::Worker || belay_worker::is_joined(folder),
        "{} has not joined a server. Run `belay worker join URL TOKEN` first.",
        folder.display()
    );
    ensure!(
        is_reinstall || !unit_file.exists(),
        "{} runs Belay on another data folder. Uninstall that service first.",
        unit_file.display()
    );
    ensure!(
        count_held_locks(service, data_dir) == 0 || (is_reinstall && service.is_active()),
        "Belay is already running in {}. Stop it with Ctrl-C, which leaves its agents running, and \
         try again.",
        folder.display()
    );
    Ok(())
}

/// Runs `belay config` as the service would, so that a configuration error is reported now.
fn validate_config(variables: &Environment, folder: &Path) -> Result<()> {
    let output = environment::belay_command(variables, folder)?
        .arg("config")
        .current_dir("/")
        .output()?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "{}",
        stderr.trim().trim_start_matches("error: ")
    );
    Ok(())
}

fn uninstall(ctx: &Context, service: &Service) -> Result<()> {
    service.stop_and_remove()?;
    std::fs::remove_file(service.environment_file())?;
    let name = service.name();
    let flag = ctx.data_dir.flag_suffix();
    ctx.print(&json!({ "name": name }), |_| {
        format!("Removed the service {name}. Agents keep running until `belay down{flag}`.")
    });
    Ok(())
}

fn count_held_locks(service: &Service, data_dir: &DataDir) -> usize {
    service
        .role
        .lock_files()
        .iter()
        .filter(|lock_file| data_dir.is_locked(lock_file).unwrap_or(false))
        .count()
}

fn is_running(service: &Service, data_dir: &DataDir) -> bool {
    count_held_locks(service, data_dir) == service.role.lock_files().len() && service.is_active()
}

async fn wait_until_running(service: &Service, data_dir: &DataDir) {
    let started = Instant::now();
    while !is_running(service, data_dir) && started.elapsed() < START_TIMEOUT {
        tokio::time::sleep(START_POLL_INTERVAL).await;
    }
}

/// Prints the service's status, and fails if it is not running.
fn print_status(ctx: &Context, service: &Service) -> Result<()> {
    let name = service.name();
    let running = is_running(service, &ctx.data_dir);
    let unit_file = service.unit_file()?.display().to_string();
    let environment_file = service.environment_file().display().to_string();
    let log = service.log_location();
    let status = json!({
        "name": name,
        "running": running,
        "unit": unit_file,
        "environment": environment_file,
        "log": log,
    });
    let state = if running { "running" } else { "not running" };
    let fields = [
        ("Unit", unit_file),
        ("Variables", environment_file),
        ("Log", log),
    ];
    ctx.print(&status, |_| {
        details(format!("The service {name} is {state}"), &fields, &[])
    });
    ensure!(
        running,
        "Check the service's log, or run `belay doctor{}`.",
        ctx.data_dir.flag_suffix()
    );
    Ok(())
}
