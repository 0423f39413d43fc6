//! Notifications, which send inbox items to webhooks, chat services and e-mail.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{Done, InboxItemKind, NoInput, Page, Paging};
use crate::ids::NotificationId;
use crate::time::Time;

operations! {
    /// Adds a notification destination. Its URL and secret are stored encrypted and are never
    /// returned.
    CreateDestination "create_destination": Post "/destinations"
        (NewDestination) -> Destination, for Admins;

    /// Lists the destinations by name.
    ListDestinations "list_destinations": Get "/destinations"
        (Paging) -> Page<Destination>, for Admins;

    /// Deletes a destination and its entries in the delivery log.
    DeleteDestination "delete_destination": Delete "/destinations/{destination}"
        (DestinationName) -> Done, for Admins;

    /// Sends a test message, with no retries. The returned notification is `pending`; read the
    /// result in the delivery log.
    TestDestination "test_destination": Post "/destinations/{destination}/test"
        (DestinationName) -> Notification, for Admins;

    /// Sets the time of day at which a destination gets the report, or turns that off.
    SetDailyReport "set_daily_report": Put "/destinations/{destination}/daily-report"
        (DailyReportChange) -> Destination, for Admins;

    /// Lists the delivery log, newest first.
    ListNotifications "list_notifications": Get "/notifications"
        (NotificationFilter) -> Page<Notification>, for Admins;

    /// Shows one entry of the delivery log.
    GetNotification "get_notification": Get "/notifications/{notification}"
        (NotificationName) -> Notification, for Admins;

    /// Returns the intervals for batching notifications and sending reminders.
    GetNotificationSettings "get_notification_settings": Get "/notification-settings"
        (NoInput) -> NotificationSettings, for Admins;

    /// Changes the intervals for batching notifications and sending reminders.
    UpdateNotificationSettings "update_notification_settings": Patch "/notification-settings"
        (NotificationSettingsChanges) -> NotificationSettings, for Admins;
}

string_enum! {
    DestinationKind {
        Webhook = "webhook",
        Slack = "slack",
        /// Feishu or Lark.
        Feishu = "feishu",
        Ntfy = "ntfy",
        Email = "email",
    }
}

string_enum! {
    NotificationState {
        Pending = "pending",
        Delivered = "delivered",
        Failed = "failed",
        /// All its inbox items were closed before the notification could be delivered.
        Obsolete = "obsolete",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewDestination {
    pub name: String,
    pub kind: DestinationKind,
    /// The webhook's URL, an ntfy topic's URL, or for e-mail `smtp://user@host:587` or
    /// `smtps://user@host`.
    pub url: String,
    /// A webhook's signing secret (`whsec_…`, required), a Feishu bot's signing secret, an ntfy
    /// token, or the SMTP password.
    pub secret: Option<String>,
    /// For e-mail: the sender.
    pub from: Option<String>,
    /// For e-mail: the recipients.
    #[serde(default)]
    pub to: Vec<String>,
    /// Sends only this person's inbox items. If omitted, the destination is shared.
    pub person: Option<String>,
    /// Sends only these kinds of inbox item. Defaults to all kinds.
    #[serde(default)]
    pub kinds: Vec<InboxItemKind>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DestinationName {
    pub destination: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DailyReportChange {
    pub destination: String,
    /// A time of day such as `08:00`. An empty string turns the report off.
    pub at: String,
    /// A name such as `Europe/Berlin`. `UTC` by default.
    pub timezone: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NotificationName {
    pub notification: NotificationId,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NotificationSettingsChanges {
    /// The minimum time between two messages to one destination: 30 by default, an hour at most.
    pub merge_seconds: Option<u32>,
    /// The time until an unanswered inbox item causes a reminder, and from then until it is
    /// escalated to admins: an hour by default, a week at most. 0 turns both off.
    pub remind_seconds: Option<u32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NotificationFilter {
    pub destination: Option<String>,
    pub state: Option<NotificationState>,
    /// The maximum number of items. 50 by default.
    #[schemars(range(min = 1, max = 1000))]
    pub limit: Option<u32>,
    /// The `next_cursor` of the previous page.
    pub cursor: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Destination {
    pub name: String,
    pub kind: DestinationKind,
    /// The host of the URL. The rest of the URL is secret.
    pub host: String,
    pub person: Option<String>,
    /// Empty means all kinds.
    pub kinds: Vec<InboxItemKind>,
    pub daily_report: Option<DailyReport>,
    pub created_at: Time,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct DailyReport {
    /// A time of day such as `08:00`.
    pub at: String,
    pub timezone: String,
    pub next_at: Option<Time>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Notification {
    /// Also sent as a webhook's `webhook-id` header.
    pub id: NotificationId,
    pub destination: String,
    pub state: NotificationState,
    pub test: bool,
    /// For a daily report: the start of its period, which ends at `created_at`.
    pub report_since: Option<Time>,
    /// The number of inbox items in the notification.
    pub items: u32,
    /// The summary of the first item, if the caller may see it.
    pub summary: Option<String>,
    pub attempts: u32,
    /// Why the last attempt failed.
    pub error: Option<String>,
    pub next_attempt_at: Option<Time>,
    pub created_at: Time,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct NotificationSettings {
    pub merge_seconds: u32,
    pub remind_seconds: u32,
}
