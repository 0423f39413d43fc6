//! Telling systemd or launchd about a service. What needs root goes through `sudo`, so that Belay itself stays the
//! user's process and sees the user's PATH.

use std::io::Write;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nix::unistd::getuid;

use super::{Manager, Service};
use crate::local::write_private;

/// As long as launchd gives a process before it kills it, and a little more.
const UNLOAD_PATIENCE: Duration = Duration::from_secs(25);

impl Service {
    /// Where its log is: a command, or a file.
    pub fn log(&self) -> String {
        match (self.manager, self.system) {
            (Manager::Systemd, true) => format!("journalctl -u {}", self.role.name()),
            (Manager::Systemd, false) => format!("journalctl --user -u {}", self.role.name()),
            (Manager::Launchd, _) => self.log_file().display().to_string(),
        }
    }

    pub fn is_active(&self) -> bool {
        let question = match self.manager {
            Manager::Systemd => self.systemctl(&["is-active", self.role.name()]),
            Manager::Launchd => words(&["launchctl", "print", &self.launchd_target()]),
        };
        let answer = Command::new(&question[0]).args(&question[1..]).stdin(Stdio::null()).output();
        answer.is_ok_and(|answer| answer.status.success())
    }

    /// Writes the unit, and starts the service, or restarts it.
    pub fn start(&self) -> Result<()> {
        let (file, name) = (self.unit_file()?, self.role.name());
        if self.system {
            let mut draft = tempfile::NamedTempFile::new()?;
            draft.write_all(self.unit().as_bytes())?;
            self.change(words(&["install", "-m", "644", &draft.path().to_string_lossy(), &file.to_string_lossy()]))?;
        } else {
            write_private(&file, self.unit().as_bytes())?;
        }
        match self.manager {
            Manager::Systemd => {
                for step in [&["daemon-reload"][..], &["enable", name], &["restart", name]] {
                    self.change(self.systemctl(step))?;
                }
                if !self.system && self.change(words(&["loginctl", "--no-ask-password", "enable-linger"])).is_err() {
                    note!("It will stop when you log out. To prevent that: sudo loginctl enable-linger {}", self.user);
                }
                Ok(())
            }
            Manager::Launchd => {
                self.unload()?;
                self.change(words(&["launchctl", "bootstrap", &self.launchd_domain(), &file.to_string_lossy()]))
            }
        }
    }

    /// Stops the service, and deletes the unit.
    pub fn remove(&self) -> Result<()> {
        match self.manager {
            Manager::Systemd => self.change(self.systemctl(&["disable", "--now", self.role.name()]))?,
            Manager::Launchd => self.unload()?,
        }
        self.change(words(&["rm", "-f", &self.unit_file()?.to_string_lossy()]))?;
        if self.manager == Manager::Systemd { self.change(self.systemctl(&["daemon-reload"])) } else { Ok(()) }
    }

    /// launchd answers before the process has gone, and refuses to load it again until then.
    fn unload(&self) -> Result<()> {
        if self.is_active() {
            self.change(words(&["launchctl", "bootout", &self.launchd_target()]))?;
        }
        let started = Instant::now();
        while self.is_active() {
            ensure!(started.elapsed() < UNLOAD_PATIENCE, "launchd has not stopped {}.", self.role.name());
            std::thread::sleep(Duration::from_millis(100));
        }
        Ok(())
    }

    fn systemctl(&self, arguments: &[&str]) -> Vec<String> {
        words(&[&["systemctl", if self.system { "--system" } else { "--user" }][..], arguments].concat())
    }

    fn launchd_domain(&self) -> String {
        if self.system { "system".to_owned() } else { format!("gui/{}", getuid()) }
    }

    fn launchd_target(&self) -> String {
        format!("{}/{}", self.launchd_domain(), self.role.name())
    }

    fn change(&self, mut line: Vec<String>) -> Result<()> {
        if self.system && !getuid().is_root() {
            line.insert(0, "sudo".to_owned());
        }
        let outcome = Command::new(&line[0]).args(&line[1..]).stdin(Stdio::inherit()).output();
        let outcome = outcome.with_context(|| format!("Cannot run `{}`", line[0]))?;
        let said = String::from_utf8_lossy(&outcome.stderr);
        ensure!(outcome.status.success(), "`{}` failed: {}", line.join(" "), said.trim());
        Ok(())
    }
}

fn words(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| (*word).to_owned()).collect()
}
