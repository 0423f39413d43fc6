//! The machine's own git, with its configuration and credentials. It never prompts, and runs no hook.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::outcome::{Result, refused};
use super::shell::{self, Finished};
use super::site::Site;

/// Long enough for the first fetch of a large repository.
const TIME_LIMIT: Duration = Duration::from_secs(60 * 60);

/// An agent can write in its worktree, so nothing there may decide what Belay's own git runs.
const SETTINGS: [&str; 6] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.quotePath=false",
    "gc.autoDetach=false",
    "maintenance.autoDetach=false",
    "protocol.ext.allow=never",
];

const NO_PROMPTS: [(&str, &str); 4] =
    [("GCM_INTERACTIVE", "never"), ("SSH_ASKPASS_REQUIRE", "never"), ("GIT_EDITOR", "true"), ("LC_ALL", "C")];

#[derive(Clone)]
pub struct Git<'a> {
    pub site: &'a Site,
    /// Named outright, since the `.git` file in a worktree is the agent's to change.
    pub directory: PathBuf,
    work_tree: Option<PathBuf>,
    /// Who commits, if the machine has no identity.
    stand_in: Option<String>,
}

impl<'a> Git<'a> {
    pub fn bare(site: &'a Site, directory: &Path) -> Self {
        Self { site, directory: directory.to_owned(), work_tree: None, stand_in: None }
    }

    /// Git in the site's folder, which is a worktree of `mirror`.
    pub fn worktree(site: &'a Site, mirror: &Path) -> Self {
        Self { work_tree: Some(site.folder()), ..Self::bare(site, &mirror.join("worktrees").join(&site.name)) }
    }

    pub fn committing_as(mut self, author: &str) -> Result<Self> {
        let known = self.succeeds(&["-c", "user.useConfigOnly=true", "var", "GIT_COMMITTER_IDENT"])?;
        self.stand_in = (!known).then(|| author.to_owned());
        Ok(self)
    }

    /// The variables that let a commit be made on a machine that has no identity.
    pub fn stand_in_identity(&self) -> Vec<(String, String)> {
        let of = |name: &String, role: &str| {
            [(format!("GIT_{role}_NAME"), name.clone()), (format!("GIT_{role}_EMAIL"), format!("{name}@belay.invalid"))]
        };
        self.stand_in.iter().flat_map(|name| [of(name, "AUTHOR"), of(name, "COMMITTER")]).flatten().collect()
    }

    pub fn attempt(&self, arguments: &[&str], input: &str) -> Result<Finished> {
        let mut command = shell::program(self.site, "git");
        command.envs(NO_PROMPTS).envs(self.stand_in_identity()).arg("--git-dir").arg(&self.directory);
        command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        match &self.work_tree {
            Some(folder) => command.current_dir(folder).arg("--work-tree").arg(folder),
            None => command.current_dir(self.site.home.folder()),
        };
        command.args(arguments);
        shell::ask(command, input, TIME_LIMIT)
    }

    /// Returns what it printed, and fails with git's own reason.
    pub fn run(&self, arguments: &[&str]) -> Result<String> {
        self.run_with(arguments, "")
    }

    pub fn run_with(&self, arguments: &[&str], input: &str) -> Result<String> {
        let finished = self.attempt(arguments, input)?;
        match reason(arguments[0], &finished) {
            Some(reason) => Err(refused(reason)),
            None => Ok(String::from_utf8_lossy(&finished.stdout).trim_end().to_owned()),
        }
    }

    pub fn succeeds(&self, arguments: &[&str]) -> Result<bool> {
        Ok(self.attempt(arguments, "")?.failure.is_none())
    }

    /// The commit that a name stands for, if any. Only what this returns goes on into other commands.
    pub fn commit(&self, name: &str) -> Result<Option<String>> {
        let found =
            self.attempt(&["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{name}^{{commit}}")], "")?;
        Ok(found.failure.is_none().then(|| String::from_utf8_lossy(&found.stdout).trim().to_owned()))
    }

    /// Where a branch of the repository stood at the last fetch.
    pub fn remote_tip(&self, branch: &str) -> Result<Option<String>> {
        self.commit(&format!("refs/remotes/origin/{branch}"))
    }

    pub fn head(&self) -> Result<String> {
        self.run(&["rev-parse", "--verify", "HEAD"])
    }

    pub fn contains(&self, descendant: &str, ancestor: &str) -> Result<bool> {
        self.succeeds(&["merge-base", "--is-ancestor", "--end-of-options", ancestor, descendant])
    }

    pub fn is_merging(&self) -> bool {
        self.directory.join("MERGE_HEAD").exists()
    }

    /// Whether anything that is not ignored differs from the last commit.
    pub fn is_dirty(&self) -> Result<bool> {
        let status = ["status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=none"];
        Ok(!self.run(&status)?.is_empty())
    }

    /// Throws away all that is neither committed nor ignored.
    pub fn discard(&self) -> Result<()> {
        self.run(&["reset", "--quiet", "--hard"])?;
        self.run(&["clean", "--quiet", "--force", "-d"]).map(drop)
    }

    /// Merges a commit into HEAD. If they conflict, the merge stays in progress, and this names the files.
    pub fn merge(&self, commit: &str, message: &str) -> Result<Option<String>> {
        let message = message.replace('\0', "");
        let merged = self.attempt(&["merge", "--quiet", "--ff", "--no-edit", "-m", &message, commit], "")?;
        match reason("merge", &merged) {
            None => Ok(None),
            Some(_) if self.is_merging() => self.run(&["diff", "--name-only", "--diff-filter=U"]).map(Some),
            Some(reason) => Err(refused(reason)),
        }
    }
}

pub fn reason(verb: &str, finished: &Finished) -> Option<String> {
    let how = finished.failure.as_ref()?;
    let said = |line: &&str| !line.starts_with("hint:") && !line.trim().is_empty();
    let lines: Vec<_> = finished.tail.lines().filter(said).collect();
    let cause = lines.iter().find(|line| ["fatal:", "error:", "remote:", " ! "].iter().any(|it| line.starts_with(it)));
    let headline = format!("`git {verb}` failed: {}", cause.or(lines.first()).map_or(&**how, |line| line.trim()));
    Some(if lines.len() > 1 { format!("{headline}\n\n{}", shell::fenced(&lines.join("\n"))) } else { headline })
}
