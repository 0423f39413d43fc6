//! What follows when a provider refuses a run: its account or runtime pauses, one run probes, and all resume.

use std::time::Duration;

use belay_protocol::api::{
    AttentionKind, ProviderPauseCause as Cause, ProviderPausePhase as Phase, Runtime, Waiting, WaitingReason,
    WorkState, WorkerStatus,
};
use belay_protocol::ids::{OrgId, ProviderPauseId};
use belay_protocol::limits::clip;
use belay_protocol::time::Time;

use crate::Result;
use crate::db::agents::Agent;
use crate::db::inbox::{self, Item};
use crate::db::runs::{Run, work_items};
use crate::db::spending::provider_pauses::{self, Change, ProviderPause};
use crate::db::timers::{self, Timer};
use crate::db::workers::Worker;
use crate::domain_events::Initiator;
use crate::services::spending;
use crate::store::{Db, Tx};

/// A limit that lasts longer than this goes to a person, who may want to pay or to move the work.
const WORTH_TELLING: Duration = Duration::from_secs(10 * 60);
const MESSAGE_BYTES: usize = 500;

fn runtime<'a>(worker: &'a Worker, name: &str) -> Option<&'a Runtime> {
    worker.runtimes.0.iter().find(|runtime| runtime.name == name)
}

fn account<'a>(worker: &'a Worker, name: &str) -> Option<&'a str> {
    runtime(worker, name)?.account.as_deref()
}

fn covering(db: &Db, worker: &Worker, runtime: &str) -> Result<Vec<ProviderPause>> {
    let mut pauses = provider_pauses::of_org(db, worker.org)?;
    pauses.retain(|pause| pause.covers(worker.id, runtime, account(worker, runtime)));
    Ok(pauses)
}

pub fn agents_under(db: &Db, pause: &ProviderPause) -> Result<Vec<Agent>> {
    let mut covered = Vec::new();
    for agent in db.all::<Agent>("WHERE org = ? AND worker IS NOT NULL ORDER BY name", &[&pause.org])? {
        let worker: Worker = db.get(agent.worker)?;
        if pause.covers(worker.id, &agent.runtime, account(&worker, &agent.runtime)) {
            covered.push(agent);
        }
    }
    Ok(covered)
}

pub fn gate(db: &Db, worker: &Worker, runtime: &str) -> Result<Option<Waiting>> {
    let pause = covering(db, worker, runtime)?.into_iter().max_by_key(|pause| pause.until);
    let Some((until, pause)) = pause.and_then(|pause| Some((pause.until?, pause))) else { return Ok(None) };
    let next = match pause.phase {
        Phase::Paused if pause.resets_at.is_some() => String::new(),
        Phase::Paused => until.timestamp().strftime(" It is tried again at %H:%M:%S UTC.").to_string(),
        Phase::Ready | Phase::Probing => " One agent is trying it now.".to_owned(),
        Phase::Resuming => " Its agents are resuming one by one.".to_owned(),
    };
    Ok(Some(Waiting {
        reason: if pause.cause == Cause::Login { WaitingReason::LoginRequired } else { WaitingReason::AccountLimited },
        detail: summary(db, &pause)? + &next,
        until: (pause.phase == Phase::Paused).then_some(until),
        on: Some(pause.account.unwrap_or_else(|| worker.name.clone())),
    }))
}

pub fn summary(db: &Db, pause: &ProviderPause) -> Result<String> {
    let worker: Worker = db.get(pause.worker)?;
    let place = format!("The runtime {} on the worker {}", pause.runtime, worker.name);
    if pause.cause == Cause::Login {
        let command = match runtime(&worker, &pause.runtime).map(|runtime| runtime.kind.as_str()) {
            Some("claude") => "`claude auth login`",
            Some("codex") => "`codex login`",
            _ if pause.runtime == "opencode" => "`opencode auth login`",
            _ => "its CLI's login command",
        };
        let host = &worker.hostname;
        return Ok(format!(
            "{place} is not logged in. Run {command} on {host} as the worker's user, or renew its key."
        ));
    }
    let who = pause.account.as_ref().map_or(place, |account| format!("The account {account}"));
    let reset = pause.resets_at.map(|at| at.timestamp().strftime(", until %Y-%m-%d %H:%M:%S UTC").to_string());
    Ok(format!("{who} has reached its provider's limit{}.", reset.unwrap_or_default()))
}

/// What a refusal says about the work that met it.
pub enum Refusal {
    /// The provider was serving until now, so this work may be what it refuses.
    First,
    /// It was the probe. Other work should make the next attempt, which is at this time.
    Probe(Time),
    Expected,
}

