//! Finds the git checkout that a command runs in, and the project that it belongs to. The checkout
//! is never modified.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use belay_protocol::api::Project;

pub struct GitCheckout {
    pub root: PathBuf,
    /// The remotes' URLs, normalized with [`normalize_repo`].
    remotes: Vec<String>,
}

impl GitCheckout {
    /// Returns the checkout that contains the current directory.
    pub fn discover() -> Option<Self> {
        let root = git_output(&["rev-parse", "--show-toplevel"])?;
        let remote_config =
            git_output(&["config", "--get-regexp", r"^remote\..*\.url$"]).unwrap_or_default();
        let remotes = remote_config
            .lines()
            .filter_map(|line| line.split_once(' '))
            .map(|(_, url)| normalize_repo(url))
            .collect();
        Some(Self {
            root: PathBuf::from(root.trim_end_matches('\n')),
            remotes,
        })
    }

    /// Finds the project whose repository is this folder or, failing that, one of its remotes.
    pub fn find_project<'a>(&self, projects: &'a [Project]) -> Option<&'a Project> {
        let root = normalize_repo(&self.root.to_string_lossy());
        for location in std::iter::once(&root).chain(&self.remotes) {
            for project in projects {
                if let Some(repo) = &project.settings.repo
                    && normalize_repo(repo) == *location
                {
                    return Some(project);
                }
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
fn git_output(arguments: &[&str]) -> Option<String> {
    let output = Command::new("git")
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
