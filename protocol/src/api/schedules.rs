//! Schedules, which act for a person at set times, and the reminders that agents set for themselves.

use super::common::{Done, Page, Paging};
use super::plans::NewPlan;
use super::tasks::NewTask;
use crate::ids::{ConversationId, ReminderId};
use crate::time::Time;

operations! {
    /// Creates a schedule. Give `cron` or `at`, and one of `task`, `plan` and `message`. It acts in the caller's name.
    CreateSchedule "create_schedule": Post "/schedules" (NewSchedule) -> Schedule, for People;

    /// Shows the next five times of a timetable, and saves nothing.
    PreviewSchedule "preview_schedule": Post "/schedule-times" (TimetableQuery) -> ScheduleTimes, for People;

    /// Lists the schedules by name.
    ListSchedules "list_schedules": Get "/schedules" (Paging) -> Page<Schedule>, for People;

    /// Shows one schedule.
    GetSchedule "get_schedule": Get "/schedules/{schedule}" (ScheduleName) -> Schedule, for People;

    /// Edits, pauses or resumes a schedule. What you leave out stays as it is.
    UpdateSchedule "update_schedule": Patch "/schedules/{schedule}" (ScheduleChanges) -> Schedule, for People;

    /// Deletes a schedule. The tasks that it made stay.
    DeleteSchedule "delete_schedule": Delete "/schedules/{schedule}" (ScheduleName) -> Done, for People;

    /// Does now what a schedule does, whatever its rule on overlap says. Its timetable does not move.
    RunSchedule "run_schedule": Post "/schedules/{schedule}/run" (ScheduleName) -> Firing, for People;

    /// Lists what came of a schedule's ticks, newest first.
    ListScheduleFirings "list_schedule_firings": Get "/schedules/{schedule}/firings" (ScheduleFirings) -> Page<Firing>,
    for People;

    /// Wakes you later, here and in this same session, with a text of your own. Use it in place of sleeping. If you
    /// then end your turn without ending your task, the task waits for the reminder.
    SetReminder "set_reminder": Post "/reminders" (NewReminder) -> Reminder, for Agents, tool;

    /// Lists the reminders that are not due yet, in the order in which they were set.
    ListReminders "list_reminders": Get "/reminders" (ReminderFilter) -> Page<Reminder>, for Members;

    /// Cancels a reminder. A task that waits for it goes on at once.
    CancelReminder "cancel_reminder": Delete "/reminders/{reminder}" (ReminderName) -> Done, for Members;
}

words! {
    /// What a tick does while the work of the one before it is unfinished.
    Overlap {
        Skip = "skip",
        Allow = "allow",
    }
}

words! {
    /// What becomes of ticks that passed while the server was down.
    Missed {
        /// One run stands for them all.
        RunOnce = "run_once",
        Skip = "skip",
    }
}

words! {
    FiringOutcome {
        Done = "done",
        /// Earlier work was unfinished, the tick was missed, or the trigger does not take this event.
        Skipped = "skipped",
        Failed = "failed",
    }
}

words! {
    /// What a caller may do with a schedule or a trigger.
    AutomationAction {
        Edit = "edit",
        /// Also resume it.
        Pause = "pause",
        /// Only a schedule.
        Run = "run",
        /// Only a trigger.
        Trust = "trust",
        Delete = "delete",
    }
}

inputs! {
    #[derive(Default)]
    NewSchedule {
        name: String,
        /// Five fields from the minute on, six with seconds first, or a word such as `@daily`.
        cron: Option<String>,
        /// Such as `Europe/Berlin`: `UTC` by default.
        timezone: Option<String>,
        /// One time, in place of `cron`.
        at: Option<Time>,
        task: Option<NewTask>,
        plan: Option<NewPlan>,
        message: Option<ScheduledMessage>,
        /// `skip` by default.
        overlap: Option<Overlap>,
        /// `run_once` by default.
        missed: Option<Missed>,
    }

    ScheduledMessage {
        /// The agent that it wakes.
        agent: String,
        body: String,
        /// `#channel`, a key or an id. By default, the owner's direct conversation with the agent.
        conversation: Option<String>,
    }

    #[derive(Default)]
    TimetableQuery {
        cron: Option<String>,
        timezone: Option<String>,
        at: Option<Time>,
        /// Count from this time: now by default.
        after: Option<Time>,
    }

    ScheduleName {
        schedule: String,
    }

    #[derive(Default)]
    ScheduleChanges {
        schedule: String,
        /// Replaces `at`.
        cron: Option<String>,
        timezone: Option<String>,
        /// Replaces `cron`.
        at: Option<Time>,
        /// Any of `task`, `plan` and `message` replaces what the schedule does.
        task: Option<NewTask>,
        plan: Option<NewPlan>,
        message: Option<ScheduledMessage>,
        overlap: Option<Overlap>,
        missed: Option<Missed>,
        /// The ticks of a pause are not made up for.
        paused: Option<bool>,
    }

    NewReminder {
        /// What you will be told.
        text: String,
        /// How long from now.
        in_seconds: Option<u32>,
        /// Or when, such as `2030-01-31T09:00:00+01:00`.
        at: Option<Time>,
    }

    ReminderName {
        reminder: ReminderId,
    }
}

paged_inputs! {
    ScheduleFirings {
        schedule: String,
    }

    ReminderFilter {
        agent: Option<String>,
    }
}

outputs! {
    Schedule {
        name: String,
        /// In whose name it acts.
        owner: String,
        cron: Option<String>,
        timezone: String,
        at: Option<Time>,
        task: Option<NewTask>,
        plan: Option<NewPlan>,
        message: Option<ScheduledMessage>,
        overlap: Overlap,
        missed: Missed,
        paused: bool,
        /// Null while it is paused, and once it has no time left.
        next_at: Option<Time>,
        /// Up to five times, from `next_at` on.
        upcoming: Vec<Time>,
        last: Option<Firing>,
        created_at: Time,
        actions: Vec<AutomationAction>,
    }

    ScheduleTimes {
        /// Up to five.
        times: Vec<Time>,
        /// The same on the clock of the time zone, such as `Sun 2030-03-31 03:00:00 CEST`.
        local: Vec<String>,
    }

    /// What came of a schedule's tick, or of a request to a trigger.
    Firing {
        id: i64,
        at: Time,
        outcome: FiringOutcome,
        /// Why it was skipped or failed, or that it ran late.
        detail: Option<String>,
        /// The keys of the tasks that it made.
        tasks: Vec<String>,
        /// The sender's id for a request to a trigger.
        delivery: Option<String>,
    }

    Reminder {
        id: ReminderId,
        agent: String,
        text: String,
        at: Time,
        /// Where the agent is woken.
        conversation: ConversationId,
        task: Option<String>,
        can_cancel: bool,
    }
}
