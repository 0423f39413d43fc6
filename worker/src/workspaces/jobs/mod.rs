//! The jobs that the workspace helper runs. Each kind of job has one module, with a `run` function.

mod archive;
mod check;
pub mod cleanup;
mod detect_changes;
mod merge;
mod probe;
mod pull_requests;
pub mod submit;
mod warm;

use belay_protocol::worker::job::Work;
use belay_protocol::worker::{Job, JobResult};

use crate::workspaces::context::WorkspaceContext;
use crate::workspaces::outcome::{Result, required};

pub fn run(context: &WorkspaceContext, job: Job) -> Result<JobResult> {
    match required(job.work)? {
        Work::Probe(repository) => probe::run(context, &repository),
        Work::Submit(request) => submit::run(context, &request),
        Work::Candidate(request) => merge::run(context, &request),
        Work::Merge(request) => merge::run_single(context, request),
        Work::PullRequest(request) => pull_requests::run(context, &request),
        Work::Archive(request) => archive::run(context, &request),
        Work::PrepareWarm(workspace) => warm::prepare(context, &workspace),
        Work::InspectWarm(request) => warm::inspect(context, &request),
        Work::RemoveWarm(request) => warm::remove(context, &request),
        Work::DetectChanges(request) => detect_changes::run(context, &request),
        Work::Cleanup(request) => cleanup::run(context, &request),
    }
}
