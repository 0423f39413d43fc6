//! The sandbox on Linux: a policy as bubblewrap's arguments, and why bubblewrap may fail.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::policy::{Mount, Policy};

pub const PROGRAM: &str = "bwrap";
pub const INSTALL_REMEDY: &str = "Install bubblewrap, such as with `sudo apt-get install \
                                  bubblewrap` or `sudo dnf install bubblewrap`.";

/// There is no `--die-with-parent`: the first process exits, and so ends all the others, when its
/// helper does.
const ISOLATION_ARGUMENTS: &[&str] = &[
    "--unshare-all",
    "--unshare-user",
    "--cap-drop",
    "ALL",
    "--new-session",
    "--as-pid-1",
];

enum Entry {
    Mount(Mount),
    Hidden { is_folder: bool },
}

/// The command that starts a sandbox. The caller adds the program to run in it.
pub fn command(program: &Path, policy: &Policy) -> io::Result<Command> {
    let mut command = Command::new(program);
    command.args(ISOLATION_ARGUMENTS);
    let entries = collect_entries(policy);
    let mut hidden_folders = Vec::new();
    let mut has_own_devices = false;
    // A parent sorts before its children.
    for (target, entry) in &entries {
        // They come after a mount of `/`, and before any mount below them.
        if target != Path::new("/") && !has_own_devices {
            command.args(["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/dev/shm"]);
            has_own_devices = true;
        }
        clear_mount_point(&entries, policy, target, entry)?;
        match entry {
            Entry::Mount(mount) => {
                let option = if mount.writable {
                    "--bind"
                } else {
                    "--ro-bind"
                };
                command.arg(option).arg(&mount.source).arg(target);
            }
            Entry::Hidden { is_folder: true } => {
                command.arg("--tmpfs").arg(target);
                hidden_folders.push(target);
            }
            Entry::Hidden { is_folder: false } => {
                command.args(["--ro-bind", "/dev/null"]).arg(target);
            }
        }
    }
    // A write to these would seem to work, and would use memory that no limit counts.
    for folder in hidden_folders {
        command.arg("--remount-ro").arg(folder);
    }
    command.args([
        "--remount-ro",
        "/dev",
        "--remount-ro",
        "/",
        "--chdir",
        "/",
        "--",
    ]);
    Ok(command)
}

/// Of two entries for one path, the later wins.
fn collect_entries(policy: &Policy) -> BTreeMap<PathBuf, Entry> {
    let temporary = Mount {
        source: policy.temporary.clone(),
        target: "/tmp".into(),
        writable: true,
    };
    let mut entries = BTreeMap::new();
    for mount in [&temporary, &policy.home].into_iter().chain(&policy.mounts) {
        if mount.source.exists() {
            entries.insert(mount.target.clone(), Entry::Mount(mount.clone()));
        }
    }
    for path in &policy.hidden {
        let is_replaced = |(target, entry): (&PathBuf, &Entry)| {
            path.starts_with(target)
                && matches!(entry, Entry::Mount(mount) if mount.source != *target)
        };
        let nearest = path
            .ancestors()
            .find_map(|parent| entries.get_key_value(parent));
        if path.exists() && !nearest.is_some_and(is_replaced) {
            let is_folder = path.is_dir();
            entries.insert(path.clone(), Entry::Hidden { is_folder });
        }
    }
    entries
}

/// Bubblewrap creates mount points while it can still write to the whole machine. So in a private
/// folder, where an earlier run may have left a symlink on the way, whatever does not fit goes.
fn clear_mount_point(
    entries: &BTreeMap<PathBuf, Entry>,
    policy: &Policy,
    target: &Path,
    entry: &Entry,
) -> io::Result<()> {
    let mut parents = target.ancestors().skip(1);
    let Some(Entry::Mount(parent)) = parents.find_map(|parent| entries.get(parent)) else {
        return Ok(());
    };
    let is_private = parent.source != parent.target || *parent == policy.home;
    if !parent.writable || !is_private {
        return Ok(());
    }
    let is_folder = match entry {
        Entry::Mount(mount) => mount.source.is_dir(),
        Entry::Hidden { is_folder } => *is_folder,
    };
    let rest = target.strip_prefix(&parent.target).unwrap_or(target);
    let mount_point = parent.source.join(rest);
    let mut path = parent.source.clone();
    for name in rest {
        path.push(name);
        let Ok(found) = path.symlink_metadata() else {
            break;
        };
        let needs_folder = is_folder || path != mount_point;
        if found.is_dir() && !needs_folder {
            fs::remove_dir_all(&path)?;
        } else if !found.is_dir() && (needs_folder || !found.is_file()) {
            fs::remove_file(&path)?;
        }
    }
    Ok(())
}

/// What the machine's owner must change, judged from the kernel's settings.
pub fn remedy(program: &Path) -> String {
    let is_set_to = |name: &str, value: &str| {
        let setting = fs::read_to_string(Path::new("/proc/sys").join(name));
        setting.is_ok_and(|setting| setting.trim() == value)
    };
    let set = |setting: &str| {
        format!(
            "The kernel forbids user namespaces. Run: echo {setting} | sudo tee \
             /etc/sysctl.d/60-belay.conf && sudo sysctl --system"
        )
    };
    if is_set_to("user/max_user_namespaces", "0") {
        return set("user.max_user_namespaces=15000");
    }
    if is_set_to("kernel/unprivileged_userns_clone", "0") {
        return set("kernel.unprivileged_userns_clone=1");
    }
    if is_set_to("kernel/apparmor_restrict_unprivileged_userns", "1") {
        let program = program.canonicalize().unwrap_or(program.to_owned());
        return format!(
            "AppArmor forbids user namespaces, as on Ubuntu 24.04. Allow them for bubblewrap alone: \
             echo 'abi <abi/4.0>, profile belay-bwrap \"{}\" flags=(unconfined) {{ userns, }}' | \
             sudo tee /etc/apparmor.d/belay-bwrap && sudo apparmor_parser -r \
             /etc/apparmor.d/belay-bwrap",
            program.display()
        );
    }
    "Let the worker create user namespaces and mount /proc. In Docker, that takes `--security-opt \
     seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined`. \
     In a systemd unit, remove `RestrictNamespaces` and `ProtectKernelTunables`."
        .to_owned()
}
