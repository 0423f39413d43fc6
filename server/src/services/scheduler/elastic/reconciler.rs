//! One pass over an elastic team. No step of it interrupts a run that could finish.

use std::time::Duration;

use belay_protocol::api::{Lifecycle, WorkerStatus};
use belay_protocol::ids::{TeamId, WorkerId};
use belay_protocol::time::Time;

use super::spread::{self, Host};
use super::{members, status, workers};
use crate::Result;
use crate::db::agents::{self, AgentTransition};
use crate::db::reads::team_members::{self, Member, Workload};
use crate::db::teams;
use crate::db::teams::elastic::{self, ElasticTeam};
use crate::db::timers::{self, Timer};
use crate::db::workers::Worker;
use crate::domain_events::Initiator;
use crate::services::scheduler::failover::{OfflineDeadline, RECONNECT_GRACE};
use crate::services::scheduler::placement;
use crate::store::Tx;

/// No event wakes a team when other work frees or fills a slot, or leaves one of its agents.
const RECHECK_INTERVAL: Duration = Duration::from_secs(5);
/// With many workers, reading them may use up a write's budget. A pass still takes this many steps.
const MIN_STEPS: u32 = 5;

pub fn reconcile(tx: &Tx, id: TeamId) -> Result<()> {
    let team = elastic::find(tx, id)?;
    let mut pass = Pass {
        tx,
        id,
        members: team_members::list(tx, id)?,
        hosts: Vec::new(),
        steps: 0,
    };
    if let Some(team) = &team {
        pass.hosts = workers::list_hosts(tx, team, &pass.members)?;
        pass.shrink(team)?;
        for index in 0..pass.members.len() {
            pass.reconcile_member(team, index)?;
        }
        pass.grow(team)?;
        pass.rebalance()?;
    }
    pass.archive_finished()?;

    if team.is_some() && pass.steps > 0 {
        teams::publish_change(tx, Initiator::System, &tx.get(id)?);
    }
    status::sync_inbox_item(tx, id, team.as_ref())
}

struct Pass<'a> {
    tx: &'a Tx<'a>,
    id: TeamId,
    /// As they were at the start, with this pass's changes. New agents count only in `hosts`.
    members: Vec<Member>,
    hosts: Vec<Host>,
    steps: u32,
}

