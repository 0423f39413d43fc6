//! `belay notify`: the destinations that inbox items are sent to.

use std::time::Duration;

use anyhow::{Result, bail};
use belay_protocol::api::*;
use uuid::Uuid;

use crate::args::parsers::text_or_stdin;
use crate::args::{ListLimit, enum_parser};
use crate::context::Context;
use crate::output::{TableRow, details, join, or_empty, time_ago};

const TEST_POLL_INTERVAL: Duration = Duration::from_millis(200);

#[derive(clap::Subcommand)]
pub enum NotifyCommand {
    /// Add a destination for notifications
    Add(AddArgs),
    /// List destinations
    #[command(visible_alias = "ls")]
    List(ListLimit),
    /// Remove a destination
    #[command(visible_alias = "rm")]
    Remove {
        /// Destination name
        destination: String,
    },
    /// Send a test notification and wait for the result
    Test {
        /// Destination name
        destination: String,
    },
    /// Send the report to a destination every day
    Report {
        /// Destination name
        destination: String,
        /// Time of day, such as 08:00
        #[arg(long, value_name = "TIME", required_unless_present = "off")]
        at: Option<String>,
        /// Time zone, such as Europe/Berlin [default: this machine's]
        #[arg(long)]
        timezone: Option<String>,
        /// Stop sending the report
        #[arg(long, conflicts_with_all = ["at", "timezone"])]
        off: bool,
    },
    /// List sent and failed notifications
    Log {
        /// Destination name [default: all destinations]
        destination: Option<String>,
        #[command(flatten)]
        limit: ListLimit,
    },
    /// Show or change how notifications are batched and repeated
    Settings {
        /// Minimum seconds between two messages to one destination
        #[arg(long)]
        merge_seconds: Option<u32>,
        /// Seconds until an open item is sent again, and again until it goes to the admins;
        /// 0 means never
        #[arg(long)]
        remind_seconds: Option<u32>,
    },
}

#[derive(clap::Args)]
pub struct AddArgs {
    /// Name of the new destination
    name: String,
    /// Kind of destination
    #[arg(value_parser = enum_parser!(DestinationKind))]
    kind: DestinationKind,
    /// URL to send to; for email, smtp://user@host:587 or smtps://user@host; `-` reads standard
    /// input
    #[arg(value_parser = text_or_stdin)]
    url: String,
    /// Signing secret (generated for a webhook if omitted), ntfy token or SMTP password; `-` reads
    /// standard input
    #[arg(long, value_parser = text_or_stdin)]
    secret: Option<String>,
    /// Sender address, for email
    #[arg(long, value_name = "ADDRESS")]
    from: Option<String>,
    /// Recipient address, for email; repeat the flag for more recipients
    #[arg(long, value_name = "ADDRESS")]
    to: Vec<String>,
    /// Send only the items in this person's inbox
    #[arg(long)]
    person: Option<String>,
    /// Send only these kinds of inbox item, separated by commas
    #[arg(long, value_delimiter = ',', value_name = "KIND")]
    #[arg(value_parser = enum_parser!(InboxItemKind))]
    only: Vec<InboxItemKind>,
}

impl NotifyCommand {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        match self {
            Self::Add(args) => args.run(ctx).await,
            Self::List(limit) => {
                ctx.print_list::<ListDestinations, _>(Paging::default(), limit)
                    .await
            }
            Self::Remove { destination } => {
                let input = DestinationName { destination };
                ctx.call_and_print::<DeleteDestination>(input, |_| "Removed.".into())
                    .await
            }
            Self::Test { destination } => send_test(ctx, destination).await,
            Self::Report {
                destination,
                at,
                timezone,
                off: _,
            } => {
                let local_zone = jiff::tz::TimeZone::system();
                let change = DailyReportChange {
                    destination,
                    at: at.unwrap_or_default(),
                    timezone: timezone.or(local_zone.iana_name().map(str::to_owned)),
                };
                ctx.call_and_print::<SetDailyReport>(change, render_daily_report)
                    .await
            }
            Self::Log { destination, limit } => {
                let filter = NotificationFilter {
                    destination,
                    ..Default::default()
                };
                ctx.print_list::<ListNotifications, _>(filter, limit).await
            }
            Self::Settings {
                merge_seconds: None,
                remind_seconds: None,
            } => {
                ctx.call_and_print::<GetNotificationSettings>(NoInput {}, render_settings)
                    .await
            }
            Self::Settings {
                merge_seconds,
                remind_seconds,
            } => {
                let changes = NotificationSettingsChanges {
                    merge_seconds,
                    remind_seconds,
                };
                ctx.call_and_print::<UpdateNotificationSettings>(changes, render_settings)
                    .await
            }
        }
    }
}

