//! The probe job: tests that this worker can read a repository, and reports its base branch.

use belay_protocol::worker::job_result::Verdict;
use belay_protocol::worker::{JobResult, Repository};

use crate::workspaces::context::WorkspaceContext;
use crate::workspaces::mirror::{Mirror, MirrorLayout};
use crate::workspaces::outcome::{Result, job_result};

pub fn run(context: &WorkspaceContext, repository: &Repository) -> Result<JobResult> {
    let mirror = Mirror::for_repository(context, repository, MirrorLayout::default())?;
    Ok(job_result(
        Verdict::Done,
        mirror.query_base_branch(repository)?,
    ))
}
