//! Elastic teams: keeps a team's agents in line with its size, its settings and the workers.
//!
//! Events only set a team's timer. [`reconcile`] then compares what the team should be with what it
//! is, so a pass that runs out of budget is simply followed by another.

mod members;
mod reconciler;
mod spread;
pub mod status;
mod workers;

use std::time::Duration;

use belay_protocol::ids::{OrgId, TeamId, WorkerId};

pub use self::reconciler::reconcile;
use crate::Result;
use crate::db::agents::Agent;
use crate::db::teams::elastic;
use crate::db::timers::{self, Timer};
use crate::store::{Db, Tx};

/// The events within this time share one pass.
const WAKE_DELAY: Duration = Duration::from_millis(250);

pub fn wake(tx: &Tx, team: TeamId) -> Result<()> {
    timers::set_no_later_than(tx, Timer::ElasticTeam(team), tx.now + WAKE_DELAY)
}

pub fn wake_if_elastic(tx: &Tx, team: TeamId) -> Result<()> {
    if elastic::find(tx, team)?.is_none() {
        return Ok(());
    }
    wake(tx, team)
}

pub fn wake_for_agent(tx: &Tx, agent: &Agent) -> Result<()> {
    agent.team.map_or(Ok(()), |team| wake(tx, team))
}

pub fn wake_org(tx: &Tx, org: OrgId) -> Result<()> {
    for team in elastic::list_ids(tx, org)? {
        wake(tx, team)?;
    }
    Ok(())
}

/// False for an agent that its team has yet to change or move. With a long queue it would otherwise
/// never be between runs.
pub(super) fn may_take_tasks(db: &Db, agent: &Agent, worker: WorkerId) -> Result<bool> {
    let Some(team) = agent.team else {
        return Ok(true);
    };
    let Some(team) = elastic::find(db, team)? else {
        return Ok(false);
    };
    Ok(agent.team_version == team.version && workers::mismatch(&team, &db.get(worker)?).is_none())
}
