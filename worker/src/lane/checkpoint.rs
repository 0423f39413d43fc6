//! A checkpoint is the state of a replay between two journal records, from which a later replay can
//! start. It is saved only when the server has stored every event before it.

use std::io;
use std::path::{Path, PathBuf};

use prost::Message;

use crate::data_dir::{Durability, write_private};

const VERSION: u32 = 1;

#[derive(Clone, PartialEq, Message)]
pub struct Checkpoint {
    #[prost(uint32, tag = "1")]
    version: u32,
    #[prost(string, tag = "2")]
    pub journal: String,
    #[prost(uint64, tag = "3")]
    pub offset: u64,
    /// The position of the last event before it, and that event's run.
    #[prost(uint64, tag = "4")]
    pub position: u64,
    #[prost(string, tag = "5")]
    pub last_run: String,
    #[prost(message, optional, tag = "6")]
    pub launch: Option<SavedLaunch>,
}

#[derive(Clone, PartialEq, Message)]
pub struct SavedLaunch {
    #[prost(string, tag = "1")]
    pub id: String,
    #[prost(bytes = "vec", tag = "2")]
    pub adapter_state: Vec<u8>,
    #[prost(message, required, tag = "3")]
    pub stdout: PartialLine,
    #[prost(message, required, tag = "4")]
    pub stderr: PartialLine,
}

/// A line of output whose newline has not arrived yet.
#[derive(Clone, PartialEq, Message)]
pub struct PartialLine {
    #[prost(bytes = "vec", tag = "1")]
    pub bytes: Vec<u8>,
    /// The line is over the limit, and the rest is dropped.
    #[prost(bool, tag = "2")]
    pub truncated: bool,
}

impl Checkpoint {
    pub fn at_start(journal: &str) -> Self {
        Self {
            version: VERSION,
            journal: journal.to_owned(),
            ..Self::default()
        }
    }

    /// Without a readable checkpoint, a replay begins with whatever the journal still holds.
    pub fn load(folder: &Path, journal: &str) -> Self {
        let saved = std::fs::read(path(folder))
            .ok()
            .and_then(|bytes| Self::decode(bytes.as_slice()).ok());
        match saved {
            Some(saved) if saved.version == VERSION && saved.journal == journal => return saved,
            Some(saved) if saved.version > VERSION => tracing::warn!(
                "ignoring {}: it was saved by a newer version of Belay (checkpoint version {})",
                path(folder).display(),
                saved.version
            ),
            _ => {}
        }
        Self::at_start(journal)
    }

    pub fn save(&self, folder: &Path, durability: Durability) -> io::Result<()> {
        write_private(&path(folder), &self.encode_to_vec(), durability)
    }
}

fn path(folder: &Path) -> PathBuf {
    folder.join("checkpoint")
}
