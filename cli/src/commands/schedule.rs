//! `belay schedule` and `belay reminder`

use std::path::PathBuf;

use anyhow::Result;
use belay_protocol::api::*;
use belay_protocol::ids::ReminderId;
use belay_protocol::time::Time;

use super::plan;
use super::session::{Amount, Session, text_or_stdin};
use super::usage::Usage;
use crate::output::{Row, ago, clock, details, or_blank};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Create a schedule, and show its next five times
    Create {
        name: String,
        #[command(flatten)]
        settings: Settings,
    },
    /// Show the next five times of a timetable, and save nothing
    Preview(When),
    /// List the schedules
    #[command(visible_alias = "ls")]
    List(Amount),
    /// Show a schedule
    Show { schedule: String },
    /// Edit a schedule; --task, --plan or --message replaces all that it does
    Edit {
        schedule: String,
        #[command(flatten)]
        settings: Settings,
    },
    /// Pause a schedule
    Pause { schedule: String },
    /// Let a paused schedule go on from now
    Resume { schedule: String },
    /// Do now what a schedule does
    Run { schedule: String },
    /// List what came of its ticks
    Log {
        schedule: String,
        #[command(flatten)]
        amount: Amount,
    },
    /// Delete a schedule
    #[command(visible_alias = "rm")]
    Delete { schedule: String },
}

#[derive(clap::Args)]
pub struct When {
    /// Such as "0 9 * * MON-FRI" or @daily
    #[arg(long)]
    cron: Option<String>,
    /// Such as Europe/Berlin; UTC by default
    #[arg(long, visible_alias = "tz")]
    timezone: Option<String>,
    /// Once, at a time such as 2030-01-31T09:00:00+01:00
    #[arg(long, conflicts_with = "cron", value_parser = time)]
    at: Option<Time>,
}

fn time(text: &str) -> Result<Time, jiff::Error> {
    text.parse().map(|at: jiff::Timestamp| Time::from_millis(at.as_millisecond()))
}

/// A task that is made later.
#[derive(clap::Args)]
pub struct Template {
    /// The title of the task to make
    #[arg(long, value_name = "TITLE")]
    task: Option<String>,
    /// The task's description; `-` reads standard input
    #[arg(long, short, requires = "task", allow_hyphen_values = true, value_parser = text_or_stdin)]
    description: Option<String>,
    /// Who does the task
    #[arg(long, short, requires = "task")]
    assignee: Option<String>,
    /// Who verifies it
    #[arg(long, short, requires = "task")]
    reviewer: Option<String>,
    #[arg(long, short, requires = "task")]
    project: Option<String>,
    #[arg(long, requires = "task", value_parser = one_of!(Priority))]
    priority: Option<Priority>,
    #[arg(long = "label", short, requires = "task", value_delimiter = ',', value_name = "LABEL")]
    labels: Vec<String>,
    /// A shell command that must pass before it is completed
    #[arg(long, requires = "task", value_name = "COMMAND")]
    check: Option<String>,
}

impl Template {
    pub fn into_task(self) -> Option<NewTask> {
        let Self { task, description, assignee, reviewer, project, priority, labels, check } = self;
        Some(NewTask {
            title: task?,
            description,
            assignee,
            reviewer,
            project,
            priority,
            labels,
            check,
            ..Default::default()
        })
    }
}

#[derive(clap::Args)]
pub struct Settings {
    #[command(flatten)]
    when: When,
    #[command(flatten)]
    template: Template,
    /// Make the plan in this file, as it is now
    #[arg(long, value_name = "FILE", conflicts_with = "task")]
    plan: Option<PathBuf>,
    /// Send this text to an agent; `-` reads standard input
    #[arg(long, short, requires = "to", conflicts_with_all = ["task", "plan"], value_parser = text_or_stdin)]
    message: Option<String>,
    /// The agent that gets the message
    #[arg(long, value_name = "AGENT", requires = "message")]
    to: Option<String>,
    /// Where it gets it; by default, in your direct conversation
    #[arg(long = "in", value_name = "CONVERSATION", requires = "message")]
    conversation: Option<String>,
    /// What a tick does while the work of the last is unfinished; skip by default
    #[arg(long, value_parser = one_of!(Overlap))]
    overlap: Option<Overlap>,
    /// What becomes of ticks that pass while the server is down; run_once by default
    #[arg(long, value_parser = one_of!(Missed))]
    missed: Option<Missed>,
}

