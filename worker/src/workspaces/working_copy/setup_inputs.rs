//! What a set-up's result depends on, and whether any of that has changed.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt::{self, Display, Formatter};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use belay_protocol::time::Time;
use belay_protocol::worker::{Script, Workspace};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::reads::Reads;
use super::status::Snapshot;
use super::{GITLINK_MODE, copied_files};
use crate::workspaces::context::WorkspaceContext;
use crate::workspaces::git::Git;
use crate::workspaces::outcome::Result;

pub const STATE_FILE: &str = "inputs";
/// Toolchains and unpinned packages change without a trace in the repository. So an older set-up is
/// not passed on to other work.
const MAX_AGE: Duration = Duration::from_hours(24);
/// How many of the files that a set-up has read are searched for names, and how much of each.
const MAX_SEARCHED_FILES: usize = 200;
const MAX_SEARCHED_BYTES: u64 = 64 << 10;
/// The variables that differ between the users of a folder.
const VARIABLES: [&str; 4] = ["BELAY_AGENT", "BELAY_PROJECT", "BELAY_TASK", "BELAY_TASKS"];
const ABSENT_MODE: &str = "000000";
const FOLDER_MODE: &str = "040000";

/// The files that package managers and version managers read, in any folder.
const MANIFESTS: &[&str] = &[
    ".mise.toml",
    ".node-version",
    ".npmrc",
    ".nvmrc",
    ".python-version",
    ".ruby-version",
    ".tool-versions",
    "Brewfile",
    "Cargo.toml",
    "Gemfile",
    "Package.resolved",
    "Package.swift",
    "Pipfile",
    "Podfile",
    "bun.lockb",
    "compose.y*ml",
    "composer.json",
    "deno.json*",
    "docker-compose.y*ml",
    "environment.y*ml",
    "go.mod",
    "go.sum",
    "mise.toml",
    "mix.exs",
    "npm-shrinkwrap.json",
    "package.json",
    "pnpm-workspace.yaml",
    "pom.xml",
    "pubspec.yaml",
    "pyproject.toml",
    "requirements*.txt",
    "rust-toolchain*",
    "setup.cfg",
    "setup.py",
    "*-lock.json",
    "*-lock.yaml",
    "*.cabal",
    "*.csproj",
    "*.gemspec",
    "*.gradle",
    "*.gradle.kts",
    "*.lock",
];

/// The inputs that are known without running the command: manifests, and the files that it names.
pub struct DeclaredInputs {
    manifests: Vec<glob::Pattern>,
    named: Vec<PathBuf>,
}

impl DeclaredInputs {
    pub fn of(setup: &Script) -> Self {
        let manifests = MANIFESTS.iter().flat_map(|name| glob::Pattern::new(name));
        let named = split_words(&setup.command).map(|word| Path::new(&setup.directory).join(word));
        Self {
            manifests: manifests.collect(),
            named: named.collect(),
        }
    }

    pub fn contains(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        self.named.iter().any(|named| named == path)
            || self.manifests.iter().any(|pattern| pattern.matches(&name))
    }
}

fn split_words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| character.is_whitespace() || "\"'`;&|<>()=".contains(character))
        .map(|word| word.trim_start_matches("./"))
}

/// Why a set-up must run again.
pub enum Reason {
    Unfinished,
    Settings,
    Variable(String),
    File(String),
    /// A file has changed, and it is not known which files the set-up reads.
    AnyFile(String),
    Services,
    Age,
    ResultChanged,
}

impl Display for Reason {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Unfinished => write!(f, "its earlier result is not complete"),
            Self::Settings => write!(f, "its command, PATH, sandbox or copied files have changed"),
            Self::Variable(name) => write!(f, "it uses {name}, which has changed"),
            Self::File(path) => write!(f, "its input {path} has changed"),
            Self::AnyFile(path) => write!(
                f,
                "{path} has changed. Every file counts as an input, because the set-up asks git \
                 about the files, or the worker's disk does not record reads"
            ),
            Self::Services => write!(f, "the processes that it started have ended"),
            Self::Age => write!(f, "its result is more than a day old"),
            Self::ResultChanged => write!(f, "its result was changed"),
        }
    }
}

/// A file that differs from when the set-up ran, or a folder that has come or gone since.
pub struct Change {
    pub path: String,
    pub may_be_added: bool,
    pub may_be_removed: bool,
    pub is_submodule: bool,
}

/// Returns `None` if git no longer has the older tree.
pub fn list_changes(git: &Git, older: &str, newer: &str) -> Result<Option<Vec<Change>>> {
    diff(git, ["diff-tree", "-t"], [older, newer])
}

