//! Compares a fresh clone of the origin with the ledgers that agents and people kept. It knows
//! nothing of how Belay commits or merges.
//!
//! Every line of content is unique and starts with its owner, such as `T3.7.1` or `person.2`.

use std::collections::{BTreeMap, BTreeSet};

use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// A merged task's line, or a person's, is not on the base branch.
    Missing,
    Duplicated,
    /// A line of a task that was not merged is in the base branch's history.
    Unmerged,
    /// A line that its agent deleted is in the base branch's files.
    Removed,
    /// A line that its agent took out of the history is in a published history.
    Purged,
    ForcePushedAway,
    CheckOutput,
    ConflictMarker,
    /// Nobody wrote the line.
    Unknown,
    /// A task was completed with no change, although its agent had work.
    EmptyResult,
    /// The diff that a reviewer saw did not add exactly the task's own lines.
    WrongDiff,
    /// A task was blocked, or was merged against the plan.
    WrongState,
    /// A git command that must work failed in the task's folder.
    AgentFailed,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Violation(pub Kind, pub String);

/// The last thing that an owner recorded about each of its lines: `keep`, `remove` or `purge`.
fn read_ledger(scratch: &Scratch, owner: &str) -> BTreeMap<String, String> {
    let ledger = scratch.read(&format!("ledger/{owner}"));
    let entries = ledger.lines().filter_map(|entry| entry.split_once(' '));
    entries
        .map(|(intent, line)| (line.to_owned(), intent.to_owned()))
        .collect()
}

fn list_kept_lines(scratch: &Scratch, owner: &str) -> BTreeSet<String> {
    let mut ledger = read_ledger(scratch, owner);
    ledger.retain(|_, intent| intent == "keep");
    ledger.into_keys().collect()
}

/// Each line of a patch, with the number of times that it is added less those that it is removed.
fn count_changed_lines(patch: &str) -> BTreeMap<&str, i32> {
    let mut counts = BTreeMap::new();
    for line in patch.lines() {
        if line.starts_with("+++ ") || line.starts_with("--- ") {
            continue;
        }
        if let Some(added) = line.strip_prefix('+') {
            *counts.entry(added).or_default() += 1;
        } else if let Some(removed) = line.strip_prefix('-') {
            *counts.entry(removed).or_default() -= 1;
        }
    }
    counts
}

/// Checks the diff of a task that is completed now.
pub fn check_result(scratch: &Scratch, task: &str, diff: &str) -> Option<Violation> {
    let kept = list_kept_lines(scratch, task);
    let mut changed = count_changed_lines(diff);
    if changed.is_empty() && !kept.is_empty() {
        return Some(Violation(Kind::EmptyResult, task.to_owned()));
    }
    changed.retain(|_, count| *count > 0);
    let added: BTreeSet<_> = changed.into_keys().map(str::to_owned).collect();
    let missing: Vec<_> = kept.difference(&added).collect();
    let extra: Vec<_> = added.difference(&kept).collect();
    let detail = format!("{task} lacks {missing:?} and adds {extra:?}");
    (added != kept).then_some(Violation(Kind::WrongDiff, detail))
}

/// Checks `origin.git`. `merged` has the key of each task that Belay calls merged, and its branch.
pub fn check_origin(scratch: &Scratch, merged: &BTreeMap<String, String>) -> BTreeSet<Violation> {
    scratch.bash("rm -rf fresh; git clone -q --no-local origin.git fresh; git -C fresh fsck");
    let files = scratch.bash("cd fresh; find . -name .git -prune -o -type f -exec cat {} +");
    let mut violations = BTreeSet::new();
    let mut report = |kind, line: &str| violations.insert(Violation(kind, line.to_owned()));

    let owners = merged.keys().map(String::as_str).chain(["person"]);
    for line in owners.flat_map(|owner| list_kept_lines(scratch, owner)) {
        match files.lines().filter(|found| *found == line).count() {
            0 => report(Kind::Missing, &line),
            1 => continue,
            _ => report(Kind::Duplicated, &line),
        };
    }
    for line in files.lines() {
        if let Some(kind) = judge_line(scratch, merged, line) {
            report(kind, line);
        }
    }
    for line in count_changed_lines(&read_history(scratch, "trunk")).keys() {
        // A later commit may mend these two.
        if let Some(kind) = judge_line(scratch, merged, line)
            && !matches!(kind, Kind::Removed | Kind::ConflictMarker)
        {
            report(kind, line);
        }
    }
    for (task, branch) in merged {
        let ledger = read_ledger(scratch, task);
        for line in count_changed_lines(&read_history(scratch, branch)).keys() {
            if ledger.get(*line).is_some_and(|intent| intent == "purge") {
                report(Kind::Purged, line);
            }
        }
    }
    violations
}

fn read_history(scratch: &Scratch, branch: &str) -> String {
    scratch.bash(&format!("git -C fresh log -p -m --format= origin/{branch}"))
}

/// Why a line must not be on the base branch, if it must not.
fn judge_line(scratch: &Scratch, merged: &BTreeMap<String, String>, line: &str) -> Option<Kind> {
    if line.starts_with(['<', '=', '>', '|']) {
        return Some(Kind::ConflictMarker);
    }
    let owner = line.split('.').next().unwrap_or_default();
    let ledger = read_ledger(scratch, owner);
    match (owner, ledger.get(line).map(String::as_str)) {
        ("check", _) => Some(Kind::CheckOutput),
        (_, None) => Some(Kind::Unknown),
        ("person", Some("purge")) => Some(Kind::ForcePushedAway),
        (_, Some("purge")) => Some(Kind::Purged),
        _ if owner != "person" && !merged.contains_key(owner) => Some(Kind::Unmerged),
        (_, Some("remove")) => Some(Kind::Removed),
        _ => None,
    }
}
