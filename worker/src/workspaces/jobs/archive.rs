//! The archive job: packs the folder of a task that has no repository into a tar file.

use belay_protocol::limits::truncate;
use belay_protocol::worker::job_result::Verdict;
use belay_protocol::worker::{ArchiveFolder, ArchivedFile, FolderArchive, JobResult};
use sha2::{Digest, Sha256};
use tar::{Builder, HeaderMode};

use crate::data_dir::{Durability, create_private_folder, write_private};
use crate::workspaces::context::{WorkspaceContext, list_files};
use crate::workspaces::outcome::{Result, job_result, refused};

/// The worker holds the archive in memory while it uploads it.
const MAX_ARCHIVE_BYTES: u64 = 64 << 20;
/// A header, and the padding of the content.
const MAX_ENTRY_OVERHEAD: u64 = 1024;
/// With their names at this length, the listed files fit in one frame.
const MAX_LISTED_FILES: usize = 1000;
const MAX_LISTED_NAME_BYTES: usize = 400;

/// The result has no archive if the folder holds nothing that the server lacks.
pub fn run(context: &WorkspaceContext, request: &ArchiveFolder) -> Result<JobResult> {
    let done = job_result(Verdict::Done, "");
    if !context.has_files() {
        return Ok(done);
    }
    let folder = context.folder();
    let mut paths = list_files(&folder)?;
    paths.retain(|path| path.is_symlink() || path.is_file());
    paths.sort();

    let mut archive = FolderArchive::default();
    let mut builder = Builder::new(Vec::new());
    builder.follow_symlinks(false);
    // The same files then give the same bytes.
    builder.mode(HeaderMode::Deterministic);
    for path in &paths {
        let name = path.strip_prefix(&folder).unwrap_or(path);
        let size = path.symlink_metadata()?.len();
        let start = builder.get_ref().len();
        if start as u64 + size + MAX_ENTRY_OVERHEAD > MAX_ARCHIVE_BYTES {
            return Err(refused(format!(
                "{} holds more than {} MiB, which is too much to archive.",
                folder.display(),
                MAX_ARCHIVE_BYTES >> 20
            )));
        }
        builder.append_path_with_name(path, name)?;
        if context.secrets.is_added(&builder.get_ref()[start..], b"") {
            return Err(refused(format!(
                "{} is not archived, because {} holds one of the agent's secrets.",
                folder.display(),
                name.display()
            )));
        }
        archive.file_count += 1;
        if archive.files.len() < MAX_LISTED_FILES {
            let path = truncate(&name.to_string_lossy(), MAX_LISTED_NAME_BYTES).to_owned();
            archive.files.push(ArchivedFile { path, size });
        }
    }
    let bytes = builder.into_inner()?;
    if paths.is_empty() || request.stored_sha256 == Some(hex::encode(Sha256::digest(&bytes))) {
        return Ok(done);
    }

    let file = context.state_file("tar");
    create_private_folder(file.parent().expect("a state file is in a folder"))?;
    write_private(&file, &bytes, Durability::Crash)?;
    archive.path = file.display().to_string();
    Ok(JobResult {
        archive: Some(archive),
        ..done
    })
}
