//! Pausing and resuming the organization, and listing and retrying provider pauses.

use belay_protocol::api::{
    self, Done, NewPause, Page, Paging, ProviderPauseName, ProviderPausePhase,
};
use belay_protocol::limits::MAX_TITLE_CHARS;

use crate::Result;
use crate::api::core::registry::Registry;
use crate::db::identity::actors;
use crate::db::paging::PageRequest;
use crate::db::spending::org_pauses::{self, OrgPause};
use crate::db::spending::provider_pauses::{self, PauseTransition, ProviderPause};
use crate::db::workers::Worker;
use crate::services::authz::caller::Caller;
use crate::services::spending::org_pause::{self, ActiveRuns};
use crate::services::spending::providers;
use crate::services::{resolve, validate};
use crate::store::{Db, Tx};

pub fn register(registry: &mut Registry) {
    registry.query::<api::GetPause>(|db, caller, _| org_pause_view(db, caller));
    registry.command::<api::PauseOrganization>(pause_organization);
    registry.command::<api::ResumeOrganization>(|tx, caller, _| {
        org_pauses::end(tx, caller.initiator(), caller.org())?;
        org_pause_view(tx, caller)
    });
    registry.query::<api::ListProviderPauses>(list_provider_pauses);
    registry.command::<api::RetryProvider>(retry_provider);
}

fn pause_organization(tx: &Tx, caller: &Caller, input: NewPause) -> Result<api::Pause> {
    let reason = input
        .reason
        .map(|reason| validate::line("reason", &reason, MAX_TITLE_CHARS))
        .transpose()?;
    let reason = reason.filter(|reason| !reason.is_empty());
    let pause = OrgPause {
        org: caller.org(),
        person: caller.id(),
        reason,
        since: tx.now,
    };
    let active_runs = if input.let_finish == Some(true) {
        ActiveRuns::LetFinish
    } else {
        ActiveRuns::Stop
    };
    org_pause::begin(tx, caller.initiator(), &pause, active_runs)?;
    org_pause_view(tx, caller)
}

fn org_pause_view(db: &Db, caller: &Caller) -> Result<api::Pause> {
    let pause = org_pauses::find(db, caller.org())?;
    Ok(api::Pause {
        paused: pause.is_some(),
        by: actors::maybe_name(db, pause.as_ref().map(|pause| pause.person))?,
        since: pause.as_ref().map(|pause| pause.since),
        reason: pause.and_then(|pause| pause.reason),
    })
}

fn list_provider_pauses(
    db: &Db,
    caller: &Caller,
    input: Paging,
) -> Result<Page<api::ProviderPause>> {
    let page = PageRequest::new(input.limit, input.cursor)?;
    provider_pauses::list(db, caller.org(), &page)?
        .into_page(|pause| provider_pause_view(db, pause))
}

fn provider_pause_view(db: &Db, pause: ProviderPause) -> Result<api::ProviderPause> {
    Ok(api::ProviderPause {
        id: pause.id,
        cause: pause.cause,
        phase: pause.phase,
        worker: db.get::<Worker>(pause.worker)?.name,
        agents: providers::covered_agents(db, &pause)?
            .into_iter()
            .map(|agent| agent.name)
            .collect(),
        until: if pause.phase == ProviderPausePhase::Paused {
            pause.until
        } else {
            None
        },
        resets_at: pause.resets_at,
        summary: providers::summary(db, &pause)?,
        account: pause.account,
        runtime: pause.runtime,
        model: pause.model,
        message: pause.message,
        since: pause.since,
    })
}

fn retry_provider(tx: &Tx, caller: &Caller, input: ProviderPauseName) -> Result<Done> {
    let pause = provider_pauses::find(tx, input.pause)?.filter(|pause| pause.org == caller.org());
    let pause =
        pause.ok_or_else(|| resolve::not_found("provider pause", &input.pause.to_string()))?;
    providers::apply(tx, caller.initiator(), &pause, PauseTransition::Retry)?;
    Ok(Done {})
}
