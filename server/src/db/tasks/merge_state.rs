//! A task's merge state (the `landing` column): the table of legal changes, and its only writer.
//! `None` means that the task has no commit to merge.

use belay_protocol::api::MergeState;
use belay_protocol::events::Event;
use belay_protocol::ids::TaskId;

use super::Task;
use super::outcomes::{self, Outcome};
use crate::domain_events::{DomainEvent, Initiator};
use crate::store::Tx;
use crate::{Error, Result};

/// Whether the merge state may go from `from` to `to`.
pub(super) fn is_legal_change(from: Option<MergeState>, to: Option<MergeState>) -> bool {
    use MergeState::*;
    if from == to {
        return true;
    }
    match to {
        // A push cannot be undone, so a merge that was stopped too late still counts, whatever has
        // happened to the task since. Such a task is not finished, which is why the arms below
        // accept `Merged` wherever they accept `Unmerged`.
        Some(Merged) => true,
        // A commit was submitted, automatic merging was turned off, or the merge was called off.
        Some(Unmerged) => true,
        // The task was submitted again, with no changes this time.
        None => matches!(from, Some(Unmerged | Merged)),
        // A commit was submitted for an automatic merge, or automatic merging was turned on.
        Some(Pending) => matches!(from, None | Some(Unmerged | Merged)),
        // The task was verified or unblocked, a person requested the merge, or the job is retried.
        Some(Queued) => matches!(from, Some(Unmerged | Merged | Pending | Merging)),
        // A candidate that contains the task started.
        Some(Merging) => from == Some(Queued),
        // The merge job opened or updated a pull request.
        Some(PullRequest) => from == Some(Merging),
    }
}

/// Stores a task's merge state. Task transitions call this, and so do jobs between transitions.
pub fn set_merge_state(
    tx: &Tx,
    initiator: Initiator,
    id: TaskId,
    merge_state: Option<MergeState>,
) -> Result<()> {
    let task: Task = tx.get(id)?;
    let from = task.merge_state;
    if from == merge_state {
        return Ok(());
    }
    if !is_legal_change(from, merge_state) {
        return Err(Error::internal(format!(
            "task {id}: illegal merge state change from {from:?} to {merge_state:?}"
        )));
    }
    tx.execute(
        "UPDATE tasks SET landing = ?, updated_at = ? WHERE id = ?",
        &[&merge_state, &tx.now, &id],
    )?;
    if merge_state == Some(MergeState::Merged) {
        outcomes::record(tx, &task, Outcome::Merged)?;
    }
    task.publish(
        tx,
        initiator,
        Event::TaskMergeStateChanged {
            task: task.key(),
            landing: merge_state,
        },
    );
    tx.emit(initiator, DomainEvent::TaskMergeStateChanged(id));
    Ok(())
}

#[cfg(test)]
mod tests {
    use MergeState::*;

    use super::*;

    #[test]
    fn each_merge_state_leads_only_to_its_successors() {
        let table: &[(Option<MergeState>, &[Option<MergeState>])] = &[
            (None, &[Some(Unmerged), Some(Pending), Some(Merged)]),
            (
                Some(Unmerged),
                &[None, Some(Pending), Some(Queued), Some(Merged)],
            ),
            (Some(Pending), &[Some(Unmerged), Some(Queued), Some(Merged)]),
            (Some(Queued), &[Some(Unmerged), Some(Merging), Some(Merged)]),
            (
                Some(Merging),
                &[
                    Some(Unmerged),
                    Some(Queued),
                    Some(PullRequest),
                    Some(Merged),
                ],
            ),
            (Some(PullRequest), &[Some(Unmerged), Some(Merged)]),
            (
                Some(Merged),
                &[None, Some(Unmerged), Some(Pending), Some(Queued)],
            ),
        ];
        assert_eq!(
            table.len(),
            MergeState::ALL.len() + 1,
            "the table needs a row for every state"
        );
        for (from, successors) in table {
            for (to, _) in table {
                let expected = from == to || successors.contains(to);
                assert_eq!(is_legal_change(*from, *to), expected, "{from:?} to {to:?}");
            }
        }
    }
}
