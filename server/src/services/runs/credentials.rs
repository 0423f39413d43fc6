//! Gives a run its agent's secrets, and masks them in the API calls that the run makes.

use belay_protocol::api::{ConfigValue, ConfigValues};
use belay_protocol::events::Event;
use belay_protocol::ids::WorkerId;
use belay_protocol::mask::SecretMask;
use belay_protocol::worker as wire;
use belay_protocol::worker::job::Work;
use belay_protocol::worker::value::Source;
use serde_json::Value;

use crate::Result;
use crate::db::agents::{self, Agent, agent_config};
use crate::db::jobs;
use crate::db::repositories::changes;
use crate::db::runs::Run;
use crate::db::secrets;
use crate::db::workers::Worker;
use crate::domain_events::Initiator;
use crate::keys::Keys;
use crate::store::{Db, Scope, Tx};

/// Grants a new run the secrets in its agent's config. Returns a launch in which only the
/// environment variables and MCP servers are set. They refer to secrets by name.
pub fn grant_secrets(tx: &Tx, agent: &Agent, worker: &Worker, run: &Run) -> Result<wire::Launch> {
    let config = agent_config::load(tx, agent.id)?;
    for name in config.secrets() {
        let Some(secret) = secrets::by_name(tx, agent.owner, name)? else {
            continue;
        };
        secrets::grant(tx, secret, run.item, run.id, worker.id)?;
        let event = Event::SecretUsed {
            secret: name.to_owned(),
            agent: agent.name.clone(),
            worker: worker.name.clone(),
            run: run.id,
        };
        tx.publish(
            Initiator::System,
            agent.org,
            Scope::Actor(agent.owner),
            event,
        );
    }
    let mut launch = wire::Launch {
        env: to_wire_values(config.env.0),
        ..wire::Launch::default()
    };
    for (name, server) in config.mcp_servers.0 {
        launch.mcp_servers.push(wire::McpServer {
            name,
            command: server.command,
            env: to_wire_values(server.env),
            url: server.url,
            headers: to_wire_values(server.headers),
        });
    }
    Ok(launch)
}

fn to_wire_values<M: FromIterator<(String, wire::Value)>>(values: ConfigValues) -> M {
    values
        .into_iter()
        .map(|(name, value)| {
            let source = match value {
                ConfigValue::Text(text) => Source::Text(text),
                ConfigValue::Secret(reference) => Source::Secret(reference.secret),
            };
            (
                name,
                wire::Value {
                    source: Some(source),
                },
            )
        })
        .collect()
}

/// A run's token and decrypted secrets, which must never be logged.
///
/// A resumed CLI session remembers the values that the work item's earlier runs had. Those values
/// are included so that they are masked too, under names that no secret can have.
pub fn for_run(db: &Db, keys: &Keys, run: &Run) -> Result<wire::Credentials> {
    let mut credentials = wire::Credentials {
        token: keys.run_token(run.id),
        ..wire::Credentials::default()
    };
    let mut grants = secrets::list_granted(db, run.item, run.worker)?;
    // This run's own grants come first.
    grants.sort_by_key(|grant| grant.run != run.id);
    for grant in grants {
        let value = match grant.decrypt(keys) {
            Ok(value) => value,
            Err(error) => {
                // The worker then refuses only this launch, with an error that names the secret.
                tracing::error!("cannot give a run the secret `{}`: {error:#}", grant.name);
                continue;
            }
        };
        if grant.run == run.id {
            credentials.secrets.insert(grant.name, value);
        } else if !credentials.secrets.values().any(|known| *known == value) {
            credentials
                .secrets
                .insert(format!("{} of {}", grant.name, grant.run), value);
        }
    }
    Ok(credentials)
}

/// Whether a job takes files out of an agent's folder.
pub fn is_needed_by(job: &wire::Job) -> bool {
    match &job.work {
        Some(Work::Submit(_) | Work::Archive(_)) => true,
        Some(Work::Cleanup(cleanup)) => cleanup.archive.is_some(),
        Some(Work::PrepareWarm(_) | Work::InspectWarm(_) | Work::RemoveWarm(_)) => false,
        Some(Work::DetectChanges(_)) => false,
        Some(Work::Probe(_) | Work::Merge(_) | Work::Candidate(_) | Work::PullRequest(_))
        | None => false,
    }
}

/// The secrets that a job must keep out of a commit or an archive: those of the agent that did the
/// work. They go only to that agent's own worker.
pub fn for_job(
    db: &Db,
    keys: &Keys,
    worker: WorkerId,
    lane: &str,
) -> Result<Option<wire::Credentials>> {
    let Some(task) = jobs::find_by_lane(db, worker, lane)?.and_then(|job| job.task) else {
        return Ok(None);
    };
    let Some(changes) = changes::find(db, task)? else {
        return Ok(None);
    };
    let agent = agents::find(db, changes.agent)?;
    let Some(agent) = agent.filter(|agent| agent.worker == Some(worker)) else {
        return Ok(None);
    };
    let mut credentials = wire::Credentials::default();
    for name in agent_config::load(db, agent.id)?.secrets() {
        // A secret that cannot be decrypted was never given to the agent.
        if let Some(secret) = secrets::by_name(db, agent.owner, name)?
            && let Ok(value) = secret.decrypt(keys)
        {
            credentials.secrets.insert(secret.name, value);
        }
    }
    Ok(Some(credentials))
}

/// Masks a run's secrets and token in the input of one of its API calls. The worker cannot do it,
/// because those calls do not pass through the worker.
pub fn mask_input(db: &Db, keys: &Keys, run: &Run, input: &mut Value) -> Result<()> {
    mask_strings(&SecretMask::new(&for_run(db, keys, run)?), input);
    Ok(())
}

fn mask_strings(mask: &SecretMask, value: &mut Value) {
    match value {
        Value::String(text) => mask.apply(text),
        Value::Array(elements) => {
            for element in elements {
                mask_strings(mask, element);
            }
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                mask_strings(mask, field);
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}
