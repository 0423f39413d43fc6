//! Runs the machine's own git, with its configuration and credentials. Git never prompts, and runs
//! no hook unless the caller asks for that.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::context::WorkspaceContext;
use super::failure;
use super::isolation::Place;
use super::outcome::{JobError, Result};
use super::process::{self, Exit, ProcessOutput, Program, TimeLimit};
use super::slow_step::report_if_slow;

/// Long enough for the first fetch of a large repository.
pub const GIT_TIMEOUT: Duration = Duration::from_secs(60 * 60);

const CONFIG_OVERRIDES: [&str; 9] = [
    "core.fsmonitor=false",
    "core.quotePath=false",
    "gc.autoDetach=false",
    // Working copies borrow the mirror's objects, also those that no ref of the mirror has.
    "gc.pruneExpire=never",
    "log.showSignature=false",
    "maintenance.autoDetach=false",
    "protocol.ext.allow=never",
    "rerere.enabled=false",
    "submodule.recurse=false",
];

const ENV_OVERRIDES: [(&str, &str); 6] = [
    ("GCM_INTERACTIVE", "never"),
    ("GIT_DEFAULT_REF_FORMAT", "files"),
    ("GIT_EDITOR", "true"),
    ("GIT_NO_REPLACE_OBJECTS", "1"),
    ("LC_ALL", "C"),
    ("SSH_ASKPASS_REQUIRE", "never"),
];

#[derive(Clone)]
pub struct Git<'a> {
    pub context: &'a WorkspaceContext,
    /// It is always passed explicitly, so that git never finds another repository.
    pub git_dir: PathBuf,
    pub work_tree: Option<PathBuf>,
    config: Vec<String>,
    env: Vec<(String, OsString)>,
    runs_hooks: bool,
    place: Place,
    limit: TimeLimit,
    /// The author name to use if the machine has no git identity.
    fallback_author: Option<String>,
}

impl<'a> Git<'a> {
    pub fn bare(context: &'a WorkspaceContext, git_dir: &Path) -> Self {
        Self {
            context,
            git_dir: git_dir.to_owned(),
            work_tree: None,
            config: Vec::new(),
            env: Vec::new(),
            runs_hooks: false,
            place: Place::Machine,
            limit: GIT_TIMEOUT.into(),
            fallback_author: None,
        }
    }

    /// Git in a folder that has its own `.git`.
    pub fn in_folder(context: &'a WorkspaceContext, folder: &Path) -> Self {
        Self::bare(context, &folder.join(".git")).with_work_tree(folder)
    }

    /// Git in a repository of the task's folder, where an agent may have written anything.
    pub fn in_working_copy(context: &'a WorkspaceContext, folder: &Path) -> Self {
        Self {
            place: Place::GitSandbox,
            ..Self::in_folder(context, folder)
        }
    }

    pub fn with_work_tree(mut self, folder: &Path) -> Self {
        self.work_tree = Some(folder.to_owned());
        self
    }

    /// `setting` is `name=value`.
    pub fn with_config(mut self, setting: impl Into<String>) -> Self {
        self.config.push(setting.into());
        self
    }

