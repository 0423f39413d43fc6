//! Lists and saves the folder of a task that has no repository.

use belay_protocol::api::{FolderState, TaskFolder, TaskKey};

use crate::db::repositories::{folders, settings};
use crate::db::tasks::Task;
use crate::services::authz::caller::Caller;
use crate::services::jobs::kinds::archive;
use crate::services::resolve;
use crate::store::{Db, Tx};
use crate::{Error, Result};

pub(super) fn get(db: &Db, caller: &Caller, input: TaskKey) -> Result<TaskFolder> {
    view(db, &resolve::task(db, caller, &input.task)?)
}

pub(super) fn save(tx: &Tx, caller: &Caller, input: TaskKey) -> Result<TaskFolder> {
    let task = resolve::task(tx, caller, &input.task)?;
    if settings::get_or_default(tx, task.project)?.repo.is_some() {
        return Err(Error::conflict(format!(
            "{} is in a project with a repository, so its result is its branch and its diff.",
            task.key()
        )));
    }
    archive::enqueue(tx, caller.initiator(), &task)?;
    view(tx, &task)
}

fn view(db: &Db, task: &Task) -> Result<TaskFolder> {
    let folder = folders::get_or_default(db, task.id)?;
    let state = if archive::is_pending(db, task.id)? {
        FolderState::Saving
    } else if folder.problem.is_some() {
        FolderState::Failed
    } else if folder.saved_at.is_some() {
        FolderState::Saved
    } else {
        FolderState::NotSaved
    };
    Ok(TaskFolder {
        state,
        archive: folder.find_archive(db)?.map(|file| file.id),
        problem: folder.problem,
        files: folder.files.0,
        file_count: folder.file_count,
        saved_at: folder.saved_at,
    })
}
