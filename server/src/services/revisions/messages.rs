//! The commit messages of a task, and what its reviewer is told about its revision.

use belay_protocol::api::MergeStrategy;
use belay_protocol::ids::ActorId;

use crate::Result;
use crate::db::identity::actors;
use crate::db::repositories::changes::CodeChanges;
use crate::db::repositories::revisions::{self, Revision};
use crate::db::tasks::{self, Task};
use crate::store::Db;

fn with_summary(subject: String, task: &Task) -> String {
    match &task.summary {
        Some(summary) => format!("{subject}\n\n{summary}"),
        None => subject,
    }
}

fn describe_task(task: &Task) -> String {
    with_summary(format!("{}: {}", task.key(), task.title), task)
}

pub fn trailers(db: &Db, task: &Task, agent: ActorId) -> Result<[String; 2]> {
    let agent = actors::name(db, agent)?;
    Ok([
        format!("Belay-Task: {}", task.key()),
        format!("Belay-Agent: {agent}"),
    ])
}

/// The message of the commit that holds whatever the agent left uncommitted.
pub fn commit_message(db: &Db, task: &Task, agent: ActorId) -> Result<String> {
    let trailers = trailers(db, task, agent)?.join("\n");
    Ok(format!("{}\n\n{trailers}", describe_task(task)))
}

/// The message of the commit that lands a task, without its trailers.
pub fn merge_message(task: &Task, changes: &CodeChanges, strategy: MergeStrategy) -> String {
    if let Some(message) = &changes.merge_message {
        return message.clone();
    }
    match strategy {
        MergeStrategy::Merge => {
            let branch = changes.branch.as_deref().unwrap_or_default();
            with_summary(format!("Merge {branch}: {}", task.title), task)
        }
        MergeStrategy::Squash | MergeStrategy::Rebase => describe_task(task),
    }
}

pub fn join_task_keys(db: &Db, revisions: &[Revision]) -> Result<String> {
    let mut keys = Vec::new();
    for revision in revisions {
        let key = tasks::key_of(db, revision.task)?;
        if !keys.contains(&key) {
            keys.push(key);
        }
    }
    Ok(keys.join(", "))
}

/// What a reviewer should know about a published revision, besides its diff.
pub fn notes_for_reviewer(db: &Db, revision: &Revision) -> Result<Vec<String>> {
    let mut notes = Vec::new();
    let builds_on = revisions::list_builds_on(db, revision)?;
    if builds_on.is_empty() && !revision.has_own_changes() {
        notes.push("The result changes no file in the repository.".to_owned());
    } else if !builds_on.is_empty() {
        let others = join_task_keys(db, &builds_on)?;
        notes.push(if revision.has_own_changes() {
            format!("The result builds on {others}. The diff shows only this task's own changes.")
        } else {
            format!("The result changes no file, apart from the changes of {others}.")
        });
    }
    if !revision.protected_files.0.is_empty() {
        let files = revision.protected_files.0.iter();
        let quoted: Vec<_> = files
            .map(|file| format!("`{}`", file.replace(['`', '\n'], "'")))
            .collect();
        notes.push(format!(
            "It changes protected files, so only a person can merge it: {}.",
            quoted.join(", ")
        ));
    }
    notes.extend(revision.notes.0.clone());
    Ok(notes)
}