impl Settings {
    fn for_schedule(self, name: String) -> Result<NewSchedule> {
        let Self { when: When { cron, timezone, at }, conversation, overlap, missed, .. } = self;
        let message = self.to.zip(self.message).map(|(agent, body)| ScheduledMessage { agent, body, conversation });
        let (task, plan) = (self.template.into_task(), self.plan.as_deref().map(plan::load).transpose()?);
        Ok(NewSchedule { name, cron, timezone, at, task, plan, message, overlap, missed })
    }
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<()> {
        let pause = |schedule, paused| ScheduleChanges { schedule, paused: Some(paused), ..Default::default() };
        match self {
            Self::Create { name, settings } => {
                let new = settings.for_schedule(name)?;
                if new.task.is_none() && new.plan.is_none() && new.message.is_none() {
                    return Err(Usage("Say what it does, with --task, --plan or --message.".into()).into());
                }
                session.show::<CreateSchedule>(new, describe).await
            }
            Self::Preview(When { cron, timezone, at }) => {
                let list = |it: &ScheduleTimes| if it.local.is_empty() { "Never.".into() } else { it.local.join("\n") };
                session.show::<PreviewSchedule>(TimetableQuery { cron, timezone, at, after: None }, list).await
            }
            Self::List(amount) => session.list::<ListSchedules, _>(Paging::default(), amount).await,
            Self::Show { schedule } => session.show::<GetSchedule>(ScheduleName { schedule }, describe).await,
            Self::Edit { schedule, settings } => {
                let NewSchedule { name: schedule, cron, timezone, at, task, plan, message, overlap, missed } =
                    settings.for_schedule(schedule)?;
                let changes = ScheduleChanges {
                    schedule,
                    cron,
                    timezone,
                    at,
                    task,
                    plan,
                    message,
                    overlap,
                    missed,
                    paused: None,
                };
                session.show::<UpdateSchedule>(changes, describe).await
            }
            Self::Pause { schedule } => session.show::<UpdateSchedule>(pause(schedule, true), describe).await,
            Self::Resume { schedule } => session.show::<UpdateSchedule>(pause(schedule, false), describe).await,
            Self::Run { schedule } => {
                let made = |it: &Firing| match &it.tasks[..] {
                    [] => "Sent.".to_owned(),
                    tasks => format!("Created {}.", tasks.join(", ")),
                };
                session.show::<RunSchedule>(ScheduleName { schedule }, made).await
            }
            Self::Log { schedule, amount } => {
                session.list::<ListScheduleFirings, _>(ScheduleFirings { schedule, ..Default::default() }, amount).await
            }
            Self::Delete { schedule } => {
                session.show::<DeleteSchedule>(ScheduleName { schedule }, |_| "Deleted.".to_owned()).await
            }
        }
    }
}

#[derive(clap::Subcommand)]
pub enum ReminderCommand {
    /// List the reminders that are not due yet
    #[command(visible_alias = "ls")]
    List {
        #[arg(long, short)]
        agent: Option<String>,
        #[command(flatten)]
        amount: Amount,
    },
    /// Cancel a reminder
    Cancel { reminder: ReminderId },
}

impl ReminderCommand {
    pub async fn run(self, session: &Session) -> Result<()> {
        match self {
            Self::List { agent, amount } => {
                session.list::<ListReminders, _>(ReminderFilter { agent, ..Default::default() }, amount).await
            }
            Self::Cancel { reminder } => {
                session.show::<CancelReminder>(ReminderName { reminder }, |_| "Canceled.".to_owned()).await
            }
        }
    }
}

fn timetable(schedule: &Schedule) -> String {
    schedule.cron.as_ref().map_or("once".to_owned(), |cron| format!("{cron} ({})", schedule.timezone))
}

fn deed(schedule: &Schedule) -> String {
    let task = schedule.task.as_ref().map(|task| format!("task: {}", task.title));
    let plan = schedule.plan.as_ref().map(|plan| format!("plan of {} tasks", plan.tasks.len()));
    or_blank(&task.or(plan).or(schedule.message.as_ref().map(|message| format!("message to {}", message.agent))))
}

pub fn last(firing: &Option<Firing>) -> String {
    or_blank(&firing.as_ref().map(|it| format!("{}, {}", it.outcome, ago(it.at))))
}

fn describe(schedule: &Schedule) -> String {
    let facts = [
        ("When", timetable(schedule)),
        ("Does", deed(schedule)),
        ("Owner", schedule.owner.clone()),
        ("On overlap", schedule.overlap.to_string()),
        ("If missed", schedule.missed.to_string()),
        ("Last", last(&schedule.last)),
    ];
    let upcoming = schedule.upcoming.iter().copied().map(clock).collect::<Vec<_>>().join("\n");
    let heading = format!("{}{}", schedule.name, if schedule.paused { " (paused)" } else { "" });
    details(heading, &facts, &[("Next, in your time zone", &upcoming)])
}

impl Row for Schedule {
    const HEADER: &[&str] = &["NAME", "WHEN", "NEXT", "LAST", "DOES"];
    const NONE: &str = "No schedules. `belay schedule create NAME --cron @daily --task TITLE` makes one.";

    fn cells(&self) -> Vec<String> {
        let next = if self.paused { "paused".to_owned() } else { or_blank(&self.next_at.map(clock)) };
        vec![self.name.clone(), timetable(self), next, last(&self.last), deed(self)]
    }
}

impl Row for Firing {
    const HEADER: &[&str] = &["WHEN", "OUTCOME", "TASKS", "DETAIL"];
    const NONE: &str = "It has not fired yet.";

    fn cells(&self) -> Vec<String> {
        let detail = or_blank(&self.detail.as_ref().or(self.delivery.as_ref()));
        vec![clock(self.at), self.outcome.to_string(), self.tasks.join(", "), detail]
    }
}

impl Row for Reminder {
    const HEADER: &[&str] = &["ID", "AGENT", "DUE", "TASK", "TEXT"];
    const NONE: &str = "No agent has set a reminder.";

    fn cells(&self) -> Vec<String> {
        vec![self.id.to_string(), self.agent.clone(), clock(self.at), or_blank(&self.task), self.text.clone()]
    }
}
