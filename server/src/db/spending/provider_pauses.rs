//! Pauses that a provider imposes on an account or a runtime. [`ProviderPause::after`] is their whole lifecycle.

use std::time::Duration;

use belay_protocol::api::{ProviderPauseCause as Cause, ProviderPausePhase as Phase};
use belay_protocol::events::Event;
use belay_protocol::ids::{OrgId, ProviderPauseId, RunId, WorkerId};
use belay_protocol::time::Time;

use crate::Result;
use crate::backoff::doubled;
use crate::domain_events::{DomainEvent, Initiator};
use crate::store::{Db, Scope, Tx, record};

const FIRST_WAIT: Duration = Duration::from_secs(5);
const LONGEST_WAIT_FOR_A_LIMIT: Duration = Duration::from_secs(15 * 60);
const LONGEST_WAIT_FOR_A_LOGIN: Duration = Duration::from_secs(5 * 60);
/// A CLI retries a refused request for about three minutes before it says so. After this, the next run probes.
const PROBE_PATIENCE: Duration = Duration::from_secs(5 * 60);
/// Between two runs that resume.
const SPACING: Duration = Duration::from_secs(1);

record! {
    ProviderPause in "provider_pauses" {
        id: ProviderPauseId,
        org: OrgId,
        cause: Cause,
        account: Option<String>,
        worker: WorkerId,
        runtime: String,
        phase: Phase,
        /// No run that it covers starts while this is set.
        until: Option<Time>,
        resets_at: Option<Time>,
        probe: Option<RunId>,
        refusals: u32,
        message: String,
        since: Time,
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Change {
    Refused {
        run: RunId,
        resets_at: Option<Time>,
    },
    /// `until` has come.
    Due,
    Launched(RunId),
    /// The provider has served this run.
    Served(RunId),
    /// The run is over, and has shown nothing either way.
    Ended(RunId),
    /// A person says that the cause is gone.
    Retry,
}

impl ProviderPause {
    pub fn covers(&self, worker: WorkerId, runtime: &str, account: Option<&str>) -> bool {
        match self.account.as_deref() {
            Some(own) => account == Some(own),
            None => self.worker == worker && self.runtime == runtime,
        }
    }

    /// None if the change is nothing to it.
    pub fn after(&self, change: Change, now: Time) -> Option<Self> {
        use {Change::*, Phase::*};
        let to = |phase, until| Self { phase, until, probe: None, ..self.clone() };
        let is_probe = |run| self.probe == Some(run);
        Some(match (self.phase, change) {
            (_, Refused { resets_at: Some(at), .. }) if at > now => {
                let at = self.resets_at.map_or(at, |known| known.max(at));
                Self { resets_at: Some(at), refusals: self.refusals + 1, ..to(Paused, Some(at)) }
            }
            // A run that began before the pause tells nothing new.
            (Paused | Probing, Refused { run, .. }) if !is_probe(run) => return None,
            (_, Refused { .. }) => {
                Self { resets_at: None, refusals: self.refusals + 1, ..to(Paused, Some(now + self.backoff())) }
            }
            (Paused | Probing, Due) => to(Ready, None),
            (Resuming, Due) => to(Resuming, None),
            (Ready, Launched(run)) => Self { probe: Some(run), ..to(Probing, Some(now + PROBE_PATIENCE)) },
            (Resuming, Launched(_)) => to(Resuming, Some(now + SPACING)),
            (Probing, Served(run)) if is_probe(run) => to(Resuming, Some(now + SPACING)),
            (Probing, Ended(run)) if is_probe(run) => to(Ready, None),
            (_, Retry) => Self { resets_at: None, ..to(Resuming, Some(now)) },
            _ => return None,
        })
    }

    fn backoff(&self) -> Duration {
        let longest = if self.cause == Cause::Login { LONGEST_WAIT_FOR_A_LOGIN } else { LONGEST_WAIT_FOR_A_LIMIT };
        doubled(FIRST_WAIT, self.refusals, longest)
    }
}

pub fn of_org(db: &Db, org: OrgId) -> Result<Vec<ProviderPause>> {
    db.all("WHERE org = ?", &[&org])
}

pub fn find(db: &Db, id: ProviderPauseId) -> Result<Option<ProviderPause>> {
    db.find("WHERE id = ?", &[&id])
}

pub fn save(tx: &Tx, initiator: Initiator, pause: &ProviderPause) -> Result<()> {
    tx.execute("DELETE FROM provider_pauses WHERE id = ?", &[&pause.id])?;
    tx.insert(pause)?;
    tx.publish(
        initiator,
        pause.org,
        Scope::Org,
        Event::ProviderPauseChanged { pause: pause.id, phase: Some(pause.phase) },
    );
    tx.emit(initiator, DomainEvent::ProviderPauseChanged { org: pause.org, pause: pause.id });
    Ok(())
}

pub fn delete(tx: &Tx, initiator: Initiator, pause: &ProviderPause) -> Result<()> {
    tx.execute("DELETE FROM provider_pauses WHERE id = ?", &[&pause.id])?;
    tx.publish(initiator, pause.org, Scope::Org, Event::ProviderPauseChanged { pause: pause.id, phase: None });
    tx.emit(initiator, DomainEvent::ProviderPauseChanged { org: pause.org, pause: pause.id });
    Ok(())
}
