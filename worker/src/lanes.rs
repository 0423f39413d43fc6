//! All the lanes of this worker, and reconciling them with what the server wants.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use belay_protocol::worker::command::Action;
use belay_protocol::worker::{Command, ObservedLane, Receipt, StopAgent, StopRun, Stored, Welcome, up};
use tokio_util::sync::DropGuard;

use crate::home::check_name;
use crate::lane::{self, Lane};
use crate::machine::Machine;
use crate::uplink::Uplink;

/// Dropping it ends the lanes' tasks, and leaves their supervisors running.
pub struct Lanes {
    machine: Arc<Machine>,
    open: Mutex<BTreeMap<String, (Arc<Lane>, DropGuard)>>,
}

impl Lanes {
    /// Opens every lane that an earlier worker left on disk.
    pub fn open(machine: &Arc<Machine>) -> anyhow::Result<Self> {
        let open = machine.home.lane_ids()?.into_iter().map(|id| (id.clone(), lane::open(id, machine))).collect();
        Ok(Self { machine: machine.clone(), open: Mutex::new(open) })
    }

    /// Waits until each lane knows its runs. That takes only files, so no stuck supervisor delays it.
    pub async fn loaded(&self) {
        for lane in self.all() {
            lane.loaded().await;
        }
    }

    pub fn observe(&self) -> Vec<ObservedLane> {
        self.all().iter().map(|lane| lane.observe()).collect()
    }

    pub fn backlog(&self) -> u64 {
        self.all().iter().map(|lane| lane.backlog()).sum()
    }

    /// Applies the server's answer to a hello that named `observed`.
    pub fn reconcile(&self, observed: &[ObservedLane], welcome: &Welcome, uplink: &Arc<Uplink>) {
        for seen in observed {
            let Ok(lane) = self.get(&seen.lane) else { continue };
            lane.set_stored(welcome.journals.iter().find(|stored| stored.lane == seen.lane));
            for run in &seen.runs {
                let known = welcome.runs.iter().find(|known| known.run == *run);
                lane.learn_credentials(run, &known.and_then(|known| known.credentials.clone()).unwrap_or_default());
                if !known.is_some_and(|known| known.wanted) {
                    lane.submit(None, Some(Action::StopRun(StopRun { run: run.clone() })), uplink);
                }
            }
            if !welcome.agents.iter().any(|agent| agent.agent == seen.lane) && !welcome.jobs.contains(&seen.lane) {
                lane.submit(None, Some(Action::StopAgent(StopAgent::default())), uplink);
            }
        }
        for agent in &welcome.agents {
            match self.get(&agent.agent) {
                Ok(lane) => lane.keep(),
                Err(error) => tracing::warn!("the agent {} gets no lane: {error}", agent.name),
            }
        }
    }

    pub fn dispatch(&self, command: Command, uplink: &Arc<Uplink>) {
        match self.get(&command.lane) {
            Ok(lane) => lane.submit(Some(command.id), command.action, uplink),
            Err(error) => {
                let receipt = Receipt { command: command.id, failure: Some(error.to_string()) };
                uplink.send_if_idle(up::Frame::Receipt(receipt));
            }
        }
    }

    pub fn stored(&self, stored: &Stored) {
        if let Some((lane, _)) = self.lock().get(&stored.lane) {
            lane.set_stored(Some(stored));
        }
    }

    fn get(&self, id: &str) -> anyhow::Result<Arc<Lane>> {
        check_name(id)?;
        let mut open = self.lock();
        if !open.contains_key(id) {
            open.retain(|_, (lane, _)| !lane.is_over());
        }
        Ok(open.entry(id.to_owned()).or_insert_with(|| lane::open(id.to_owned(), &self.machine)).0.clone())
    }

    fn all(&self) -> Vec<Arc<Lane>> {
        self.lock().values().filter(|(lane, _)| !lane.is_over()).map(|(lane, _)| lane.clone()).collect()
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<String, (Arc<Lane>, DropGuard)>> {
        self.open.lock().expect("no panic holds the lock")
    }
}
