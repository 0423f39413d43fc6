//! Triggers: inbound webhooks that make tasks.

use super::common::{Done, Page, Paging};
use super::schedules::{AutomationAction, Firing, FiringOutcome};
use super::tasks::NewTask;
use crate::ids::TriggerId;
use crate::time::Time;

operations! {
    /// Creates a trigger, which makes tasks in the caller's name. Only this reply holds its secret.
    CreateTrigger "create_trigger": Post "/triggers" (NewTrigger) -> Trigger, for People;

    /// Lists the triggers by name.
    ListTriggers "list_triggers": Get "/triggers" (Paging) -> Page<Trigger>, for People;

    /// Shows one trigger.
    GetTrigger "get_trigger": Get "/triggers/{trigger}" (TriggerName) -> Trigger, for People;

    /// Edits, pauses, resumes or trusts a trigger. An edit by someone who is no admin ends the trust in it.
    UpdateTrigger "update_trigger": Patch "/triggers/{trigger}" (TriggerChanges) -> Trigger, for People;

    /// Deletes a trigger. The tasks that it made stay.
    DeleteTrigger "delete_trigger": Delete "/triggers/{trigger}" (TriggerName) -> Done, for People;

    /// Lists what came of the requests to a trigger, newest first.
    ListTriggerFirings "list_trigger_firings": Get "/triggers/{trigger}/firings" (TriggerFirings) -> Page<Firing>,
    for People;

    /// Takes a webhook's payload, of up to 1 MiB. It carries the trigger's secret as a bearer token, or GitHub's
    /// `X-Hub-Signature-256`. A delivery id, in `X-GitHub-Delivery` or `Idempotency-Key`, makes at most one task.
    FireTrigger "fire_trigger": Post "/hooks/{hook}" (HookName) -> HookReceipt as Upload, for Anyone;
}

words! {
    /// How a request proves where it comes from.
    TriggerKind {
        /// It carries the secret itself.
        Secret = "secret",
        /// It is signed with the secret, as GitHub does it.
        Github = "github",
    }
}

inputs! {
    #[derive(Default)]
    NewTrigger {
        name: String,
        /// `secret` by default.
        kind: Option<TriggerKind>,
        /// At least 16 characters. By default, one is made up.
        secret: Option<String>,
        /// In its title and description, `{{issue.title}}` stands for that field of the payload.
        task: NewTask,
        /// Only these GitHub events, such as `push` or `issues.opened`. By default, all.
        #[serde(default)]
        events: Vec<String>,
        /// Lifts the bounds on its tasks. Only an admin may set it.
        trusted: Option<bool>,
    }

    TriggerName {
        trigger: String,
    }

    #[derive(Default)]
    TriggerChanges {
        trigger: String,
        task: Option<NewTask>,
        events: Option<Vec<String>>,
        /// Replaces the secret. With an empty text, one is made up.
        secret: Option<String>,
        /// Only an admin may set it.
        trusted: Option<bool>,
        paused: Option<bool>,
    }

    HookName {
        hook: TriggerId,
    }
}

paged_inputs! {
    TriggerFirings {
        trigger: String,
    }
}

outputs! {
    Trigger {
        name: String,
        /// In whose name it makes tasks.
        owner: String,
        kind: TriggerKind,
        /// Where to post, after the server's address: `/api/v1/hooks/…`.
        path: String,
        /// Only in the reply to the call that set it.
        secret: Option<String>,
        task: NewTask,
        events: Vec<String>,
        /// Unless it is, its tasks run at most at `edits`, and only a person merges them.
        trusted: bool,
        paused: bool,
        last: Option<Firing>,
        created_at: Time,
        actions: Vec<AutomationAction>,
    }

    HookReceipt {
        outcome: FiringOutcome,
        /// The key of the task that this delivery made.
        task: Option<String>,
        /// The delivery had come before, and nothing was made now.
        repeated: bool,
        detail: Option<String>,
    }
}
