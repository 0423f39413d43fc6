//! Gives Claude Code the instruction files of a checkout whose settings it is told to ignore. It
//! would ignore those files too, although they run nothing.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::adapters::process_spec::LaunchContext;

/// The CLI reads this file from the launch's scratch folder.
const INSTRUCTIONS_FILE: &str = "CLAUDE.md";
const TOP_LEVEL_FILES: [&str; 4] = [
    "CLAUDE.md",
    ".claude/CLAUDE.md",
    "CLAUDE.local.md",
    "AGENTS.md",
];
/// Files beyond this are only named, so that a large monorepo does not fill the context.
const MAX_INCLUDED_BYTES: u64 = 48 * 1024;
const MAX_NAMED_FILES: usize = 200;

/// A file that imports those in the working directory. The CLI skips any that are missing or
/// already loaded.
pub fn imports_file(context: &LaunchContext) -> (PathBuf, String) {
    let import = |name| {
        let path = context.folder.join(name).display().to_string();
        format!("@{}\n", path.replace(' ', "\\ "))
    };
    (
        context.scratch.join(INSTRUCTIONS_FILE),
        TOP_LEVEL_FILES.map(import).concat(),
    )
}

fn holds_instructions(path: &Path) -> bool {
    let is_rule = path.extension().is_some_and(|extension| extension == "md")
        && path
            .ancestors()
            .any(|folder| folder.ends_with(".claude/rules"));
    is_rule || path.ends_with("CLAUDE.md") || path.ends_with("AGENTS.md")
}

/// Adds the checkout's other instruction files to [`imports_file`], if the launch has one. Those
/// that apply to the working directory come first.
pub fn append_nested_files(
    scratch: &Path,
    checkout: &Path,
    directory: &str,
    tracked: &[OsString],
) -> io::Result<()> {
    let Ok(mut output) = File::options()
        .append(true)
        .open(scratch.join(INSTRUCTIONS_FILE))
    else {
        return Ok(());
    };
    let directory = Path::new(directory);
    let is_imported = |path: &Path| {
        TOP_LEVEL_FILES
            .iter()
            .any(|name| directory.join(name) == path)
    };
    let mut paths: Vec<_> = tracked.iter().map(Path::new).collect();
    paths.retain(|path| holds_instructions(path) && !is_imported(path));
    paths.sort_by_key(|path| {
        let is_nearby = path.starts_with(directory)
            || path
                .parent()
                .is_some_and(|parent| directory.starts_with(parent));
        (!is_nearby, path.components().count())
    });

    let mut remaining = MAX_INCLUDED_BYTES;
    let mut named = Vec::new();
    for path in paths {
        let file = checkout.join(path);
        // A symlink could lead out of the checkout.
        let is_inside = file.canonicalize().ok() == Some(checkout.canonicalize()?.join(path));
        if !is_inside || !file.is_file() {
            continue;
        }
        let size = file.metadata()?.len();
        if size > remaining {
            named.push(format!("- {}\n", file.display()));
            continue;
        }
        remaining -= size;
        let content = String::from_utf8_lossy(&fs::read(&file)?).into_owned();
        let heading = format!("# {}, for the files in its folder", file.display());
        write!(output, "\n{heading}\n\n{content}\n")?;
    }
    if !named.is_empty() {
        named.truncate(MAX_NAMED_FILES);
        let heading = "# Read each of these before you work in its folder";
        write!(output, "\n{heading}\n\n{}", named.concat())?;
    }
    Ok(())
}
