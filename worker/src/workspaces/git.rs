//! Runs the machine's own git, with its configuration and credentials. Git never prompts, and runs
//! no hook.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::context::WorkspaceContext;
use super::outcome::{Result, code_block, refused};
use super::process::{self, ProcessOutput};

/// Long enough for the first fetch of a large repository.
const GIT_TIMEOUT: Duration = Duration::from_secs(60 * 60);

/// An agent can write in its worktree, so nothing there may decide which programs Belay's git runs.
const CONFIG_OVERRIDES: [&str; 6] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.quotePath=false",
    "gc.autoDetach=false",
    "maintenance.autoDetach=false",
    "protocol.ext.allow=never",
];

const NON_INTERACTIVE_ENV: [(&str, &str); 4] = [
    ("GCM_INTERACTIVE", "never"),
    ("SSH_ASKPASS_REQUIRE", "never"),
    ("GIT_EDITOR", "true"),
    ("LC_ALL", "C"),
];

#[derive(Clone)]
pub struct Git<'a> {
    pub context: &'a WorkspaceContext,
    /// The git directory. It is passed explicitly, because an agent can change the `.git` file in
    /// its worktree.
    pub git_dir: PathBuf,
    work_tree: Option<PathBuf>,
    /// The author name to use if the machine has no git identity.
    fallback_author: Option<String>,
}

impl<'a> Git<'a> {
    pub fn bare(context: &'a WorkspaceContext, git_dir: &Path) -> Self {
        Self {
            context,
            git_dir: git_dir.to_owned(),
            work_tree: None,
            fallback_author: None,
        }
    }

    /// Git in the context's folder, which is a worktree of `mirror`.
    pub fn worktree(context: &'a WorkspaceContext, mirror: &Path) -> Self {
        Self {
            work_tree: Some(context.folder()),
            ..Self::bare(
                context,
                &mirror.join("worktrees").join(&context.folder_name),
            )
        }
    }

    pub fn with_fallback_author(mut self, author: &str) -> Result<Self> {
        let has_identity = self.succeeds(&[
            "-c",
            "user.useConfigOnly=true",
            "var",
            "GIT_COMMITTER_IDENT",
        ])?;
        if !has_identity {
            self.fallback_author = Some(author.to_owned());
        }
        Ok(self)
    }

    /// The variables that let a commit be made on a machine that has no identity.
    pub fn fallback_identity_env(&self) -> Vec<(String, String)> {
        let Some(name) = &self.fallback_author else {
            return Vec::new();
        };
        let mut variables = Vec::new();
        for role in ["AUTHOR", "COMMITTER"] {
            variables.push((format!("GIT_{role}_NAME"), name.clone()));
            variables.push((format!("GIT_{role}_EMAIL"), format!("{name}@belay.invalid")));
        }
        variables
    }

    /// Runs git. A failure of git is part of the output, not an error.
    pub fn try_run(&self, arguments: &[&str], input: &str) -> Result<ProcessOutput> {
        let mut command = process::command(self.context, "git");
        command
            .envs(NON_INTERACTIVE_ENV)
            .envs(self.fallback_identity_env())
            .arg("--git-dir")
            .arg(&self.git_dir);
        command.args(CONFIG_OVERRIDES.iter().flat_map(|context| ["-c", context]));
        match &self.work_tree {
            Some(folder) => command.current_dir(folder).arg("--work-tree").arg(folder),
            None => command.current_dir(self.context.data_dir.path()),
        };
        command.args(arguments);
        process::capture(command, input, GIT_TIMEOUT)
    }

    /// Returns git's stdout, or fails with git's error message.
    pub fn run(&self, arguments: &[&str]) -> Result<String> {
        self.run_with_input(arguments, "")
    }

    pub fn run_with_input(&self, arguments: &[&str], input: &str) -> Result<String> {
        let output = self.try_run(arguments, input)?;
        match failure_message(arguments[0], &output) {
            Some(reason) => Err(refused(reason)),
            None => Ok(String::from_utf8_lossy(&output.stdout)
                .trim_end()
                .to_owned()),
        }
    }

    pub fn succeeds(&self, arguments: &[&str]) -> Result<bool> {
        Ok(self.try_run(arguments, "")?.failure.is_none())
    }

    /// Resolves a name to a commit id. Only resolved ids are passed on to other commands.
    pub fn resolve_commit(&self, name: &str) -> Result<Option<String>> {
        let found = self.try_run(
            &[
                "rev-parse",
                "--verify",
                "--quiet",
                "--end-of-options",
                &format!("{name}^{{commit}}"),
            ],
            "",
        )?;
        if found.failure.is_some() {
            return Ok(None);
        }
        Ok(Some(
            String::from_utf8_lossy(&found.stdout).trim().to_owned(),
        ))
    }

    /// The tip of a remote branch at the last fetch.
    pub fn remote_tip(&self, branch: &str) -> Result<Option<String>> {
        self.resolve_commit(&format!("refs/remotes/origin/{branch}"))
    }

    pub fn head(&self) -> Result<String> {
        self.run(&["rev-parse", "--verify", "HEAD"])
    }

    pub fn contains(&self, descendant: &str, ancestor: &str) -> Result<bool> {
        self.succeeds(&[
            "merge-base",
            "--is-ancestor",
            "--end-of-options",
            ancestor,
            descendant,
        ])
    }

    pub fn is_merging(&self) -> bool {
        self.git_dir.join("MERGE_HEAD").exists()
    }

    /// Whether anything that is not ignored differs from the last commit.
    pub fn is_dirty(&self) -> Result<bool> {
        let arguments = [
            "status",
            "--porcelain",
            "--untracked-files=normal",
            "--ignore-submodules=none",
        ];
        Ok(!self.run(&arguments)?.is_empty())
    }

    /// Discards everything that is neither committed nor ignored.
    pub fn discard_changes(&self) -> Result<()> {
        self.run(&["reset", "--quiet", "--hard"])?;
        self.run(&["clean", "--quiet", "--force", "-d"])?;
        Ok(())
    }

    /// Merges a commit into HEAD. On a conflict, the merge stays in progress, and the conflicting
    /// files are returned.
    pub fn merge(&self, commit: &str, message: &str) -> Result<Option<String>> {
        let message = message.replace('\0', "");
        let merged = self.try_run(
            &[
                "merge",
                "--quiet",
                "--ff",
                "--no-edit",
                "-m",
                &message,
                commit,
            ],
            "",
        )?;
        match failure_message("merge", &merged) {
            None => Ok(None),
            Some(_) if self.is_merging() => self
                .run(&["diff", "--name-only", "--diff-filter=U"])
                .map(Some),
            Some(reason) => Err(refused(reason)),
        }
    }
}

/// Describes why `git SUBCOMMAND` failed. `None` if it succeeded.
pub fn failure_message(subcommand: &str, output: &ProcessOutput) -> Option<String> {
    let failure = output.failure.as_ref()?;
    let is_relevant = |line: &&str| !line.starts_with("hint:") && !line.trim().is_empty();
    let lines: Vec<_> = output.tail.lines().filter(is_relevant).collect();
    let cause = lines.iter().find(|line| {
        ["fatal:", "error:", "remote:", " ! "]
            .iter()
            .any(|prefix| line.starts_with(prefix))
    });
    let headline = format!(
        "`git {subcommand}` failed: {}",
        cause
            .or(lines.first())
            .map_or(&**failure, |line| line.trim())
    );
    Some(if lines.len() > 1 {
        format!("{headline}\n\n{}", code_block(&lines.join("\n")))
    } else {
        headline
    })
}
