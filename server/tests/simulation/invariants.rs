//! What must hold after every step. Above all, waiting work must give a reason that is true, and
//! that leads to a process, a timer, another task, a person's own choice or an inbox item.

use std::collections::HashSet;

use belay_protocol::api::{Lifecycle, TaskState, Waiting, WaitingReason};
use belay_protocol::ids::{ActorId, ConversationId, RunId};

use crate::Result;
use crate::db::agents;
use crate::db::reads::visibility;
use crate::db::runs::work_items::{self, WorkItem};
use crate::db::tasks::{self, Task};
use crate::db::teams;
use crate::services::scheduler::waiting;
use crate::services::{admission, participants, task_graph};
use crate::store::Db;

/// Queries that must return no rows, each with what a row would mean.
const FORBIDDEN_ROWS: &[(&str, &str)] = &[
    (
        "SELECT 1 FROM work_items WHERE state = 'active' GROUP BY agent HAVING count(*) > 1",
        "an agent has two active work items",
    ),
    (
        "SELECT 1 FROM tasks WHERE state = 'verified' AND verifier IS completer",
        "a task was verified by its completer",
    ),
    (
        "SELECT 1 FROM work_items i WHERE (state = 'active')
         != EXISTS (SELECT 1 FROM runs WHERE item = i.id AND state != 'ended')",
        "a work item and its run disagree",
    ),
    (
        "SELECT 1 FROM runs WHERE state = 'working' AND task IS NOT NULL AND mode != 'follow_up'
         GROUP BY task HAVING count(*) > 1",
        "two runs work on one task",
    ),
    (
        "SELECT 1 FROM runs r JOIN tasks t ON t.id = r.task JOIN work_items i ON i.id = r.item
         WHERE r.state = 'working' AND i.kind = 'task'
         AND (t.plan_first = 'unapproved') != (r.mode = 'read_only')",
        "a run's right to edit does not match its task's plan",
    ),
    (
        "SELECT 1 FROM tasks t WHERE plan_first = 'approved' AND NOT EXISTS (
            SELECT 1 FROM approvals a JOIN actors d ON d.id = a.decider
            WHERE a.conversation = t.conversation AND a.state = 'allowed' AND d.kind = 'person')",
        "a plan was approved by no person",
    ),
    (
        "SELECT 1 FROM approvals a JOIN questions q USING (message)
         WHERE (a.state = 'pending') != (q.state = 'open')",
        "a CLI's question and its approval disagree",
    ),
    (
        "SELECT 1 FROM workers w
         WHERE slots < (SELECT count(*) FROM runs WHERE worker = w.id AND state != 'ended')",
        "a worker has more runs than slots",
    ),
    (
        "SELECT 1 FROM tasks t WHERE (state = 'verified' AND landing IS NOT NULL AND landing IN ('queued', 'merging'))
         != EXISTS (SELECT 1 FROM merge_entries WHERE task = t.id)
         AND NOT EXISTS (SELECT 1 FROM merge_outcomes WHERE task = t.id)",
        "a task and the merge queue disagree",
    ),
    (
        "SELECT 1 FROM jobs j JOIN runs r USING (worker, folder) WHERE j.state != 'queued' AND r.state != 'ended'",
        "a job and a run share a folder",
    ),
    (
        "SELECT 1 FROM jobs j JOIN workers w ON w.id = j.worker WHERE w.status = 'revoked'",
        "a revoked worker has a job",
    ),
];

/// `exited` has the ids of the runs and jobs whose exit a worker has just reported.
pub fn find_violations(db: &Db, exited: &[String]) -> Result<Vec<String>> {
    let mut violations = Vec::new();
    for (sql, violation) in FORBIDDEN_ROWS {
        if db.value::<bool>(&format!("SELECT EXISTS ({sql})"), &[])? {
            violations.push((*violation).to_owned());
        }
    }
    for id in exited {
        let sql = "SELECT EXISTS (SELECT 1 FROM runs WHERE id = ?1 AND state != 'ended')
                       OR EXISTS (SELECT 1 FROM jobs WHERE id = ?1)";
        if db.value::<bool>(sql, &[&id.parse::<RunId>().ok()])? {
            violations.push("the server has not ended a process that has exited".to_owned());
        }
    }
    for task in list_unfinished_tasks(db)? {
        let waiting = waiting::for_task(db, viewer(db)?, &task)?;
        let is_in_review = task.state == TaskState::Completed;
        let work = Work {
            conversation: task.conversation,
            actor: if is_in_review {
                task.reviewer
            } else {
                task.assignee
            },
            task: Some(&task),
        };
        if !is_accounted_for(db, &work, waiting.as_ref())? {
            let (key, state) = (task.key(), task.state);
            violations.push(format!(
                "{key} is {state} and has stalled, with the reason {waiting:?}"
            ));
        }
    }
    let clause = "WHERE task IS NULL AND state IN ('queued', 'waiting_input')";
    for item in db.all::<WorkItem>(clause, &[])? {
        let waiting = waiting::for_item(db, item.agent, &item)?;
        let work = Work {
            conversation: item.conversation,
            actor: Some(item.agent),
            task: None,
        };
        if !is_accounted_for(db, &work, waiting.as_ref())? {
            violations.push(format!(
                "a {} has stalled, with the reason {waiting:?}",
                item.kind
            ));
        }
    }
    Ok(violations)
}

