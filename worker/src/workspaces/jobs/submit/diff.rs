//! What a revision changes. It is computed in the mirror, so nothing in the folder can disguise it.

use std::ffi::OsString;

use belay_protocol::limits::truncate;
use belay_protocol::worker::Diff;

use crate::workspaces::git::Git;
use crate::workspaces::mirror::{CommitRange, Mirror};
use crate::workspaces::outcome::Result;
use crate::workspaces::process::MAX_TEXT_OUTPUT_BYTES;

const MAX_PROTECTED_FILES: usize = 50;
/// These keep the list of changed files well under the size of a frame.
const MAX_LISTED_PATHS: usize = 500;
const MAX_PATH_BYTES: usize = 400;

/// Computes the diff in a fixed format, whatever the machine's git configuration says.
pub fn compute(mirror: &Mirror, range: &CommitRange) -> Result<Diff> {
    let git = &mirror.git;
    let start = mirror.range_start(range)?;
    let arguments = |format| {
        [
            "diff-tree",
            "-r",
            "--find-renames",
            "--ignore-submodules=none",
            format,
            &start,
            &range.head,
        ]
    };
    let mut diff = Diff::default();
    for line in git.lines(&arguments("--numstat"))? {
        let mut counts = line
            .split('\t')
            .map(|count| count.parse::<u32>().unwrap_or(0));
        diff.files += 1;
        diff.additions = diff.additions.saturating_add(counts.next().unwrap_or(0));
        diff.deletions = diff.deletions.saturating_add(counts.next().unwrap_or(0));
    }
    // The limit applies to the text, in which each invalid UTF-8 byte takes three bytes.
    diff.text = git.output(&arguments("--patch"), None)?.text()?;
    diff.cut = diff.text.len() > MAX_TEXT_OUTPUT_BYTES;
    if diff.cut {
        let kept = &diff.text.as_bytes()[..MAX_TEXT_OUTPUT_BYTES];
        let end = memchr::memrchr(b'\n', kept).map_or(0, |end| end + 1);
        diff.text.truncate(end);
    }
    git.context.secrets.apply(&mut diff.text);
    let changed = list_changed_files(git, &start, &range.head)?;
    for path in changed.iter().take(MAX_LISTED_PATHS) {
        let mut path = path.to_string_lossy().into_owned();
        git.context.secrets.apply(&mut path);
        diff.paths.push(truncate(&path, MAX_PATH_BYTES).to_owned());
    }
    Ok(diff)
}

/// A renamed file is listed under both of its names.
fn list_changed_files(git: &Git, start: &str, head: &str) -> Result<Vec<OsString>> {
    let list = [
        "diff-tree",
        "-r",
        "-z",
        "--name-only",
        "--no-renames",
        "--ignore-submodules=none",
        start,
        head,
    ];
    git.fields(&list, None)
}

/// The changed files that match `patterns`, which git itself reads as a `.gitignore`. A renamed
/// file counts under both of its names.
pub fn list_matching_files(
    mirror: &Mirror,
    range: &CommitRange,
    patterns: &[String],
) -> Result<Vec<String>> {
    if patterns.is_empty() {
        return Ok(Vec::new());
    }
    let start = mirror.range_start(range)?;
    let changed = list_changed_files(&mirror.git, &start, &range.head)?;

    let scratch = mirror.git.context.temporary_folder()?;
    let git = Git::in_folder(mirror.git.context, scratch.path())
        .with_config("core.excludesFile=/dev/null")
        // On a file system that ignores case, `Test.sh` would replace `test.sh`.
        .with_config("core.ignoreCase=true");
    git.run(&["init", "--quiet", "--template="])?;
    std::fs::write(scratch.path().join(".gitignore"), patterns.join("\n"))?;
    let matching = git.filter_ignored(&changed)?;
    let first = matching.iter().take(MAX_PROTECTED_FILES);
    Ok(first.map(|path| path.display().to_string()).collect())
}