impl AddArgs {
    async fn run(self, ctx: &Context) -> Result<()> {
        let needs_secret = self.kind == DestinationKind::Webhook && self.secret.is_none();
        let generated_secret = needs_secret.then(generate_webhook_secret);
        let input = NewDestination {
            name: self.name,
            kind: self.kind,
            url: self.url,
            secret: self.secret.or(generated_secret.clone()),
            from: self.from,
            to: self.to,
            person: self.person,
            kinds: self.only,
        };
        ctx.call_and_print::<CreateDestination>(input, |destination| {
            format!("Added. Try: belay notify test {}", destination.name)
        })
        .await?;
        if let Some(secret) = generated_secret {
            errln!("Signing secret (shown only once): {secret}");
        }
        Ok(())
    }
}

/// The part after `whsec_` must be base64, and 64 hexadecimal digits are valid base64.
fn generate_webhook_secret() -> String {
    format!(
        "whsec_{}{}",
        Uuid::new_v4().simple(),
        Uuid::new_v4().simple()
    )
}

async fn send_test(ctx: &Context, destination: String) -> Result<()> {
    let mut notification = ctx
        .call::<TestDestination>(DestinationName { destination })
        .await?;
    while notification.state == NotificationState::Pending {
        tokio::time::sleep(TEST_POLL_INTERVAL).await;
        let input = NotificationName {
            notification: notification.id,
        };
        notification = ctx.call::<GetNotification>(input).await?;
    }
    if let Some(error) = notification.error {
        bail!(
            "The test did not reach {}. {error}",
            notification.destination
        );
    }
    ctx.print(&notification, |_| "Delivered.".into());
    Ok(())
}

fn render_daily_report(destination: &Destination) -> String {
    let name = &destination.name;
    match &destination.daily_report {
        Some(report) => format!(
            "{name} gets the report every day at {}.",
            report_time(report)
        ),
        None => format!("{name} gets no daily report."),
    }
}

fn report_time(report: &DailyReport) -> String {
    format!("{} ({})", report.at, report.timezone)
}

fn render_settings(settings: &NotificationSettings) -> String {
    let reminder = match settings.remind_seconds {
        0 => "never".to_owned(),
        seconds => format!("{seconds} s"),
    };
    let fields = [
        ("Merged within", format!("{} s", settings.merge_seconds)),
        ("Remind after", reminder),
    ];
    details("Notifications", &fields, &[])
}

impl TableRow for Destination {
    const HEADER: &[&str] = &["NAME", "KIND", "HOST", "PERSON", "ONLY", "REPORT"];
    const EMPTY_MESSAGE: &str = "No destinations. Add one with `belay notify add NAME KIND URL`.";

    fn cells(&self) -> Vec<String> {
        vec![
            self.name.clone(),
            self.kind.to_string(),
            self.host.clone(),
            or_empty(&self.person),
            join(&self.kinds, ", "),
            or_empty(&self.daily_report.as_ref().map(report_time)),
        ]
    }
}

impl TableRow for Notification {
    const HEADER: &[&str] = &[
        "WHEN",
        "DESTINATION",
        "STATE",
        "ITEMS",
        "ATTEMPTS",
        "DETAIL",
    ];
    const EMPTY_MESSAGE: &str = "No notifications have been sent.";

    fn cells(&self) -> Vec<String> {
        let items = if self.test {
            "test".to_owned()
        } else if self.report_since.is_some() {
            "report".to_owned()
        } else {
            self.items.to_string()
        };
        let detail = self.error.as_ref().or(self.summary.as_ref());
        vec![
            time_ago(self.created_at),
            self.destination.clone(),
            self.state.to_string(),
            items,
            self.attempts.to_string(),
            or_empty(&detail),
        ]
    }
}
