//! Builds the API views of a task: the card for lists, and the full task.

use belay_protocol::api::{self, MergeState, TaskAction, TaskCard};

use crate::Result;
use crate::api::approvals::views as approval_views;
use crate::api::runs::views as run_views;
use crate::db::approvals;
use crate::db::identity::actors;
use crate::db::repositories::{changes, revisions, settings};
use crate::db::spending::usage;
use crate::db::tasks::{self, PlanFirst, Task};
use crate::db::teams::Team;
use crate::db::{issues, projects, runs};
use crate::services::authz::caller::Caller;
use crate::services::authz::{access, task_rights, untrusted};
use crate::services::revisions::messages;
use crate::services::runs::follow_ups;
use crate::services::scheduler::waiting;
use crate::services::{task_graph, tunnels, wait_reason};
use crate::store::Db;

pub fn task_card(db: &Db, caller: &Caller, task: &Task) -> Result<TaskCard> {
    let run = find_current_run(db, task)?;
    Ok(TaskCard {
        id: task.id,
        key: task.key(),
        title: task.title.clone(),
        project: projects::name(db, task.project)?,
        state: task.state,
        landing: task.merge_state,
        assignee: actors::maybe_name(db, task.assignee)?,
        team: task
            .team
            .map(|team| db.get::<Team>(team))
            .transpose()?
            .map(|team| team.name),
        links: task_graph::links_view(db, task.id)?,
        reviewer: actors::maybe_name(db, task.reviewer)?,
        creator: actors::name(db, task.creator)?,
        priority: task.priority,
        labels: task.labels.0.clone(),
        issue: task
            .issue
            .map(|issue| issues::key_of(db, issue))
            .transpose()?,
        attempts: task.attempts,
        max_attempts: task.max_attempts,
        waiting: waiting::for_task(db, caller.id(), task)?,
        step: run.map(|run| run_views::step(db, &run)).transpose()?,
        conversation: task.conversation,
        created_at: task.created_at,
        updated_at: task.updated_at,
        actions: allowed_actions(db, caller, task)?,
    })
}

fn allowed_actions(db: &Db, caller: &Caller, task: &Task) -> Result<Vec<TaskAction>> {
    let mut actions = Vec::new();
    for &action in TaskAction::ALL {
        if task_rights::is_possible(task, action)
            && access::is_allowed(task_rights::authorize(db, caller, task, action))?
        {
            actions.push(action);
        }
    }
    Ok(actions)
}

/// The run to show on a task. A fenced run counts only while its worker is online, because an
/// offline worker may take any amount of time to report the run's end.
fn find_current_run(db: &Db, task: &Task) -> Result<Option<runs::Run>> {
    let mut fenced = None;
    for run in runs::list_live_in_conversation(db, task.conversation)?
        .into_iter()
        .filter(|run| run.task.is_some())
    {
        if run.holds_token() {
            return Ok(Some(run));
        }
        if wait_reason::offline(&db.get(run.worker)?).is_none() {
            fenced = Some(run);
        }
    }
    Ok(fenced)
}

pub fn task_view(db: &Db, caller: &Caller, task: Task) -> Result<api::Task> {
    Ok(api::Task {
        card: task_card(db, caller, &task)?,
        completed_by: actors::maybe_name(db, task.completer)?,
        verified_by: actors::maybe_name(db, task.verifier)?,
        plan_first: task.plan_first != PlanFirst::Off,
        implementation_plan: approvals::find_plan(db, &task)?
            .map(|plan| approval_views::approval(db, caller, plan))
            .transpose()?,
        follow_up_pending: follow_ups::is_pending(db, &task)?,
        usage: usage::total_for_task(db, task.id)?,
        check: settings::get_or_default(db, task.project)?
            .check_command_for(&task)
            .map(str::to_owned),
        untrusted_trigger: untrusted::find_trigger(db, &task)?,
        location: tunnels::location(db, &caller.actor, &task)?,
        code: code_view(db, &task)?,
        description: task.description,
        model: task.model,
        effort: task.effort,
        summary: task.summary,
        reason: task.reason,
    })
}

fn code_view(db: &Db, task: &Task) -> Result<api::TaskCode> {
    let requested = api::TaskCode {
        base: task.base.clone(),
        from_branch: task.from_branch.clone(),
        reverts: task
            .reverts
            .map(|reverted| tasks::key_of(db, reverted))
            .transpose()?,
        ..api::TaskCode::default()
    };
    let Some(changes) = changes::find(db, task.id)? else {
        return Ok(requested);
    };
    let merge_message = match task.merge_state {
        None | Some(MergeState::Merged) => None,
        Some(_) => {
            let strategy = settings::get_or_default(db, task.project)?.merge_strategy;
            Some(messages::merge_message(task, &changes, strategy))
        }
    };
    let current = revisions::find_current(db, task.id)?;
    Ok(api::TaskCode {
        branch: changes.branch,
        base: requested.base.or(changes.base),
        commit: changes.submitted_commit,
        diff: changes.diff_size.map(|size| size.0),
        pull_request: changes.pull_request,
        merge_commit: changes.merge_commit,
        merge_message,
        protected_files: current
            .map(|revision| revision.protected_files.0)
            .unwrap_or_default(),
        ..requested
    })
}
