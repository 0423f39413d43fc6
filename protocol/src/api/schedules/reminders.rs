//! Reminders, which agents set to wake themselves later.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{Done, Page};
use crate::ids::{ConversationId, ReminderId};
use crate::time::Time;

operations! {
    /// Wakes you later with your own text, in this conversation and session. Use it instead of
    /// sleeping. If you then end your turn without ending your task, the task waits for the
    /// reminder.
    SetReminder "set_reminder": Post "/reminders" (NewReminder) -> Reminder, for Agents, tool;

    /// Lists the reminders that are not yet due, in creation order.
    ListReminders "list_reminders": Get "/reminders"
        (ReminderFilter) -> Page<Reminder>, for Members;

    /// Cancels a reminder. A task that waits for the reminder continues immediately.
    CancelReminder "cancel_reminder": Delete "/reminders/{reminder}"
        (ReminderName) -> Done, for Members;
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewReminder {
    /// The text that you will receive.
    pub text: String,
    /// The delay from now.
    pub in_seconds: Option<u32>,
    /// A time instead of a delay, such as `2030-01-31T09:00:00+01:00`.
    pub at: Option<Time>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReminderName {
    pub reminder: ReminderId,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReminderFilter {
    pub agent: Option<String>,
    /// The maximum number of items. 50 by default.
    #[schemars(range(min = 1, max = 1000))]
    pub limit: Option<u32>,
    /// The `next_cursor` of the previous page.
    pub cursor: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Reminder {
    pub id: ReminderId,
    pub agent: String,
    pub text: String,
    pub at: Time,
    /// The conversation in which the agent is woken.
    pub conversation: ConversationId,
    pub task: Option<String>,
    pub can_cancel: bool,
}
