//! How secrets reach a run, and are kept from coming back in what it says.

use belay_protocol::api::{McpServer, Setting, Settings};
use belay_protocol::events::Event;
use belay_protocol::mask::Mask;
use belay_protocol::worker::value::Source;
use belay_protocol::worker::{self as wire};
use serde_json::Value;

use crate::Result;
use crate::db::agents::{Agent, agent_config};
use crate::db::runs::Run;
use crate::db::secrets;
use crate::db::workers::Worker;
use crate::domain_events::Initiator;
use crate::keys::Keys;
use crate::store::{Db, Scope, Tx};

/// Gives a new run its agent's secrets. Returns a launch with only the variables and the MCP servers, which name
/// them.
pub fn equip(tx: &Tx, agent: &Agent, worker: &Worker, run: &Run) -> Result<wire::Launch> {
    let equipment = agent_config::of(tx, agent.id)?;
    for name in equipment.secrets() {
        let Some(secret) = secrets::by_name(tx, agent.owner, name)? else { continue };
        secrets::give(tx, secret, run.item, run.id, worker.id)?;
        let (secret, worker) = (name.to_owned(), worker.name.clone());
        let used = Event::SecretUsed { secret, agent: agent.name.clone(), worker, run: run.id };
        tx.publish(Initiator::System, agent.org, Scope::Actor(agent.owner), used);
    }
    let server = |(name, McpServer { command, env, url, headers })| wire::McpServer {
        name,
        command,
        env: on_the_wire(env),
        url,
        headers: on_the_wire(headers),
    };
    let mcp_servers = equipment.mcp_servers.0.into_iter().map(server).collect();
    Ok(wire::Launch { env: on_the_wire(equipment.env.0), mcp_servers, ..wire::Launch::default() })
}

fn on_the_wire<M: FromIterator<(String, wire::Value)>>(settings: Settings) -> M {
    let source = |setting| match setting {
        Setting::Text(text) => Source::Text(text),
        Setting::Secret(name) => Source::Secret(name.secret),
    };
    settings.into_iter().map(|(name, setting)| (name, wire::Value { source: Some(source(setting)) })).collect()
}

/// What a run needs and no log may hold. A resumed CLI session remembers the values of the work item's earlier runs,
/// so those come along to be masked, under names that no secret can have.
pub fn of(db: &Db, keys: &Keys, run: &Run) -> Result<wire::Credentials> {
    let mut credentials = wire::Credentials { token: keys.run_token(run.id), ..wire::Credentials::default() };
    let mut given = secrets::given(db, run.item, run.worker)?;
    given.sort_by_key(|given| given.run != run.id);
    for given in given {
        match given.open(keys) {
            Ok(value) if given.run == run.id => drop(credentials.secrets.insert(given.name, value)),
            Ok(value) if credentials.secrets.values().any(|known| *known == value) => {}
            Ok(value) => drop(credentials.secrets.insert(format!("{} of {}", given.name, given.run), value)),
            // The worker then refuses this one launch, and names the secret.
            Err(error) => tracing::error!("cannot give a run the secret `{}`: {error:#}", given.name),
        }
    }
    Ok(credentials)
}

/// Masks a run's secrets and its token in the input of one of its calls, which does not pass through the worker.
pub fn mask_input(db: &Db, keys: &Keys, run: &Run, input: &mut Value) -> Result<()> {
    fn walk(mask: &Mask, value: &mut Value) {
        match value {
            Value::String(text) => mask.apply(text),
            Value::Array(values) => values.iter_mut().for_each(|value| walk(mask, value)),
            Value::Object(fields) => fields.values_mut().for_each(|value| walk(mask, value)),
            _ => {}
        }
    }
    walk(&Mask::of(&of(db, keys, run)?), input);
    Ok(())
}
