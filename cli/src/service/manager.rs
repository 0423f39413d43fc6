//! Starts and stops a service through systemd or launchd. Steps that need root run through `sudo`,
//! so that Belay itself runs as the user and sees the user's PATH.

use std::io::Write;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nix::unistd::getuid;

use super::{Service, ServiceManager, ServiceScope};
use crate::local::write_private;

/// Slightly longer than launchd waits before it kills a process.
const UNLOAD_TIMEOUT: Duration = Duration::from_secs(25);
const UNLOAD_POLL_INTERVAL: Duration = Duration::from_millis(100);

impl Service {
    /// Returns the command that shows the service's log, or the path of its log file.
    pub fn log_location(&self) -> String {
        match (self.manager, self.scope) {
            (ServiceManager::Systemd, ServiceScope::System) => {
                format!("journalctl -u {}", self.name())
            }
            (ServiceManager::Systemd, ServiceScope::User) => {
                format!("journalctl --user -u {}", self.name())
            }
            (ServiceManager::Launchd, _) => self.log_file().display().to_string(),
        }
    }

    pub fn is_active(&self) -> bool {
        let output = match self.manager {
            ServiceManager::Systemd => Command::new("systemctl")
                .args([self.systemd_scope_flag(), "is-active", self.name()])
                .stdin(Stdio::null())
                .output(),
            ServiceManager::Launchd => Command::new("launchctl")
                .args(["print", &self.launchd_target()])
                .stdin(Stdio::null())
                .output(),
        };
        output.is_ok_and(|output| output.status.success())
    }

    /// Writes the unit file, and starts or restarts the service.
    pub fn install_and_start(&self) -> Result<()> {
        let unit_file = self.unit_file()?;
        let unit_path = unit_file.to_string_lossy();
        if self.is_system_wide() {
            let mut temp_file = tempfile::NamedTempFile::new()?;
            temp_file.write_all(self.unit_text().as_bytes())?;
            self.run(&[
                "install",
                "-m",
                "644",
                &temp_file.path().to_string_lossy(),
                &unit_path,
            ])?;
        } else {
            write_private(&unit_file, self.unit_text().as_bytes())?;
        }
        match self.manager {
            ServiceManager::Systemd => self.start_with_systemd(),
            ServiceManager::Launchd => {
                self.unload_from_launchd()?;
                self.run(&["launchctl", "bootstrap", &self.launchd_domain(), &unit_path])
            }
        }
    }

    /// Stops the service and deletes its unit file.
    pub fn stop_and_remove(&self) -> Result<()> {
        match self.manager {
            ServiceManager::Systemd => self.systemctl(&["disable", "--now", self.name()])?,
            ServiceManager::Launchd => self.unload_from_launchd()?,
        }
        self.run(&["rm", "-f", &self.unit_file()?.to_string_lossy()])?;
        if self.manager == ServiceManager::Systemd {
            self.systemctl(&["daemon-reload"])?;
        }
        Ok(())
    }

    fn start_with_systemd(&self) -> Result<()> {
        self.systemctl(&["daemon-reload"])?;
        self.systemctl(&["enable", self.name()])?;
        self.systemctl(&["restart", self.name()])?;
        if !self.is_system_wide()
            && self
                .run(&["loginctl", "--no-ask-password", "enable-linger"])
                .is_err()
        {
            errln!(
                "The service will stop when you log out. To prevent that, run: \
                 sudo loginctl enable-linger {}",
                self.user
            );
        }
        Ok(())
    }

    /// Also waits for the process to exit. `launchctl bootout` returns earlier, and launchd refuses
    /// to load the service again until then.
    fn unload_from_launchd(&self) -> Result<()> {
        if self.is_active() {
            self.run(&["launchctl", "bootout", &self.launchd_target()])?;
        }
        let started = Instant::now();
        while self.is_active() {
            ensure!(
                started.elapsed() < UNLOAD_TIMEOUT,
                "launchd did not stop {} in time.",
                self.name()
            );
            std::thread::sleep(UNLOAD_POLL_INTERVAL);
        }
        Ok(())
    }

    fn systemd_scope_flag(&self) -> &'static str {
        match self.scope {
            ServiceScope::System => "--system",
            ServiceScope::User => "--user",
        }
    }

    fn systemctl(&self, arguments: &[&str]) -> Result<()> {
        let mut command_line = vec!["systemctl", self.systemd_scope_flag()];
        command_line.extend(arguments);
        self.run(&command_line)
    }

    fn launchd_domain(&self) -> String {
        match self.scope {
            ServiceScope::System => "system".to_owned(),
            ServiceScope::User => format!("gui/{}", getuid()),
        }
    }

    fn launchd_target(&self) -> String {
        format!("{}/{}", self.launchd_domain(), self.name())
    }

    /// Runs a command that changes the service, through `sudo` if the service is system-wide.
    fn run(&self, command_line: &[&str]) -> Result<()> {
        let mut command_line = command_line.to_vec();
        if self.is_system_wide() && !getuid().is_root() {
            command_line.insert(0, "sudo");
        }
        let program = command_line[0];
        let output = Command::new(program)
            .args(&command_line[1..])
            .stdin(Stdio::inherit())
            .output()
            .with_context(|| format!("Cannot run `{program}`"))?;
        let stderr = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.success(),
            "`{}` failed: {}",
            command_line.join(" "),
            stderr.trim()
        );
        Ok(())
    }
}
