//! `belay reminder`: the reminders that agents have set for themselves.

use anyhow::Result;
use belay_protocol::api::*;
use belay_protocol::ids::ReminderId;

use crate::args::ListLimit;
use crate::context::Context;
use crate::output::{TableRow, local_time, or_empty};

#[derive(clap::Subcommand)]
pub enum ReminderCommand {
    /// List the reminders that are not due yet
    #[command(visible_alias = "ls")]
    List {
        /// Filter by agent
        #[arg(long, short)]
        agent: Option<String>,
        #[command(flatten)]
        limit: ListLimit,
    },
    /// Cancel a reminder
    Cancel {
        /// Reminder id, from `belay reminder list`
        reminder: ReminderId,
    },
}

impl ReminderCommand {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        match self {
            Self::List { agent, limit } => {
                let filter = ReminderFilter {
                    agent,
                    ..Default::default()
                };
                ctx.print_list::<ListReminders, _>(filter, limit).await
            }
            Self::Cancel { reminder } => {
                let input = ReminderName { reminder };
                ctx.call_and_print::<CancelReminder>(input, |_| "Canceled.".into())
                    .await
            }
        }
    }
}

impl TableRow for Reminder {
    const HEADER: &[&str] = &["ID", "AGENT", "DUE", "TASK", "TEXT"];
    const EMPTY_MESSAGE: &str = "No agent has set a reminder.";

    fn cells(&self) -> Vec<String> {
        vec![
            self.id.to_string(),
            self.agent.clone(),
            local_time(self.at),
            or_empty(&self.task),
            self.text.clone(),
        ]
    }
}
