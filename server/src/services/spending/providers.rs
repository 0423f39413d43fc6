//! Handles a provider's refusal of a run. The account or runtime is paused, one run later probes
//! the provider, and the other runs resume once the probe is served.

use std::time::Duration;

use belay_protocol::api::{
    InboxItemKind, ProviderPauseCause as AttemptCause, ProviderPausePhase as Phase, Runtime,
    Waiting, WaitingReason, WorkState, WorkerStatus,
};
use belay_protocol::ids::{OrgId, ProviderPauseId};
use belay_protocol::limits::truncate;
use belay_protocol::time::Time;
use belay_protocol::worker::{DEFAULT_MODEL, Failure};

use crate::Result;
use crate::db::agents::Agent;
use crate::db::inbox::{self, InboxItem};
use crate::db::reads::spending as spending_reads;
use crate::db::runs::{Run, work_items};
use crate::db::spending::provider_pauses::{self, PauseTransition, ProviderPause};
use crate::db::timers::{self, Timer};
use crate::db::workers::Worker;
use crate::domain_events::Initiator;
use crate::services::models::{self, ModelSettings};
use crate::services::spending;
use crate::store::{Db, Tx};

/// A longer limit creates an inbox item, because a person may want to pay or to move the work.
const INBOX_THRESHOLD: Duration = Duration::from_secs(10 * 60);
const MAX_MESSAGE_BYTES: usize = 500;

fn find_runtime<'a>(worker: &'a Worker, name: &str) -> Option<&'a Runtime> {
    worker
        .runtimes
        .0
        .iter()
        .find(|runtime| runtime.name == name)
}

fn runtime_account<'a>(worker: &'a Worker, name: &str) -> Option<&'a str> {
    find_runtime(worker, name)?.account.as_deref()
}

fn covering_pauses(db: &Db, worker: &Worker, runtime: &str) -> Result<Vec<ProviderPause>> {
    let mut pauses = provider_pauses::all_in_org(db, worker.org)?;
    pauses.retain(|pause| pause.covers(worker.id, runtime, runtime_account(worker, runtime)));
    Ok(pauses)
}

pub fn covered_agents(db: &Db, pause: &ProviderPause) -> Result<Vec<Agent>> {
    let mut covered = Vec::new();
    for agent in spending_reads::placed_agents(db, pause.org)? {
        let worker: Worker = db.get(agent.worker)?;
        let account = runtime_account(&worker, &agent.runtime);
        if !pause.covers(worker.id, &agent.runtime, account) {
            continue;
        }
        let settings = match work_items::first_queued(db, agent.id)? {
            Some(item) => models::for_item(db, &agent, &item)?,
            None => models::for_agent(&agent),
        };
        if pause.covers_model(agent.model.as_deref())
            || pause.covers_model(settings.model.as_deref())
        {
            covered.push(agent);
        }
    }
    Ok(covered)
}

/// Without `settings`, only a pause of every model counts.
pub fn blocked_reason(
    db: &Db,
    worker: &Worker,
    agent: &Agent,
    settings: Option<&ModelSettings>,
) -> Result<Option<Waiting>> {
    let pause = covering_pauses(db, worker, &agent.runtime)?
        .into_iter()
        .filter(|pause| match settings {
            Some(settings) => pause.covers_model(settings.model.as_deref()),
            None => pause.model.is_none(),
        })
        .max_by_key(|pause| pause.until);
    let Some(pause) = pause else { return Ok(None) };
    let Some(until) = pause.until else {
        return Ok(None);
    };
    let next = match pause.phase {
        Phase::Paused if pause.resets_at.is_some() => String::new(),
        Phase::Paused => until
            .timestamp()
            .strftime(" The next retry is at %H:%M:%S UTC.")
            .to_string(),
        Phase::Ready | Phase::Probing => " One agent is retrying now.".to_owned(),
        Phase::Resuming => " Its agents are resuming one by one.".to_owned(),
    };
    Ok(Some(Waiting {
        reason: if pause.cause == AttemptCause::Login {
            WaitingReason::LoginRequired
        } else {
            WaitingReason::AccountLimited
        },
        detail: summary(db, &pause)? + &next,
        until: (pause.phase == Phase::Paused).then_some(until),
        on: Some(pause.account.unwrap_or_else(|| worker.name.clone())),
    }))
}

