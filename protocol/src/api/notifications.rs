//! Notifications: attention items, sent to where people are.

use super::attention::AttentionKind;
use super::common::{Done, Nothing, Page, Paging};
use crate::ids::NotificationId;
use crate::time::Time;

operations! {
    /// Adds a place to send notifications to. Its URL and secret are stored encrypted, and never shown again.
    CreateDestination "create_destination": Post "/destinations" (NewDestination) -> Destination, for Admins;

    /// Lists the destinations by name.
    ListDestinations "list_destinations": Get "/destinations" (Paging) -> Page<Destination>, for Admins;

    /// Removes a destination, with its part of the delivery log.
    DeleteDestination "delete_destination": Delete "/destinations/{destination}" (DestinationName) -> Done, for Admins;

    /// Sends a test message, once. The reply is still `pending`; the delivery log gets the outcome.
    TestDestination "test_destination": Post "/destinations/{destination}/test" (DestinationName) -> Notification,
        for Admins;

    /// Lists the delivery log, newest first.
    ListNotifications "list_notifications": Get "/notifications" (NotificationFilter) -> Page<Notification>, for Admins;

    /// Shows one entry of the delivery log.
    GetNotification "get_notification": Get "/notifications/{notification}" (NotificationName) -> Notification,
        for Admins;

    /// Shows when notifications are merged and repeated.
    GetNotificationSettings "get_notification_settings": Get "/notification-settings" (Nothing) -> NotificationSettings,
        for Admins;

    /// Changes when notifications are merged and repeated.
    UpdateNotificationSettings "update_notification_settings": Patch "/notification-settings"
        (NotificationSettingsChanges) -> NotificationSettings, for Admins;
}

words! {
    DestinationKind {
        Webhook = "webhook",
        Slack = "slack",
        /// Feishu or Lark.
        Feishu = "feishu",
        Ntfy = "ntfy",
        Email = "email",
    }
}

words! {
    NotificationState {
        Pending = "pending",
        Delivered = "delivered",
        Failed = "failed",
        /// Its items were all settled before it could be delivered.
        Obsolete = "obsolete",
    }
}

inputs! {
    NewDestination {
        name: String,
        kind: DestinationKind,
        /// The webhook's URL, an ntfy topic's URL, or for e-mail `smtp://user@host:587` or `smtps://user@host`.
        url: String,
        /// A webhook's signing secret (`whsec_…`, required), a Feishu bot's, an ntfy token, or the SMTP password.
        secret: Option<String>,
        /// For e-mail: the sender.
        from: Option<String>,
        /// For e-mail: the recipients.
        #[serde(default)]
        to: Vec<String>,
        /// Sends only what is in this person's inbox. Without one, the destination is shared.
        person: Option<String>,
        /// Sends only these kinds of item. By default, all.
        #[serde(default)]
        kinds: Vec<AttentionKind>,
    }

    DestinationName {
        destination: String,
    }

    NotificationName {
        notification: NotificationId,
    }

    #[derive(Default)]
    NotificationSettingsChanges {
        /// The least time between two messages to one destination: 30 by default, an hour at most.
        merge_seconds: Option<u32>,
        /// How long an item is unanswered before it is raised again, and as long again before it goes to the admins:
        /// an hour by default, a week at most. 0 turns both off.
        remind_seconds: Option<u32>,
    }
}

paged_inputs! {
    NotificationFilter {
        destination: Option<String>,
        state: Option<NotificationState>,
    }
}

outputs! {
    Destination {
        name: String,
        kind: DestinationKind,
        /// The one part of its URL that is no secret.
        host: String,
        person: Option<String>,
        /// Empty for all.
        kinds: Vec<AttentionKind>,
        created_at: Time,
    }

    Notification {
        /// Also a webhook's `webhook-id`.
        id: NotificationId,
        destination: String,
        state: NotificationState,
        test: bool,
        /// How many attention items it holds.
        items: u32,
        /// The first of them, if the caller may see it.
        summary: Option<String>,
        attempts: u32,
        /// Why the last attempt failed.
        error: Option<String>,
        next_attempt_at: Option<Time>,
        created_at: Time,
    }

    NotificationSettings {
        merge_seconds: u32,
        remind_seconds: u32,
    }
}