/// The same, with the index as the newer side.
pub fn list_staged_changes(git: &Git, older: &str) -> Result<Option<Vec<Change>>> {
    let changes = diff(git, ["diff-index", "--cached"], [older])?;
    // Only a tree shows whether a folder went with its files. An index with conflicts has none.
    if changes.iter().flatten().any(|change| change.may_be_removed) {
        let tree = git.try_run(&["write-tree"])?;
        if tree.succeeded() {
            return list_changes(git, older, tree.text()?.trim());
        }
    }
    Ok(changes)
}

fn diff<const N: usize>(
    git: &Git,
    command: [&str; 2],
    sides: [&str; N],
) -> Result<Option<Vec<Change>>> {
    let options = ["-r", "-z", "--no-renames", "--ignore-submodules=dirty"];
    let output = git.try_run(&[&command[..], &options, &sides, &["--"]].concat())?;
    if !output.succeeded() {
        return Ok(None);
    }
    let fields = crate::workspaces::git::split_output(output.stdout, 0)?;
    let mut changes = Vec::new();
    for [description, path] in fields.as_chunks().0 {
        let description = description.to_string_lossy();
        let modes: Vec<_> = description.split([':', ' ']).skip(1).take(2).collect();
        if modes == [FOLDER_MODE; 2] {
            continue;
        }
        changes.push(Change {
            path: path.display().to_string(),
            may_be_added: modes.first() == Some(&ABSENT_MODE),
            may_be_removed: modes.last() == Some(&ABSENT_MODE),
            is_submodule: modes.contains(&GITLINK_MODE),
        });
    }
    Ok(Some(changes))
}

/// The circumstances of a set-up's last run in a folder.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SetupInputs {
    /// From [`hash_settings`].
    pub settings: String,
    /// Names the package caches of its sandbox.
    pub caches: Option<String>,
    /// In milliseconds since the Unix epoch.
    pub ran_at: i64,
    /// The index, as a tree. Empty if the index had conflicts.
    pub tree: String,
    pub unstaged: Snapshot,
    /// Of all runs since the folder was last empty: a repeated build reads only what has changed.
    pub reads: Reads,
    /// The words of the command and of the files that it read. It may look for a file that does not
    /// exist yet, which leaves no other trace.
    words: BTreeSet<String>,
    /// The values of those of [`VARIABLES`] that are among the words.
    variables: BTreeMap<String, Option<String>>,
}

/// Hashes all that a set-up depends on outside the repository, as far as the worker knows it.
pub fn hash_settings(
    context: &WorkspaceContext,
    url: &str,
    workspace: &Workspace,
) -> Result<String> {
    let setup = workspace.setup.as_ref();
    let settings = serde_json::json!([
        setup.map(|setup| [&setup.command, &setup.directory]),
        workspace.run_hooks,
        context.env.get("PATH"),
        copied_files::describe_sources(context, url)?,
    ]);
    Ok(hex::encode(Sha256::digest(settings.to_string())))
}

impl SetupInputs {
    /// Searches the command and the files that it has read, those near the top first.
    pub fn collect_words(&mut self, context: &WorkspaceContext, setup: &Script) -> Result<()> {
        let declared = DeclaredInputs::of(setup);
        let mut paths: Vec<_> = self.reads.files.iter().map(PathBuf::from).collect();
        paths.sort_by_key(|path| path.components().count());
        paths.truncate(MAX_SEARCHED_FILES);
        paths.extend(declared.named);
        let files = context.files()?;
        let mut texts = vec![setup.command.clone()];
        for path in paths {
            let mut bytes = Vec::new();
            if let Ok(file) = files.open_file(&context.folder().join(path)) {
                file.take(MAX_SEARCHED_BYTES).read_to_end(&mut bytes)?;
            }
            if !bytes.contains(&0) {
                texts.push(String::from_utf8_lossy(&bytes).into_owned());
            }
        }
        let is_path = |word: &&str| {
            let is_ordinary =
                |letter: char| letter.is_alphanumeric() || "._-/${}@+*?".contains(letter);
            !word.is_empty() && word.chars().all(is_ordinary)
        };
        let words = texts.iter().flat_map(|text| split_words(text));
        self.words = words.filter(is_path).map(str::to_owned).collect();
        self.variables.clear();
        for name in VARIABLES {
            if texts.iter().any(|text| text.contains(name)) {
                let value = setup.variables.get(name).cloned();
                self.variables.insert(name.to_owned(), value);
            }
        }
        Ok(())
    }

    pub fn is_too_old(&self) -> bool {
        Time::now().since(Time::from_millis(self.ran_at)) > MAX_AGE
    }

    pub fn find_changed_variable(&self, setup: &Script) -> Option<Reason> {
        let mut variables = self.variables.iter();
        let (name, _) =
            variables.find(|(name, value)| setup.variables.get(*name) != value.as_ref())?;
        Some(Reason::Variable(name.clone()))
    }