pub fn list_unfinished_tasks(db: &Db) -> Result<Vec<Task>> {
    let mut tasks: Vec<Task> = db.all("WHERE state != 'canceled' ORDER BY number", &[])?;
    tasks.retain(|task| !task.is_done());
    Ok(tasks)
}

/// A task, a conversation or a reflection, and whoever is to take its next step.
struct Work<'a> {
    conversation: ConversationId,
    actor: Option<ActorId>,
    task: Option<&'a Task>,
}

impl Work<'_> {
    /// `rows` may use the columns `here`, `who` and `what`: the conversation, actor and task.
    fn has(&self, db: &Db, rows: &str) -> Result<bool> {
        let sql = format!(
            "SELECT EXISTS (SELECT 1 FROM {rows}) FROM (SELECT ? AS here, ? AS who, ? AS what)"
        );
        db.value(
            &sql,
            &[
                &self.conversation,
                &self.actor,
                &self.task.map(|task| task.id),
            ],
        )
    }

    /// Whether an inbox item with this condition is open, and some member can see it.
    fn is_in_inbox(&self, db: &Db, condition: &str) -> Result<bool> {
        let visible = visibility::inbox_item_visible().replace("?1", "viewer.id");
        let rows = format!(
            "actors viewer WHERE viewer.role IS NOT NULL AND viewer.status = 'active'
             AND EXISTS (SELECT 1 FROM attention WHERE {condition} AND {visible})"
        );
        self.has(db, &rows)
    }

    /// Whether a timer of this kind is set for one of the ids that `ids` selects.
    fn has_timer(&self, db: &Db, kind: &str, ids: &str) -> Result<bool> {
        let rows = format!("timers WHERE unhex(timer ->> '{kind}', '-') IN ({ids})");
        self.has(db, &rows)
    }

    fn has_process(&self, db: &Db) -> Result<bool> {
        Ok(self.has(
            db,
            "runs WHERE conversation = here AND agent = who AND state != 'ended'",
        )? || self.has(
            db,
            "jobs WHERE state IN ('sent', 'running') AND (task = what OR what IN
             (SELECT unhex(value ->> 'task', '-') FROM json_each(candidate, '$.members')))",
        )?)
    }
}

