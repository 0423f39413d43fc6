//! Commits what an agent has left uncommitted, or says what keeps that from being right.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::WorkingCopy;
use super::status::ChangedFile;
use crate::workspaces::failure;
use crate::workspaces::git::join_paths;
use crate::workspaces::mirror::lfs;
use crate::workspaces::outcome::{JobError, Result, code_block, failed, file_list};
use crate::workspaces::process::Exit;

const MIB: u64 = 1 << 20;
pub(super) const COMMIT_ARGUMENTS: [&str; 5] = [
    "commit",
    "--quiet",
    "--allow-empty",
    "--cleanup=whitespace",
    "--file=-",
];

/// A file in the git directory, the operation that it shows to be unfinished, and its command.
const UNFINISHED_OPERATIONS: [(&str, &str, &str); 5] = [
    ("rebase-merge", "A rebase", "rebase"),
    ("rebase-apply/applying", "A series of patches", "am"),
    ("rebase-apply", "A rebase", "rebase"),
    ("sequencer", "A cherry-pick or a revert", "cherry-pick"),
    ("BISECT_LOG", "A bisection", "bisect"),
];
/// The hooks that can refuse a commit.
const COMMIT_HOOKS: [&str; 2] = ["pre-commit", "commit-msg"];
/// Files with which a repository declares hooks, whether or not they are installed.
const HOOK_DECLARATIONS: [&str; 5] = [
    ".githooks",
    ".husky",
    ".pre-commit-config.yaml",
    ".lefthook.yml",
    "lefthook.yml",
];

pub struct LeftoverCommit {
    /// Whether it has also concluded a merge.
    pub is_merge: bool,
}

