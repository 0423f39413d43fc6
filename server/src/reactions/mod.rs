//! Reactions: the consequences of each [`DomainEvent`], run in the transaction that emitted it.
//!
//! [`handle_event`] is the one table from event to reactions. A reaction runs exactly once for each
//! event. Other reactions may have run since the event was emitted, so it reads the current state
//! rather than trusting the event. It acts for the event's initiator, unless the table passes
//! [`Initiator::System`] or the reaction takes no initiator.

mod agents;
mod automation;
pub mod cascades;
mod deserted;
mod identity;
mod inbox;
mod memory;
mod task_links;
mod tasks;

use belay_protocol::api::{Lifecycle, MergeState, TaskState, WorkState};
use belay_protocol::ids::{ActorId, RunId, TaskId, WorkItemId, WorkerId};

pub use self::tasks::reconcile_work_items;
use crate::Result;
use crate::db::agents::Agent;
use crate::db::identity::actors::Actor;
use crate::db::projects::Project;
use crate::db::repositories::merge_queue;
use crate::db::runs::Run;
use crate::db::runs::work_items::{self, WorkItem};
use crate::db::tasks::Task;
use crate::db::workers::{Worker, duplicates};
use crate::db::{approvals, events};
use crate::domain_events::{Cascade, DomainEvent, Initiator};
use crate::services::admission::{disk_space, repository_pause};
use crate::services::jobs;
use crate::services::memory::reflection;
use crate::services::runs::{
    approval_parking, cli_questions, host_decisions, output_limits, watchdog,
};
use crate::services::sandbox;
use crate::services::scheduler::{dispatch, elastic, failover, job_failover, missing_capabilities};
use crate::services::spending::budgets::{self, Spender};
use crate::services::spending::{self, org_pause, providers};
use crate::store::{Reactions, Tx};

pub const REACTIONS: Reactions = Reactions {
    append_to_outbox: events::append,
    handle_event,
    dispatch: dispatch::dispatch_worker,
};

fn handle_event(tx: &Tx, initiator: Initiator, event: DomainEvent) -> Result<()> {
    use DomainEvent::*;
    match event {
        MemberRemoved(person) => {
            identity::release_removed_member(tx, initiator, &tx.get(person)?)?;
            deserted::release_direct_messages(tx, initiator, person)?;
            elastic::wake_org(tx, tx.get::<Actor>(person)?.org)?;
            automation::delete_owned_by(tx, person)
        }
        ProjectChanged(project) => {
            let project: Project = tx.get(project)?;
            inbox::readdress_reviews(tx, &project)?;
            jobs::merge_queue::handle_project_change(tx, project.id)?;
            jobs::warm::request_for_project(tx, project.id)?;
            agents::cancel_work_without_project_access(tx, initiator, &project)?;
            // Agents may have gained access to its queued tasks, or those may have another model.
            spending::request_dispatch_for_org(tx, project.org)?;
            missing_capabilities::recheck_org(tx, project.org)
        }
        AccessGranted(actor) => {
            if let Some(agent) = crate::db::agents::find(tx, actor)? {
                request_dispatch_for(tx, &agent);
                request_warm_folders_for(tx, &agent)?;
            }
            Ok(())
        }

        TaskCreated(task) => {
            sandbox::mark_if_check_is_sandboxed(tx, initiator, &tx.get(task)?)?;
            automation::inherit_untrusted_mark(tx, initiator, task)
        }
        TaskUpdated(task) => on_task_updated(tx, &tx.get(task)?),
        TaskAssigned(task) => {
            let task = tx.get(task)?;
            tasks::queue_assigned_work(tx, initiator, &task)?;
            tasks::subscribe_assignee_and_reviewer(tx, &task)
        }
        TaskReviewerChanged(task) => {
            let task = tx.get(task)?;
            tasks::subscribe_assignee_and_reviewer(tx, &task)?;
            reconcile_task(tx, initiator, &task)
        }
        TaskDependenciesChanged(task) => tasks::reconcile_work_items(tx, initiator, &tx.get(task)?),
        TaskLinksChanged(task) => reconcile_task(tx, initiator, &tx.get(task)?),
        TaskStateChanged { task, from, to } => on_task_state_changed(tx, initiator, task, from, to),
        TaskMergeStateChanged(task) => {
            let task: Task = tx.get(task)?;
            if task.merge_state == Some(MergeState::Merged) {
                jobs::warm::refresh_project(tx, task.project)?;
            }
            tasks::update_issue_state(tx, initiator, &task)?;
            reconcile_task(tx, initiator, &task)
        }

        AgentLifecycleChanged { agent, to } => on_agent_lifecycle_changed(tx, initiator, agent, to),
        WorkItemStateChanged { item, to } => on_work_item_state_changed(tx, initiator, item, to),
        RunStarted(run) => {
            let run = tx.get(run)?;
            budgets::charge_wake(tx, &run)?;
            providers::handle_launch(tx, &run)
        }
        RunOutcomeChanged(run) => on_run_outcome_changed(tx, initiator, &tx.get(run)?),
        RunEnded(run) => on_run_ended(tx, initiator, run),

        WorkerOnline(worker) | WorkerUpdated(worker) => {
            let worker: Worker = tx.get(worker)?;
            tx.request_dispatch(worker.id);
            elastic::wake_org(tx, worker.org)?;
            jobs::warm::request_for_worker(tx, &worker)?;
            agents::fail_agents_without_worker_access(tx, initiator, &worker)?;
            failover::reconcile_org(tx, initiator, worker.org, Some(worker.id))
        }
        WorkerOffline(worker) => {
            let worker: Worker = tx.get(worker)?;
            elastic::wake_org(tx, worker.org)?;
            failover::reconcile_org(tx, initiator, worker.org, Some(worker.id))
        }
        WorkerRevoked(worker) => on_worker_revoked(tx, initiator, worker),

        MessageAdded { org, message } => {
            inbox::open_mentions(tx, initiator, org, &tx.get(message)?)?;
            memory::record_correction_lesson(tx, message)
        }
        ConversationRead {
            conversation,
            reader,
        } => cascades::start(
            tx,
            initiator,
            Cascade::CloseReadMentions(reader, conversation),
        ),
        ConversationMemberRemoved(conversation) => {
            deserted::release_conversation(tx, initiator, conversation)?;
            agents::cancel_work_without_conversation_access(tx, initiator, conversation)
        }
        ConversationProjectChanged(org) => missing_capabilities::recheck_org(tx, org),
        QuestionChanged(question) => {
            let question = tx.get(question)?;
            cli_questions::forward_answer(tx, initiator, &question)?;
            inbox::sync_question(tx, initiator, &question)
        }
        ApprovalChanged(approval) => inbox::sync_approval(tx, initiator, &tx.get(approval)?),
        WakeBudgetExhausted {
            budget,
            conversation,
        } => inbox::sync_wake_budget(tx, initiator, &tx.get(budget)?, Some(conversation)),
        WakeBudgetReleased(budget) => {
            inbox::sync_wake_budget(tx, initiator, &tx.get(budget)?, None)
        }

        BudgetsChanged(org) => budgets::reconcile_org(tx, org),
        OrgPauseChanged(org) => org_pause::reconcile(tx, org),
        ProviderPauseChanged { org, pause } => providers::reconcile(tx, org, pause),

        CascadeRequested(cascade) => cascades::start(tx, initiator, cascade),
    }
}

