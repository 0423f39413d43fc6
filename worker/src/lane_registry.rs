//! The registry of this worker's lanes. Routes the server's commands to them, and reconciles them
//! with the state that the server wants.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use belay_protocol::worker::command::Action;
use belay_protocol::worker::{
    Ack, Command, ObservedLane, StopAgent, StopRun, Stored, Welcome, worker_frame,
};
use tokio_util::sync::DropGuard;

use crate::data_dir::validate_name;
use crate::lane::{self, Lane};
use crate::uplink::Uplink;
use crate::worker_state::WorkerState;

/// Dropping the registry ends the lanes' tasks, and leaves their supervisors running.
pub struct LaneRegistry {
    worker: Arc<WorkerState>,
    lanes: Mutex<BTreeMap<String, (Arc<Lane>, DropGuard)>>,
}

impl LaneRegistry {
    /// Opens every lane that an earlier worker left on disk.
    pub fn open(worker: &Arc<WorkerState>) -> anyhow::Result<Self> {
        let lanes = worker
            .data_dir
            .lane_ids()?
            .into_iter()
            .map(|id| (id.clone(), lane::open(id, worker)))
            .collect();
        Ok(Self {
            worker: worker.clone(),
            lanes: Mutex::new(lanes),
        })
    }

    /// Waits until each lane knows its runs. This reads only files, so a stuck supervisor cannot
    /// delay it.
    pub async fn wait_until_loaded(&self) {
        for lane in self.active() {
            lane.wait_until_loaded().await;
        }
    }

    pub fn observe(&self) -> Vec<ObservedLane> {
        self.active().iter().map(|lane| lane.observe()).collect()
    }

    pub fn backlog(&self) -> u64 {
        self.active().iter().map(|lane| lane.backlog()).sum()
    }

    /// Applies the server's reply to a hello that listed the `observed` lanes.
    pub fn reconcile(&self, observed: &[ObservedLane], welcome: &Welcome, uplink: &Arc<Uplink>) {
        for observed_lane in observed {
            let Ok(lane) = self.get_or_open(&observed_lane.lane) else {
                continue;
            };
            lane.set_stored(
                welcome
                    .journals
                    .iter()
                    .find(|stored| stored.lane == observed_lane.lane),
            );
            for run in &observed_lane.runs {
                let known = welcome.runs.iter().find(|known| known.run == *run);
                lane.register_secrets(
                    run,
                    &known
                        .and_then(|known| known.credentials.clone())
                        .unwrap_or_default(),
                );
                if !known.is_some_and(|known| known.wanted) {
                    lane.submit(
                        None,
                        Some(Action::StopRun(StopRun { run: run.clone() })),
                        uplink,
                    );
                }
            }
            if !welcome
                .agents
                .iter()
                .any(|agent| agent.agent == observed_lane.lane)
                && !welcome.jobs.contains(&observed_lane.lane)
            {
                lane.submit(None, Some(Action::StopAgent(StopAgent::default())), uplink);
            }
        }
        for agent in &welcome.agents {
            match self.get_or_open(&agent.agent) {
                Ok(lane) => lane.mark_wanted(),
                Err(error) => {
                    tracing::warn!("cannot open a lane for the agent {}: {error}", agent.name)
                }
            }
        }
    }

    pub fn dispatch(&self, command: Command, uplink: &Arc<Uplink>) {
        match self.get_or_open(&command.lane) {
            Ok(lane) => lane.submit(Some(command.id), command.action, uplink),
            Err(error) => {
                let ack = Ack {
                    command: command.id,
                    failure: Some(error.to_string()),
                };
                uplink.send_if_idle(worker_frame::Frame::Ack(ack));
            }
        }
    }

    pub fn set_stored(&self, stored: &Stored) {
        if let Some((lane, _)) = self.lock().get(&stored.lane) {
            lane.set_stored(Some(stored));
        }
    }

    fn get_or_open(&self, id: &str) -> anyhow::Result<Arc<Lane>> {
        validate_name(id)?;
        let mut lanes = self.lock();
        if !lanes.contains_key(id) {
            lanes.retain(|_, (lane, _)| !lane.is_retired());
        }
        Ok(lanes
            .entry(id.to_owned())
            .or_insert_with(|| lane::open(id.to_owned(), &self.worker))
            .0
            .clone())
    }

    fn active(&self) -> Vec<Arc<Lane>> {
        self.lock()
            .values()
            .filter(|(lane, _)| !lane.is_retired())
            .map(|(lane, _)| lane.clone())
            .collect()
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<String, (Arc<Lane>, DropGuard)>> {
        self.lanes.lock().expect("no panic holds the lock")
    }
}
