//! Workers: the machines that run agents.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{Page, Paging, Permission};
use crate::capabilities::Capability;
use crate::ids::WorkerId;
use crate::time::Time;

operations! {
    /// Creates a single-use token that enrolls one worker, and returns the commands that use it.
    /// The caller will own the worker.
    CreateJoinToken "create_join_token": Post "/join-tokens"
        (NewJoinToken) -> JoinToken, for People;

    /// Lists the workers by name.
    ListWorkers "list_workers": Get "/workers" (Paging) -> Page<Worker>, for People;

    /// Shows one worker.
    GetWorker "get_worker": Get "/workers/{worker}" (WorkerName) -> Worker, for People;

    /// Changes who may place agents on a worker. Only the worker's owner may do this.
    UpdateWorker "update_worker": Patch "/workers/{worker}" (WorkerChanges) -> Worker, for People;

    /// Drains a worker: its current work finishes, and no new work starts on it.
    DrainWorker "drain_worker": Post "/workers/{worker}/drain" (WorkerName) -> Worker, for People;

    /// Lets a drained worker accept work again.
    UndrainWorker "undrain_worker": Post "/workers/{worker}/undrain"
        (WorkerName) -> Worker, for People;

    /// Rotates a worker's token, now or when it next connects. Its runs continue.
    RotateWorker "rotate_worker": Post "/workers/{worker}/rotate"
        (WorkerName) -> Worker, for People;

    /// Revokes a worker permanently. Its runs are fenced, its agents fail, and its name can be
    /// reused.
    RevokeWorker "revoke_worker": Post "/workers/{worker}/revoke"
        (WorkerName) -> Worker, for People;
}

/// The route that serves the server's own binary, without authentication. It is outside
/// [`PREFIX`](crate::api::PREFIX).
pub const BINARY_ROUTE: &str = "/download/belay";

string_enum! {
    WorkerStatus {
        Online = "online",
        Offline = "offline",
        Revoked = "revoked",
    }
}

string_enum! {
    WorkerAction {
        PlaceAgent = "place_agent",
        Share = "share",
        Drain = "drain",
        Rotate = "rotate",
        Revoke = "revoke",
    }
}

string_enum! {
    #[schemars(rename = "JoinWayKind")]
    EnrollmentStepKind {
        /// Downloads the binary from the server first.
        Download = "download",
        Installed = "installed",
        Source = "source",
        /// For the server's own machine.
        Local = "local",
        Listen = "listen",
        PublicUrl = "public_url",
        Tunnel = "tunnel",
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewJoinToken {
    /// The token's lifetime: an hour by default, a week at most.
    #[schemars(range(min = 1, max = 604_800))]
    pub ttl_seconds: Option<u32>,
    /// The URL at which the caller reaches the server. The commands use it if it is a non-local
    /// HTTPS URL and no public URL is configured.
    pub reached_at: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WorkerName {
    pub worker: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WorkerChanges {
    pub worker: String,
    /// Lets everyone in the organization place agents on the worker.
    pub shared: Option<bool>,
    /// When `shared` is false: the people who may place agents on the worker.
    pub shared_with: Option<Vec<String>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct JoinToken {
    /// Shown only once.
    pub token: String,
    pub expires_at: Time,
    /// The URL at which other machines reach the server. Null if they cannot.
    pub url: Option<String>,
    /// Ways to enroll the worker, the usual one first. If `url` is null, the others explain how to
    /// make the server reachable.
    pub ways: Vec<EnrollmentStep>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "JoinWay")]
pub struct EnrollmentStep {
    pub kind: EnrollmentStepKind,
    /// Explains where to run the command and what it does.
    pub text: String,
    /// One line for a POSIX shell.
    pub command: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Worker {
    pub id: WorkerId,
    pub name: String,
    pub status: WorkerStatus,
    /// Whether the worker is draining. No new work starts on it.
    pub draining: bool,
    /// Whether the worker has a new token that it has not used yet.
    pub rotating: bool,
    pub owner: String,
    pub shared: bool,
    pub shared_with: Vec<String>,
    pub runtimes: Vec<Runtime>,
    pub slots: u32,
    pub slots_used: u32,
    /// Null if the worker does not report its memory.
    pub memory_bytes: Option<u64>,
    /// Approximate: the worker reports only large changes.
    pub available_memory_bytes: Option<u64>,
    pub labels: Vec<String>,
    pub max_permission: Permission,
    /// What the worker can do. Work that needs any other capability waits.
    #[serde(default)]
    pub capabilities: Vec<Capability>,
    /// Whether the worker runs all work in its sandbox, whatever the permission.
    #[serde(default)]
    pub sandbox_required: bool,
    /// Why the worker lacks the capability `sandbox`, with the remedy.
    pub sandbox_problem: Option<String>,
    pub version: String,
    /// Set if the worker's version differs from the server's. Says whether the two are compatible.
    pub skew: Option<String>,
    pub platform: String,
    pub hostname: String,
    /// When the status last changed.
    pub status_since: Time,
    pub created_at: Time,
    /// The actions that the caller may perform.
    pub actions: Vec<WorkerAction>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Runtime {
    pub name: String,
    pub kind: String,
    pub account: Option<String>,
    /// Whether the runtime was found on the worker's PATH, not listed in its configuration.
    pub detected: bool,
    /// Why the runtime cannot start. Null if it can.
    pub problem: Option<String>,
    /// Whether the runtime never reports a cost, so that a budget in `usd` cannot limit it.
    #[serde(default)]
    pub reports_no_cost: bool,
}