fn is_accounted_for(db: &Db, work: &Work, waiting: Option<&Waiting>) -> Result<bool> {
    use WaitingReason::*;
    let Some(waiting) = waiting else {
        return work.has_process(db);
    };
    let agent = work
        .actor
        .map(|actor| agents::find(db, actor))
        .transpose()?
        .flatten();
    let lifecycle = agent.as_ref().map(|agent| agent.lifecycle);
    let is_stopped = matches!(lifecycle, Some(Lifecycle::Stopped | Lifecycle::Stopping));
    let in_inbox = |kinds: &str| work.is_in_inbox(db, &format!("kind IN ({kinds})"));
    let in_inbox_here =
        |kinds: &str| work.is_in_inbox(db, &format!("kind IN ({kinds}) AND conversation = here"));
    let in_inbox_for_agent =
        |kinds: &str| work.is_in_inbox(db, &format!("kind IN ({kinds}) AND agent = who"));

    Ok(match (waiting.reason, work.task) {
        (NoAssignee, Some(task)) => task.assignee.is_none() && !team_has_free_agent(db, task)?,
        (NoFreeAgent, Some(task)) => {
            work.has(db, "team_queue q JOIN team_agents m USING (team) JOIN agents a ON a.id = m.agent WHERE q.task = what AND a.worker IS NOT NULL")?
                && !team_has_free_agent(db, task)?
        }
        (AwaitingPerson, Some(task)) => agent.is_none() && !participants::has_departed(db, task, work.actor)?,
        (Blocked, Some(task)) => {
            let effective = task_graph::effective_task(db, task.id)?;
let is_replaced = effective.id != task.id && effective.state != TaskState::Canceled && !effective.is_done();
is_replaced || in_inbox_here("'blocked_task'")?
        }
        (AwaitingDependency | FallbackNotNeeded | AwaitingTasks, Some(task)) => wait_has_root_cause(db, task)?,
        (AwaitingTasks, None) => work.has(db, "waits JOIN work_items i ON i.id = item WHERE i.conversation = here")?,
        (AwaitingReview, _) => work.has_process(db)? || in_inbox_here("'review', 'failed_review'")?,
        (AwaitingAnswer | AwaitingApproval, _) => in_inbox_here("'question', 'approval'")?,
        (AwaitingReminder, _) => work.has_timer(db, "reminder", "SELECT id FROM reminders WHERE conversation = here")?,
        (Retry, _) => {
            work.has_timer(db, "release", "SELECT id FROM work_items WHERE conversation = here")?
                || work.has_timer(db, "job", "SELECT id FROM jobs WHERE task = what")?
                || work.has(db, "timers WHERE timer ->> 'merge_retry' IN (SELECT queue FROM merge_entries WHERE task = what)")?
        }
        (RepositoryUnavailable, _) => work.has_timer(db, "repository_pause", "SELECT id FROM repository_pauses")?,
        (AccountLimited | LoginRequired, _) => {
            work.has_timer(db, "provider_pause", "SELECT id FROM provider_pauses")?
                || in_inbox("'login', 'provider_limit'")?
                || work.has(db, "runs WHERE state != 'ended'")?
        }
        (WakeBudgetExhausted, _) => in_inbox("'spent_chain'")?,
        (Paused, _) => in_inbox("'paused'")?,
        (AgentFailed, _) => in_inbox_for_agent("'failed_agent'")?,
        (AgentStopped, _) => is_stopped,
        (AgentStarting, _) => work.has(db, "commands")?,
        (WorkerDraining, _) => work.has(db, "workers WHERE draining")?,
        (WorkerOffline, _) if work.has(db, "merge_entries WHERE task = what")? => {
            in_inbox_here("'lost_worker'")?
                || work.has_timer(db, "watch_job", "what")?
                || work.has(db, "timers WHERE timer ->> 'merge_failover' IN (SELECT queue FROM merge_entries WHERE task = what)")?
        }
        (WorkerOffline, _) if work.has(db, "jobs WHERE task = what AND kind IN ('seal', 'follow') AND state != 'stopping'")? => {
            in_inbox_here("'lost_worker'")? || work.has_timer(db, "watch_job", "what")?
        }
        (WorkerOffline, _) => {
            is_stopped
                || in_inbox_for_agent("'lost_worker', 'failed_agent'")?
                || in_inbox_here("'failed_review'")?
                || work.has_timer(db, "watch", "who")?
        }
        (NoOutput, _) => work.has_process(db)?,
        (QueuedBehind | NoFreeSlot | PreviousRun, _) => {
            work.has(db, "runs WHERE state != 'ended'")? || work.has(db, "jobs WHERE state != 'queued'")?
        }
        // The entry ahead has a reason of its own. With none ahead, another's candidate is running.
        (MergeQueue, _) => {
            waiting.on.is_some() || work.has(db, "jobs WHERE kind = 'merge' AND state IN ('sent', 'running')")?
        }
        (PullRequest, _) => work.has(db, "jobs WHERE task = what AND kind = 'follow' AND due_at IS NOT NULL")?,
        // No step of the simulation causes the other reasons.
        _ => false,
    })
}

/// Whether following what each task waits for ends at a canceled task, or at an unfinished task
/// that waits for something other than a task.
fn wait_has_root_cause(db: &Db, start: &Task) -> Result<bool> {
    let mut seen = HashSet::new();
    let mut task = start.clone();
    while seen.insert(task.id) {
        use WaitingReason::{AwaitingDependency, AwaitingTasks, FallbackNotNeeded};
        match waiting::for_task(db, viewer(db)?, &task)? {
            Some(Waiting {
                reason: AwaitingDependency | FallbackNotNeeded | AwaitingTasks,
                on,
                ..
            }) => {
                let Some(next) = tasks::by_key(db, task.org, &on.unwrap_or_default())? else {
                    return Ok(false);
                };
                task = next;
            }
            _ => return Ok(!task.is_done()),
        }
    }
    Ok(false)
}

fn team_has_free_agent(db: &Db, task: &Task) -> Result<bool> {
    let Some(team) = task.team else {
        return Ok(false);
    };
    for agent in teams::list_agents(db, team)? {
        let idle = work_items::first_queued(db, agent.id)?.is_none();
        if idle
            && visibility::has_project_access(db, agent.id, task.project)?
            && task.reviewer != Some(agent.id)
            && admission::blocked_reason(db, agent.id, &agent, None)?.is_none()
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// A wait reason names only the tasks that its viewer can see. The owner is in every project.
fn viewer(db: &Db) -> Result<ActorId> {
    db.value("SELECT id FROM actors WHERE role = 'owner'", &[])
}
