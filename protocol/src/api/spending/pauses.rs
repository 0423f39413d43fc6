//! Pauses: of the whole organization by an admin, and of an account or runtime after a provider's
//! rate limit or a login failure.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{Done, NoInput, Page, Paging};
use crate::ids::ProviderPauseId;
use crate::time::Time;

operations! {
    /// Returns whether the organization is paused.
    GetPause "get_pause": Get "/pause" (NoInput) -> Pause, for People;

    /// Pauses all agents in the organization. Their work waits, and no attempt is used up.
    PauseOrganization "pause_organization": Post "/pause" (NewPause) -> Pause, for Admins;

    /// Resumes a paused organization.
    ResumeOrganization "resume_organization": Post "/resume" (NoInput) -> Pause, for Admins;

    /// Lists the accounts and runtimes that are paused because of a provider's rate limit or a
    /// login failure.
    ListProviderPauses "list_provider_pauses": Get "/provider-pauses"
        (Paging) -> Page<ProviderPause>, for People;

    /// Retries a paused account or runtime now, for example after a login or a payment.
    RetryProvider "retry_provider": Post "/provider-pauses/{pause}/retry"
        (ProviderPauseName) -> Done, for People;
}

string_enum! {
    ProviderPauseCause {
        /// A rate limit, a quota or an empty balance.
        Limit = "limit",
        Login = "login",
    }
}

string_enum! {
    ProviderPausePhase {
        Paused = "paused",
        /// The next run that starts tests the provider.
        Ready = "ready",
        /// One run is testing the provider. The others wait for the result.
        Probing = "probing",
        /// Runs start one at a time.
        Resuming = "resuming",
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewPause {
    pub reason: Option<String>,
    /// Lets runs in progress finish. By default they are stopped and resume later.
    pub let_finish: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProviderPauseName {
    pub pause: ProviderPauseId,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Pause {
    pub paused: bool,
    pub by: Option<String>,
    pub reason: Option<String>,
    pub since: Option<Time>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ProviderPause {
    pub id: ProviderPauseId,
    pub cause: ProviderPauseCause,
    pub phase: ProviderPausePhase,
    /// Null if the pause covers only this runtime on this worker.
    pub account: Option<String>,
    /// The worker on which the provider refused a request.
    pub worker: String,
    pub runtime: String,
    /// Set if the limit is on one model: the work's `model`, or `default` for work that names none.
    pub model: Option<String>,
    /// The affected agents.
    pub agents: Vec<String>,
    /// When the next run may retry. Set in the `paused` phase.
    pub until: Option<Time>,
    /// When the limit resets, if the provider reported it.
    pub resets_at: Option<Time>,
    /// What is wrong, and what to do about it.
    pub summary: String,
    /// The CLI's error message.
    pub message: String,
    pub since: Time,
}
