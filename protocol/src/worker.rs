//! The control channel between the server and a worker. `proto/worker.proto` documents it.

use std::time::Duration;

/// Raised only by a change that an older peer cannot ignore.
pub const PROTOCOL: u32 = 1;

/// Each side sends a frame at least this often.
pub const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(8);

/// Each side gives a stream up after this long without a frame.
pub const SILENCE_TIMEOUT: Duration = Duration::from_secs(25);

/// Stands for the model of an agent that names none, and so uses its CLI's default.
pub const DEFAULT_MODEL: &str = "default";

/// The tool with which a CLI asks to have its plan approved. Only a person decides that, so no
/// permission and no rule applies to it.
pub const PLAN_TOOL: &str = "ExitPlanMode";

/// The metadata key of a status that refuses a stream, because another machine uses its credential.
pub const DUPLICATE_METADATA_KEY: &str = "belay-duplicate";

pub use generated::*;

#[allow(clippy::large_enum_variant)]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/belay.worker.rs"));
}

impl Permission {
    /// The lesser of the two.
    pub fn capped_at(self, cap: Self) -> Self {
        let rank = |permission: &Self| match permission {
            Self::Ask => 0,
            Self::Edits => 1,
            Self::Auto => 2,
            Self::All => 3,
        };
        std::cmp::min_by_key(self, cap, rank)
    }

    /// Whether the CLI's tools run with no approval.
    pub fn allows_every_tool(self) -> bool {
        matches!(self, Self::Auto | Self::All)
    }
}

impl Launch {
    pub fn model_or_default(&self) -> &str {
        self.model.as_deref().unwrap_or(DEFAULT_MODEL)
    }

    pub fn needs_sandbox(&self) -> bool {
        self.permission() == Permission::Auto
            || self
                .sandbox
                .as_ref()
                .is_some_and(|sandbox| sandbox.required)
    }
}

impl Job {
    pub fn needs_sandbox(&self) -> bool {
        self.sandbox
            .as_ref()
            .is_some_and(|sandbox| sandbox.required)
    }
}
