//! Finds the toolchains that a sandbox may read: what is on PATH, and the version managers that
//! those programs need. It shows as little as it can of the folders around them.

use std::path::Path;

use super::policy::{MAX_SYMLINK_HOPS, Mount, Policy, normalize};
use crate::environment::Environment;

/// In the home folder. Their shims run programs elsewhere in these, which no symlink leads to.
const MANAGER_FOLDERS: &[&str] = &[
    ".asdf",
    ".config/mise",
    ".goenv",
    ".local/lib",
    ".local/share/fnm",
    ".local/share/mise",
    ".local/share/pipx",
    ".local/share/uv/python",
    ".local/share/uv/tools",
    ".nodenv",
    ".nvm",
    ".pyenv",
    ".rbenv",
    ".rustup",
    ".sdkman",
    ".volta",
];
/// Variables that move a version manager, or name certificates.
const PATH_VARIABLES: &[&str] = &[
    "ASDF_DATA_DIR",
    "GOROOT",
    "JAVA_HOME",
    "MISE_DATA_DIR",
    "NODE_EXTRA_CA_CERTS",
    "NVM_DIR",
    "PYENV_ROOT",
    "RBENV_ROOT",
    "RUSTUP_HOME",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "VOLTA_HOME",
];
/// A folder that has one of these beside `bin` is an installation, whose programs need the rest.
const INSTALLATION_FOLDERS: [&str; 3] = ["lib", "libexec", "pyvenv.cfg"];
/// The system's folder that often has links to elsewhere.
const LOCAL_PROGRAMS: &str = "/usr/local/bin";

/// Adds the toolchains of this environment to the policy.
pub fn add(policy: &mut Policy, env: &Environment) {
    for name in MANAGER_FOLDERS {
        show(policy, &policy.home.target.join(name));
    }
    for path in PATH_VARIABLES.iter().filter_map(|name| env.get(*name)) {
        show(policy, Path::new(path));
    }
    let path = env.get("PATH").map_or("", String::as_str);
    for folder in std::env::split_paths(path) {
        let folder = policy.resolve(&normalize(&folder));
        if folder != Path::new(LOCAL_PROGRAMS) && policy.shows(&folder) {
            continue;
        }
        if let Some(installation) = find_installation(policy, &folder) {
            show(policy, installation);
        }
        show(policy, &folder);
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_symlink()) {
                add_program(policy, &entry.path());
            }
        }
    }
}

/// Adds a program, each symlink on the way to it, and the package that it is part of.
pub fn add_program(policy: &mut Policy, program: &Path) {
    let mut path = program.to_owned();
    for _ in 0..MAX_SYMLINK_HOPS {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
            return;
        };
        let folder = &policy.resolve(folder);
        path = folder.join(name);
        if !policy.shows(&path) {
            let packages = path
                .ancestors()
                .filter(|parent| parent.ends_with("node_modules"));
            let package = packages.last().or(find_installation(policy, folder));
            show(policy, package.unwrap_or(&path));
        }
        match path.read_link() {
            Ok(target) => path = normalize(&folder.join(target)),
            Err(_) => return,
        }
    }
}

/// The folder of which `folder` is the `bin` or the `shims`, unless that holds a person's files.
fn find_installation<'p>(policy: &Policy, folder: &'p Path) -> Option<&'p Path> {
    let parent = folder.parent()?;
    if folder.ends_with("shims") && parent.join("versions").exists() {
        return Some(parent);
    }
    let is_installation = (folder.ends_with("bin") || folder.ends_with("sbin"))
        && INSTALLATION_FOLDERS
            .iter()
            .any(|name| parent.join(name).exists());
    let is_checkout = parent.join(".git").exists();
    (is_installation && !is_checkout && !is_too_wide(policy, parent)).then_some(parent)
}

/// Whether a folder holds a person's files or other programs' data, under whatever path.
fn is_too_wide(policy: &Policy, folder: &Path) -> bool {
    let real = |path: &Path| path.canonicalize().unwrap_or(path.to_owned());
    let home = &policy.home.target;
    let folder = real(folder);
    [home.as_path(), &home.join(".local"), Path::new("/tmp")]
        .iter()
        .any(|wide| real(wide).starts_with(&folder))
}

/// Shows the real path too, because a shim or the first line of a script may name either.
fn show(policy: &mut Policy, path: &Path) {
    let path = normalize(path);
    let Ok(real_path) = path.canonicalize() else {
        return;
    };
    if !path.is_absolute() || is_too_wide(policy, &path) {
        return;
    }
    for path in [path, real_path] {
        let path = policy.resolve(&path);
        if !policy.shows(&path) {
            policy.mounts.push(Mount::read_only(path));
        }
    }
}
