//! The report: what happened in a period, what it cost, and what needs a person.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{DiffSize, InboxItemKind, MergeState, TaskState, Usage};
use crate::ids::InboxItemId;
use crate::time::Time;

operations! {
    /// Reports what has merged, what is completed, what failed and what it cost since a given time,
    /// and what needs you now. It has figures for each agent and each model.
    GetReport "get_report": Get "/report" (ReportQuery) -> Report, for People, tool;
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReportQuery {
    /// A duration such as `12h` or `7d`, or an RFC 3339 time. `24h` by default.
    pub since: Option<String>,
    pub project: Option<String>,
    /// The maximum number of items in each list. 50 by default.
    #[schemars(range(min = 1, max = 1000))]
    pub limit: Option<u32>,
}

/// It covers only the projects and conversations that its reader can see.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    pub since: Time,
    pub until: Time,
    /// The length of each list before `limit` applies.
    pub counts: ReportCounts,
    /// What all runs used in the period.
    pub usage: Usage,
    /// The open inbox items, of any age, oldest first.
    pub needs_you: Vec<ReportedItem>,
    /// The tasks that had a failed attempt or were blocked in the period, and have not been
    /// completed since. Newest first, like the next two lists.
    pub failed: Vec<ReportedTask>,
    pub merged: Vec<ReportedTask>,
    /// The tasks that were completed in the period, and are not merged or have nothing to merge.
    pub completed: Vec<ReportedTask>,
    /// Those with the most merged tasks come first.
    pub agents: Vec<ReportFigures>,
    pub models: Vec<ReportFigures>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ReportCounts {
    pub needs_you: u32,
    pub failed: u32,
    pub merged: u32,
    pub completed: u32,
    pub agents: u32,
    pub models: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ReportedTask {
    pub key: String,
    pub title: String,
    pub project: String,
    pub state: TaskState,
    pub landing: Option<MergeState>,
    pub assignee: Option<String>,
    pub attempts: u32,
    /// The task's size. Null if it has no diff.
    pub diff: Option<DiffSize>,
    /// What all of the task's runs have used, also before the period.
    pub usage: Usage,
    pub merge_commit: Option<String>,
    /// For a failed task: the reason for its latest failure, shortened.
    pub reason: Option<String>,
    /// When the task merged, was completed or failed. In an inbox item, when it last changed.
    pub at: Time,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ReportedItem {
    pub id: InboxItemId,
    pub kind: InboxItemKind,
    /// Why it needs a person.
    pub summary: String,
    pub task: Option<ReportedTask>,
    pub opened_at: Time,
}

/// How one agent or one model did in the period. A task counts for the last run that worked on it,
/// and for the model on which that run spent the most.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct ReportFigures {
    /// Null for the runs whose model is not known.
    pub name: Option<String>,
    /// The number of tasks that were completed, whether or not they are merged.
    pub completed: u32,
    pub merged: u32,
    /// The number of tasks whose first attempt ended.
    pub first_attempts: u32,
    /// How many of those passed the check, and have never been rejected.
    pub first_attempt_passes: u32,
    pub failed_attempts: u32,
    pub rejections: u32,
    /// What its runs used in the period, reviews and conversations included.
    pub usage: Usage,
    /// The mean of the whole cost of its merged tasks. Null if none merged, or if the cost of one of
    /// them is unknown.
    pub cost_per_merged_task_usd: Option<f64>,
}

impl Report {
    /// The counts and the cost, on one line.
    pub fn headline(&self) -> String {
        let ReportCounts {
            needs_you,
            failed,
            merged,
            completed,
            ..
        } = self.counts;
        let verb = if needs_you == 1 { "needs" } else { "need" };
        let cost = match self.usage.format_reported_cost() {
            Some(cost) => format!("Cost: {cost}"),
            None => "No cost was reported".to_owned(),
        };
        format!(
            "{merged} merged, {completed} completed, {failed} failed, {needs_you} {verb} you. {cost}."
        )
    }
}
