//! Generates the systemd unit and the launchd property list. Both leave the supervisors running
//! when the service stops.

use super::{Service, ServiceManager};
use crate::output::join;

impl Service {
    pub fn unit_text(&self) -> String {
        match self.manager {
            ServiceManager::Systemd => self.systemd_unit(),
            ServiceManager::Launchd => self.launchd_plist(),
        }
    }

    /// The arguments of the service's command, without the program.
    fn arguments(&self) -> Vec<String> {
        let mut arguments: Vec<_> = self
            .role
            .arguments()
            .iter()
            .map(ToString::to_string)
            .collect();
        arguments.push("--data-dir".to_owned());
        arguments.push(self.data_dir.to_string_lossy().into_owned());
        arguments
    }

    fn systemd_unit(&self) -> String {
        // systemd expands `%` everywhere, and `$` in the arguments but not in the program.
        let mut words = vec![systemd_quote(&self.program.to_string_lossy())];
        for argument in self.arguments() {
            words.push(systemd_quote(&argument).replace('$', "$$"));
        }
        let exec_start = words.join(" ");
        let environment_file = self.environment_file().to_string_lossy().replace('%', "%%");
        let name = self.name();
        let after_line = if self.is_system_wide() {
            "After=network.target\n"
        } else {
            ""
        };
        let user_line = if self.is_system_wide() {
            format!("User={}\n", self.user)
        } else {
            String::new()
        };
        let target = if self.is_system_wide() {
            "multi-user"
        } else {
            "default"
        };
        format!(
            "\
[Unit]
Description=Belay ({name})
{after_line}StartLimitIntervalSec=0

[Service]
Type=exec
{user_line}EnvironmentFile={environment_file}
ExecStart={exec_start}
WorkingDirectory=/
Restart=on-failure
RestartSec=3
# Keep agents running across a restart, and when another agent runs out of memory.
KillMode=process
OOMPolicy=continue
TasksMax=infinity

[Install]
WantedBy={target}.target
"
        )
    }

    fn launchd_plist(&self) -> String {
        // Everyone can read a property list, so a shell loads the variables from the private file.
        let mut words = vec![
            "/bin/sh".to_owned(),
            "-c".to_owned(),
            r#"set -a && . "$0" && exec "$@""#.to_owned(),
            self.environment_file().to_string_lossy().into_owned(),
            self.program.to_string_lossy().into_owned(),
        ];
        words.extend(self.arguments());
        let program_arguments = join(words.iter().map(|word| plist_string(word)), "\n    ");
        let label = plist_string(self.name());
        let log_file = plist_string(&self.log_file().to_string_lossy());
        let user_line = if self.is_system_wide() {
            format!("  <key>UserName</key>{}\n", plist_string(&self.user))
        } else {
            String::new()
        };
        format!(
            r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key>{label}
{user_line}  <key>ProgramArguments</key>
  <array>
    {program_arguments}
  </array>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>AbandonProcessGroup</key><true/>
  <key>StandardOutPath</key>{log_file}
  <key>StandardErrorPath</key>{log_file}
</dict>
</plist>
"#
        )
    }
}

fn systemd_quote(word: &str) -> String {
    format!("\"{}\"", word.replace('%', "%%").replace('"', "\\\""))
}

fn plist_string(text: &str) -> String {
    let escaped = text
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;");
    format!("<string>{escaped}</string>")
}