pub fn summary(db: &Db, pause: &ProviderPause) -> Result<String> {
    let worker: Worker = db.get(pause.worker)?;
    let runtime_label = format!(
        "The runtime {} on the worker {}",
        pause.runtime, worker.name
    );
    if pause.cause == AttemptCause::Login {
        let command =
            match find_runtime(&worker, &pause.runtime).map(|runtime| runtime.kind.as_str()) {
                Some("claude") => "`claude auth login`",
                Some("codex") => "`codex login`",
                _ if pause.runtime == "opencode" => "`opencode auth login`",
                _ if pause.runtime == "gemini" => "`gemini`, and sign in,",
                _ if pause.runtime == "qwen" => "`qwen`, and sign in,",
                _ => "its CLI's login command",
            };
        let host = &worker.hostname;
        return Ok(format!(
            "{runtime_label} is not logged in. Run {command} on {host} as the worker's user, or renew its key."
        ));
    }
    let subject = pause
        .account
        .as_ref()
        .map_or(runtime_label, |account| format!("The account {account}"));
    let reset = pause.resets_at.map(|at| {
        at.timestamp()
            .strftime(", until %Y-%m-%d %H:%M:%S UTC")
            .to_string()
    });
    let model = match pause.model.as_deref() {
        Some(DEFAULT_MODEL) => " for its default model".to_owned(),
        Some(model) => format!(" for the model {model}"),
        None => String::new(),
    };
    Ok(format!(
        "{subject} has reached its provider's limit{model}{}.",
        reset.unwrap_or_default()
    ))
}

/// What a refusal means for the work item whose run was refused.
pub enum Refusal {
    /// The provider was serving until now, so this work may be what it refuses.
    First,
    /// The run was the probe. Other work should make the next attempt, at this time.
    Probe(Time),
    /// The provider was already known to refuse requests.
    Expected,
}

pub fn handle_refusal(
    tx: &Tx,
    initiator: Initiator,
    run: &Run,
    cause: AttemptCause,
    failure: &Failure,
) -> Result<Refusal> {
    let resets_at = failure.resets_at.map(Time::from_millis);
    let model = failure.limited_model.as_deref();
    let model = model.map(|model| truncate(model, MAX_MESSAGE_BYTES).to_owned());
    let worker: Worker = tx.get(run.worker)?;
    let known = covering_pauses(tx, &worker, &run.runtime)?
        .into_iter()
        .find(|pause| pause.cause == cause && pause.model == model);
    let before = known.unwrap_or_else(|| ProviderPause {
        id: ProviderPauseId::new(),
        org: run.org,
        cause,
        // A login is a file on one machine, whichever account it belongs to.
        account: if cause == AttemptCause::Limit {
            runtime_account(&worker, &run.runtime).map(str::to_owned)
        } else {
            None
        },
        worker: worker.id,
        runtime: run.runtime.clone(),
        model,
        phase: Phase::Resuming,
        until: None,
        resets_at: None,
        probe: None,
        refusals: 0,
        message: String::new(),
        since: tx.now,
    });
    let Some(pause) = before.after(
        PauseTransition::Refused {
            run: run.id,
            resets_at,
        },
        tx.now,
    ) else {
        return Ok(Refusal::Expected);
    };
    provider_pauses::save(
        tx,
        initiator,
        &ProviderPause {
            message: truncate(&failure.message, MAX_MESSAGE_BYTES).to_owned(),
            ..pause.clone()
        },
    )?;
    Ok(match pause.until {
        _ if before.phase == Phase::Resuming => Refusal::First,
        Some(until) if before.probe == Some(run.id) => Refusal::Probe(until),
        _ => Refusal::Expected,
    })
}

pub fn apply(
    tx: &Tx,
    initiator: Initiator,
    pause: &ProviderPause,
    transition: PauseTransition,
) -> Result<()> {
    if let Some(updated) = pause.after(transition, tx.now) {
        provider_pauses::save(tx, initiator, &updated)?;
    }
    Ok(())
}

