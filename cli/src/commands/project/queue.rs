//! Formats a project's merge queue.

use belay_protocol::api::{FlakyCheck, MergeCandidate, MergeQueue, MergeQueueEntry};

use crate::output::{or_empty, table, time_ago};

/// A candidate with more tasks is shown by its first and last.
const MAX_LISTED_TASKS: usize = 5;

pub fn render(queue: &MergeQueue) -> String {
    let mut heading = match queue.length {
        0 => format!("The merge queue of {} is empty.", queue.project),
        1 => format!("1 task is in the merge queue of {}.", queue.project),
        length => format!(
            "{length} tasks are in the merge queue of {}.",
            queue.project
        ),
    };
    if let Some(seconds) = queue.check_seconds {
        heading += &format!(" A check takes about {}.", duration(seconds));
    }
    if !queue.merge_batching {
        heading += " Batching is off.";
    }

    let mut sections = vec![heading];
    if !queue.entries.is_empty() {
        let header = [
            "#", "TASK", "TITLE", "PRIORITY", "INTO", "STATE", "LANDS IN", "WAITING",
        ];
        sections.push(table(&header, queue.entries.iter().map(entry_cells)));
    }
    if !queue.candidates.is_empty() {
        let header = ["UNDER TEST", "WORKER", "STARTED", "STEP"];
        sections.push(table(&header, queue.candidates.iter().map(candidate_cells)));
    }
    if !queue.flaky_checks.is_empty() {
        let header = ["FLAKY CHECK", "OUTPUT IN", "FAILED ON", "WHEN"];
        sections.push(table(&header, queue.flaky_checks.iter().map(flaky_cells)));
    }
    sections.join("\n\n")
}

fn entry_cells(entry: &MergeQueueEntry) -> Vec<String> {
    vec![
        entry.position.to_string(),
        entry.task.clone(),
        entry.title.clone(),
        entry.priority.to_string(),
        or_empty(&entry.base),
        entry.state.to_string(),
        or_empty(&entry.expected_wait_seconds.map(duration)),
        or_empty(&entry.waiting.as_ref().map(|waiting| &waiting.detail)),
    ]
}

fn candidate_cells(candidate: &MergeCandidate) -> Vec<String> {
    let tasks = match &candidate.tasks[..] {
        [task] if candidate.confirms => format!("{task}, again"),
        tasks @ [first, .., last] if tasks.len() > MAX_LISTED_TASKS => {
            format!("{first} … {last} ({} tasks)", tasks.len())
        }
        tasks => tasks.join(", "),
    };
    vec![
        tasks,
        candidate.worker.clone(),
        time_ago(candidate.started_at),
        or_empty(&candidate.step),
    ]
}

fn flaky_cells(check: &FlakyCheck) -> Vec<String> {
    vec![
        check.command.clone(),
        check.task.clone(),
        check.worker.clone(),
        time_ago(check.at),
    ]
}

fn duration(seconds: u32) -> String {
    match seconds {
        0..120 => format!("{seconds}s"),
        120..7200 => format!("{}m", seconds.div_ceil(60)),
        _ => format!("{}h", seconds.div_ceil(3600)),
    }
}