    pub fn with_env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.to_owned(), value.as_ref().to_owned()));
        self
    }

    /// Hooks may need what the set-up has installed or started.
    pub fn with_hooks(mut self) -> Self {
        self.runs_hooks = true;
        self.place = Place::TaskSandbox;
        self
    }

    pub fn with_limit(mut self, limit: TimeLimit) -> Self {
        self.limit = limit;
        self
    }

    pub fn with_fallback_author(mut self, author: &str) -> Result<Self> {
        let strict = self.clone().with_config("user.useConfigOnly=true");
        if !strict.try_run(&["var", "GIT_COMMITTER_IDENT"])?.succeeded() {
            self.fallback_author = Some(author.to_owned());
        }
        Ok(self)
    }

    /// Changes the name that is used if the machine has no git identity.
    pub fn rename_fallback_author(&mut self, author: &str) {
        if let Some(name) = &mut self.fallback_author {
            author.clone_into(name);
        }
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
    pub fn try_run(&self, arguments: &[&str]) -> Result<ProcessOutput> {
        self.try_run_with_stdin(arguments, None)
    }

    pub fn try_run_with_stdin(
        &self,
        arguments: &[&str],
        stdin: Option<File>,
    ) -> Result<ProcessOutput> {
        let mut program = Program::new(self.context, self.place, "git");
        let command = &mut program.command;
        command
            .envs(ENV_OVERRIDES)
            .envs(self.fallback_identity_env())
            .envs(self.env.clone())
            .arg("--git-dir")
            .arg(&self.git_dir);
        if !self.runs_hooks {
            command.args(["-c", "core.hooksPath=/dev/null"]);
        }
        let own_config = self.config.iter().map(String::as_str);
        for setting in CONFIG_OVERRIDES.into_iter().chain(own_config) {
            command.args(["-c", setting]);
        }
        match &self.work_tree {
            Some(folder) => command.current_dir(folder).arg("--work-tree").arg(folder),
            None => command.current_dir(self.context.data_dir.path()),
        };
        command.args(arguments);
        program.stdin = stdin.map(Into::into);
        let subject = format!("`git {}`", arguments[0]);
        report_if_slow(&subject, || process::capture(program, self.limit))
    }

    /// Fails with git's error message, unless git succeeds.
    pub fn output(&self, arguments: &[&str], stdin: Option<File>) -> Result<ProcessOutput> {
        let output = self.try_run_with_stdin(arguments, stdin)?;
        if !output.succeeded() {
            return Err(unexplained(arguments, &output));
        }
        Ok(output)
    }

    /// Returns git's stdout as text.
    pub fn run(&self, arguments: &[&str]) -> Result<String> {
        Ok(self.output(arguments, None)?.text()?.trim_end().to_owned())
    }

    pub fn run_with_input(&self, arguments: &[&str], input: impl AsRef<[u8]>) -> Result<String> {
        let output = self.output(arguments, self.stdin(input)?)?;
        Ok(output.text()?.trim_end().to_owned())
    }

    pub fn stdin(&self, input: impl AsRef<[u8]>) -> Result<Option<File>> {
        process::input_file(self.context, input.as_ref()).map(Some)
    }

    pub fn lines(&self, arguments: &[&str]) -> Result<Vec<String>> {
        let stdout = self.output(arguments, None)?.stdout;
        let lines = split_output(stdout, b'\n')?.into_iter();
        Ok(lines.map(|line| line.display().to_string()).collect())
    }

    /// Returns the fields of a command that has `-z`. A path need not be UTF-8.
    pub fn fields(&self, arguments: &[&str], stdin: Option<File>) -> Result<Vec<OsString>> {
        split_output(self.output(arguments, stdin)?.stdout, 0)
    }

    /// Runs a command whose exit code is 0 for yes and 1 for no. Returns its output for yes.
    pub fn ask(&self, arguments: &[&str], stdin: Option<File>) -> Result<Option<ProcessOutput>> {
        let output = self.try_run_with_stdin(arguments, stdin)?;
        match output.exit {
            Exit::Code(0) => Ok(Some(output)),
            Exit::Code(1) => Ok(None),
            _ => Err(unexplained(arguments, &output)),
        }
    }

    fn ask_for_line(&self, arguments: &[&str]) -> Result<Option<String>> {
        match self.ask(arguments, None)? {
            Some(output) => Ok(Some(output.text()?.trim_end().to_owned())),
            None => Ok(None),
        }
    }

    pub fn config_value(&self, name: &str) -> Result<Option<String>> {
        self.ask_for_line(&["config", "--get", name])
    }

    /// Whether the machine or the repository asks for signed commits.
    pub fn signs_commits(&self) -> Result<bool> {
        let value = self.ask_for_line(&["config", "--type=bool", "--get", "commit.gpgsign"])?;
        Ok(value.as_deref() == Some("true"))
    }

    /// Turns off every filter and merge driver. Their commands may name a file of the work tree.
    pub fn without_drivers(mut self) -> Result<Self> {
        for (name, _) in parse_config(self.fields(&["config", "--list", "-z"], None)?) {
            if name.starts_with("filter.") {
                self.config.push(format!("{name}="));
            } else if name.starts_with("merge.") && name.ends_with(".driver") {
                self.config.push(format!("{name}=git merge-file %A %O %B"));
            }
        }
        Ok(self)
    }

    /// Those of `paths` that the work tree's rules ignore, whether or not they are tracked.
    pub fn filter_ignored(&self, paths: &[impl AsRef<OsStr>]) -> Result<Vec<OsString>> {
        let arguments = ["check-ignore", "--no-index", "--stdin", "-z"];
        // Without the prefix, git would take a name that starts with a colon for a pathspec.
        let paths = paths.iter().map(|path| Path::new(".").join(path.as_ref()));
        let Some(output) = self.ask(&arguments, self.stdin(join_paths(paths))?)? else {
            return Ok(Vec::new());
        };
        let ignored = split_output(output.stdout, 0)?.into_iter();
        Ok(ignored
            .map(|path| OsString::from_vec(path.into_vec().split_off("./".len())))
            .collect())
    }

    /// Resolves a name to a commit id. Only resolved ids are passed on to other commands.
    pub fn resolve_commit(&self, name: &str) -> Result<Option<String>> {
        let commit = format!("{name}^{{commit}}");
        self.ask_for_line(&["rev-parse", "--verify", "-q", "--end-of-options", &commit])
    }

    /// The ids of those of `names` that are commits in this repository.
    pub fn resolve_commits<'n>(
        &self,
        names: impl IntoIterator<Item = &'n String>,
    ) -> Result<Vec<String>> {
        let mut commits = Vec::new();
        for name in names {
            if let Some(commit) = self.resolve_commit(name)?
                && !commits.contains(&commit)
            {
                commits.push(commit);
            }
        }
        Ok(commits)
    }

    pub fn head(&self) -> Result<String> {
        self.run(&["rev-parse", "--verify", "HEAD"])
    }

    pub fn tree_of(&self, commit: &str) -> Result<String> {
        self.run(&["rev-parse", "--verify", &format!("{commit}^{{tree}}")])
    }

    pub fn contains(&self, descendant: &str, ancestor: &str) -> Result<bool> {
        let arguments = ["merge-base", "--is-ancestor", ancestor, descendant];
        Ok(self.ask(&arguments, None)?.is_some())
    }

    pub fn any_contains(&self, descendants: &[String], ancestor: &str) -> Result<bool> {
        for descendant in descendants {
            if self.contains(descendant, ancestor)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn unexplained(arguments: &[&str], output: &ProcessOutput) -> JobError {
    JobError::Unexplained(failure::describe(arguments[0], output))
}

pub fn split_output(output: File, separator: u8) -> Result<Vec<OsString>> {
    let mut fields = Vec::new();
    for field in BufReader::new(output).split(separator) {
        fields.push(OsString::from_vec(field?));
    }
    Ok(fields)
}

/// The input of a command that has `--stdin -z`.
pub fn join_paths(paths: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Vec<u8> {
    let mut input = Vec::new();
    for path in paths {
        input.extend_from_slice(path.as_ref().as_encoded_bytes());
        input.push(0);
    }
    input
}

/// Splits the output of `git config --list -z` into names and values.
pub fn parse_config(fields: Vec<OsString>) -> Vec<(String, String)> {
    let mut entries = Vec::new();
    for field in fields {
        let field = field.to_string_lossy();
        let (name, value) = field.split_once('\n').unwrap_or((&field, "true"));
        entries.push((name.to_owned(), value.to_owned()));
    }
    entries
}

/// Formats names and values as a git configuration file.
pub fn format_config<'e>(entries: impl IntoIterator<Item = (&'e str, &'e str)>) -> String {
    let quote = |text: &str| {
        let escaped = text.replace('\\', "\\\\").replace('"', "\\\"");
        format!("\"{}\"", escaped.replace('\n', "\\n"))
    };
    let mut text = String::new();
    for (name, value) in entries {
        let (section, key) = name.rsplit_once('.').unwrap_or_default();
        text += &match section.split_once('.') {
            Some((section, subsection)) => format!("[{section} {}]", quote(subsection)),
            None => format!("[{section}]"),
        };
        text += &format!("\n\t{key} = {}\n", quote(value));
    }
    text
}

/// A line of `.gitignore` that matches this path and no other.
pub fn exclude_pattern(path: &str) -> String {
    let mut pattern = "/".to_owned();
    for character in path.chars() {
        match character {
            '\n' => pattern.push('?'),
            '*' | '?' | '[' | '\\' | ' ' => pattern.extend(['\\', character]),
            _ => pattern.push(character),
        }
    }
    pattern + "\n"
}
