//! Confines the processes of a run or a job.

pub mod cli_state;
pub mod egress;

use std::path::PathBuf;

#[derive(Clone, Debug)]
pub struct Mount {
    pub source: PathBuf,
    pub target: PathBuf,
    pub writable: bool,
}
