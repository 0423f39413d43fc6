//! The reconciliation at a worker's hello: what it really runs, and what it should.

use belay_protocol::api::Lifecycle;
use belay_protocol::errors::Code;
use belay_protocol::worker::ended::How;
use belay_protocol::worker::{self as wire, PROTOCOL};

use super::reports;
use crate::db::agents::{self, Agent};
use crate::db::runs::{self, RunState};
use crate::db::workers::{self, Worker, command_log, journals};
use crate::domain_events::Initiator;
use crate::keys::{self, Keys};
use crate::services::admission::disk_space;
use crate::services::runs::{credentials, exit};
use crate::services::{jobs, run_control};
use crate::store::{Db, Tx};
use crate::{Error, Result};

pub fn must_speak(protocol: u32) -> Result<()> {
    if protocol == PROTOCOL {
        return Ok(());
    }
    let older = if protocol < PROTOCOL { "worker" } else { "server" };
    Err(Error::new(
        Code::ProtocolMismatch,
        format!(
            "The worker speaks protocol {protocol}, and the server (release {}) speaks {PROTOCOL}. Upgrade the {older}.",
            belay_protocol::VERSION
        ),
    ))
}

pub fn take_offer(tx: &Tx, worker: &Worker, offer: wire::Offer) -> Result<()> {
    disk_space::of_worker(tx, Initiator::System, worker, offer.low_disk)?;
    workers::set_offer(tx, Initiator::System, worker, offer)
}

/// Ends the runs that no report will ever end. Silence is not death: this is the worker's own word.
pub fn end_lost_runs(tx: &Tx, worker: &Worker, hello: &wire::Hello) -> Result<()> {
    for run in runs::live_on(tx, worker.id)? {
        let id = run.id.to_string();
        if hello.lanes.iter().any(|lane| lane.runs.contains(&id)) {
            // Its deadline counts only from now that its journal can be read again.
            if run.state == RunState::Concluded {
                run_control::start_grace(tx, run.id)?;
            }
        } else if run.state == RunState::Stopping || !command_log::launch_is_pending(tx, run.id)? {
            exit::exited(
                tx,
                Initiator::System,
                run.id,
                How::Failed(exit::fault("Its worker no longer knows of the run.")),
            )?;
        }
    }
    Ok(())
}

pub fn welcome(db: &Db, keys: &Keys, worker: &Worker, hello: &wire::Hello) -> Result<wire::Welcome> {
    let wanted = |agent: &&Agent| matches!(agent.lifecycle, Lifecycle::Starting | Lifecycle::Running);
    let agents = agents::on_worker(db, worker.id)?.iter().filter(wanted).map(run_control::start_order).collect();
    let mut welcome = wire::Welcome { agents, jobs: jobs::wanted_on(db, worker.id)?, ..wire::Welcome::default() };
    let next_token = keys.next_worker_token(&worker.token_hash);
    welcome.new_token = Some(next_token).filter(|next| worker.next_token_hash == Some(keys::token_hash(next)));
    for lane in &hello.lanes {
        for id in &lane.runs {
            let run = match reports::own_run(db, worker, id) {
                Err(error) if error.code() == Code::NotFound => None,
                found => Some(found?),
            };
            let credentials = run.as_ref().map(|run| credentials::of(db, keys, run)).transpose()?;
            let wanted = run.is_some_and(|run| run.holds_token()) || welcome.jobs.contains(id);
            welcome.runs.push(wire::KnownRun { run: id.clone(), wanted, credentials });
        }
        for journal in &lane.journals {
            let through = journals::stored_through(db, worker.id, journal)?;
            welcome.journals.push(wire::Stored { lane: lane.lane.clone(), journal: journal.clone(), through });
        }
    }
    Ok(welcome)
}
