//! Storing, listing and deleting secrets.

use belay_protocol::api::{self, Done, Page, Paging, SecretName, SecretValue};
use belay_protocol::limits::MAX_SECRET_BYTES;
use belay_protocol::mask::MIN_SECRET_BYTES;

use crate::api::core::registry::Registry;
use crate::app::App;
use crate::db::agents::agent_config;
use crate::db::identity::actors;
use crate::db::paging::PageRequest;
use crate::db::secrets::{self, Secret};
use crate::db::teams::{Team, elastic};
use crate::services::authz::caller::Caller;
use crate::services::{resolve, validate};
use crate::store::{Db, Tx};
use crate::{Error, Result};

pub fn register(registry: &mut Registry) {
    registry.command_with_app::<api::SetSecret>(set);
    registry.query::<api::ListSecrets>(list);
    registry.command::<api::DeleteSecret>(delete);
}

fn set(app: &App, tx: &Tx, caller: &Caller, input: SecretValue) -> Result<api::Secret> {
    let name = validate::name("secret", &input.secret)?;
    validate::bytes("value", &input.value, MAX_SECRET_BYTES)?;
    if input.value.trim().len() < MIN_SECRET_BYTES {
        return Err(Error::invalid_input(format!(
            "A secret has at least {MIN_SECRET_BYTES} bytes. A shorter one cannot be masked."
        )));
    }
    validate_env_value("`value`", &input.value)?;
    let secret = secrets::set(
        tx,
        caller.initiator(),
        &app.keys,
        caller.org(),
        caller.id(),
        name,
        &input.value,
    )?;
    view(tx, secret)
}

fn list(db: &Db, caller: &Caller, input: Paging) -> Result<Page<api::Secret>> {
    let page = PageRequest::new(input.limit, input.cursor)?;
    secrets::list(db, caller.id(), &page)?.into_page(|secret| view(db, secret))
}

fn delete(tx: &Tx, caller: &Caller, input: SecretName) -> Result<Done> {
    let secret = secrets::by_name(tx, caller.id(), &input.secret)?;
    let secret = secret.ok_or_else(|| resolve::not_found("secret", &input.secret))?;
    // A team may have no agents now, and would give the reference to those that it makes later.
    for team in elastic::list_for_owner(tx, caller.org(), caller.id())? {
        let names = agent_config::referenced_secrets(&team.env.0, &team.template.0.mcp_servers);
        if names.contains(&*secret.name) {
            return Err(Error::conflict(format!(
                "`{}` is attached to the team {}. Detach it from the team or its role first.",
                secret.name,
                tx.get::<Team>(team.id)?.name
            )));
        }
    }
    let agents = agents_using(tx, &secret)?.join(", ");
    if !agents.is_empty() {
        return Err(Error::conflict(format!(
            "`{}` is attached to: {agents}. Detach it first.",
            secret.name
        )));
    }
    secrets::delete(tx, caller.initiator(), caller.org(), secret)?;
    Ok(Done {})
}

fn agents_using(db: &Db, secret: &Secret) -> Result<Vec<String>> {
    let mut configs = agent_config::list_for_owner(db, secret.owner)?;
    configs.retain(|config| config.secrets().contains(&*secret.name));
    actors::names(
        db,
        &configs
            .iter()
            .map(|config| config.agent)
            .collect::<Vec<_>>(),
    )
}

fn view(db: &Db, secret: Secret) -> Result<api::Secret> {
    let agents = agents_using(db, &secret)?;
    Ok(api::Secret {
        name: secret.name,
        agents,
        updated_at: secret.updated_at,
        last_used_at: secret.last_used_at,
    })
}

/// Rejects text that cannot be passed to a process as an argument or environment variable.
pub fn validate_env_value(field: &str, text: &str) -> Result<()> {
    if text.contains('\0') {
        return Err(Error::invalid_input(format!(
            "{field} cannot hold a NUL character."
        )));
    }
    Ok(())
}
