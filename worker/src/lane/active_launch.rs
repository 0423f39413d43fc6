//! The state of the launch that a replay is in: its adapter, and its unfinished lines of output.

use serde::{Deserialize, Serialize};

use super::checkpoint::{PartialLine, SavedLaunch};
use super::sandbox_reports::SandboxReports;
use crate::adapters::{Adapter, Effect, RuntimeKind, Step};
use crate::runtime_probes::PROBE_PREFIX;
use crate::saved_state::{self, DecodeError};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

/// An adapter, plus what the lane itself tracks about a launch. It is saved in the launch record
/// and in checkpoints.
#[derive(Serialize, Deserialize)]
pub struct AdapterState {
    pub kind: RuntimeKind,
    pub adapter: Adapter,
    #[serde(default)]
    pub writes: u64,
    /// The program has been told to exit.
    #[serde(default, rename = "dismissed")]
    pub told_to_exit: bool,
    /// Set if the launch is confined.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<SandboxReports>,
    /// The launch holds one of the slots for warm folders, and no ordinary slot.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_warm_job: bool,
}

impl AdapterState {
    pub fn new(kind: RuntimeKind, adapter: Adapter) -> Self {
        Self {
            kind,
            adapter,
            writes: 0,
            told_to_exit: false,
            sandbox: None,
            is_warm_job: false,
        }
    }

    pub fn step(&mut self, step: Step, effects: &mut Vec<Effect>) {
        match &mut self.sandbox {
            Some(sandbox) => sandbox.step(&mut self.adapter, step, effects),
            None => self.adapter.step(step, effects),
        }
    }

    pub fn encode(&self) -> Vec<u8> {
        saved_state::encode(self).into_bytes()
    }
}

pub struct ActiveLaunch {
    pub id: String,
    /// `None` if the state is unreadable. Such a launch is stopped, and ends as a fault.
    pub adapter_state: Option<AdapterState>,
    /// State that a newer worker saved. Checkpoints keep it, so the error is the same on each
    /// replay.
    newer_state: Vec<u8>,
    pub stdout: PartialLine,
    pub stderr: PartialLine,
}

impl ActiveLaunch {
    pub fn restore(saved: SavedLaunch) -> Self {
        let SavedLaunch {
            id,
            adapter_state,
            stdout,
            stderr,
        } = saved;
        let decoded = saved_state::decode(&adapter_state);
        let newer_state = match decoded {
            Err(DecodeError::NewerVersion(_)) => adapter_state,
            Ok(_) | Err(DecodeError::Damaged(_)) => Vec::new(),
        };
        Self {
            id,
            adapter_state: decoded.ok(),
            newer_state,
            stdout,
            stderr,
        }
    }

    pub fn save(&self) -> SavedLaunch {
        let adapter_state = match &self.adapter_state {
            Some(adapter_state) => adapter_state.encode(),
            None => self.newer_state.clone(),
        };
        SavedLaunch {
            id: self.id.clone(),
            adapter_state,
            stdout: self.stdout.clone(),
            stderr: self.stderr.clone(),
        }
    }

    /// The failure message of a launch whose state is unreadable.
    pub fn unreadable_message(&self) -> String {
        let summary = "The worker could not read its own record of this run, so it stopped the run";
        match saved_state::decode::<AdapterState>(&self.newer_state) {
            Err(error @ DecodeError::NewerVersion(_)) => format!("{summary}: {error}."),
            Ok(_) | Err(DecodeError::Damaged(_)) => format!("{summary}."),
        }
    }

    pub fn is_probe(&self) -> bool {
        self.id.starts_with(PROBE_PREFIX)
    }

    pub fn is_unreadable(&self) -> bool {
        self.adapter_state.is_none()
    }

    pub fn was_told_to_exit(&self) -> bool {
        self.adapter_state
            .as_ref()
            .is_some_and(|adapter_state| adapter_state.told_to_exit)
    }

    pub fn must_be_stopped(&self) -> bool {
        self.adapter_state
            .as_ref()
            .is_some_and(|adapter_state| adapter_state.adapter.must_be_stopped())
    }

    pub fn partial_line(&mut self, stream: Stream) -> &mut PartialLine {
        match stream {
            Stream::Stdout => &mut self.stdout,
            Stream::Stderr => &mut self.stderr,
        }
    }
}
