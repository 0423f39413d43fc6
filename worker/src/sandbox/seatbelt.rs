//! The sandbox on macOS: a policy as a Seatbelt profile.
//!
//! Seatbelt can only allow and deny. So nothing has another path inside, HOME names the private
//! folder, and the sandbox shares the machine's loopback, of which it may use only some ports.

use std::io;
use std::path::Path;
use std::process::Command;

use super::home;
use super::policy::Policy;

pub const PROGRAM: &str = "sandbox-exec";
pub const REMEDY: &str = "Run the worker outside any other sandbox, with /usr/bin on its PATH.";

const BASE_PROFILE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read-metadata pseudo-tty ipc-posix-sem ipc-posix-shm)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.trustd.agent"))
(allow file-read* (literal "/") (subpath "/System") (subpath "/Library/Developer") (subpath "/Library/Frameworks")
  (subpath "/Applications/Xcode.app") (subpath "/private/var/db/timezone") (subpath "/private/var/select"))
(deny file-read* (subpath "/System/Volumes/Data"))
(allow file-read* file-write* file-ioctl (regex "^/dev/(null|zero|u?random|ptmx|fd/.*)$"))
(allow network-bind network-inbound (local ip "localhost:*"))
"#;

/// The command that starts a sandbox. The caller adds the program to run in it.
pub fn command(program: &Path, policy: &Policy, ports: &[u16]) -> io::Result<Command> {
    for mount in &policy.mounts {
        if let Ok(name) = mount.target.strip_prefix(&policy.home.target)
            && mount.source.exists()
        {
            home::link(&policy.home.source, name, &mount.source)?;
        }
    }
    let (profile, parameters) = build_profile(policy, ports);
    let mut command = Command::new(program);
    for parameter in parameters {
        command.arg("-D").arg(parameter);
    }
    command.args(["-p", &profile]);
    Ok(command)
}

/// Returns the profile and its parameters. Paths are parameters, so they need no quoting.
fn build_profile(policy: &Policy, ports: &[u16]) -> (String, Vec<String>) {
    const WRITABLE: &str = "allow file-read* file-write*";
    const HIDDEN: &str = "deny file-read-data file-write*";
    let mut rules = vec![
        (&policy.home.target, HIDDEN),
        (&policy.home.source, WRITABLE),
        (&policy.temporary, WRITABLE),
    ];
    for mount in &policy.mounts {
        let rule = if mount.writable {
            WRITABLE
        } else {
            "allow file-read*"
        };
        rules.push((&mount.source, rule));
    }
    rules.extend(policy.hidden.iter().map(|path| (path, HIDDEN)));

    // Seatbelt compares real paths, and its last matching rule wins.
    let mut rules: Vec<_> = rules
        .into_iter()
        .filter_map(|(path, rule)| Some((path.canonicalize().ok()?, rule)))
        .collect();
    rules.sort_by(|first, second| first.0.cmp(&second.0));
    let mut profile = BASE_PROFILE.to_owned();
    let mut parameters = Vec::new();
    for (index, (path, rule)) in rules.iter().enumerate() {
        profile += &format!("({rule} (subpath (param \"PATH_{index}\")))\n");
        parameters.push(format!("PATH_{index}={}", path.display()));
    }
    for port in ports {
        profile += &format!("(allow network-outbound (remote ip \"localhost:{port}\"))\n");
    }
    (profile, parameters)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sandbox::{Mount, SandboxConfig};

    #[test]
    fn a_longer_path_overrides_a_shorter_one() {
        let root = tempfile::tempdir().unwrap();
        let home = root.path().canonicalize().unwrap();
        let folder = home.join("data/a \"task\"");
        std::fs::create_dir_all(&folder).unwrap();
        let private_home = Mount {
            source: home.join("data/home"),
            target: home.clone(),
            writable: true,
        };
        let config = SandboxConfig::default();
        let belay = Path::new("/bin/sh");
        let mut policy =
            Policy::new(belay, &config, private_home, &home.join("data"), "T1").unwrap();
        policy.mounts.push(Mount::writable(&folder));

        let (profile, parameters) = build_profile(&policy, &[3128]);
        let rule_for = |path: &Path| {
            let suffix = format!("={}", path.display());
            let name = parameters
                .iter()
                .find_map(|found| found.strip_suffix(&suffix));
            let name = format!("\"{}\"", name.unwrap());
            let mut lines = profile.lines().enumerate();
            lines.find(|(_, line)| line.contains(&name)).unwrap()
        };
        assert!(rule_for(&home).1.starts_with("(deny file-read-data"));
        assert!(
            rule_for(&folder)
                .1
                .starts_with("(allow file-read* file-write*")
        );
        assert!(rule_for(&home).0 < rule_for(&folder).0);
        assert_eq!(profile.matches("network-outbound").count(), 1);
    }
}
