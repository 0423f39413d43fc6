//! The flags that say when a schedule executes and what it does.

use std::path::PathBuf;

use anyhow::Result;
use belay_protocol::api::*;
use belay_protocol::time::Time;

use crate::args::enum_parser;
use crate::args::parsers::text_or_stdin;
use crate::args::plan_file::PlanFile;
use crate::args::task_template::TaskTemplateArgs;

#[derive(clap::Args)]
pub struct TimingArgs {
    /// Cron expression, such as "0 9 * * MON-FRI" or @daily
    #[arg(long)]
    cron: Option<String>,
    /// Time zone, such as Europe/Berlin [default: UTC]
    #[arg(long, visible_alias = "tz")]
    timezone: Option<String>,
    /// Execute once, at a time such as 2030-01-31T09:00:00+01:00
    #[arg(long, conflicts_with = "cron", value_parser = parse_timestamp)]
    at: Option<Time>,
}

fn parse_timestamp(argument: &str) -> Result<Time, jiff::Error> {
    let timestamp: jiff::Timestamp = argument.parse()?;
    Ok(Time::from_millis(timestamp.as_millisecond()))
}

impl From<TimingArgs> for SchedulePreviewQuery {
    fn from(args: TimingArgs) -> Self {
        Self {
            cron: args.cron,
            timezone: args.timezone,
            at: args.at,
            after: None,
        }
    }
}

#[derive(clap::Args)]
pub struct ScheduleSettingsArgs {
    #[command(flatten)]
    timing: TimingArgs,
    #[command(flatten)]
    template: TaskTemplateArgs,
    /// Create the tasks in this plan file; later changes to the file have no effect
    #[arg(long, value_name = "FILE", conflicts_with = "task")]
    plan: Option<PathBuf>,
    /// Send this message to an agent; `-` reads standard input
    #[arg(long, short, requires = "to", conflicts_with_all = ["task", "plan"])]
    #[arg(value_parser = text_or_stdin)]
    message: Option<String>,
    /// Agent that receives the message
    #[arg(long, value_name = "AGENT", requires = "message")]
    to: Option<String>,
    /// Conversation to post the message in [default: your direct conversation with the agent]
    #[arg(long = "in", value_name = "CONVERSATION", requires = "message")]
    conversation: Option<String>,
    /// What to do if the previous execution's work is unfinished [default: skip]
    #[arg(long, value_parser = enum_parser!(OverlapPolicy))]
    overlap: Option<OverlapPolicy>,
    /// What to do about executions that were missed while the server was down [default: run_once]
    #[arg(long, value_parser = enum_parser!(MissedPolicy))]
    missed: Option<MissedPolicy>,
}

impl ScheduleSettingsArgs {
    pub fn into_new_schedule(self, name: String) -> Result<NewSchedule> {
        let plan = match &self.plan {
            Some(path) => Some(PlanFile::read(path)?.parse()?),
            None => None,
        };
        let message = match (self.to, self.message) {
            (Some(agent), Some(body)) => Some(ScheduledMessage {
                agent,
                body,
                conversation: self.conversation,
            }),
            _ => None,
        };
        Ok(NewSchedule {
            name,
            cron: self.timing.cron,
            timezone: self.timing.timezone,
            at: self.timing.at,
            task: self.template.into_new_task(),
            plan,
            message,
            overlap: self.overlap,
            missed: self.missed,
        })
    }

    pub fn into_changes(self, schedule: String) -> Result<ScheduleChanges> {
        let values = self.into_new_schedule(schedule)?;
        Ok(ScheduleChanges {
            schedule: values.name,
            cron: values.cron,
            timezone: values.timezone,
            at: values.at,
            task: values.task,
            plan: values.plan,
            message: values.message,
            overlap: values.overlap,
            missed: values.missed,
            paused: None,
        })
    }
}
