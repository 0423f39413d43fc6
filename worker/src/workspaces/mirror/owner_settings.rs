//! The settings of a person's checkout that is a project's repository. They apply to the project's
//! tasks as they do for that person: identity, signing, filters, ignore rules and so on.

use std::path::{Path, PathBuf};

use crate::untrusted_folder::UntrustedFolder;
use crate::workspaces::context::WorkspaceContext;
use crate::workspaces::git::{Git, format_config, parse_config};
use crate::workspaces::isolation::is_shared_setting;
use crate::workspaces::outcome::Result;

/// The file, in a git directory, that holds the settings that Belay manages.
pub const INCLUDED_CONFIG: &str = "belay.config";

/// Settings that describe the checkout itself, and not how its owner works.
const CHECKOUT_PREFIXES: &[&str] = &[
    "branch.",
    "core.bare",
    "core.filemode",
    "core.fsmonitor",
    "core.ignorecase",
    "core.logallrefupdates",
    "core.precomposeunicode",
    "core.repositoryformatversion",
    "core.sharedrepository",
    "core.sparsecheckout",
    "core.symlinks",
    "core.worktree",
    "extensions.",
    "fetch.",
    "gc.",
    "include",
    "index.sparse",
    "lfs.storage",
    "maintenance.",
    "push.",
    "receive.",
    "remote.",
];
/// Settings that open the repository. Only the mirror gets them.
const CONNECTION_PREFIXES: &[&str] = &["credential.", "http."];
/// Settings that make git run the repository's own programs.
const HOOK_PREFIXES: &[&str] = &["core.hookspath", "hook."];
/// Where git-crypt and transcrypt keep their keys and scripts, and git its local attributes.
const COPIED_PATHS: [&str; 3] = ["git-crypt", "crypt", "info/attributes"];

#[derive(Clone, Default)]
pub struct OwnerSettings {
    /// The top of the checkout.
    pub checkout: Option<PathBuf>,
    /// The git directory that the checkout shares with its linked worktrees.
    pub git_dir: Option<PathBuf>,
    /// What the checkout has in addition to the machine's own configuration.
    entries: Vec<(String, String)>,
}

fn has_prefix(name: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| name.starts_with(prefix))
}

impl OwnerSettings {
    /// The default, unless `path` is a checkout.
    pub fn read(context: &WorkspaceContext, path: &Path) -> Result<Self> {
        let git = Git::in_folder(context, path);
        if !git.git_dir.exists() {
            return Ok(Self::default());
        }
        let common_dir = git.run(&["rev-parse", "--git-common-dir"])?;

        // The difference also covers the machine's `includeIf` rules for this checkout.
        let list = ["config", "--list", "-z"];
        let mut entries = parse_config(git.fields(&list, None)?);
        let no_repository = Git::bare(context, Path::new("/dev/null"));
        for machine_entry in parse_config(no_repository.fields(&list, None)?) {
            if let Some(index) = entries.iter().position(|entry| *entry == machine_entry) {
                entries.remove(index);
            }
        }
        entries.retain(|(name, _)| !has_prefix(name, CHECKOUT_PREFIXES));
        Ok(Self {
            checkout: Some(path.to_owned()),
            git_dir: Some(path.join(common_dir)),
            entries,
        })
    }

    pub fn entries(&self) -> &[(String, String)] {
        &self.entries
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        let entry = self.entries.iter().rfind(|entry| entry.0 == name)?;
        Some(&entry.1)
    }

    fn format(&self, include: impl Fn(&str) -> bool) -> String {
        let entries = self.entries.iter().filter(|(name, _)| include(name));
        format_config(entries.map(|(name, value)| (name.as_str(), value.as_str())))
    }

    pub(super) fn mirror_config(&self) -> String {
        self.format(|name| !has_prefix(name, HOOK_PREFIXES))
    }

    pub fn working_copy_config(&self, context: &WorkspaceContext, with_hooks: bool) -> String {
        self.format(|name| {
            !has_prefix(name, CONNECTION_PREFIXES)
                && (!context.is_confined() || is_shared_setting(name))
                && (with_hooks || !has_prefix(name, HOOK_PREFIXES))
        })
    }

    /// Copies the checkout's filter keys, and with `with_hooks` its hooks, to a git directory.
    pub fn copy_files(
        &self,
        files: &UntrustedFolder,
        target: &Path,
        with_hooks: bool,
    ) -> Result<()> {
        let Some(source) = &self.git_dir else {
            return Ok(());
        };
        let hooks = with_hooks.then_some("hooks");
        for name in COPIED_PATHS.into_iter().chain(hooks) {
            files.copy_in(&source.join(name), &target.join(name))?;
        }
        Ok(())
    }

    pub fn hooks_folder(&self) -> Option<PathBuf> {
        match self.get("core.hookspath") {
            Some(path) => Some(self.checkout.as_ref()?.join(path)),
            None => Some(self.git_dir.as_ref()?.join("hooks")),
        }
    }

    /// The checkout's own ignore rules.
    pub fn excludes(&self) -> String {
        let Some(git_dir) = &self.git_dir else {
            return String::new();
        };
        let rules = std::fs::read(git_dir.join("info/exclude")).unwrap_or_default();
        String::from_utf8_lossy(&rules).into_owned()
    }
}
