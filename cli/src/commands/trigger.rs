//! `belay trigger`

use anyhow::Result;
use belay_protocol::api::*;

use super::schedule::{Template, last};
use super::session::{Amount, Session, replacing, text_or_stdin};
use super::usage::Usage;
use crate::output::{Row, details, or_blank};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Create a trigger; {{issue.title}} in --task or --description stands for that field of the payload
    Create {
        name: String,
        /// How requests prove themselves
        #[arg(long, default_value = "secret", value_parser = one_of!(TriggerKind))]
        kind: TriggerKind,
        #[command(flatten)]
        settings: Settings,
    },
    /// List the triggers
    #[command(visible_alias = "ls")]
    List(Amount),
    /// Show a trigger, with its address
    Show { trigger: String },
    /// Edit a trigger; --task replaces its whole template
    Edit {
        trigger: String,
        #[command(flatten)]
        settings: Settings,
    },
    /// Lift the bounds on the tasks that it makes from now on
    Trust { trigger: String },
    /// Bound them again
    Distrust { trigger: String },
    /// Have it make no tasks
    Pause { trigger: String },
    /// Let a paused trigger go on
    Resume { trigger: String },
    /// List what came of its requests
    Log {
        trigger: String,
        #[command(flatten)]
        amount: Amount,
    },
    /// Delete a trigger
    #[command(visible_alias = "rm")]
    Delete { trigger: String },
}

#[derive(clap::Args)]
pub struct Settings {
    #[command(flatten)]
    template: Template,
    /// Only these GitHub events, such as push or issues.opened
    #[arg(long = "event", value_delimiter = ',', value_name = "EVENT")]
    events: Option<Vec<String>>,
    /// An empty text has one made up; `-` reads standard input
    #[arg(long, value_parser = text_or_stdin)]
    secret: Option<String>,
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<()> {
        let server = session.url_for_links()?;
        let describe = |trigger: &Trigger| describe(&server, trigger);
        let of = |trigger| TriggerChanges { trigger, ..Default::default() };
        let changes = match self {
            Self::Create { name, kind, settings: Settings { template, events, secret } } => {
                let task =
                    template.into_task().ok_or_else(|| Usage("Give the title of its tasks, with --task.".into()))?;
                let new = NewTrigger {
                    name,
                    kind: Some(kind),
                    secret,
                    task,
                    events: events.unwrap_or_default(),
                    trusted: None,
                };
                return session.show::<CreateTrigger>(new, describe).await;
            }
            Self::List(amount) => return session.list::<ListTriggers, _>(Paging::default(), amount).await,
            Self::Show { trigger } => return session.show::<GetTrigger>(TriggerName { trigger }, describe).await,
            Self::Log { trigger, amount } => {
                let filter = TriggerFirings { trigger, ..Default::default() };
                return session.list::<ListTriggerFirings, _>(filter, amount).await;
            }
            Self::Delete { trigger } => {
                return session.show::<DeleteTrigger>(TriggerName { trigger }, |_| "Deleted.".to_owned()).await;
            }
            Self::Edit { trigger, settings: Settings { template, events, secret } } => {
                TriggerChanges { task: template.into_task(), events: replacing(events), secret, ..of(trigger) }
            }
            Self::Trust { trigger } => TriggerChanges { trusted: Some(true), ..of(trigger) },
            Self::Distrust { trigger } => TriggerChanges { trusted: Some(false), ..of(trigger) },
            Self::Pause { trigger } => TriggerChanges { paused: Some(true), ..of(trigger) },
            Self::Resume { trigger } => TriggerChanges { paused: Some(false), ..of(trigger) },
        };
        session.show::<UpdateTrigger>(changes, describe).await
    }
}

fn standing(trigger: &Trigger) -> String {
    let trust = if trigger.trusted { "trusted" } else { "untrusted" };
    format!("{trust}{}", if trigger.paused { ", paused" } else { "" })
}

fn describe(server: &str, trigger: &Trigger) -> String {
    let facts = [
        ("Address", format!("{server}{}", trigger.path)),
        ("Kind", trigger.kind.to_string()),
        ("Events", trigger.events.join(", ")),
        ("Task", trigger.task.title.clone()),
        ("Assignee", or_blank(&trigger.task.assignee)),
        ("Owner", trigger.owner.clone()),
        ("Last", last(&trigger.last)),
    ];
    let heading = format!("{} ({})", trigger.name, standing(trigger));
    details(heading, &facts, &[("Its secret, which is shown only now", &or_blank(&trigger.secret))])
}

impl Row for Trigger {
    const HEADER: &[&str] = &["NAME", "KIND", "STANDING", "LAST", "TASK"];
    const NONE: &str = "No triggers. `belay trigger create NAME --task TITLE` makes one.";

    fn cells(&self) -> Vec<String> {
        vec![self.name.clone(), self.kind.to_string(), standing(self), last(&self.last), self.task.title.clone()]
    }
}
