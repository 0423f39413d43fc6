//! The files that a task without a repository has left in its folder.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ids::FileId;
use crate::time::Time;

string_enum! {
    FolderState {
        /// The files are only on the worker.
        NotSaved = "not_saved",
        /// The worker is making an archive, or will when it is online and no run uses the folder.
        Saving = "saving",
        Saved = "saved",
        /// The last attempt to make an archive failed.
        Failed = "failed",
    }
}

/// A task's folder, as it was when its worker last archived it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TaskFolder {
    pub state: FolderState,
    /// Why the last attempt failed.
    pub problem: Option<String>,
    /// A tar file among the files of the task's thread. Null if the folder was empty.
    pub archive: Option<FileId>,
    /// At most the first 1,000, by path.
    pub files: Vec<FolderFile>,
    pub file_count: u32,
    pub saved_at: Option<Time>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct FolderFile {
    pub path: String,
    pub size: u64,
}