impl Pass<'_> {
    fn check_again_at(&self, at: Time) -> Result<()> {
        timers::set_no_later_than(self.tx, Timer::ElasticTeam(self.id), at)
    }

    /// Returns false if the step must be left to the next pass.
    fn begin_step(&mut self) -> Result<bool> {
        if self.steps >= MIN_STEPS && self.tx.is_over_budget() {
            return Ok(false);
        }
        // The reactions to the last step count against the budget too.
        self.tx.run_reactions_without_dispatch()?;
        self.steps += 1;
        self.check_again_at(self.tx.now)?;
        Ok(true)
    }

    fn find_host(&self, worker: WorkerId) -> Option<&Host> {
        self.hosts.iter().find(|host| host.worker == worker)
    }

    fn count_on(&mut self, worker: WorkerId, change: i32) {
        if let Some(host) = self.hosts.iter_mut().find(|host| host.worker == worker) {
            host.members = host.members.saturating_add_signed(change);
        }
    }

    fn count_staying(&self) -> u32 {
        self.members
            .iter()
            .filter(|member| !member.is_leaving)
            .count() as u32
    }

    fn set_leaving(&mut self, index: usize, is_leaving: bool) -> Result<()> {
        self.members[index].is_leaving = is_leaving;
        let Member { id, worker, .. } = self.members[index];
        self.count_on(worker, if is_leaving { -1 } else { 1 });
        if is_leaving {
            return teams::remove_agent(self.tx, self.id, id);
        }
        self.tx.request_dispatch(worker);
        teams::add_agent(self.tx, self.id, id)
    }

    /// Those that cannot work leave first, then those with the least work, from the fullest worker.
    /// This is cheap, so the team has its new size at once.
    fn shrink(&mut self, team: &ElasticTeam) -> Result<()> {
        for _ in team.size..self.count_staying() {
            let rank = |member: &Member| {
                let host = self.find_host(member.worker);
                let can_work = host.is_some() && is_started(member);
                (can_work, member.workload, -host.map_or(0.0, Host::load))
            };
            let staying = self.members.iter().enumerate().rev();
            let first = staying
                .filter(|(_, member)| !member.is_leaving)
                .map(|(index, member)| (index, rank(member)))
                .reduce(|best, other| if other.1 < best.1 { other } else { best });
            if let Some((index, _)) = first {
                self.set_leaving(index, true)?;
            }
        }
        Ok(())
    }

    fn reconcile_member(&mut self, team: &ElasticTeam, index: usize) -> Result<()> {
        let member = &self.members[index];
        let is_outdated = member.version != team.version;
        let is_on_host = self.find_host(member.worker).is_some();
        if (is_on_host && !is_outdated) || (member.is_leaving && member.workload == Workload::Free)
        {
            return Ok(());
        }
        // A stop by a person holds. The stop that followed the last owner's departure does not.
        let is_stopped = matches!(member.lifecycle, Lifecycle::Stopped | Lifecycle::Stopping)
            && member.owner == team.owner;
        let worker: Worker = self.tx.get(member.worker)?;
        let can_run_there =
            !workers::is_lost(team, &worker) && workers::offers_runtime(team, &worker);
        let id = member.id;
        if is_outdated && (is_stopped || can_run_there) {
            if !self.begin_step()? {
                return Ok(());
            }
            members::update(self.tx, team, id)?;
            self.members[index].version = team.version;
            // If it has failed, the new settings may be the remedy.
            if !is_stopped {
                agents::apply(self.tx, Initiator::System, id, AgentTransition::Start)?;
            }
        }
        if is_on_host || is_stopped {
            return Ok(());
        }
        self.leave_worker(team, index, &worker)
    }

    /// Handles an agent on a worker that cannot take the team's agents now. One with nothing there
    /// moves. One with work there stays to finish it, and another takes its place in the team.
    fn leave_worker(&mut self, team: &ElasticTeam, index: usize, worker: &Worker) -> Result<()> {
        let Member {
            workload,
            is_leaving,
            ..
        } = self.members[index];
        let must_move = workers::is_lost(team, worker);
        let can_move = workload < Workload::Unfinished;
        if !must_move && worker.status == WorkerStatus::Offline {
            let wait_until = if can_move {
                worker.status_since + RECONNECT_GRACE
            } else {
                OfflineDeadline::load(self.tx, worker)?.expires_at
            };
            if self.tx.now < wait_until {
                return self.check_again_at(wait_until);
            }
        } else if !must_move && workload >= Workload::Checking {
            return self.check_again_at(self.tx.now + RECHECK_INTERVAL);
        }
        let Some(target) = spread::choose(&self.hosts) else {
            return Ok(());
        };
        if (is_leaving && !must_move) || !self.begin_step()? {
            return Ok(());
        }
        if !must_move && !can_move {
            return self.set_leaving(index, true);
        }
        self.relocate(index, target)?;
        if self.members[index].version != team.version {
            members::update(self.tx, team, self.members[index].id)?;
        }
        Ok(())
    }

    fn relocate(&mut self, index: usize, target: WorkerId) -> Result<()> {
        let Member {
            id,
            worker,
            is_leaving,
            ..
        } = self.members[index];
        if !is_leaving {
            self.count_on(worker, -1);
            self.count_on(target, 1);
        }
        self.members[index].worker = target;
        placement::relocate(self.tx, Initiator::System, &self.tx.get(id)?, target)
    }

    /// Agents that were leaving return before new ones are made.
    fn grow(&mut self, team: &ElasticTeam) -> Result<()> {
        for _ in self.count_staying()..team.size {
            let Some(target) = spread::choose(&self.hosts) else {
                break;
            };
            if !self.begin_step()? {
                break;
            }
            let returning = self.members.iter().position(|member| {
                member.is_leaving && is_started(member) && self.find_host(member.worker).is_some()
            });
            if let Some(index) = returning {
                self.set_leaving(index, false)?;
            } else {
                members::create(self.tx, team, target)?;
                self.count_on(target, 1);
            }
        }
        Ok(())
    }

    /// Only an agent with no work at all moves, because its sessions and folders stay behind.
    fn rebalance(&mut self) -> Result<()> {
        let has_queue = teams::count_queued(self.tx, self.id)? > 0;
        if has_queue && self.hosts.len() > 1 {
            self.check_again_at(self.tx.now + RECHECK_INTERVAL)?;
        }
        for index in (0..self.members.len()).rev() {
            let member = &self.members[index];
            if member.is_leaving || !is_started(member) || member.workload != Workload::Free {
                continue;
            }
            let target = self
                .find_host(member.worker)
                .and_then(|from| spread::choose_move(&self.hosts, from, has_queue));
            if let Some(target) = target
                && self.begin_step()?
            {
                self.relocate(index, target)?;
            }
        }
        Ok(())
    }

    fn archive_finished(&mut self) -> Result<()> {
        for index in 0..self.members.len() {
            let Member {
                id,
                is_leaving,
                workload,
                ..
            } = self.members[index];
            if is_leaving && workload != Workload::Free {
                self.check_again_at(self.tx.now + RECHECK_INTERVAL)?;
            } else if is_leaving && self.begin_step()? {
                members::archive(self.tx, id)?;
            }
        }
        Ok(())
    }
}

fn is_started(member: &Member) -> bool {
    matches!(member.lifecycle, Lifecycle::Starting | Lifecycle::Running)
}
