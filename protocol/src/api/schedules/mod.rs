//! Schedules, which create tasks or post messages for a person at set times.

pub(super) mod reminders;

pub use reminders::*;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{Done, NewPlan, NewTask, Page, Paging};
use crate::time::Time;

operations! {
    /// Creates a schedule that acts as the caller. Set `cron` or `at`, and one of `task`, `plan`
    /// and `message`.
    CreateSchedule "create_schedule": Post "/schedules" (NewSchedule) -> Schedule, for People;

    /// Returns the next five execution times for `cron` or `at`, without saving anything.
    PreviewSchedule "preview_schedule": Post "/schedule-times"
        (SchedulePreviewQuery) -> ScheduleTimes, for People;

    /// Lists the schedules by name.
    ListSchedules "list_schedules": Get "/schedules" (Paging) -> Page<Schedule>, for People;

    /// Shows one schedule.
    GetSchedule "get_schedule": Get "/schedules/{schedule}" (ScheduleName) -> Schedule, for People;

    /// Edits, pauses or resumes a schedule. Omitted fields are unchanged.
    UpdateSchedule "update_schedule": Patch "/schedules/{schedule}"
        (ScheduleChanges) -> Schedule, for People;

    /// Deletes a schedule. The tasks that it created are kept.
    DeleteSchedule "delete_schedule": Delete "/schedules/{schedule}"
        (ScheduleName) -> Done, for People;

    /// Executes a schedule now, regardless of its `overlap` setting. The scheduled times do not
    /// change.
    RunSchedule "run_schedule": Post "/schedules/{schedule}/run"
        (ScheduleName) -> Execution, for People;

    /// Lists a schedule's executions, newest first.
    ListScheduleExecutions "list_schedule_firings": Get "/schedules/{schedule}/firings"
        (ScheduleExecutionFilter) -> Page<Execution>, for People;
}

string_enum! {
    /// What happens when an execution is due while the previous execution's work is unfinished.
    #[schemars(rename = "Overlap")]
    OverlapPolicy {
        Skip = "skip",
        Allow = "allow",
    }
}

string_enum! {
    /// What happens to executions that were due while the server was down.
    #[schemars(rename = "Missed")]
    MissedPolicy {
        /// Execute once for all the missed times.
        RunOnce = "run_once",
        Skip = "skip",
    }
}

string_enum! {
    #[schemars(rename = "FiringOutcome")]
    ExecutionStatus {
        Done = "done",
        /// Earlier work was unfinished, the scheduled time was missed, or the trigger does not
        /// accept this event.
        Skipped = "skipped",
        Failed = "failed",
    }
}

string_enum! {
    /// An action on a schedule or a trigger.
    AutomationAction {
        Edit = "edit",
        /// Pause or resume.
        Pause = "pause",
        /// For schedules only.
        Run = "run",
        /// For triggers only.
        Trust = "trust",
        Delete = "delete",
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSchedule {
    pub name: String,
    /// Five fields starting with the minute, six starting with the second, or a macro such as
    /// `@daily`.
    pub cron: Option<String>,
    /// A time zone such as `Europe/Berlin`. `UTC` by default.
    pub timezone: Option<String>,
    /// A single execution time, instead of `cron`.
    pub at: Option<Time>,
    pub task: Option<NewTask>,
    pub plan: Option<NewPlan>,
    pub message: Option<ScheduledMessage>,
    /// `skip` by default.
    pub overlap: Option<OverlapPolicy>,
    /// `run_once` by default.
    pub missed: Option<MissedPolicy>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ScheduledMessage {
    /// The agent to wake.
    pub agent: String,
    pub body: String,
    /// `#channel`, a key or an id. By default, the owner's direct conversation with the agent.
    pub conversation: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SchedulePreviewQuery {
    pub cron: Option<String>,
    pub timezone: Option<String>,
    pub at: Option<Time>,
    /// Returns times after this one. Now by default.
    pub after: Option<Time>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ScheduleName {
    pub schedule: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ScheduleChanges {
    pub schedule: String,
    /// Replaces `at`.
    pub cron: Option<String>,
    pub timezone: Option<String>,
    /// Replaces `cron`.
    pub at: Option<Time>,
    /// Setting `task`, `plan` or `message` replaces the schedule's action.
    pub task: Option<NewTask>,
    pub plan: Option<NewPlan>,
    pub message: Option<ScheduledMessage>,
    pub overlap: Option<OverlapPolicy>,
    pub missed: Option<MissedPolicy>,
    /// Executions that are due during a pause are skipped, not run later.
    pub paused: Option<bool>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ScheduleExecutionFilter {
    pub schedule: String,
    /// The maximum number of items. 50 by default.
    #[schemars(range(min = 1, max = 1000))]
    pub limit: Option<u32>,
    /// The `next_cursor` of the previous page.
    pub cursor: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Schedule {
    pub name: String,
    /// The person that the schedule acts as.
    pub owner: String,
    pub cron: Option<String>,
    pub timezone: String,
    pub at: Option<Time>,
    pub task: Option<NewTask>,
    pub plan: Option<NewPlan>,
    pub message: Option<ScheduledMessage>,
    pub overlap: OverlapPolicy,
    pub missed: MissedPolicy,
    pub paused: bool,
    /// Null if the schedule is paused or has no future executions.
    pub next_at: Option<Time>,
    /// Up to five execution times, starting with `next_at`.
    pub upcoming: Vec<Time>,
    pub last: Option<Execution>,
    pub created_at: Time,
    pub actions: Vec<AutomationAction>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ScheduleTimes {
    /// Up to five execution times.
    pub times: Vec<Time>,
    /// The same times in the schedule's time zone, such as `Sun 2030-03-31 03:00:00 CEST`.
    pub local: Vec<String>,
}

/// One execution of a schedule or a trigger.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Firing")]
pub struct Execution {
    pub id: i64,
    pub at: Time,
    pub outcome: ExecutionStatus,
    /// Why the execution was skipped or failed, or a note that it ran late.
    pub detail: Option<String>,
    /// The keys of the created tasks.
    pub tasks: Vec<String>,
    /// For a trigger: the sender's delivery id.
    pub delivery: Option<String>,
}