impl WorkingCopy<'_> {
    /// Returns `None` if there was nothing to commit.
    pub fn commit_leftovers(
        &mut self,
        message: &str,
        max_file_mib: u32,
    ) -> Result<Option<LeftoverCommit>> {
        if let Some(reason) = self.describe_unfinished_operation() {
            return Err(failed(reason));
        }
        self.refuse_conflicts_without_markers()?;
        self.reveal_hidden_changes()?;
        self.sync_submodules()?;
        let work = self.list_unstaged_work()?;
        refuse_submodule_changes(&work)?;
        refuse_nested_repositories(&work)?;
        self.refuse_large_files(&work, max_file_mib)?;

        self.stage(&work)?;
        let is_merge = self.is_merging();
        let has_changes = is_merge || self.has_staged_changes()?;
        self.refuse_discarded_rebase(has_changes)?;
        if !has_changes {
            return Ok(None);
        }
        if self.runs_hooks {
            self.commit_with_hooks(message)?;
            self.amend_with_hook_changes()?;
        } else {
            if self.has_commit_hooks()? {
                self.record.has_skipped_hooks = true;
                self.save()?;
            }
            self.commit(message)?;
        }
        Ok(Some(LeftoverCommit { is_merge }))
    }

    /// Nothing in a binary or a deleted file shows whether anyone has looked at its conflict.
    fn refuse_conflicts_without_markers(&self) -> Result<()> {
        let mut sides = BTreeMap::<_, usize>::new();
        for entry in self.git.fields(&["ls-files", "--unmerged", "-z"], None)? {
            let entry = entry.to_string_lossy();
            if let Some((description, path)) = entry.split_once('\t') {
                let is_side = description.starts_with("100") && !description.ends_with(" 1");
                *sides.entry(path.to_owned()).or_default() += usize::from(is_side);
            }
        }
        let files = self.context.files()?;
        let is_binary = |path: &str| {
            files
                .read(&self.context.folder().join(path))
                .is_ok_and(|content| content.contains(&0))
        };
        sides.retain(|path, count| *count < 2 || is_binary(path));
        if sides.is_empty() {
            return Ok(());
        }
        Err(failed(format!(
            "These files have conflicts that markers cannot show:\n\n{}\n\nChoose what each \
             should be, and then run `git add` or `git rm` on it.",
            file_list(sides.keys())
        )))
    }

    /// Says so once, since the agent may have found that none of the changes are needed.
    fn refuse_discarded_rebase(&mut self, has_changes: bool) -> Result<()> {
        let Some(rebase) = self.record.unresolved_rebase.take() else {
            return Ok(());
        };
        self.save()?;
        if has_changes || self.git.resolve_commit("HEAD")? != Some(rebase.onto) {
            return Ok(());
        }
        Err(failed(format!(
            "The changes that were left in the folder with conflicts have been discarded. They are \
             in the commit {:.12}. Apply them again, or complete the task again if none is needed.",
            rebase.source
        )))
    }

    fn stage(&self, files: &[ChangedFile]) -> Result<()> {
        let (deleted, present): (Vec<_>, Vec<_>) = files.iter().partition(|file| file.is_deleted);
        // A deleted file's folder may be a symlink by now, so git must not look for the file.
        for (flags, files) in [
            (&["--force-remove"][..], deleted),
            (&["--add", "--remove", "--replace"], present),
        ] {
            if !files.is_empty() {
                let arguments = [&["update-index"], flags, &["-z", "--stdin"]].concat();
                let paths = join_paths(files.iter().map(|file| &file.path));
                self.git.run_with_input(&arguments, paths)?;
            }
        }
        Ok(())
    }

    /// A formatter may pass and leave its edits unstaged. The check would see them, so the commit
    /// must have them.
    fn amend_with_hook_changes(&self) -> Result<()> {
        let edits = self.list_unstaged_work()?;
        if !edits.is_empty() {
            self.stage(&edits)?;
            self.git
                .run(&["commit", "--quiet", "--amend", "--allow-empty", "--no-edit"])?;
        }
        Ok(())
    }

    pub(super) fn describe_unfinished_operation(&self) -> Option<String> {
        let (_, operation, command) = UNFINISHED_OPERATIONS
            .iter()
            .find(|(file, ..)| self.git.git_dir.join(file).exists())?;
        Some(format!(
            "{operation} is still in progress in the folder. Finish it or abort it with \
             `git {command}`."
        ))
    }

    pub(super) fn is_merging(&self) -> bool {
        self.git.git_dir.join("MERGE_HEAD").exists()
    }

    /// Git does not look at a file that is marked `assume-unchanged` or `skip-worktree`.
    fn reveal_hidden_changes(&self) -> Result<()> {
        let mut assumed = Vec::new();
        let mut skipped = Vec::new();
        let mut absent = Vec::new();
        let entries = self.git.fields(&["ls-files", "-v", "-z"], None)?;
        for entry in &entries {
            let [tag, _, path @ ..] = entry.as_bytes() else {
                continue;
            };
            let path = OsStr::from_bytes(path);
            if tag.is_ascii_lowercase() {
                assumed.push(path);
            }
            if tag.eq_ignore_ascii_case(&b'S') {
                skipped.push(path);
                // A sparse checkout has left the file out, which is not a deletion.
                if self.context.folder().join(path).symlink_metadata().is_err() {
                    absent.push(path);
                }
            }
        }
        for (command, paths) in [
            (["update-index", "--no-assume-unchanged"], assumed),
            (["update-index", "--no-skip-worktree"], skipped),
            (["checkout-index", "--index"], absent),
        ] {
            if !paths.is_empty() {
                let arguments = [command[0], command[1], "-z", "--stdin"];
                self.git.run_with_input(&arguments, join_paths(paths))?;
            }
        }
        Ok(())
    }

    fn refuse_large_files(&self, work: &[ChangedFile], max_mib: u32) -> Result<()> {
        let mut paths: BTreeSet<_> = work.iter().map(|file| file.path.clone()).collect();
        // What a merge has staged is committed already, on its other side.
        if !self.is_merging() {
            let staged = [
                "diff",
                "--cached",
                "--name-only",
                "-z",
                "--diff-filter=AM",
                "--ignore-submodules",
            ];
            paths.extend(self.git.fields(&staged, None)?);
        }
        let mut large = Vec::new();
        for path in paths {
            let metadata = self.context.folder().join(&path).symlink_metadata();
            let size = metadata.map_or(0, |metadata| metadata.len());
            if max_mib == 0 || size <= u64::from(max_mib) * MIB {
                continue;
            }
            let attribute = ["check-attr", "-z", "--stdin", "filter"];
            let answer = self
                .git
                .fields(&attribute, self.git.stdin(join_paths([&path]))?)?;
            if answer.last().is_none_or(|filter| filter != lfs::FILTER) {
                large.push(format!("{} ({} MiB)", path.display(), size.div_ceil(MIB)));
            }
        }
        if large.is_empty() {
            return Ok(());
        }
        Err(failed(format!(
            "These uncommitted files are larger than {max_mib} MiB:\n\n{}\n\nDelete them or add \
             them to .gitignore. If they belong in the repository, commit them yourself.",
            file_list(large)
        )))
    }

    /// Commits the index, without hooks.
    pub(super) fn commit(&self, message: &str) -> Result<()> {
        let message = message.replace('\0', "");
        self.git
            .run_with_input(&COMMIT_ARGUMENTS, message)
            .map(drop)
    }

    fn commit_with_hooks(&self, message: &str) -> Result<()> {
        let git = self.git.clone().with_hooks();
        let message = git.stdin(message.replace('\0', ""))?;
        let output = git.try_run_with_stdin(&COMMIT_ARGUMENTS, message)?;
        if output.succeeded() {
            return Ok(());
        }
        // Git's own failures, such as a signing key that does not work, exit with 128.
        if output.exit != Exit::Code(1) {
            return Err(JobError::Unexplained(failure::describe("commit", &output)));
        }
        Err(failed(format!(
            "The repository's hooks refuse the uncommitted changes:\n\n{}\n\nFix what they \
             report, and commit the changes yourself.",
            code_block(&output.stderr)
        )))
    }

    fn has_commit_hooks(&self) -> Result<bool> {
        let folder = self.context.folder();
        let git = self.git.clone().with_hooks();
        let mut hook_folders = vec![folder.join(git.run(&["rev-parse", "--git-path", "hooks"])?)];
        hook_folders.extend(self.mirror.owner.hooks_folder());
        let has_hook = |hooks: &Path| COMMIT_HOOKS.iter().any(|hook| hooks.join(hook).is_file());
        Ok(hook_folders.iter().any(|hooks| has_hook(hooks))
            || HOOK_DECLARATIONS
                .iter()
                .any(|name| folder.join(name).exists()))
    }
}

fn refuse_submodule_changes(work: &[ChangedFile]) -> Result<()> {
    let Some(submodule) = work.iter().find_map(|file| file.submodule.as_ref()) else {
        return Ok(());
    };
    let files = work.iter().filter(|file| file.submodule.is_some());
    Err(failed(format!(
        "The submodule {submodule} has uncommitted changes:\n\n{}\n\nBelay does not push to a \
         submodule's repository. Undo the changes, or block the task and ask for them to be made \
         in that repository. Then check out the commit that has them.",
        file_list(files.map(ChangedFile::name))
    )))
}

fn refuse_nested_repositories(work: &[ChangedFile]) -> Result<()> {
    let mut nested: Vec<_> = work.iter().map(ChangedFile::name).collect();
    nested.retain(|name| name.ends_with('/'));
    if nested.is_empty() {
        return Ok(());
    }
    Err(failed(format!(
        "These folders are git repositories of their own, so a commit would hold none of their \
         files:\n\n{}\n\nDelete the `.git` in each, or add the folder to .gitignore.",
        file_list(nested)
    )))
}
