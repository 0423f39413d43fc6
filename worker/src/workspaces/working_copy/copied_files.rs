//! Copies the ignored files that `worker.toml` names, such as `.env`, into a working copy.

use std::path::{Component, Path, PathBuf};

use super::WorkingCopy;
use crate::untrusted_folder::UntrustedFolder;
use crate::workspaces::context::{WorkspaceContext, list_files};
use crate::workspaces::mirror::local_path;
use crate::workspaces::outcome::{Result, refused, report_status};

impl WorkingCopy<'_> {
    /// A file that the folder has already is left as it is.
    pub(super) fn copy_configured_files(&self) -> Result<()> {
        let Some(config) = self.context.config.repositories.get(&self.record.url) else {
            return Ok(());
        };
        let Some(from) = config.from.as_deref().or(local_path(&self.record.url)) else {
            report_status("Nothing is copied in, because `copy` needs `from` for this repository.");
            return Ok(());
        };
        let from = self.context.data_dir.path().join(from);
        for pattern in &config.copy {
            let mut files = find_files(&from, pattern)?;
            if files.is_empty() {
                report_status(format!(
                    "{pattern} is not copied in: {} has no such file.",
                    from.display()
                ));
            }
            files.retain(|file| self.is_free_path(file));
            let ignored = self.git.filter_ignored(&files)?;
            if ignored.len() < files.len() {
                report_status(format!(
                    "{pattern} is not copied in where the repository does not ignore it, because \
                     it would be published."
                ));
            }
            if ignored.is_empty() {
                continue;
            }
            // They stay out of commits even if the agent changes the ignore rules.
            self.mark_as_copied(ignored.iter().map(|file| file.display().to_string()))?;
            for file in ignored {
                copy_file(
                    &self.context.files()?,
                    &from.join(&file),
                    &self.context.folder().join(&file),
                )?;
            }
        }
        Ok(())
    }

    /// Whether nothing is at this path, and no symlink on the way could lead out of the folder.
    fn is_free_path(&self, file: &Path) -> bool {
        let folder = self.context.folder();
        let mut parents = file.ancestors().skip(1);
        folder.join(file).symlink_metadata().is_err()
            && !parents.any(|parent| parent != "" && folder.join(parent).is_symlink())
    }
}

/// The path, size and time of each file that would be copied into a working copy of `url`.
pub(super) fn describe_sources(context: &WorkspaceContext, url: &str) -> Result<String> {
    let mut description = String::new();
    if let Some(config) = context.config.repositories.get(url)
        && let Some(from) = config.from.as_deref().or(local_path(url))
    {
        let from = context.data_dir.path().join(from);
        for pattern in &config.copy {
            for file in find_files(&from, pattern)? {
                let metadata = from.join(&file).metadata()?;
                description += &format!("{file:?} {} {:?}\n", metadata.len(), metadata.modified()?);
            }
        }
    }
    Ok(description)
}

/// The files under `from` that a name or a pattern matches, relative to `from`.
fn find_files(from: &Path, pattern: &str) -> Result<Vec<PathBuf>> {
    let is_inside = Path::new(pattern)
        .components()
        .all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    let root = glob::Pattern::escape(&from.display().to_string());
    let (true, Ok(matches)) = (is_inside, glob::glob(&format!("{root}/{pattern}"))) else {
        return Err(refused(format!(
            "`{pattern}` in the worker's `copy` list is not a name or a pattern inside the \
             repository."
        )));
    };
    let mut files = Vec::new();
    for path in matches.flatten() {
        for file in list_files(&path)? {
            if let Ok(relative) = file.strip_prefix(from)
                && !relative.starts_with(".git")
                && file.is_file()
            {
                files.push(relative.to_owned());
            }
        }
    }
    Ok(files)
}

fn copy_file(folder: &UntrustedFolder, source: &Path, target: &Path) -> Result<()> {
    match folder.copy_in(source, target) {
        Ok(()) => Ok(()),
        Err(error) => Err(refused(format!(
            "The worker cannot copy {} in: {error}.",
            source.display()
        ))),
    }
}
