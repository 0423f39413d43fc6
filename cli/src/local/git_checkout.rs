//! Finds the git checkout that a command runs in, and the project that it belongs to. The checkout
//! is never modified.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use belay_protocol::api::Project;

pub struct GitCheckout {
    pub root: PathBuf,
    /// The `.git` folder. A linked worktree has that of the checkout that it belongs to.
    git_dir: PathBuf,
    /// The folder that the search started from, relative to `root`, unless it is `root`.
    pub subfolder: Option<String>,
    /// The remotes' URLs, normalized with [`normalize_repo`].
    remotes: Vec<String>,
}

impl GitCheckout {
    /// Returns the checkout that contains the current directory.
    pub fn discover() -> Option<Self> {
        Self::containing(Path::new("."))
    }

    pub fn containing(folder: &Path) -> Option<Self> {
        let root = git_output(folder, &["rev-parse", "--show-toplevel"])?;
        let prefix = git_output(folder, &["rev-parse", "--show-prefix"])?;
        let subfolder = prefix.trim_end_matches(['\n', '/']);
        let git_dir = git_output(folder, &["rev-parse", "--git-common-dir"])?;
        let git_dir = folder.join(git_dir.trim_end_matches('\n'));
        let remote_config = git_output(folder, &["config", "--get-regexp", r"^remote\..*\.url$"])
            .unwrap_or_default();
        let remotes = remote_config
            .lines()
            .filter_map(|line| line.split_once(' '))
            .map(|(_, url)| normalize_repo(url))
            .collect();
        Some(Self {
            root: PathBuf::from(root.trim_end_matches('\n')),
            git_dir: git_dir.canonicalize().ok()?,
            subfolder: (!subfolder.is_empty()).then(|| subfolder.to_owned()),
            remotes,
        })
    }

    /// Finds the project whose repository is this folder or, failing that, one of its remotes.
    /// Among the projects of a monorepo, it is the one whose directory is closest to the subfolder.
    pub fn find_project<'a>(&self, projects: &'a [Project]) -> Option<&'a Project> {
        let folders =
            [&self.root, &self.git_dir].map(|path| normalize_repo(&path.to_string_lossy()));
        for location in folders.iter().chain(&self.remotes) {
            let is_here = |project: &&Project| {
                let repo = project.settings.repo.as_deref();
                repo.is_some_and(|repo| normalize_repo(repo) == *location)
            };
            let closeness = |project: &&Project| {
                let directory = project.settings.directory.as_deref().unwrap_or_default();
                let subfolder = Path::new(self.subfolder.as_deref().unwrap_or_default());
                subfolder.starts_with(directory).then_some(directory.len())
            };
            if let Some(project) = projects.iter().rev().filter(is_here).max_by_key(closeness) {
                return Some(project);
            }
        }
        None
    }

    /// Derives a valid project name from the folder's name.
    pub fn suggested_project_name(&self) -> String {
        let folder_name = self.root.file_name().unwrap_or_default().to_string_lossy();
        let words: Vec<_> = folder_name
            .split(|character: char| !character.is_alphanumeric())
            .filter(|word| !word.is_empty())
            .collect();
        if words.is_empty() {
            "repository".to_owned()
        } else {
            words.join("-")
        }
    }
}

/// Runs git and returns its stdout, or `None` if it fails.
fn git_output(folder: &Path, arguments: &[&str]) -> Option<String> {
    let output = Command::new("git")
        .current_dir(folder)
        .args(arguments)
        .stdin(Stdio::null())
        .output()
        .ok()?;
    if !output.status.success() {
        return None;
    }
    String::from_utf8(output.stdout).ok()
}

/// Maps equivalent addresses of a repository, such as `git@host:team/shop.git` and
/// `https://host/team/shop`, to the same string.
fn normalize_repo(repo: &str) -> String {
    let address = repo.split_once("://").map_or(repo, |(_scheme, rest)| rest);
    let location = if address.starts_with('/') {
        match Path::new(address).canonicalize() {
            Ok(path) => path.display().to_string(),
            Err(_) => address.to_owned(),
        }
    } else {
        let host_and_path = address
            .split_once('@')
            .map_or(address, |(_user, rest)| rest);
        host_and_path.replacen(':', "/", 1).to_lowercase()
    };
    location
        .trim_end_matches('/')
        .trim_end_matches(".git")
        .trim_end_matches('/')
        .to_owned()
}