    pub fn find_changed_file(&self, setup: &Script, changes: &[Change]) -> Option<Reason> {
        let declared = DeclaredInputs::of(setup);
        let mentioned = self.list_mentioned_paths();
        for change in changes {
            if declared.contains(Path::new(&change.path))
                || self.depends_on(setup, &mentioned, change)
            {
                return Some(Reason::File(change.path.clone()));
            }
        }
        let change = changes.first().filter(|_| self.reads.everything)?;
        Some(Reason::AnyFile(change.path.clone()))
    }

    fn depends_on(&self, setup: &Script, mentioned: &HashSet<&Path>, change: &Change) -> bool {
        let Reads { files, folders, .. } = &self.reads;
        if files.contains(&change.path) {
            return true;
        }
        let path = Path::new(&change.path);
        if change.is_submodule {
            let mut read = files.iter().chain(folders);
            if read.any(|read| Path::new(read).starts_with(path)) {
                return true;
            }
        }
        if !(change.may_be_added || change.may_be_removed || change.is_submodule) {
            return false;
        }
        // The nearest folder that existed has a new entry, or the file's own folder has lost one.
        for entry in path.ancestors() {
            let name = entry.to_string_lossy();
            if entry != path && (name.is_empty() || self.reads.existing_folders.contains(&*name)) {
                return folders.contains(&*name);
            }
            if self.may_look_for(setup, mentioned, entry) {
                return true;
            }
        }
        false
    }

    /// A mentioned path may be relative to any folder that the set-up knows: the one where it starts,
    /// one that it names, or one that it has found in a listing, as with `plugins/*/plugin.json`.
    fn may_look_for(&self, setup: &Script, mentioned: &HashSet<&Path>, path: &Path) -> bool {
        let is_listed = |folder: &Path| self.reads.folders.contains(&*folder.to_string_lossy());
        let is_known = |folder: &Path| {
            folder == ""
                || folder == Path::new(&setup.directory)
                || mentioned.contains(folder)
                || folder.parent().is_some_and(is_listed)
        };
        path.ancestors().skip(1).any(|folder| {
            path.strip_prefix(folder)
                .is_ok_and(|rest| mentioned.contains(rest))
                && is_known(folder)
        })
    }

    /// Where the start of a word is not known, as in `$root/.env.test`, any of its endings counts.
    fn list_mentioned_paths(&self) -> HashSet<&Path> {
        let mut paths = HashSet::new();
        for word in &self.words {
            paths.insert(Path::new(word));
            if word.contains(['$', '*', '?']) || word.starts_with('/') || word.starts_with("../") {
                let endings = word.match_indices('/').map(|(at, _)| &word[at + 1..]);
                paths.extend(endings.map(Path::new));
            }
        }
        paths
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_counts_if_the_set_up_could_have_seen_it() {
        let set = |names: &[&str]| names.iter().map(|name| name.to_string()).collect();
        let inputs = SetupInputs {
            reads: Reads {
                everything: false,
                files: set(&["api/schema.sql", "vendor/lib/build.sh"]),
                folders: set(&["api/migrations"]),
                existing_folders: set(&[
                    "api",
                    "api/migrations",
                    "api/migrations/old",
                    "api/src",
                    "docs",
                    "web",
                ]),
            },
            words: set(&[
                "local.conf",
                "$root/docs/extra",
                "migrations/*/up.sql",
                "src/*.py",
                "../flag",
                "web",
            ]),
            ..SetupInputs::default()
        };
        let setup = Script {
            command: "sh ./setup.sh".to_owned(),
            directory: "api".to_owned(),
            ..Script::default()
        };
        for (kind, path, expected) in [
            ("edited", "api/schema.sql", true),
            ("edited", "api/setup.sh", true),
            ("edited", "web/package.json", true),
            ("edited", "api/src/main.py", false),
            ("edited", "api/migrations/README", false),
            ("added", "api/migrations/2.sql", true),
            ("added", "api/migrations/new/3.sql", true),
            ("added", "api/src/new.py", false),
            ("added", "notes.txt", false),
            ("added", "api/local.conf", true),
            ("added", "docs/extra/a.md", true),
            ("added", "api/migrations/old/up.sql", true),
            ("added", "api/migrations/old/notes.txt", false),
            ("added", "flag", true),
            ("added", "web/local.conf", true),
            ("added", "docs/local.conf", false),
            ("removed", "api/migrations/old", true),
            ("removed", "web", true),
            ("removed", "web/index.html", false),
            ("submodule", "vendor/lib", true),
            ("submodule", "docs/theme", false),
        ] {
            let change = Change {
                path: path.to_owned(),
                may_be_added: kind == "added",
                may_be_removed: kind == "removed",
                is_submodule: kind == "submodule",
            };
            let reason = inputs.find_changed_file(&setup, &[change]);
            assert_eq!(reason.is_some(), expected, "{kind} {path}");
        }
    }
}
