//! An agent's config: the environment variables and extra MCP servers that its runs get. Values may
//! refer to secrets by name.

use std::collections::BTreeSet;

use belay_protocol::api::{ConfigValue, ConfigValues, McpServers};
use belay_protocol::ids::ActorId;

use crate::Result;
use crate::store::{Db, Json, Tx, record};

record! {
    AgentConfig in "equipment" {
        agent: ActorId,
        env: Json<ConfigValues>,
        mcp_servers: Json<McpServers>,
    }
}

impl AgentConfig {
    /// The names of the secrets that this config refers to.
    pub fn secrets(&self) -> BTreeSet<&str> {
        referenced_secrets(&self.env.0, &self.mcp_servers.0)
    }

    pub fn without_secrets(mut self) -> Self {
        remove_secrets(&mut self.env.0, &mut self.mcp_servers.0);
        self
    }
}

/// Removes every variable and header whose value is a secret.
pub fn remove_secrets(env: &mut ConfigValues, mcp_servers: &mut McpServers) {
    let server_values = mcp_servers
        .values_mut()
        .flat_map(|server| [&mut server.env, &mut server.headers]);
    for values in server_values.chain([env]) {
        values.retain(|_, value| value.secret().is_none());
    }
}

pub fn referenced_secrets<'a>(
    env: &'a ConfigValues,
    mcp_servers: &'a McpServers,
) -> BTreeSet<&'a str> {
    let server_values = mcp_servers
        .values()
        .flat_map(|server| [&server.env, &server.headers]);
    server_values
        .chain([env])
        .flat_map(ConfigValues::values)
        .filter_map(ConfigValue::secret)
        .collect()
}

/// Returns an empty config if the agent has none.
pub fn load(db: &Db, agent: ActorId) -> Result<AgentConfig> {
    let empty = AgentConfig {
        agent,
        env: Json::default(),
        mcp_servers: Json::default(),
    };
    Ok(db.find("WHERE agent = ?", &[&agent])?.unwrap_or(empty))
}

/// The configs of a person's agents, except those that are archived.
pub fn list_for_owner(db: &Db, person: ActorId) -> Result<Vec<AgentConfig>> {
    db.all(
        "WHERE agent IN (SELECT id FROM agents WHERE owner = ? AND lifecycle != 'archived')",
        &[&person],
    )
}

pub fn set(tx: &Tx, config: &AgentConfig) -> Result<()> {
    tx.execute("DELETE FROM equipment WHERE agent = ?", &[&config.agent])?;
    tx.insert(config)
}