fn apply_to_all(
    tx: &Tx,
    initiator: Initiator,
    org: OrgId,
    transition: PauseTransition,
) -> Result<()> {
    for pause in provider_pauses::all_in_org(tx, org)? {
        apply(tx, initiator, &pause, transition)?;
    }
    Ok(())
}

pub fn handle_launch(tx: &Tx, run: &Run) -> Result<()> {
    let pauses = covering_pauses(tx, &tx.get(run.worker)?, &run.runtime)?;
    for pause in &pauses {
        if !pause.covers_model(run.model.as_deref()) {
            continue;
        }
        apply(
            tx,
            Initiator::System,
            pause,
            PauseTransition::Launched(run.id),
        )?;
    }
    Ok(())
}

pub fn handle_success(tx: &Tx, initiator: Initiator, run: &Run) -> Result<()> {
    apply_to_all(tx, initiator, run.org, PauseTransition::Served(run.id))
}

pub fn handle_run_end(tx: &Tx, run: &Run) -> Result<()> {
    match run.outcome {
        Some(WorkState::Done | WorkState::WaitingInput) => {
            handle_success(tx, Initiator::System, run)
        }
        _ => apply_to_all(
            tx,
            Initiator::System,
            run.org,
            PauseTransition::Ended(run.id),
        ),
    }
}

/// Handles the pause's timer by letting the next run start. The pause ends when no run is waiting
/// to start.
pub fn handle_due_timer(tx: &Tx, id: ProviderPauseId) -> Result<()> {
    let Some(pause) = provider_pauses::find(tx, id)? else {
        return Ok(());
    };
    apply(tx, Initiator::System, &pause, PauseTransition::Due)?;
    tx.run_reactions()?;
    let pause: ProviderPause = tx.get(id)?;
    let is_finished = match (pause.phase, pause.cause) {
        (Phase::Resuming, _) => pause.until.is_none(),
        (Phase::Ready, AttemptCause::Limit) => !has_queued_work(tx, &pause)?,
        _ => false,
    };
    if is_finished {
        provider_pauses::delete(tx, Initiator::System, &pause)
    } else {
        Ok(())
    }
}

fn has_queued_work(db: &Db, pause: &ProviderPause) -> Result<bool> {
    for agent in covered_agents(db, pause)? {
        if work_items::first_queued(db, agent.id)?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

pub fn delete_for_revoked_workers(tx: &Tx, org: OrgId) -> Result<()> {
    for pause in provider_pauses::all_in_org(tx, org)? {
        if pause.account.is_none()
            && tx.get::<Worker>(pause.worker)?.status == WorkerStatus::Revoked
        {
            provider_pauses::delete(tx, Initiator::System, &pause)?;
        }
    }
    Ok(())
}

/// Updates a pause's timer and inbox item, and requests a dispatch when a run may start.
pub fn reconcile(tx: &Tx, org: OrgId, id: ProviderPauseId) -> Result<()> {
    let pause = provider_pauses::find(tx, id)?;
    match pause.as_ref().and_then(|pause| pause.until) {
        Some(until) => timers::set(tx, Timer::ProviderPause(id), until)?,
        None => {
            timers::clear(tx, Timer::ProviderPause(id))?;
            spending::request_dispatch_for_org(tx, org)?;
        }
    }
    let Some(pause) = pause else {
        inbox::upsert_or_close(tx, Initiator::System, InboxItemKind::Login, id.0, None)?;
        return inbox::upsert_or_close(
            tx,
            Initiator::System,
            InboxItemKind::ProviderLimit,
            id.0,
            None,
        );
    };
    let kind = match (pause.phase, pause.cause, pause.until) {
        (Phase::Paused, AttemptCause::Login, _) => InboxItemKind::Login,
        (Phase::Paused, AttemptCause::Limit, Some(until))
            if until.since(pause.since) > INBOX_THRESHOLD =>
        {
            InboxItemKind::ProviderLimit
        }
        _ => return Ok(()),
    };
    let person = Some(tx.get::<Worker>(pause.worker)?.owner);
    inbox::upsert_or_close(
        tx,
        Initiator::System,
        kind,
        id.0,
        Some(InboxItem {
            person,
            ..InboxItem::new(tx, org, kind, id.0, &summary(tx, &pause)?)
        }),
    )
}
