//! Triggers: inbound webhooks that create tasks.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{AutomationAction, Done, Execution, ExecutionStatus, NewTask, Page, Paging};
use crate::ids::TriggerId;
use crate::time::Time;

operations! {
    /// Creates a trigger that creates tasks as the caller. The secret is shown only in this
    /// response.
    CreateTrigger "create_trigger": Post "/triggers" (NewTrigger) -> Trigger, for People;

    /// Lists the triggers by name.
    ListTriggers "list_triggers": Get "/triggers" (Paging) -> Page<Trigger>, for People;

    /// Shows one trigger.
    GetTrigger "get_trigger": Get "/triggers/{trigger}" (TriggerName) -> Trigger, for People;

    /// Edits, pauses, resumes or trusts a trigger. An edit by a non-admin makes the trigger
    /// untrusted.
    UpdateTrigger "update_trigger": Patch "/triggers/{trigger}"
        (TriggerChanges) -> Trigger, for People;

    /// Deletes a trigger. The tasks that it created are kept.
    DeleteTrigger "delete_trigger": Delete "/triggers/{trigger}" (TriggerName) -> Done, for People;

    /// Lists a trigger's executions, newest first.
    ListTriggerExecutions "list_trigger_firings": Get "/triggers/{trigger}/firings"
        (TriggerExecutionFilter) -> Page<Execution>, for People;

    /// Receives a webhook payload of up to 1 MiB. The request must have the trigger's secret as a
    /// bearer token, or GitHub's `X-Hub-Signature-256`. Each delivery id, in `X-GitHub-Delivery` or
    /// `Idempotency-Key`, creates at most one task.
    FireTrigger "fire_trigger": Post "/hooks/{hook}"
        (WebhookName) -> WebhookReply as Upload, for Anyone;
}

string_enum! {
    /// How a webhook request is authenticated.
    TriggerKind {
        /// The request contains the secret.
        Secret = "secret",
        /// The request is signed with the secret, using GitHub's scheme.
        Github = "github",
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTrigger {
    pub name: String,
    /// `secret` by default.
    pub kind: Option<TriggerKind>,
    /// At least 16 characters. Generated if omitted.
    pub secret: Option<String>,
    /// The task template. In the title and description, a placeholder such as `{{issue.title}}` is
    /// replaced with that field of the payload.
    pub task: NewTask,
    /// Only these GitHub events, such as `push` or `issues.opened`. By default, all.
    #[serde(default)]
    pub events: Vec<String>,
    /// Removes the restrictions on the trigger's tasks. Only admins may set this.
    pub trusted: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TriggerName {
    pub trigger: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TriggerChanges {
    pub trigger: String,
    pub task: Option<NewTask>,
    pub events: Option<Vec<String>>,
    /// Replaces the secret. An empty string generates a new one.
    pub secret: Option<String>,
    /// Only admins may set this.
    pub trusted: Option<bool>,
    pub paused: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WebhookName {
    pub hook: TriggerId,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TriggerExecutionFilter {
    pub trigger: String,
    /// The maximum number of items. 50 by default.
    #[schemars(range(min = 1, max = 1000))]
    pub limit: Option<u32>,
    /// The `next_cursor` of the previous page.
    pub cursor: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Trigger {
    pub name: String,
    /// The person that the trigger creates tasks as.
    pub owner: String,
    pub kind: TriggerKind,
    /// The webhook path, `/api/v1/hooks/…`. Append it to the server's URL.
    pub path: String,
    /// Present only in the response to the request that set the secret.
    pub secret: Option<String>,
    pub task: NewTask,
    pub events: Vec<String>,
    /// An untrusted trigger's tasks run in a sandbox or with at most the `edits` permission, and
    /// only a person can merge them.
    pub trusted: bool,
    pub paused: bool,
    pub last: Option<Execution>,
    pub created_at: Time,
    pub actions: Vec<AutomationAction>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "HookReceipt")]
pub struct WebhookReply {
    pub outcome: ExecutionStatus,
    /// The key of the task that this delivery created.
    pub task: Option<String>,
    /// Whether this delivery was a duplicate. A duplicate creates nothing.
    pub repeated: bool,
    pub detail: Option<String>,
}
