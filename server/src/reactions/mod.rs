//! Policies: the small rules from an event to its consequences, run in the transaction that raised the event.
//!
//! A policy looks at what is true now rather than at what the event says, so running one twice is harmless.

mod agents;
mod automation;
mod identity;
mod inbox;
mod memory;
mod spending;
mod task_links;
mod tasks;

use belay_protocol::api::{Lifecycle, TaskState};
use belay_protocol::errors::Code;
use belay_protocol::events::Event;
use belay_protocol::ids::WorkerId;

pub use self::tasks::work_follows_the_task;
use crate::Result;
use crate::db::agents::Agent;
use crate::db::runs::work_items::{self, Item};
use crate::db::tasks::Task;
use crate::db::{self, approvals, events, projects, runs, workers};
use crate::services::admission::disk_space;
use crate::services::jobs;
use crate::services::jobs::reconcile;
use crate::services::runs::watchdog;
use crate::services::scheduler::{dispatch, failover};
use crate::store::{Fact, Reactions, Tx};

/// Each event is stored and has its policies run. Then whatever work has become possible starts on the marked workers.
pub const REACTIONS: Reactions =
    Reactions { to_fact: follow, to_mark: |tx, worker| tx.acting_as(None, || dispatch::fill(tx, WorkerId(worker))) };

fn follow(tx: &Tx, fact: &Fact) -> Result<()> {
    events::append(tx, fact)?;
    tx.acting_as(fact.actor, || react(tx, fact))?;
    tx.acting_as(None, || {
        spending::react(tx, fact)?;
        automation::react(tx, fact)?;
        memory::react(tx, fact)
    })
}

fn react(tx: &Tx, fact: &Fact) -> Result<()> {
    let gone = || Code::Internal.because(format!("The subject of {} is missing.", fact.event.name()));
    let task = |key: &str| db::tasks::by_key(tx, fact.org, key)?.ok_or_else(gone);
    let agent = |name: &str| db::agents::by_name(tx, fact.org, name)?.ok_or_else(gone);
    let worker = |name: &str| workers::by_name(tx, fact.org, name)?.ok_or_else(gone);

    match &fact.event {
        Event::MemberRemoved { member_id, .. } => {
            identity::a_person_who_leaves_lets_go_of_everything(tx, &tx.get(member_id)?)
        }

        Event::TaskAssigned { task: key, .. } => {
            let task = task(key)?;
            tasks::assigning_queues_work(tx, &task)?;
            tasks::its_people_follow_the_thread(tx, &task)
        }
        Event::TaskReviewerChanged { task: key, .. } => {
            tasks::its_people_follow_the_thread(tx, &task(key)?)?;
            task_moved(tx, &task(key)?)
        }
        Event::TaskStateChanged { task: key, from, to } => {
            if matches!(to, TaskState::Checking | TaskState::Completed) {
                reconcile::the_project_names_a_reviewer(tx, &task(key)?)?;
            }
            let task = task(key)?;
            tasks::a_move_is_noted_in_the_thread(tx, &task, *from, *to)?;
            tasks::an_issue_follows_its_tasks(tx, &task)?;
            task_moved(tx, &task)
        }
        Event::TaskLandingChanged { task: key, .. } => {
            tasks::an_issue_follows_its_tasks(tx, &task(key)?)?;
            task_moved(tx, &task(key)?)
        }
        Event::TaskLinked { task: key } => task_moved(tx, &task(key)?),
        Event::TaskUpdated { task: key } => {
            let task = task(key)?;
            if task.state == TaskState::Open {
                tx.acting_as(None, || tasks::work_follows_the_task(tx, &task))?;
            }
            tasks::priority_orders_the_queue(tx, &task)
        }
        Event::ProjectUpdated { project } | Event::ProjectMemberRemoved { project, .. } => {
            let project = projects::by_name(tx, fact.org, project)?.ok_or_else(gone)?;
            agents::work_ends_with_access_to_a_project(tx, &project)
        }
        Event::ConversationMemberRemoved { conversation, .. } => agents::work_ends_with_access(tx, *conversation),

        Event::AgentLifecycleChanged { agent: name, to, .. } => {
            let agent = agent(name)?;
            if agent.lifecycle == *to {
                agents::the_worker_follows_the_lifecycle(tx, &agent)?;
            }
            if *to == Lifecycle::Archived {
                agents::an_archived_agent_lets_go_of_its_work(tx, &agent)?;
            }
            look_for_work(tx, &agent);
            failover::look_at(tx, agent.id)?;
            inbox::a_failed_agent_needs_its_owner(tx, &agent)
        }
        Event::WorkItemTransitioned { item, to, .. } => {
            let item: Item = tx.get(item)?;
            look_for_work(tx, &tx.get(item.agent)?);
            if work_items::is_final(*to) {
                agents::a_finished_item_waits_for_nothing(tx, &item)?;
            }
            item.task.map_or(Ok(()), |task| inbox::a_task_needs_a_person(tx, &tx.get(task)?))?;
            failover::look_at(tx, item.agent)
        }
        Event::WorkerOnline { worker: name } | Event::WorkerUpdated { worker: name } => {
            let worker = worker(name)?;
            tx.mark(worker.id.0);
            agents::agents_need_leave_to_stay(tx, &worker)?;
            failover::look_around(tx, fact.org, Some(worker.id))
        }
        Event::WorkerOffline { worker: name } => failover::look_around(tx, fact.org, Some(worker(name)?.id)),
        Event::WorkerRevoked { worker: name } => {
            disk_space::of_worker(tx, &worker(name)?, false)?;
            jobs::give_up_on(tx, &worker(name)?)?;
            agents::revoking_fences_the_runs(tx, &worker(name)?)
        }

        Event::MessageAdded { message, .. } => inbox::a_mention_needs_the_person(tx, fact.org, &tx.get(message)?),
        Event::ConversationRead { conversation } => inbox::reading_closes_mentions(tx, fact, *conversation),
        Event::QuestionChanged { question, .. } => inbox::a_question_needs_an_answer(tx, &tx.get(question)?),
        Event::ApprovalChanged { approval, .. } => inbox::an_approval_needs_a_person(tx, &tx.get(approval)?),
        Event::RunEnded { run, .. } => {
            let run: runs::Run = tx.get(run)?;
            // The slot that it frees may be on a worker that its agent has left.
            tx.mark(run.worker.0);
            watchdog::silence_needs_a_person(tx, &run)?;
            approvals::withdraw(tx, run.id, None)
        }
        Event::ChainSpent { chain, conversation } => {
            inbox::a_spent_chain_needs_a_person(tx, &tx.get(chain)?, Some(*conversation))
        }
        Event::ChainReleased { chain, .. } => inbox::a_spent_chain_needs_a_person(tx, &tx.get(chain)?, None),
        _ => Ok(()),
    }
}

fn task_moved(tx: &Tx, task: &Task) -> Result<()> {
    tasks::work_follows_the_task(tx, task)?;
    reconcile::jobs_follow_the_task(tx, task)?;
    inbox::a_task_needs_a_person(tx, task)?;
    failover::look_at_job_of(tx, task.id)?;
    task_links::a_move_reaches_linked_tasks(tx, task)
}

fn look_for_work(tx: &Tx, agent: &Agent) {
    if let Some(worker) = agent.worker {
        tx.mark(worker.0);
    }
}
