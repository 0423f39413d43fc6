//! The worker's bare copy of a repository. Every fetch and push goes through it, one at a time.

mod branches;
pub mod lfs;
mod owner_settings;
mod push;
mod range;
mod repair;

use std::cell::Cell;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use belay_protocol::worker::Repository;
use sha2::{Digest, Sha256};

pub use self::owner_settings::{INCLUDED_CONFIG, OwnerSettings};
pub use self::push::PushOutcome;
pub use self::range::CommitRange;
pub use self::repair::{is_damaged, remove_lock_files, repair_used_mirrors};
use super::context::{WorkspaceContext, remove_path};
use super::failure;
use super::git::{GIT_TIMEOUT, Git};
use super::outcome::{Result, refused, report_status};
use super::process::{ProcessOutput, TimeLimit};
use super::slow_step::report_if_slow;
use crate::data_dir::{Durability, create_private_folder, write_private};

const DEFAULT_STALL_TIMEOUT: Duration = Duration::from_secs(120);
const SHA256_HEX_LENGTH: usize = 64;

pub struct Mirror<'a> {
    pub git: Git<'a>,
    pub url: String,
    /// Empty unless the repository is someone's checkout on this machine.
    pub owner: OwnerSettings,
    name: String,
    stall_timeout: Duration,
    has_fetched: Cell<bool>,
}

impl<'a> Mirror<'a> {
    pub fn for_repository(context: &'a WorkspaceContext, repository: &Repository) -> Result<Self> {
        if let Some(worker) = &repository.only_on {
            return Err(refused(format!(
                "The repository is a path on the worker {worker}. Use an agent there, or \
                 give the project a URL."
            )));
        }
        let mut mirror = Self::for_url(context, &repository.url)?;
        if repository.stall_seconds > 0 {
            mirror.stall_timeout = Duration::from_secs(repository.stall_seconds.into());
        }
        Ok(mirror)
    }

    /// A mirror is never moved, because working copies refer to it by its absolute path.
    pub fn for_url(context: &'a WorkspaceContext, url: &str) -> Result<Self> {
        let repository_name = url
            .trim_end_matches('/')
            .trim_end_matches(".git")
            .rsplit(['/', ':'])
            .next()
            .unwrap_or_default();
        let readable: String = repository_name
            .chars()
            .filter(char::is_ascii_alphanumeric)
            .take(40)
            .collect();
        let name = format!("{readable}-{}", hex::encode(&Sha256::digest(url)[..8]));
        let path = context.data_dir.mirrors_folder().join(&name);
        let path = path.with_extension("git");
        context.used_mirrors.borrow_mut().insert(url.to_owned());
        let owner = match local_path(url) {
            Some(checkout) => OwnerSettings::read(context, checkout)?,
            None => OwnerSettings::default(),
        };
        Ok(Self {
            git: Git::bare(context, &path),
            url: url.to_owned(),
            owner,
            name,
            stall_timeout: DEFAULT_STALL_TIMEOUT,
            has_fetched: Cell::new(false),
        })
    }

    /// The mirror of a submodule, which is reached with this repository's settings.
    pub fn for_submodule(&self, url: &str, is_url_trusted: bool) -> Result<Self> {
        let mut mirror = Self::for_url(self.git.context, url)?;
        let settings = self.path().join(INCLUDED_CONFIG);
        mirror.git = mirror
            .git
            .with_config(format!("include.path={}", settings.display()));
        if !is_url_trusted {
            // Git then refuses local paths, as it does for any URL in `.gitmodules`.
            mirror.git = mirror.git.with_env("GIT_PROTOCOL_FROM_USER", "0");
        }
        mirror.stall_timeout = self.stall_timeout;
        Ok(mirror)
    }

    pub fn path(&self) -> &PathBuf {
        &self.git.git_dir
    }

    /// Whether the mirror has any branch, which it does once a first fetch has succeeded.
    pub fn exists(&self) -> Result<bool> {
        let branches = self.git.try_run(&["for-each-ref", "--count=1"])?;
        Ok(!branches.text()?.is_empty())
    }

