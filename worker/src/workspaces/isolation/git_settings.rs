//! The user's git settings inside a sandbox: identity and habits, but no credentials and no signing.

use std::path::PathBuf;

use super::{Place, user_home};
use crate::sandbox::{Mount, Policy};
use crate::workspaces::context::WorkspaceContext;
use crate::workspaces::git::{GIT_TIMEOUT, format_config, parse_config, split_output};
use crate::workspaces::outcome::Result;
use crate::workspaces::process::{self, Program};

const SHARED_PREFIXES: &[&str] = &[
    "alias.",
    "apply.",
    "author.",
    "commit.cleanup",
    "committer.",
    "core.",
    "diff.",
    "filter.",
    "hook.",
    "i18n.",
    "init.defaultbranch",
    "merge.",
    "pull.",
    "rebase.",
    "transcrypt.",
    "user.email",
    "user.name",
];
/// Settings that name a file or a folder, which the sandbox must then see.
const PATH_SETTINGS: [&str; 3] = ["core.attributesfile", "core.excludesfile", "core.hookspath"];
/// What git reads in the home folder without a setting.
const DEFAULT_FILES: [&str; 2] = [".config/git/attributes", ".config/git/ignore"];
/// The system's settings are visible, and may ask for a key that is not.
const NO_SIGNING: [(&str, &str); 2] = [("commit.gpgsign", "false"), ("tag.gpgsign", "false")];

pub fn is_shared_setting(name: &str) -> bool {
    SHARED_PREFIXES
        .iter()
        .any(|prefix| name.starts_with(prefix))
}

/// The files and folders that these settings name, other than those in the repository.
pub fn named_paths(context: &WorkspaceContext, entries: &[(String, String)]) -> Vec<PathBuf> {
    let home = user_home(context);
    let mut paths = Vec::new();
    for (name, value) in entries {
        let path = value
            .strip_prefix("~/")
            .map_or(value.into(), |rest| home.join(rest));
        let is_narrow = path.is_absolute() && !home.starts_with(&path) && !path.starts_with("/dev");
        if PATH_SETTINGS.contains(&name.as_str()) && is_narrow {
            paths.push(path);
        }
    }
    paths
}

/// Returns the private home's `.gitconfig`, and adds the files that it names to the policy.
pub fn add(context: &WorkspaceContext, policy: &mut Policy) -> Result<String> {
    let mut entries = Vec::new();
    if context.has_program("git") {
        let mut git = Program::new(context, Place::Machine, "git");
        git.command
            .args(["--git-dir=/dev/null", "config", "--list", "-z"])
            .current_dir("/");
        entries = parse_config(split_output(process::capture(git, GIT_TIMEOUT)?.stdout, 0)?);
    }
    entries.retain(|(name, _)| is_shared_setting(name));

    let mut paths = named_paths(context, &entries);
    paths.extend(DEFAULT_FILES.map(|name| policy.home.target.join(name)));
    policy
        .mounts
        .extend(paths.into_iter().map(Mount::read_only));

    let entries = entries
        .iter()
        .map(|(name, value)| (name.as_str(), value.as_str()));
    Ok(format_config(entries.chain(NO_SIGNING)))
}
