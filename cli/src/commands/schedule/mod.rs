//! `belay schedule`: creates tasks and plans, or messages agents, at set times.

mod settings;
mod view;

use anyhow::{Result, ensure};
use belay_protocol::api::*;

use self::settings::{ScheduleSettingsArgs, TimingArgs};
use self::view::{render_details, render_execution, render_preview};
use crate::args::ListLimit;
use crate::context::Context;
use crate::error::UsageError;

#[derive(clap::Subcommand)]
pub enum ScheduleCommand {
    /// Create a schedule, and show its next five execution times
    Create {
        /// Name of the new schedule
        name: String,
        #[command(flatten)]
        settings: ScheduleSettingsArgs,
    },
    /// Show the next five execution times for --cron or --at, without creating a schedule
    Preview(TimingArgs),
    /// List schedules
    #[command(visible_alias = "ls")]
    List(ListLimit),
    /// Show a schedule
    Show(ScheduleArg),
    /// Edit a schedule; --task, --plan or --message replaces its whole action
    Edit {
        /// Schedule name
        schedule: String,
        #[command(flatten)]
        settings: ScheduleSettingsArgs,
    },
    /// Pause a schedule
    Pause(ScheduleArg),
    /// Resume a paused schedule, starting from now
    Resume(ScheduleArg),
    /// Run a schedule's action now
    Run(ScheduleArg),
    /// List a schedule's past executions and their outcomes
    Log {
        /// Schedule name
        schedule: String,
        #[command(flatten)]
        limit: ListLimit,
    },
    /// Delete a schedule
    #[command(visible_alias = "rm")]
    Delete(ScheduleArg),
}

#[derive(clap::Args)]
pub struct ScheduleArg {
    /// Schedule name
    schedule: String,
}

impl From<ScheduleArg> for ScheduleName {
    fn from(arg: ScheduleArg) -> Self {
        Self {
            schedule: arg.schedule,
        }
    }
}

impl ScheduleCommand {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        match self {
            Self::Create { name, settings } => {
                let input = settings.into_new_schedule(name)?;
                ensure!(
                    input.task.is_some() || input.plan.is_some() || input.message.is_some(),
                    UsageError::new(
                        "Choose what the schedule does, with --task, --plan or --message."
                    )
                );
                ctx.call_and_print::<CreateSchedule>(input, render_details)
                    .await
            }
            Self::Preview(timing) => {
                ctx.call_and_print::<PreviewSchedule>(timing.into(), render_preview)
                    .await
            }
            Self::List(limit) => {
                ctx.print_list::<ListSchedules, _>(Paging::default(), limit)
                    .await
            }
            Self::Show(schedule) => {
                ctx.call_and_print::<GetSchedule>(schedule.into(), render_details)
                    .await
            }
            Self::Edit { schedule, settings } => {
                let changes = settings.into_changes(schedule)?;
                ctx.call_and_print::<UpdateSchedule>(changes, render_details)
                    .await
            }
            Self::Pause(ScheduleArg { schedule }) => set_paused(ctx, schedule, true).await,
            Self::Resume(ScheduleArg { schedule }) => set_paused(ctx, schedule, false).await,
            Self::Run(schedule) => {
                ctx.call_and_print::<RunSchedule>(schedule.into(), render_execution)
                    .await
            }
            Self::Log { schedule, limit } => {
                let filter = ScheduleExecutionFilter {
                    schedule,
                    ..Default::default()
                };
                ctx.print_list::<ListScheduleExecutions, _>(filter, limit)
                    .await
            }
            Self::Delete(schedule) => {
                ctx.call_and_print::<DeleteSchedule>(schedule.into(), |_| "Deleted.".into())
                    .await
            }
        }
    }
}

async fn set_paused(ctx: &Context, schedule: String, paused: bool) -> Result<()> {
    let changes = ScheduleChanges {
        schedule,
        paused: Some(paused),
        ..Default::default()
    };
    ctx.call_and_print::<UpdateSchedule>(changes, render_details)
        .await
}