    pub fn has_fetched(&self) -> bool {
        self.has_fetched.get()
    }

    /// Held while the mirror's refs or configuration change.
    pub fn lock(&self) -> Result<File> {
        let lock = self.git.context.open_lock(&self.name)?;
        report_if_slow("other work to finish with the repository", || lock.lock())?;
        Ok(lock)
    }

    /// Git for a command that talks to the repository, and reports its progress.
    fn remote_git(&self, stall_timeout: Duration) -> Git<'a> {
        // A local repository cannot hang, but a partial clone is silent while it downloads.
        if local_path(&self.url).is_some() {
            return self.git.clone().with_env("GIT_NO_LAZY_FETCH", "0");
        }
        self.git.clone().with_limit(TimeLimit {
            total: GIT_TIMEOUT,
            silence: stall_timeout,
        })
    }

    pub fn run_remote(&self, arguments: &[&str]) -> Result<ProcessOutput> {
        let output = self.remote_git(self.stall_timeout).try_run(arguments)?;
        if !output.succeeded() {
            return Err(failure::remote_error(arguments[0], &output));
        }
        Ok(output)
    }

    /// Creates an empty mirror, unless there is one with branches.
    pub fn create(&self) -> Result<()> {
        if !self.exists()? {
            let _lock = self.lock()?;
            // Another helper may have cloned the repository while this one waited.
            if !self.exists()? {
                self.initialize()?;
            }
        }
        self.update_settings()
    }

    /// Gives the mirror the current settings of the checkout that it mirrors.
    pub fn update_settings(&self) -> Result<()> {
        let settings = self.owner.mirror_config();
        let path = self.path().join(INCLUDED_CONFIG);
        if std::fs::read_to_string(&path).is_ok_and(|current| current == settings) {
            return Ok(());
        }
        let _lock = self.lock()?;
        self.remove_lock_files()?;
        self.git.run(&["config", "gc.pruneExpire", "never"])?;
        self.git.run(&["config", "include.path", INCLUDED_CONFIG])?;
        Ok(write_private(
            &path,
            settings.as_bytes(),
            Durability::Crash,
        )?)
    }

    fn initialize(&self) -> Result<()> {
        let listing = self.run_remote(&["ls-remote", "--heads", "--", &self.url])?;
        let first_id = listing.text()?.find('\t');
        let format = if first_id == Some(SHA256_HEX_LENGTH) {
            "--object-format=sha256"
        } else {
            "--object-format=sha1"
        };
        // Any objects stay, because working copies may borrow them.
        create_private_folder(self.path())?;
        for name in [
            "config",
            "config.lock",
            "HEAD",
            "HEAD.lock",
            "packed-refs",
            "refs",
            INCLUDED_CONFIG,
        ] {
            remove_path(&self.path().join(name))?;
        }
        self.git
            .run(&["init", "--quiet", "--bare", "--template=", format])?;
        self.git
            .run(&["config", "--", "remote.origin.url", &self.url])?;
        let refspec = "+refs/heads/*:refs/remotes/origin/*";
        self.git.run(&["config", "remote.origin.fetch", refspec])?;
        Ok(())
    }

    /// The flag with which `git init` makes a repository that can share this one's objects.
    pub fn object_format(&self) -> Result<String> {
        let format = self.git.run(&["rev-parse", "--show-object-format"])?;
        Ok(format!("--object-format={format}"))
    }

    /// Fetches, unless this value has done so already.
    pub fn fetch_once(&self) -> Result<()> {
        if self.has_fetched() {
            return Ok(());
        }
        self.fetch()
    }

    pub fn fetch(&self) -> Result<()> {
        if self.exists()? {
            self.update_settings()?;
        } else {
            report_status(format!("Cloning {}", self.url));
            self.create()?;
        }
        self.fetch_refs(&["--prune", "origin"])?;
        self.has_fetched.set(true);
        Ok(())
    }

    /// Fetches, finds the base branch and runs `work`, all at once. Returns the base branch.
    pub fn fetch_during(&self, repository: &Repository, work: impl FnOnce()) -> Result<String> {
        let (data_dir, env) = (&self.git.context.data_dir, &self.git.context.env);
        let folder = &self.git.context.folder_name;
        let (path, url, owner, name) = (self.path(), &self.url, &self.owner, &self.name);
        let stall_timeout = self.stall_timeout;
        // A context belongs to one thread. The mirror's git needs none of its sandboxes.
        let on_own_context = |step: &dyn Fn(&Mirror) -> Result<String>| {
            let context = WorkspaceContext::new(data_dir.clone(), folder, env.clone());
            step(&Mirror {
                git: Git::bare(&context, path),
                url: url.clone(),
                owner: owner.clone(),
                name: name.clone(),
                stall_timeout,
                has_fetched: Cell::new(false),
            })
        };
        let (fetched, base) = std::thread::scope(|scope| {
            let fetch =
                scope.spawn(|| on_own_context(&|mirror| mirror.fetch().map(|()| String::new())));
            let base = scope.spawn(|| on_own_context(&|mirror| mirror.base_branch(repository)));
            work();
            (fetch.join(), base.join())
        });
        fetched.expect("fetching does not panic")?;
        self.has_fetched.set(true);
        // The question may have failed only because the fetch had yet to create the mirror.
        base.expect("asking does not panic")
            .or_else(|_| self.base_branch(repository))
    }

    /// Asks for a commit that no branch has. Returns whether the repository has it.
    pub fn fetch_commit(&self, commit: &str) -> Result<bool> {
        match self.fetch_refs(&["--end-of-options", "origin", commit]) {
            Ok(()) => Ok(true),
            Err(error) if is_unknown_commit(error.message()) => Ok(false),
            Err(error) => Err(error),
        }
    }

    fn fetch_refs(&self, what: &[&str]) -> Result<()> {
        let _lock = self.lock()?;
        // Every git that changes the mirror holds the lock, so these were left by a killed one.
        self.remove_lock_files()?;
        let mut arguments = vec![
            "fetch",
            "--progress",
            "--update-shallow",
            "--no-recurse-submodules",
        ];
        arguments.extend(what);
        self.run_remote(&arguments)?;
        Ok(())
    }

    /// Whether this machine has the program of a filter that `.gitattributes` can name.
    pub fn has_filter(&self, name: &str) -> Result<bool> {
        if name == lfs::FILTER {
            return Ok(lfs::is_installed(&self.git));
        }
        for setting in ["process", "clean"] {
            if let Some(command) = self.git.config_value(&format!("filter.{name}.{setting}"))? {
                let words = shlex::split(&command).unwrap_or_default();
                let program = words.first().map_or("", String::as_str);
                // Only the shell could tell what a relative path or a substitution names.
                let is_plain = !program.contains(['$', '`', '=', '(', '/']);
                let is_absolute = program.starts_with('/');
                return Ok(!(is_plain || is_absolute) || self.git.context.has_program(program));
            }
        }
        Ok(false)
    }

    /// Copies a working copy's commit into the mirror, as a pack that git checks.
    pub fn import_commit(&self, source: &Git, commit: &str) -> Result<()> {
        if self.git.resolve_commit(commit)?.is_some() {
            return Ok(());
        }
        let mut revisions = self
            .git
            .lines(&["for-each-ref", "--format=^%(objectname)"])?;
        revisions.push(format!("{commit}\n"));
        let revisions = source.stdin(revisions.join("\n"))?;
        let pack = ["pack-objects", "--quiet", "--revs", "--local", "--stdout"];
        let pack = source.output(&pack, revisions)?.stdout;
        self.git
            .output(&["index-pack", "--stdin", "--strict"], Some(pack))?;
        Ok(())
    }
}

fn is_unknown_commit(message: &str) -> bool {
    ["not our ref", "unadvertised object", "find remote ref"]
        .iter()
        .any(|phrase| message.contains(phrase))
}

pub fn local_path(url: &str) -> Option<&Path> {
    let path = url.strip_prefix("file://").unwrap_or(url);
    path.starts_with('/').then(|| Path::new(path))
}
