//! The organization's pause, and the pauses that providers impose.

use belay_protocol::api::{self, Done, NewPause, Order, Page, Paging, ProviderPauseName, ProviderPausePhase};
use belay_protocol::limits::TITLE_CHARS;

use crate::Result;
use crate::api::core::registry::Registry;
use crate::db::identity::actors;
use crate::db::paging::{PageRequest, Sort};
use crate::db::spending::org_pauses::{self, OrgPause};
use crate::db::spending::provider_pauses::{self, Change, ProviderPause};
use crate::db::workers::Worker;
use crate::services::authz::caller::Caller;
use crate::services::spending::{org_pause, providers};
use crate::services::{resolve, validate};
use crate::store::{Db, Filter, Tx};

pub fn register(registry: &mut Registry) {
    registry.query::<api::GetPause>(|db, caller, _| pause_of(db, caller));
    registry.command::<api::PauseOrganization>(pause_organization);
    registry.command::<api::ResumeOrganization>(|tx, caller, _| {
        org_pauses::end(tx, caller.initiator(), caller.org())?;
        pause_of(tx, caller)
    });
    registry.query::<api::ListProviderPauses>(list_provider_pauses);
    registry.command::<api::RetryProvider>(retry_provider);
}

fn pause_organization(tx: &Tx, caller: &Caller, input: NewPause) -> Result<api::Pause> {
    let reason = input.reason.map(|reason| validate::line("reason", &reason, TITLE_CHARS)).transpose()?;
    let reason = reason.filter(|reason| !reason.is_empty());
    let pause = OrgPause { org: caller.org(), person: caller.id(), reason, since: tx.now };
    org_pause::begin(tx, caller.initiator(), &pause, input.let_finish.unwrap_or(false))?;
    pause_of(tx, caller)
}

fn pause_of(db: &Db, caller: &Caller) -> Result<api::Pause> {
    let pause = org_pauses::of(db, caller.org())?;
    Ok(api::Pause {
        paused: pause.is_some(),
        by: actors::maybe_name(db, pause.as_ref().map(|pause| pause.person))?,
        since: pause.as_ref().map(|pause| pause.since),
        reason: pause.and_then(|pause| pause.reason),
    })
}

fn list_provider_pauses(db: &Db, caller: &Caller, input: Paging) -> Result<Page<api::ProviderPause>> {
    let filter = Filter::with_first(caller.org()).and("org = ?1");
    let oldest_first = Sort::by("id", Order::Asc, |pause: &ProviderPause| pause.id);
    PageRequest::new(input.limit, input.cursor)?.list(db, filter, oldest_first)?.into_page(|pause| {
        Ok(api::ProviderPause {
            id: pause.id,
            cause: pause.cause,
            phase: pause.phase,
            worker: db.get::<Worker>(pause.worker)?.name,
            agents: providers::agents_under(db, &pause)?.into_iter().map(|agent| agent.name).collect(),
            until: pause.until.filter(|_| pause.phase == ProviderPausePhase::Paused),
            resets_at: pause.resets_at,
            summary: providers::summary(db, &pause)?,
            account: pause.account,
            runtime: pause.runtime,
            message: pause.message,
            since: pause.since,
        })
    })
}

fn retry_provider(tx: &Tx, caller: &Caller, input: ProviderPauseName) -> Result<Done> {
    let pause = provider_pauses::find(tx, input.pause)?.filter(|pause| pause.org == caller.org());
    let pause = pause.ok_or_else(|| resolve::missing("provider pause", &input.pause.to_string()))?;
    providers::apply(tx, caller.initiator(), &pause, Change::Retry).map(|()| Done {})
}
