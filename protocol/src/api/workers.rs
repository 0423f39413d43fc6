//! Workers: the machines that run agents.

use super::agents::Permission;
use super::common::{Page, Paging};
use crate::ids::WorkerId;
use crate::time::Time;

/// Where the server offers the binary that it runs, to anyone. It lies outside the API's prefix.
pub const BINARY_ROUTE: &str = "/download/belay";

operations! {
    /// Makes a token that enrols one worker, once, with the lines that use it. The worker will belong to the caller.
    CreateJoinToken "create_join_token": Post "/join-tokens" (NewJoinToken) -> JoinToken, for People;

    /// Lists the workers by name.
    ListWorkers "list_workers": Get "/workers" (Paging) -> Page<Worker>, for People;

    /// Shows one worker.
    GetWorker "get_worker": Get "/workers/{worker}" (WorkerName) -> Worker, for People;

    /// Changes who may place agents on a worker. Only its owner may.
    UpdateWorker "update_worker": Patch "/workers/{worker}" (WorkerChanges) -> Worker, for People;

    /// Lets a worker finish what it is running, and starts nothing new there.
    DrainWorker "drain_worker": Post "/workers/{worker}/drain" (WorkerName) -> Worker, for People;

    /// Lets a drained worker take work again.
    UndrainWorker "undrain_worker": Post "/workers/{worker}/undrain" (WorkerName) -> Worker, for People;

    /// Gives a worker a new token, now or when it next connects. Its runs go on.
    RotateWorker "rotate_worker": Post "/workers/{worker}/rotate" (WorkerName) -> Worker, for People;

    /// Shuts a worker out for good. Its runs are fenced and its agents fail. Its name is free for a new worker.
    RevokeWorker "revoke_worker": Post "/workers/{worker}/revoke" (WorkerName) -> Worker, for People;
}

words! {
    WorkerStatus {
        Online = "online",
        Offline = "offline",
        Revoked = "revoked",
    }
}

words! {
    WorkerAction {
        PlaceAgent = "place_agent",
        Share = "share",
        Drain = "drain",
        Rotate = "rotate",
        Revoke = "revoke",
    }
}

words! {
    JoinWayKind {
        /// Fetches the binary from the server first.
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

inputs! {
    #[derive(Default)]
    NewJoinToken {
        /// How long the token works: an hour by default, a week at most.
        #[schemars(range(min = 1, max = 604_800))]
        ttl_seconds: Option<u32>,
        /// The URL at which the caller reaches the server. The lines use it, if it suits and no public URL is set.
        reached_at: Option<String>,
    }

    WorkerName {
        worker: String,
    }

    #[derive(Default)]
    WorkerChanges {
        worker: String,
        /// Lets everyone in the organization place agents on it.
        shared: Option<bool>,
        /// The people who may, when it is not shared with everyone.
        shared_with: Option<Vec<String>>,
    }
}

outputs! {
    JoinToken {
        /// Shown only this once.
        token: String,
        expires_at: Time,
        /// Where another machine reaches the server. Null if none can.
        url: Option<String>,
        /// The first is the usual one. Without a `url`, the others say how to let another machine in.
        ways: Vec<JoinWay>,
    }

    JoinWay {
        kind: JoinWayKind,
        /// Says where the command is to be run, and what for.
        text: String,
        /// One line for a POSIX shell.
        command: String,
    }

    Worker {
        id: WorkerId,
        name: String,
        status: WorkerStatus,
        /// Nothing new starts on it.
        draining: bool,
        /// It has yet to take up its new token.
        rotating: bool,
        owner: String,
        shared: bool,
        shared_with: Vec<String>,
        runtimes: Vec<Runtime>,
        slots: u32,
        slots_used: u32,
        labels: Vec<String>,
        max_permission: Permission,
        version: String,
        /// Set if its release is not the server's. It says whether the two can work together.
        skew: Option<String>,
        platform: String,
        hostname: String,
        /// When its status last changed.
        status_since: Time,
        created_at: Time,
        /// What the caller may do with it.
        actions: Vec<WorkerAction>,
    }

    #[derive(PartialEq)]
    Runtime {
        name: String,
        kind: String,
        account: Option<String>,
        /// Found on the worker's PATH, as opposed to named in its configuration.
        detected: bool,
        /// Why it cannot start, if it cannot.
        problem: Option<String>,
    }
}
