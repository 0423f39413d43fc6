//! Decides which candidates to test. It reads no record and no clock.
//!
//! The search goes in rounds. Each round tests several prefixes of one batch at once, and the next
//! begins when all of them have ended. A prefix that passes lands, and one that fails implicates
//! its last entry. An implicated entry that reaches the front is a suspect: it is checked again by
//! itself, while the search goes on without it.
//!
//! What the planner knows only guides it. A worker pushes nothing that has not passed, and only a
//! suspect's own runs can send it back.

#[cfg(test)]
mod tests;

use crate::db::repositories::merge_queue::Standing;

/// The planner assumes that one of this many entries fails, until the queue shows otherwise.
const ASSUMED_ENTRIES_PER_FAILURE: f64 = 50.0;

/// A queue at one moment. Entries are named by their index.
pub struct Snapshot {
    /// In the order in which they are to land.
    pub entries: Vec<Entry>,
    pub groups: Vec<Group>,
    /// The remaining entries of each running candidate that is part of a round.
    pub round: Vec<Vec<usize>>,
    /// With `false`, no entry passes a suspect.
    pub is_batching: bool,
    /// How many entries have landed, and how many were suspects, since the queue was last empty.
    pub landed: u32,
    pub suspects: u32,
}

pub struct Entry {
    /// Only entries of one group can share a candidate. `None` if it cannot be tested now.
    pub group: Option<usize>,
    pub standing: Standing,
    /// Whether it has no run of its own yet, and the worker for one has a free slot.
    pub can_confirm: bool,
    /// It was a suspect once, and passed. If others could pass it again, it might never land.
    pub was_cleared: bool,
    /// The entries ahead that it must not pass, because both would land the same task.
    pub follows: Vec<usize>,
}

/// Entries that have the same check, isolation and workers.
pub struct Group {
    pub max_batch: usize,
    /// How many more of its candidates can start now, and on how many workers.
    pub free_slots: usize,
    pub free_workers: usize,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Step {
    /// Make this entry a suspect. It explains the failures behind it, which are forgotten.
    Suspect(usize),
    /// Check this suspect again.
    Confirm(usize),
    /// Test these prefixes of the batch, longest first.
    Test {
        batch: Vec<usize>,
        lengths: Vec<usize>,
    },
}

/// How many runs of its own an entry must still fail to go back, after it is first implicated.
///
/// A search through a batch has many runs, so it finds a flaky failure far more often than one run
/// would. Its suspect gets one more run, as does any suspect of a check that is known to be flaky.
pub fn confirmations_needed(candidate_length: usize, is_check_flaky: bool) -> u32 {
    if candidate_length > 1 || is_check_flaky {
        2
    } else {
        1
    }
}

/// The next thing to do, if any. Call it again once that is done.
pub fn plan(queue: &Snapshot) -> Option<Step> {
    let mut may_pass_suspects = true;
    for (index, entry) in queue.entries.iter().enumerate() {
        if entry.standing == Standing::Suspect && entry.group.is_some() && entry.follows.is_empty()
        {
            if entry.can_confirm {
                return Some(Step::Confirm(index));
            }
            may_pass_suspects &= queue.is_batching && !entry.was_cleared;
        }
    }
    if !may_pass_suspects {
        return None;
    }

    let (batch, group) = next_batch(queue)?;
    let is_implicated = |index: &usize| queue.entries[*index].standing == Standing::Implicated;
    let implicated = batch.iter().position(is_implicated);
    if !queue.round.is_empty() {
        let may_join = implicated.is_none() && group.free_slots > 0 && extends_round(queue, &batch);
        let lengths = vec![batch.len()];
        return may_join.then_some(Step::Test { batch, lengths });
    }
    if implicated == Some(0) {
        return Some(Step::Suspect(batch[0]));
    }

    // Checks on one machine slow each other down, which does not pay while everything passes.
    let count = if implicated.is_some() || queue.suspects > 0 {
        group.free_slots
    } else {
        group.free_workers
    };
    if count == 0 {
        return None;
    }
    let failure_rate = f64::from(queue.suspects + 1)
        / (f64::from(queue.landed + queue.suspects) + ASSUMED_ENTRIES_PER_FAILURE);
    let lengths = match implicated {
        Some(last) => split(last + 1, count, failure_rate),
        None => [
            vec![batch.len()],
            split(batch.len(), count - 1, failure_rate),
        ]
        .concat(),
    };
    Some(Step::Test { batch, lengths })
}

/// The first entry that can be tested, and those behind it that can share its candidate.
fn next_batch(queue: &Snapshot) -> Option<(Vec<usize>, &Group)> {
    let mut batch = Vec::new();
    let mut batch_group = None;
    for (index, entry) in queue.entries.iter().enumerate() {
        let Some(group) = entry.group else { continue };
        let would_pass = entry.follows.iter().any(|ahead| !batch.contains(ahead));
        if entry.standing == Standing::Suspect || would_pass {
            continue;
        }
        if *batch_group.get_or_insert(group) == group {
            batch.push(index);
        }
    }
    let group = &queue.groups[batch_group?];
    batch.truncate(group.max_batch);
    Some((batch, group))
}

/// Whether new entries are worth a candidate on top of the running ones. They must outnumber the
/// entries under test, so that a burst of arrivals does not take a slot for each.
fn extends_round(queue: &Snapshot, batch: &[usize]) -> bool {
    let is_extended =
        |running: &Vec<usize>| batch.starts_with(running) && batch.len() > 2 * running.len();
    queue.round.iter().all(is_extended)
}

/// Up to `count` lengths below `length`, longest first. The first entry that fails is equally
/// likely to be in each of the parts that they make.
fn split(length: usize, count: usize, failure_rate: f64) -> Vec<usize> {
    let count = count.min(length - 1);
    let pass_rate = 1.0 - failure_rate;
    let any_fails = 1.0 - pass_rate.powf(length as f64);
    let mut lengths: Vec<usize> = Vec::new();
    for part in 1..=count {
        let share = part as f64 / (count + 1) as f64;
        let ideal = (1.0 - share * any_fails).log(pass_rate).round() as usize;
        let shortest = lengths.last().map_or(1, |previous| previous + 1);
        let longest = length - 1 - (count - part);
        lengths.push(ideal.clamp(shortest, longest));
    }
    lengths.reverse();
    lengths
}
