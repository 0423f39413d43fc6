//! Lets one machine at a time connect as a worker. Two that share a credential would take the stream
//! from each other in turn, and each would report the other's runs as lost.

use std::net::IpAddr;
use std::sync::Arc;

use belay_protocol::api::WorkerStatus;
use belay_protocol::errors::Code;
use belay_protocol::ids::WorkerId;
use belay_protocol::limits::truncate;
use belay_protocol::worker as wire;

use crate::app::App;
use crate::app::connected_machines::{Claim, Machine};
use crate::db::workers::{self, Worker, duplicates};
use crate::store::{Tx, WritePriority};
use crate::{Error, Result};

const MAX_HOST_NAME_BYTES: usize = 64;
const MAX_PATH_BYTES: usize = 100;

pub enum Admission {
    Admitted(Claim),
    /// Another machine is connected. The text is for the one that is refused.
    Duplicate(String),
}

impl App {
    /// Decides whether the sender of a hello may take over the worker's stream. Call it before the
    /// hello is applied.
    pub async fn admit_machine(
        &self,
        worker: WorkerId,
        hello: &wire::Hello,
        address: Option<IpAddr>,
    ) -> Result<Admission> {
        let machine = Arc::new(Machine::new(describe(hello, address), hello.answers_pings));
        let connected = match self.connected_machines.try_claim(worker, &machine) {
            Ok(claim) => return Ok(Admission::Admitted(claim)),
            Err(connected) => connected,
        };
        if connected.proves_alive().await {
            let refuse = move |tx: &Tx| refuse(tx, &tx.get(worker)?, &machine, &connected);
            return self.store.write(WritePriority::Command, refuse).await;
        }
        // A new value, so that the wait does not count as this machine's silence.
        let machine = Arc::new(Machine::new(machine.name.clone(), hello.answers_pings));
        match self.connected_machines.try_claim(worker, &machine) {
            Ok(claim) => Ok(Admission::Admitted(claim)),
            Err(_) => Err(Error::new(
                Code::Conflict,
                "The worker has another stream that is still open.",
            )),
        }
    }
}

/// Such as "builder (10.0.0.7, /var/lib/belay)".
fn describe(hello: &wire::Hello, address: Option<IpAddr>) -> String {
    let mut details = Vec::from_iter(address.map(|address| address.to_string()));
    if !hello.data_dir.is_empty() {
        details.push(truncate(&hello.data_dir, MAX_PATH_BYTES).to_owned());
    }
    let host = truncate(&hello.hostname, MAX_HOST_NAME_BYTES);
    format!("{host} ({})", details.join(", "))
}

fn refuse(tx: &Tx, worker: &Worker, refused: &Machine, connected: &Machine) -> Result<Admission> {
    let name = &worker.name;
    if worker.status == WorkerStatus::Revoked {
        return Err(workers::revoked_error(name));
    }
    let finding = format!(
        "Two machines hold the credential of the worker {name}. {} was refused, and {} stays connected.",
        refused.name, connected.name
    );
    tracing::warn!("{finding}");
    let summary = format!("{finding} Run `belay worker rotate {name}` to make the copy invalid.");
    duplicates::open_inbox_item(tx, worker, &summary)?;
    Ok(Admission::Duplicate(format!(
        "{finding} To use both, enroll this machine under another name with `belay worker join`."
    )))
}
