//! Shows a project's merge queue.

use belay_protocol::api::{self, ProjectName};

use crate::Result;
use crate::db::jobs::{Job, JobProgress};
use crate::db::repositories::merge_queue::{self, Candidate, Purpose, Queue};
use crate::db::repositories::{merge_checks, settings};
use crate::db::tasks;
use crate::db::workers::Worker;
use crate::services::authz::caller::Caller;
use crate::services::jobs::merge_queue::status;
use crate::services::resolve;
use crate::store::{self, Db};

pub fn get(db: &Db, caller: &Caller, input: ProjectName) -> Result<api::MergeQueue> {
    let project = resolve::project(db, caller, &input.project)?;
    let mut view = api::MergeQueue {
        merge_batching: settings::get_or_default(db, project.id)?.merge_batching,
        entries: Vec::new(),
        length: 0,
        candidates: Vec::new(),
        check_seconds: merge_checks::typical_seconds(db, project.id)?,
        flaky_checks: Vec::new(),
        project: project.name,
    };
    for queue in merge_queue::list_for_project(db, project.id)? {
        view.length += merge_queue::count_entries(db, queue.id)?;
        let status = status::describe(db, queue.clone(), view.check_seconds)?;
        for (position, status) in (1..).zip(status.entries) {
            view.entries.push(api::MergeQueueEntry {
                task: tasks::key(status.entry.number),
                title: status.entry.title,
                priority: status.entry.priority,
                base: queue.base.clone(),
                position,
                state: status.state,
                queued_at: status.entry.queued_at,
                expected_wait_seconds: status.expected_wait_seconds,
                waiting: status.waiting,
            });
        }
        for job in &status.jobs {
            if let Some(candidate) = job.candidate() {
                view.candidates
                    .push(candidate_view(db, &queue, job, candidate)?);
            }
        }
    }
    view.candidates
        .sort_by_key(|candidate| candidate.started_at);
    for check in merge_checks::list_flaky(db, project.id)? {
        view.flaky_checks.push(api::FlakyCheck {
            task: tasks::key_of(db, check.task)?,
            command: check.command,
            tree: check.tree,
            worker: db.get::<Worker>(check.worker)?.name,
            output: check.output.unwrap_or_default(),
            at: check.at,
        });
    }
    Ok(view)
}

fn candidate_view(
    db: &Db,
    queue: &Queue,
    job: &Job,
    candidate: &Candidate,
) -> Result<api::MergeCandidate> {
    let members = candidate.members.iter();
    Ok(api::MergeCandidate {
        id: job.id.to_string(),
        base: queue.base.clone(),
        tasks: members
            .map(|member| tasks::key_of(db, member.task))
            .collect::<Result<_>>()?,
        confirms: candidate.purpose != Purpose::Round,
        worker: db.get::<Worker>(job.worker)?.name,
        started_at: job.due_at.unwrap_or_else(store::now),
        step: db.get::<JobProgress>(job.id)?.step,
    })
}
