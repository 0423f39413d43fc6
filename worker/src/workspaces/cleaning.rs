//! Removing a worktree, unless it holds work that exists nowhere else.

use std::fs;

use belay_protocol::worker::JobResult;
use belay_protocol::worker::job_result::Verdict;

use super::git::Git;
use super::mirror::Mirror;
use super::outcome::{Result, refused, verdict};
use super::record::{Record, is_saved, unsaved};
use super::site::{Site, remove_folder};

pub fn clean(site: &Site) -> Result<JobResult> {
    let folder = site.folder();
    // Without a record it is no worktree, so nothing says that its files are saved. Only an empty one goes.
    let Some(mut record) = Record::load(site)? else {
        let _ = fs::remove_dir(&folder);
        return Ok(verdict(Verdict::Done, ""));
    };
    let mirror = Mirror::at(site, &record.url, record.mirror_layout);
    let git = Git::worktree(site, mirror.path());
    if record.whole
        && site.has_files()
        && let Some(what) = unsaved(&git, &record)?
    {
        return Err(refused(format!("{} holds {what}.", folder.display())));
    }
    record.whole = false;
    record.save(site)?;
    remove_folder(&folder)?;

    let _lock = mirror.lock()?;
    remove_folder(&git.directory)?;
    if let Some(branch) = record.branch.as_ref().map(|name| format!("refs/heads/{name}"))
        && let Some(tip) = mirror.git.commit(&branch)?
        && is_saved(&mirror.git, &tip, &record)?
    {
        mirror.git.run(&["update-ref", "-d", &branch])?;
    }
    fs::remove_file(Record::path(site))?;
    Ok(verdict(Verdict::Done, ""))
}
