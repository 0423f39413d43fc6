//! Git LFS. The mirror downloads and uploads the objects, and a working copy finds them there as
//! it finds the mirror's git objects.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::Mirror;
use crate::data_dir::create_private_folder;
use crate::workspaces::failure;
use crate::workspaces::git::Git;
use crate::workspaces::outcome::{JobError, Result, report_status};

pub const FILTER: &str = "lfs";
/// What `git lfs install` would configure. A file whose object is missing stays a pointer, so that
/// one lost object does not stop all work on the repository.
pub const CONFIG: [(&str, &str); 5] = [
    ("filter.lfs.clean", "git-lfs clean -- %f"),
    ("filter.lfs.smudge", "git-lfs smudge -- %f"),
    ("filter.lfs.process", "git-lfs filter-process"),
    ("filter.lfs.required", "true"),
    ("lfs.skipdownloaderrors", "true"),
];
const LFS_CONFIG_BRANCH: &str = "refs/heads/lfs-config";
const OBJECTS_PER_PUSH: usize = 500;

pub fn is_installed(git: &Git) -> bool {
    git.context.has_program("git-lfs")
}

/// The id of the object that a blob points to, if the blob is a pointer.
pub fn parse_pointer(blob: &[u8]) -> Option<String> {
    let text = str::from_utf8(blob)
        .ok()?
        .strip_prefix("version https://")?;
    let id = text
        .lines()
        .find_map(|line| line.strip_prefix("oid sha256:"))?;
    let is_hash = id.len() == 64 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_hash.then(|| id.to_owned())
}

pub fn object_path(git_dir: &Path, id: &str) -> PathBuf {
    let folder = git_dir.join("lfs/objects").join(&id[..2]).join(&id[2..4]);
    folder.join(id)
}

fn sha256_of(path: &Path) -> io::Result<String> {
    let mut file = File::open(path)?;
    let mut hasher = Sha256::new();
    let mut buffer = vec![0; 1 << 16];
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hex::encode(hasher.finalize())),
            count => hasher.update(&buffer[..count]),
        }
    }
}

impl Mirror<'_> {
    /// Makes LFS read `.lfsconfig` from the tip of the base branch. It looks for that file at HEAD.
    pub fn use_lfs_config_of(&self, base_tip: &str) -> Result<()> {
        let config_at = |commit: &str| {
            let file = format!("{commit}:.lfsconfig");
            self.git
                .try_run(&["rev-parse", "--verify", "-q", &file])?
                .text()
        };
        if config_at("HEAD")? != config_at(base_tip)? {
            let _lock = self.lock()?;
            self.git.run(&["update-ref", LFS_CONFIG_BRANCH, base_tip])?;
            self.git.run(&["symbolic-ref", "HEAD", LFS_CONFIG_BRANCH])?;
        }
        Ok(())
    }

    fn run_lfs(&self, arguments: &[&str]) -> Result<()> {
        let git = self
            .remote_git(self.stall_timeout)
            .with_env("GIT_LFS_FORCE_PROGRESS", "1");
        let output = git.try_run(&[&["lfs"], arguments].concat())?;
        if !output.succeeded() {
            return Err(failure::remote_error("lfs", &output));
        }
        Ok(())
    }

    pub fn uses_lfs(&self, commit: &str) -> Result<bool> {
        let search = ["grep", "-q", "filter=lfs", commit, "--", "*.gitattributes"];
        Ok(self.git.ask(&search, None)?.is_some())
    }

    /// Downloads the objects that a checkout of `commit` needs.
    pub fn fetch_lfs_objects(&self, commit: &str) -> Result<()> {
        if !self.uses_lfs(commit)? {
            return Ok(());
        }
        if !is_installed(&self.git) {
            report_status("git-lfs is not installed, so files in LFS are only pointers.");
            return Ok(());
        }
        match self.run_lfs(&["fetch", "origin", commit]) {
            Err(error @ JobError::Unavailable(..)) => Err(error),
            Err(error) => {
                let reason = error.message();
                report_status(format!("Some files in LFS are only pointers. {reason}"));
                Ok(())
            }
            Ok(()) => Ok(()),
        }
    }

    /// Copies an object from a working copy. Returns whether the mirror now has it, with the right
    /// content.
    pub fn import_lfs_object(&self, source: &Git, id: &str) -> Result<bool> {
        let target = object_path(self.path(), id);
        let source = object_path(&source.git_dir, id);
        let (false, Ok(mut source)) = (
            target.exists(),
            self.git.context.files()?.open_file(&source),
        ) else {
            return Ok(target.exists());
        };
        let scratch = self.git.context.temporary_folder()?;
        let copy = scratch.path().join(id);
        io::copy(&mut source, &mut File::create(&copy)?)?;
        if sha256_of(&copy)? != id {
            return Ok(false);
        }
        create_private_folder(target.parent().expect("an object is in a folder"))?;
        fs::rename(copy, target)?;
        Ok(true)
    }

    pub fn push_lfs_objects(&self, ids: &[String]) -> Result<()> {
        for batch in ids.chunks(OBJECTS_PER_PUSH) {
            let mut arguments = vec!["push", "--object-id", "origin"];
            arguments.extend(batch.iter().map(String::as_str));
            self.run_lfs(&arguments)?;
        }
        Ok(())
    }
}
