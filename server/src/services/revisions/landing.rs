//! Applies the end of a merge to its task, whether the merge queue or a forge has made it.

use std::collections::BTreeMap;

use belay_protocol::api::MergeState;
use belay_protocol::worker::job_result::Verdict;

use super::messages::join_task_keys;
use super::stack::{self, Stack};
use crate::Result;
use crate::db::conversations::messages;
use crate::db::repositories::merge_queue::{Landing, Outcome};
use crate::db::repositories::settings::RepositorySettings;
use crate::db::repositories::{changes, revisions};
use crate::db::tasks::lifecycle::{AttemptCause, TaskTransition};
use crate::db::tasks::{self, Task};
use crate::domain_events::Initiator;
use crate::store::{Db, Tx};

/// The outcome for a worker's verdict, if that verdict ends the merge.
pub fn outcome_of(verdict: Verdict, commit: Option<String>, detail: String) -> Outcome {
    match verdict {
        Verdict::Merged => Outcome::Merged {
            commit,
            notice: detail,
        },
        Verdict::Failed => Outcome::SentBack(detail),
        Verdict::Resubmit => Outcome::Resubmit(detail),
        _ => Outcome::Blocked(detail),
    }
}

pub fn apply(
    tx: &Tx,
    initiator: Initiator,
    task: &Task,
    landing: Landing,
    outcome: Outcome,
) -> Result<()> {
    let (transition, reason) = match outcome {
        Outcome::Merged { commit, notice } => {
            return record_merge(tx, initiator, task, landing, commit, notice);
        }
        Outcome::SentBack(reason) => (TaskTransition::Conflict, reason),
        Outcome::Resubmit(reason) if !was_resubmitted_in_vain(tx, task)? => {
            (TaskTransition::Resubmit, reason)
        }
        Outcome::Resubmit(reason) | Outcome::Blocked(reason) => (TaskTransition::Stall, reason),
    };
    tasks::apply(tx, initiator, task.id, transition, Some(reason))?;
    Ok(())
}

/// Whether the last submission gave the same commit as the one before, so another would too.
fn was_resubmitted_in_vain(db: &Db, task: &Task) -> Result<bool> {
    let published = revisions::list_published(db, task.id)?;
    Ok(task.cause == AttemptCause::Resubmitted
        && matches!(&published[..], [.., before, last] if before.head == last.head))
}

/// The branches that a merge makes unnecessary, each with the commit that it must still be at.
pub fn branches_to_delete(
    db: &Db,
    settings: &RepositorySettings,
    task: &Task,
    stack: &Stack,
) -> Result<BTreeMap<String, String>> {
    let mut branches = BTreeMap::new();
    if settings.delete_merged_branches {
        let current = revisions::find_current(db, task.id)?;
        for revision in stack.included.iter().chain(&current) {
            branches.extend(
                revision
                    .branch
                    .clone()
                    .map(|name| (name, revision.head.clone())),
            );
        }
    }
    Ok(branches)
}

fn record_merge(
    tx: &Tx,
    initiator: Initiator,
    task: &Task,
    landing: Landing,
    merge_commit: Option<String>,
    mut notice: String,
) -> Result<()> {
    let mut included = Vec::new();
    for key in landing.included {
        included.extend(revisions::find(tx, key)?);
    }
    // The result can arrive so late that the task has been reopened and submitted again.
    let submitted = changes::find(tx, task.id)?.and_then(|changes| changes.submitted_commit);
    let earlier_commit = landing
        .commit
        .filter(|commit| Some(commit) != submitted.as_ref());
    if !included.is_empty() {
        notice += &format!("\n\nThis also merged {}.", join_task_keys(tx, &included)?);
    }
    let mut left_out = stack::resolve_current(tx, task)?.left_out;
    left_out.retain(|revision| !included.iter().any(|landed| landed.key() == revision.key()));
    if !left_out.is_empty() {
        notice += &format!(
            "\n\nThe changes of {} that it built on are left out, because they are no longer accepted.",
            join_task_keys(tx, &left_out)?
        );
    }
    if let Some(commit) = earlier_commit {
        let notice = format!("The task's earlier commit {commit:.10} has landed. {notice}");
        messages::append_notice(tx, initiator, task.conversation, notice)?;
    } else {
        mark_merged(tx, initiator, task, merge_commit.clone(), notice)?;
    }

    for revision in included {
        let dependency: Task = tx.get(revision.task)?;
        let notice = format!(
            "Revision {} was merged with {}.",
            revision.number,
            task.key()
        );
        let current = revisions::find_current(tx, dependency.id)?;
        if current.is_none_or(|current| current.head != revision.head) {
            messages::append_notice(tx, initiator, dependency.conversation, notice)?;
            continue;
        }
        // Whoever accepted the task has accepted what it builds on, unless that is their own work.
        if let Some(verifier) = task.verifier
            && dependency.can(TaskTransition::Verify)
            && dependency.completer != Some(verifier)
        {
            let verifier = Initiator::Actor(verifier);
            tasks::apply(tx, verifier, dependency.id, TaskTransition::Verify, None)?;
        }
        mark_merged(tx, initiator, &dependency, merge_commit.clone(), notice)?;
    }
    Ok(())
}

fn mark_merged(
    tx: &Tx,
    initiator: Initiator,
    task: &Task,
    commit: Option<String>,
    notice: String,
) -> Result<()> {
    changes::update(tx, initiator, task, |changes| changes.merge_commit = commit)?;
    tasks::set_merge_state(tx, initiator, task.id, Some(MergeState::Merged))?;
    messages::append_notice(tx, initiator, task.conversation, notice)
}
