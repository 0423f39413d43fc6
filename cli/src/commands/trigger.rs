//! `belay trigger`: webhooks that create tasks.

use anyhow::{Result, bail};
use belay_protocol::api::*;

use crate::args::parsers::text_or_stdin;
use crate::args::task_template::TaskTemplateArgs;
use crate::args::{ListLimit, enum_parser, replacement_list};
use crate::context::Context;
use crate::error::UsageError;
use crate::output::{TableRow, details, or_empty};
use crate::render::schedules::last_execution;

const TRUST_HELP: &str = "\
Until a trigger is trusted, its tasks run in a sandbox or with at most the `edits` permission, are
never merged automatically, and cannot change notes or set a check. Only an admin can trust a trigger.";

#[derive(clap::Subcommand)]
pub enum TriggerCommand {
    /// Create a trigger, which creates a task for each webhook request
    #[command(
        after_help = "In --task and --description, a placeholder such as {{issue.title}} \
                            is replaced by that field of the payload."
    )]
    Create {
        /// Name of the new trigger
        name: String,
        /// How requests authenticate: by sending the secret, or with a GitHub signature
        #[arg(long, default_value = "secret", value_parser = enum_parser!(TriggerKind))]
        kind: TriggerKind,
        #[command(flatten)]
        settings: TriggerSettingsArgs,
    },
    /// List triggers
    #[command(visible_alias = "ls")]
    List(ListLimit),
    /// Show a trigger and its webhook URL
    Show(TriggerArg),
    /// Edit a trigger; --task replaces its whole task template
    Edit {
        /// Trigger name
        trigger: String,
        #[command(flatten)]
        settings: TriggerSettingsArgs,
    },
    /// Remove the safety restrictions from the tasks that a trigger creates from now on
    #[command(after_help = TRUST_HELP)]
    Trust(TriggerArg),
    /// Apply the safety restrictions to a trigger's new tasks again
    #[command(after_help = TRUST_HELP)]
    Distrust(TriggerArg),
    /// Pause a trigger, so that it creates no tasks
    Pause(TriggerArg),
    /// Resume a paused trigger
    Resume(TriggerArg),
    /// List a trigger's past requests and their outcomes
    Log {
        /// Trigger name
        trigger: String,
        #[command(flatten)]
        limit: ListLimit,
    },
    /// Delete a trigger
    #[command(visible_alias = "rm")]
    Delete(TriggerArg),
}

#[derive(clap::Args)]
pub struct TriggerArg {
    /// Trigger name
    trigger: String,
}

#[derive(clap::Args)]
pub struct TriggerSettingsArgs {
    #[command(flatten)]
    template: TaskTemplateArgs,
    /// Accept only these GitHub events, such as push or issues.opened, separated by commas
    #[arg(long = "event", value_delimiter = ',', value_name = "EVENT")]
    events: Option<Vec<String>>,
    /// Secret that authenticates requests; "" generates one, and `-` reads standard input
    #[arg(long, value_parser = text_or_stdin)]
    secret: Option<String>,
}

impl TriggerCommand {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        match self {
            Self::Create {
                name,
                kind,
                settings,
            } => create(ctx, name, kind, settings).await,
            Self::List(limit) => {
                ctx.print_list::<ListTriggers, _>(Paging::default(), limit)
                    .await
            }
            Self::Show(TriggerArg { trigger }) => {
                call_and_print_trigger::<GetTrigger>(ctx, TriggerName { trigger }).await
            }
            Self::Edit { trigger, settings } => {
                let changes = TriggerChanges {
                    trigger,
                    task: settings.template.into_new_task(),
                    events: replacement_list(settings.events),
                    secret: settings.secret,
                    ..Default::default()
                };
                call_and_print_trigger::<UpdateTrigger>(ctx, changes).await
            }
            Self::Trust(TriggerArg { trigger }) => set_trusted(ctx, trigger, true).await,
            Self::Distrust(TriggerArg { trigger }) => set_trusted(ctx, trigger, false).await,
            Self::Pause(TriggerArg { trigger }) => set_paused(ctx, trigger, true).await,
            Self::Resume(TriggerArg { trigger }) => set_paused(ctx, trigger, false).await,
            Self::Log { trigger, limit } => {
                let filter = TriggerExecutionFilter {
                    trigger,
                    ..Default::default()
                };
                ctx.print_list::<ListTriggerExecutions, _>(filter, limit)
                    .await
            }
            Self::Delete(TriggerArg { trigger }) => {
                let input = TriggerName { trigger };
                ctx.call_and_print::<DeleteTrigger>(input, |_| "Deleted.".into())
                    .await
            }
        }
    }
}

async fn create(
    ctx: &Context,
    name: String,
    kind: TriggerKind,
    settings: TriggerSettingsArgs,
) -> Result<()> {
    let base_url = ctx.public_url()?;
    let Some(task) = settings.template.into_new_task() else {
        bail!(UsageError::new(
            "Give the title of the trigger's tasks with --task."
        ));
    };
    let input = NewTrigger {
        name,
        kind: Some(kind),
        secret: settings.secret,
        task,
        events: settings.events.unwrap_or_default(),
        trusted: None,
    };
    ctx.call_and_print::<CreateTrigger>(input, |trigger| render_details(trigger, &base_url))
        .await
}

async fn set_trusted(ctx: &Context, trigger: String, trusted: bool) -> Result<()> {
    let changes = TriggerChanges {
        trigger,
        trusted: Some(trusted),
        ..Default::default()
    };
    call_and_print_trigger::<UpdateTrigger>(ctx, changes).await
}

async fn set_paused(ctx: &Context, trigger: String, paused: bool) -> Result<()> {
    let changes = TriggerChanges {
        trigger,
        paused: Some(paused),
        ..Default::default()
    };
    call_and_print_trigger::<UpdateTrigger>(ctx, changes).await
}

async fn call_and_print_trigger<O: Operation<Output = Trigger>>(
    ctx: &Context,
    input: O::Input,
) -> Result<()> {
    let base_url = ctx.public_url()?;
    ctx.call_and_print::<O>(input, |trigger| render_details(trigger, &base_url))
        .await
}

fn render_state(trigger: &Trigger) -> String {
    let trust = if trigger.trusted {
        "trusted"
    } else {
        "untrusted"
    };
    if trigger.paused {
        format!("{trust}, paused")
    } else {
        trust.to_owned()
    }
}

fn render_details(trigger: &Trigger, base_url: &str) -> String {
    let fields = [
        ("Address", format!("{base_url}{}", trigger.path)),
        ("Kind", trigger.kind.to_string()),
        ("Events", trigger.events.join(", ")),
        ("Task", trigger.task.title.clone()),
        ("Assignee", or_empty(&trigger.task.assignee)),
        ("Owner", trigger.owner.clone()),
        ("Last", last_execution(&trigger.last)),
    ];
    let heading = format!("{} ({})", trigger.name, render_state(trigger));
    details(
        heading,
        &fields,
        &[("Secret (shown only once)", &or_empty(&trigger.secret))],
    )
}

impl TableRow for Trigger {
    const HEADER: &[&str] = &["NAME", "KIND", "TRUST", "LAST", "TASK"];
    const EMPTY_MESSAGE: &str =
        "No triggers. Create one with `belay trigger create NAME --task TITLE`.";

    fn cells(&self) -> Vec<String> {
        vec![
            self.name.clone(),
            self.kind.to_string(),
            render_state(self),
            last_execution(&self.last),
            self.task.title.clone(),
        ]
    }
}