/// Brings everything that is derived from a task in line with the task's current state.
fn reconcile_task(tx: &Tx, initiator: Initiator, task: &Task) -> Result<()> {
    tasks::reconcile_work_items(tx, initiator, task)?;
    jobs::reconcile::reconcile_task_jobs(tx, initiator, task)?;
    host_decisions::reconcile_task(tx, initiator, task)?;
    inbox::sync_task(tx, initiator, task)?;
    job_failover::reconcile_task_job(tx, initiator, task.id)?;
    if let Some(team) = task.team
        && (task.is_done() || task.state == TaskState::Canceled)
    {
        elastic::wake_if_elastic(tx, team)?;
    }
    task_links::update_linked_tasks(tx, task)
}

fn on_task_updated(tx: &Tx, task: &Task) -> Result<()> {
    if task.state == TaskState::Open {
        tasks::reconcile_work_items(tx, Initiator::System, task)?;
    }
    jobs::merge_queue::sync_entry(tx, task)?;
    // Its check may have changed.
    merge_queue::request_planning_for_task(tx, task.id)?;
    // With another model or effort, its work may be able to start.
    if let Some(assignee) = task.assignee
        && let Some(agent) = crate::db::agents::find(tx, assignee)?
    {
        request_dispatch_for(tx, &agent);
    }
    tasks::update_queue_priority(tx, task)
}

fn on_task_state_changed(
    tx: &Tx,
    initiator: Initiator,
    id: TaskId,
    from: TaskState,
    to: TaskState,
) -> Result<()> {
    if matches!(to, TaskState::Checking | TaskState::Completed) {
        tasks::assign_default_reviewer(tx, initiator, &tx.get(id)?)?;
    }
    let task: Task = tx.get(id)?;
    tasks::post_state_change_notice(tx, initiator, &task, from, to)?;
    tasks::update_issue_state(tx, initiator, &task)?;
    let task = agents::remove_departed_from_task(tx, task)?;
    reconcile_task(tx, initiator, &task)?;
    budgets::reconcile(tx, Spender::task(task.org, id))?;
    if to == TaskState::Canceled {
        automation::cancel_task_reminders(tx, &task)?;
    }
    if !matches!(to, TaskState::Running | TaskState::Checking) {
        memory::record_state_change_lesson(tx, &tx.get(id)?, to)?;
    }
    Ok(())
}

