//! The last archive of the folder of a task that has no repository.

use belay_protocol::api::FolderFile;
use belay_protocol::ids::{FileId, TaskId};
use belay_protocol::time::Time;

use crate::Result;
use crate::db::files::File;
use crate::store::{Db, Json, Tx, record};

record! {
    SavedFolder in "task_folders" {
        task: TaskId,
        archive: Option<FileId>,
        file_count: u32,
        saved_at: Option<Time>,
        /// Why the last attempt to make an archive failed.
        problem: Option<String>,
        files: Json<Vec<FolderFile>>,
    }
}

impl SavedFolder {
    /// `None` if there is no archive, or a person has deleted it.
    pub fn find_archive(&self, db: &Db) -> Result<Option<File>> {
        db.find("WHERE id = ?", &[&self.archive])
    }
}

pub fn get_or_default(db: &Db, task: TaskId) -> Result<SavedFolder> {
    Ok(db.find("WHERE task = ?", &[&task])?.unwrap_or(SavedFolder {
        task,
        archive: None,
        file_count: 0,
        saved_at: None,
        problem: None,
        files: Json(Vec::new()),
    }))
}

pub fn save(tx: &Tx, folder: &SavedFolder) -> Result<()> {
    tx.execute("DELETE FROM task_folders WHERE task = ?", &[&folder.task])?;
    tx.insert(folder)
}