pub fn refused(
    tx: &Tx,
    initiator: Initiator,
    run: &Run,
    cause: Cause,
    message: &str,
    resets_at: Option<Time>,
) -> Result<Refusal> {
    let worker: Worker = tx.get(run.worker)?;
    let known = covering(tx, &worker, &run.runtime)?.into_iter().find(|pause| pause.cause == cause);
    let before = known.unwrap_or_else(|| ProviderPause {
        id: ProviderPauseId::random(),
        org: run.org,
        cause,
        // A login is a file on one machine, whichever account it opens.
        account: account(&worker, &run.runtime).filter(|_| cause == Cause::Limit).map(str::to_owned),
        worker: worker.id,
        runtime: run.runtime.clone(),
        phase: Phase::Resuming,
        until: None,
        resets_at: None,
        probe: None,
        refusals: 0,
        message: String::new(),
        since: tx.now,
    });
    let Some(pause) = before.after(Change::Refused { run: run.id, resets_at }, tx.now) else {
        return Ok(Refusal::Expected);
    };
    provider_pauses::save(
        tx,
        initiator,
        &ProviderPause { message: clip(message, MESSAGE_BYTES).to_owned(), ..pause.clone() },
    )?;
    Ok(match pause.until {
        _ if before.phase == Phase::Resuming => Refusal::First,
        Some(until) if before.probe == Some(run.id) => Refusal::Probe(until),
        _ => Refusal::Expected,
    })
}

pub fn apply(tx: &Tx, initiator: Initiator, pause: &ProviderPause, change: Change) -> Result<()> {
    pause.after(change, tx.now).map_or(Ok(()), |pause| provider_pauses::save(tx, initiator, &pause))
}

fn apply_to_all(tx: &Tx, initiator: Initiator, org: OrgId, change: Change) -> Result<()> {
    provider_pauses::of_org(tx, org)?.iter().try_for_each(|pause| apply(tx, initiator, pause, change))
}

pub fn launched(tx: &Tx, run: &Run) -> Result<()> {
    let pauses = covering(tx, &tx.get(run.worker)?, &run.runtime)?;
    pauses.iter().try_for_each(|pause| apply(tx, Initiator::System, pause, Change::Launched(run.id)))
}

pub fn served(tx: &Tx, initiator: Initiator, run: &Run) -> Result<()> {
    apply_to_all(tx, initiator, run.org, Change::Served(run.id))
}

pub fn ended(tx: &Tx, run: &Run) -> Result<()> {
    match run.fate {
        Some(WorkState::Done | WorkState::WaitingInput) => served(tx, Initiator::System, run),
        _ => apply_to_all(tx, Initiator::System, run.org, Change::Ended(run.id)),
    }
}

/// Lets the next run start. A pause ends here, once no work takes the turn that it offers.
pub fn due(tx: &Tx, id: ProviderPauseId) -> Result<()> {
    let Some(pause) = provider_pauses::find(tx, id)? else { return Ok(()) };
    apply(tx, Initiator::System, &pause, Change::Due)?;
    tx.run_reactions()?;
    let pause: ProviderPause = tx.get(id)?;
    let over = match (pause.phase, pause.cause) {
        (Phase::Resuming, _) => pause.until.is_none(),
        (Phase::Ready, Cause::Limit) => !holds_work(tx, &pause)?,
        _ => false,
    };
    if over { provider_pauses::delete(tx, Initiator::System, &pause) } else { Ok(()) }
}

fn holds_work(db: &Db, pause: &ProviderPause) -> Result<bool> {
    for agent in agents_under(db, pause)? {
        if work_items::first_queued(db, agent.id)?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

pub fn forget_revoked(tx: &Tx, org: OrgId) -> Result<()> {
    for pause in provider_pauses::of_org(tx, org)? {
        if pause.account.is_none() && tx.get::<Worker>(pause.worker)?.status == WorkerStatus::Revoked {
            provider_pauses::delete(tx, Initiator::System, &pause)?;
        }
    }
    Ok(())
}

/// Keeps a pause's timer and attention item, and looks for work when it lets a run start.
pub fn follow(tx: &Tx, org: OrgId, id: ProviderPauseId) -> Result<()> {
    let pause = provider_pauses::find(tx, id)?;
    match pause.as_ref().and_then(|pause| pause.until) {
        Some(until) => timers::set(tx, Timer::ProviderPause(id), until)?,
        None => {
            timers::clear(tx, Timer::ProviderPause(id))?;
            spending::look_for_work(tx, org)?;
        }
    }
    let Some(pause) = pause else {
        inbox::keep(tx, Initiator::System, AttentionKind::Login, id.0, None)?;
        return inbox::keep(tx, Initiator::System, AttentionKind::ProviderLimit, id.0, None);
    };
    let kind = match (pause.phase, pause.cause, pause.until) {
        (Phase::Paused, Cause::Login, _) => AttentionKind::Login,
        (Phase::Paused, Cause::Limit, Some(until)) if until.since(pause.since) > WORTH_TELLING => {
            AttentionKind::ProviderLimit
        }
        _ => return Ok(()),
    };
    let person = Some(tx.get::<Worker>(pause.worker)?.owner);
    inbox::keep(
        tx,
        Initiator::System,
        kind,
        id.0,
        Some(Item { person, ..Item::new(tx, org, kind, id.0, &summary(tx, &pause)?) }),
    )
}