fn on_agent_lifecycle_changed(
    tx: &Tx,
    initiator: Initiator,
    id: ActorId,
    to: Lifecycle,
) -> Result<()> {
    let agent: Agent = tx.get(id)?;
    // If the agent has moved on since, the event of that later change sends the command.
    if agent.lifecycle == to {
        agents::send_lifecycle_command(tx, initiator, &agent)?;
    }
    if to == Lifecycle::Archived {
        agents::release_archived_agent(tx, initiator, &agent)?;
        automation::cancel_agent_reminders(tx, id)?;
        host_decisions::withdraw_for_agent(tx, initiator, &agent)?;
    }
    request_dispatch_for(tx, &agent);
    elastic::wake_for_agent(tx, &agent)?;
    request_warm_folders_for(tx, &agent)?;
    failover::reconcile_agent(tx, initiator, id)?;
    inbox::sync_failed_agent(tx, initiator, &agent)?;
    budgets::reconcile(tx, Spender::agent(agent.org, id))
}

fn on_work_item_state_changed(
    tx: &Tx,
    initiator: Initiator,
    id: WorkItemId,
    to: WorkState,
) -> Result<()> {
    let item: WorkItem = tx.get(id)?;
    let agent = tx.get(item.agent)?;
    request_dispatch_for(tx, &agent);
    if work_items::is_final(to) {
        elastic::wake_for_agent(tx, &agent)?;
        agents::clean_up_finished_work_item(tx, initiator, &item)?;
        approval_parking::withdraw_for_item(tx, initiator, id)?;
    }
    if let Some(task) = item.task {
        inbox::sync_task(tx, initiator, &tx.get(task)?)?;
    }
    failover::reconcile_agent(tx, initiator, item.agent)?;
    if matches!(to, WorkState::Canceled | WorkState::Superseded) {
        automation::cancel_work_item_reminders(tx, id)?;
    }
    if item.task_key.is_none() && work_items::is_final(to) {
        reflection::handle_item_end(tx, id, to)?;
    }
    Ok(())
}

/// The inbox must not wait for the run's exit, which an offline worker never reports.
fn on_run_outcome_changed(tx: &Tx, initiator: Initiator, run: &Run) -> Result<()> {
    watchdog::sync_silent_run_item(tx, initiator, run)?;
    if let Some(task) = run.task
        && run.outcome == Some(WorkState::Failed)
    {
        inbox::sync_task(tx, initiator, &tx.get(task)?)?;
    }
    failover::reconcile_agent(tx, initiator, run.agent)
}

fn on_run_ended(tx: &Tx, initiator: Initiator, id: RunId) -> Result<()> {
    let run: Run = tx.get(id)?;
    // The freed slot is on the run's worker, which its agent may have left.
    tx.request_dispatch(run.worker);
    watchdog::sync_silent_run_item(tx, initiator, &run)?;
    output_limits::handle_run_end(tx, id)?;
    approvals::withdraw(tx, initiator, id, None)?;
    jobs::kinds::detect_changes::handle_run_end(tx, &run)?;
    providers::handle_run_end(tx, &run)
}

fn on_worker_revoked(tx: &Tx, initiator: Initiator, id: WorkerId) -> Result<()> {
    let worker: Worker = tx.get(id)?;
    tx.request_dispatch(id);
    disk_space::record_worker_disk(tx, initiator, &worker, false)?;
    duplicates::close_inbox_item(tx, initiator, id)?;
    repository_pause::end_on_worker(tx, id)?;
    jobs::abandon_on_worker(tx, initiator, &worker)?;
    job_failover::reconcile_jobs(tx, initiator, worker.org, Some(id))?;
    jobs::warm::request_for_worker(tx, &worker)?;
    agents::fence_revoked_worker(tx, initiator, &worker)?;
    elastic::wake_org(tx, worker.org)?;
    providers::delete_for_revoked_workers(tx, worker.org)
}

/// A worker's agents decide which projects it keeps warm folders for, and how they are confined.
fn request_warm_folders_for(tx: &Tx, agent: &Agent) -> Result<()> {
    match agent.worker {
        Some(worker) => jobs::warm::request_for_worker(tx, &tx.get(worker)?),
        None => Ok(()),
    }
}

fn request_dispatch_for(tx: &Tx, agent: &Agent) {
    if let Some(worker) = agent.worker {
        tx.request_dispatch(worker);
    }
}
