//! Keeps the files that an agent downloads from Belay out of its task's commits.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use super::git::{Git, exclude_pattern};
use super::mirror::INCLUDED_CONFIG;
use super::outcome::Result;

/// In the git directory: the paths of the downloads, each followed by a NUL.
const LIST_FILE: &str = "belay-attachments";

/// Makes git ignore a downloaded file, if the file is in a working copy.
pub fn exclude_attachment(file: &Path) -> io::Result<()> {
    let file = file.canonicalize()?;
    for folder in file.ancestors() {
        let git_dir = folder.join(".git");
        if let Ok(path) = file.strip_prefix(folder)
            && git_dir.join(INCLUDED_CONFIG).is_file()
        {
            let path = path.display().to_string();
            let append = |name| {
                File::options()
                    .create(true)
                    .append(true)
                    .open(git_dir.join(name))
            };
            append("info/exclude")?.write_all(exclude_pattern(&path).as_bytes())?;
            return append(LIST_FILE)?.write_all(format!("{path}\0").as_bytes());
        }
    }
    Ok(())
}

/// The downloads that are still in a working copy, and not in its index.
pub(super) fn list_uncommitted(git: &Git) -> Result<Vec<String>> {
    let listed = git
        .context
        .files()?
        .read(&git.git_dir.join(LIST_FILE))
        .unwrap_or_default();
    let listed = String::from_utf8_lossy(&listed);
    let mut paths = Vec::new();
    for path in listed.split_terminator('\0') {
        let literal = format!(":(literal){path}");
        if git.context.folder().join(path).is_file()
            && !git
                .try_run(&["ls-files", "--error-unmatch", "--", &literal])?
                .succeeded()
        {
            paths.push(path.to_owned());
        }
    }
    paths.sort();
    paths.dedup();
    Ok(paths)
}
