//! The handshake that opens a stream. The worker's hello lists what it is running, and the server's
//! welcome lists what it should be running.

use belay_protocol::api::Lifecycle;
use belay_protocol::worker as wire;
use belay_protocol::worker::ended::Outcome;

use super::reports;
use super::run_events::find_worker_run;
use crate::Result;
use crate::db::agents;
use crate::db::runs::{self, RunState};
use crate::db::workers::{self, Worker, command_log, journals};
use crate::domain_events::Initiator;
use crate::keys::{self, Keys};
use crate::services::admission::disk_space;
use crate::services::runs::retry;
use crate::services::runs::{credentials, exit};
use crate::services::scheduler::elastic;
use crate::services::{jobs, run_control};
use crate::store::{Db, Tx};

/// Stores what a hello says, ends the runs and jobs that the worker has lost, and builds the reply.
pub fn apply_hello(
    tx: &Tx,
    keys: &Keys,
    worker: &Worker,
    hello: &wire::Hello,
) -> Result<wire::Welcome> {
    workers::set_hello_info(tx, Initiator::System, worker, hello)?;
    apply_node_info(tx, worker, hello.node_info.clone().unwrap_or_default())?;
    fail_unsupported_commands(tx, &tx.get(worker.id)?)?;
    end_lost_runs(tx, worker, hello)?;
    jobs::end_lost_jobs(tx, worker, hello)?;
    build_welcome(tx, keys, worker, hello)
}

pub fn apply_node_info(tx: &Tx, worker: &Worker, node_info: wire::NodeInfo) -> Result<()> {
    disk_space::record_worker_disk(tx, Initiator::System, worker, node_info.low_disk)?;
    if workers::set_memory(tx, worker.id, node_info.memory)? {
        elastic::wake_org(tx, worker.org)?;
    }
    if node_info.low_disk {
        jobs::warm::request_for_worker(tx, worker)?;
    }
    workers::set_node_info(tx, Initiator::System, worker, node_info)
}

/// Fails the logged commands that need a capability that the worker no longer has, as after a
/// downgrade. Their work is queued again, and then waits for the capability.
fn fail_unsupported_commands(tx: &Tx, worker: &Worker) -> Result<()> {
    for logged in command_log::list_after(tx, worker.id, 0, u32::MAX)? {
        let command = logged.decode()?;
        if let Some(missing) = command
            .action
            .and_then(|action| worker.missing_capability_for(&action))
        {
            let failure = Some(worker.describe_missing(missing));
            reports::apply_ack(
                tx,
                worker,
                wire::Ack {
                    command: command.id,
                    failure,
                },
            )?;
        }
    }
    Ok(())
}

/// Ends the runs that the hello does not list, since no report will ever end them. A lost
/// connection never ends a run: only the worker's own statement does.
fn end_lost_runs(tx: &Tx, worker: &Worker, hello: &wire::Hello) -> Result<()> {
    for run in runs::list_live_on_worker(tx, worker.id)? {
        let id = run.id.to_string();
        let is_listed = hello.lanes.iter().any(|lane| lane.runs.contains(&id));
        if is_listed {
            // The exit timeout starts over, because the run's journal can only now be read again.
            if run.state == RunState::Concluded {
                run_control::start_exit_timer(tx, run.id)?;
            }
        } else if run.state == RunState::Stopping || !command_log::is_launch_pending(tx, run.id)? {
            let failure = retry::fault("The worker has no record of the run.");
            exit::handle_exit(tx, Initiator::System, run.id, Outcome::Failed(failure))?;
        }
    }
    Ok(())
}

fn build_welcome(
    db: &Db,
    keys: &Keys,
    worker: &Worker,
    hello: &wire::Hello,
) -> Result<wire::Welcome> {
    let agents = agents::list_on_worker(db, worker.id)?
        .iter()
        .filter(|agent| matches!(agent.lifecycle, Lifecycle::Starting | Lifecycle::Running))
        .map(run_control::start_agent_command)
        .collect();
    let mut welcome = wire::Welcome {
        agents,
        jobs: jobs::wanted_lanes(db, worker.id)?,
        ..wire::Welcome::default()
    };

    let next_token = keys.next_worker_token(&worker.token_hash);
    if worker.next_token_hash == Some(keys::token_hash(&next_token)) {
        welcome.new_token = Some(next_token);
    }
    for lane in &hello.lanes {
        for id in &lane.runs {
            let run = find_worker_run(db, worker.id, id)?;
            let credentials = run
                .as_ref()
                .map(|run| credentials::for_run(db, keys, run))
                .transpose()?;
            let wanted = run.is_some_and(|run| run.holds_token()) || welcome.jobs.contains(id);
            welcome.runs.push(wire::KnownRun {
                run: id.clone(),
                wanted,
                credentials,
            });
        }
        for journal in &lane.journals {
            let through = journals::get_cursor(db, worker.id, journal)?;
            welcome.journals.push(wire::Stored {
                lane: lane.lane.clone(),
                journal: journal.clone(),
                through,
            });
        }
    }
    Ok(welcome)
}
