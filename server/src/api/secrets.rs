//! Storing, listing and deleting secrets.

use belay_protocol::api::{self, Done, Order, Page, Paging, SecretName, SecretValue};
use belay_protocol::limits::SECRET_BYTES;
use belay_protocol::mask::SHORTEST_SECRET;

use crate::api::core::registry::Registry;
use crate::app::App;
use crate::db::agents::agent_config;
use crate::db::identity::actors;
use crate::db::paging::{PageRequest, Sort};
use crate::db::secrets::{self, Secret};
use crate::services::authz::caller::Caller;
use crate::services::{resolve, validate};
use crate::store::{Db, Filter, Tx};
use crate::{Error, Result};

pub fn register(registry: &mut Registry) {
    registry.command_with_app::<api::SetSecret>(set);
    registry.query::<api::ListSecrets>(list);
    registry.command::<api::DeleteSecret>(delete);
}

pub fn invalid(detail: impl Into<String>) -> Error {
    Error::invalid_input(detail)
}

fn set(app: &App, tx: &Tx, caller: &Caller, input: SecretValue) -> Result<api::Secret> {
    let name = validate::name("secret", &input.secret)?;
    validate::bytes("value", &input.value, SECRET_BYTES)?;
    if input.value.trim().len() < SHORTEST_SECRET {
        return Err(invalid(format!("A secret has at least {SHORTEST_SECRET} bytes. A shorter one cannot be masked.")));
    }
    must_fit_a_process("`value`", &input.value)?;
    view(tx, secrets::set(tx, caller.initiator(), &app.keys, caller.org(), caller.id(), name, &input.value)?)
}

fn list(db: &Db, caller: &Caller, input: Paging) -> Result<Page<api::Secret>> {
    let filter = Filter::with_first(caller.id()).and("owner = ?1");
    let by_name = Sort::by("name", Order::Asc, |secret: &Secret| secret.name.clone());
    PageRequest::new(input.limit, input.cursor)?.list(db, filter, by_name)?.into_page(|secret| view(db, secret))
}

fn delete(tx: &Tx, caller: &Caller, input: SecretName) -> Result<Done> {
    let secret = secrets::by_name(tx, caller.id(), &input.secret)?;
    let secret = secret.ok_or_else(|| resolve::missing("secret", &input.secret))?;
    let agents = users(tx, &secret)?.join(", ");
    if !agents.is_empty() {
        return Err(Error::conflict(format!("`{}` is attached to: {agents}. Detach it first.", secret.name)));
    }
    secrets::delete(tx, caller.initiator(), caller.org(), secret)?;
    Ok(Done {})
}

fn users(db: &Db, secret: &Secret) -> Result<Vec<String>> {
    let mut equipped = agent_config::owned_by(db, secret.owner)?;
    equipped.retain(|equipment| equipment.secrets().contains(&*secret.name));
    actors::names(db, &equipped.iter().map(|equipment| equipment.agent).collect::<Vec<_>>())
}

fn view(db: &Db, secret: Secret) -> Result<api::Secret> {
    let (agents, Secret { name, updated_at, last_used_at, .. }) = (users(db, &secret)?, secret);
    Ok(api::Secret { name, agents, updated_at, last_used_at })
}

pub fn must_fit_a_process(what: &str, text: &str) -> Result<()> {
    if text.contains('\0') { Err(invalid(format!("{what} cannot hold a NUL character."))) } else { Ok(()) }
}
