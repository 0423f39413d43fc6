//! `belay deadlines`: shows or changes the watchdog's deadlines.

use anyhow::Result;
use belay_protocol::api::{DeadlineChanges, Deadlines, GetDeadlines, NoInput, UpdateDeadlines};

use crate::context::Context;

#[derive(clap::Args)]
#[command(after_help = "With no options, prints the current deadlines.")]
pub struct DeadlinesArgs {
    /// Time for a worker to confirm an agent's start before the agent fails
    #[arg(long, value_name = "SECONDS")]
    start: Option<u32>,
    /// Time that a run or a job may print nothing before a person is alerted
    #[arg(long, value_name = "SECONDS")]
    silence: Option<u32>,
    /// Total run time of a task, review, conversation or reflection before it is stopped
    #[arg(long, value_name = "SECONDS")]
    task: Option<u32>,
    /// Time that a worker with unfinished work may be offline before a person is alerted
    #[arg(long, value_name = "SECONDS")]
    offline: Option<u32>,
}

impl DeadlinesArgs {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        if [self.start, self.silence, self.task, self.offline]
            .iter()
            .all(Option::is_none)
        {
            return ctx
                .call_and_print::<GetDeadlines>(NoInput {}, render_deadlines)
                .await;
        }
        let changes = DeadlineChanges {
            start_seconds: self.start,
            silence_seconds: self.silence,
            task_seconds: self.task,
            offline_seconds: self.offline,
        };
        ctx.call_and_print::<UpdateDeadlines>(changes, render_deadlines)
            .await
    }
}

fn render_deadlines(deadlines: &Deadlines) -> String {
    format!(
        "start {} s, silence {} s, task {} s, offline {} s",
        deadlines.start_seconds,
        deadlines.silence_seconds,
        deadlines.task_seconds,
        deadlines.offline_seconds
    )
}
