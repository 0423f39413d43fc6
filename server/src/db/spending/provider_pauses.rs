//! Pauses that a model provider imposes on an account or a runtime. [`ProviderPause::after`]
//! defines their lifecycle.

use std::time::Duration;

use belay_protocol::api::{Order, ProviderPauseCause as AttemptCause, ProviderPausePhase as Phase};
use belay_protocol::events::Event;
use belay_protocol::ids::{OrgId, ProviderPauseId, RunId, WorkerId};
use belay_protocol::time::Time;
use belay_protocol::worker::DEFAULT_MODEL;

use crate::Result;
use crate::backoff::doubled;
use crate::db::paging::{PageRequest, RecordPage, Sort};
use crate::domain_events::{DomainEvent, Initiator};
use crate::store::{Db, Filter, Scope, Tx, record};

const INITIAL_BACKOFF: Duration = Duration::from_secs(5);
const MAX_LIMIT_BACKOFF: Duration = Duration::from_secs(15 * 60);
const MAX_LOGIN_BACKOFF: Duration = Duration::from_secs(5 * 60);
/// A CLI retries a refused request for about three minutes before it reports the refusal. After
/// this timeout, the next run becomes the probe.
const PROBE_TIMEOUT: Duration = Duration::from_secs(5 * 60);
/// The delay between two runs that resume.
const RESUME_INTERVAL: Duration = Duration::from_secs(1);

record! {
    ProviderPause in "provider_pauses" {
        id: ProviderPauseId,
        org: OrgId,
        cause: AttemptCause,
        account: Option<String>,
        worker: WorkerId,
        runtime: String,
        /// Set if the pause covers only the runs with this `model`.
        model: Option<String>,
        phase: Phase,
        /// No run that the pause covers starts while this is set.
        until: Option<Time>,
        resets_at: Option<Time>,
        /// The run that tests whether the provider accepts requests again.
        probe: Option<RunId>,
        refusals: u32,
        message: String,
        since: Time,
    }
}

#[derive(Clone, Copy, Debug)]
pub enum PauseTransition {
    Refused {
        run: RunId,
        resets_at: Option<Time>,
    },
    /// The time in `until` has been reached.
    Due,
    Launched(RunId),
    /// The provider has served this run.
    Served(RunId),
    /// The run ended without being either served or refused.
    Ended(RunId),
    /// A person says that the cause is gone.
    Retry,
}

impl ProviderPause {
    pub fn covers(&self, worker: WorkerId, runtime: &str, account: Option<&str>) -> bool {
        match self.account.as_deref() {
            Some(paused_account) => account == Some(paused_account),
            None => self.worker == worker && self.runtime == runtime,
        }
    }

    /// `model` is what a launch asks for.
    pub fn covers_model(&self, model: Option<&str>) -> bool {
        let model = model.unwrap_or(DEFAULT_MODEL);
        self.model.as_deref().is_none_or(|paused| paused == model)
    }

    /// The pause after a transition, or `None` if the transition does not affect it.
    pub fn after(&self, transition: PauseTransition, now: Time) -> Option<Self> {
        use {PauseTransition::*, Phase::*};
        let enter = |phase, until| Self {
            phase,
            until,
            probe: None,
            ..self.clone()
        };
        let is_probe = |run| self.probe == Some(run);
        Some(match (self.phase, transition) {
            (
                _,
                Refused {
                    resets_at: Some(at),
                    ..
                },
            ) if at > now => {
                let at = self.resets_at.map_or(at, |known| known.max(at));
                Self {
                    resets_at: Some(at),
                    refusals: self.refusals + 1,
                    ..enter(Paused, Some(at))
                }
            }
            // A run that began before the pause gives no new information.
            (Paused | Probing, Refused { run, .. }) if !is_probe(run) => return None,
            (_, Refused { .. }) => Self {
                resets_at: None,
                refusals: self.refusals + 1,
                ..enter(Paused, Some(now + self.backoff()))
            },
            (Paused | Probing, Due) => enter(Ready, None),
            (Resuming, Due) => enter(Resuming, None),
            (Ready, Launched(run)) => Self {
                probe: Some(run),
                ..enter(Probing, Some(now + PROBE_TIMEOUT))
            },
            (Resuming, Launched(_)) => enter(Resuming, Some(now + RESUME_INTERVAL)),
            (Probing, Served(run)) if is_probe(run) => enter(Resuming, Some(now + RESUME_INTERVAL)),
            (Probing, Ended(run)) if is_probe(run) => enter(Ready, None),
            (_, Retry) => Self {
                resets_at: None,
                ..enter(Resuming, Some(now))
            },
            _ => return None,
        })
    }

    fn backoff(&self) -> Duration {
        let max = if self.cause == AttemptCause::Login {
            MAX_LOGIN_BACKOFF
        } else {
            MAX_LIMIT_BACKOFF
        };
        doubled(INITIAL_BACKOFF, self.refusals, max)
    }
}

pub fn all_in_org(db: &Db, org: OrgId) -> Result<Vec<ProviderPause>> {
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
        Event::ProviderPauseChanged {
            pause: pause.id,
            phase: Some(pause.phase),
        },
    );
    tx.emit(
        initiator,
        DomainEvent::ProviderPauseChanged {
            org: pause.org,
            pause: pause.id,
        },
    );
    Ok(())
}

pub fn delete(tx: &Tx, initiator: Initiator, pause: &ProviderPause) -> Result<()> {
    tx.execute("DELETE FROM provider_pauses WHERE id = ?", &[&pause.id])?;
    tx.publish(
        initiator,
        pause.org,
        Scope::Org,
        Event::ProviderPauseChanged {
            pause: pause.id,
            phase: None,
        },
    );
    tx.emit(
        initiator,
        DomainEvent::ProviderPauseChanged {
            org: pause.org,
            pause: pause.id,
        },
    );
    Ok(())
}

/// Oldest first.
pub fn list(
    db: &Db,
    org: OrgId,
    page: &PageRequest<ProviderPauseId>,
) -> Result<RecordPage<ProviderPause>> {
    let filter = Filter::with_first(org).and("org = ?1");
    page.list(
        db,
        filter,
        Sort::by("id", Order::Asc, |pause: &ProviderPause| pause.id),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_probe_run_ends_the_probing_phase() {
        let now = Time::from_millis(1_000_000);
        let probe = RunId::new();
        let other = RunId::new();
        let pause = ProviderPause {
            id: ProviderPauseId::new(),
            org: OrgId::new(),
            cause: AttemptCause::Limit,
            account: None,
            worker: WorkerId::new(),
            runtime: "claude".to_owned(),
            model: None,
            phase: Phase::Probing,
            until: Some(now),
            resets_at: None,
            probe: Some(probe),
            refusals: 1,
            message: String::new(),
            since: now,
        };
        for (transition, expected) in [
            (PauseTransition::Served(probe), Some(Phase::Resuming)),
            (PauseTransition::Served(other), None),
            (PauseTransition::Ended(probe), Some(Phase::Ready)),
            (PauseTransition::Ended(other), None),
            (
                PauseTransition::Refused {
                    run: probe,
                    resets_at: None,
                },
                Some(Phase::Paused),
            ),
            (
                PauseTransition::Refused {
                    run: other,
                    resets_at: None,
                },
                None,
            ),
        ] {
            let phase = pause.after(transition, now).map(|next| next.phase);
            assert_eq!(phase, expected, "{transition:?}");
        }
    }
}
