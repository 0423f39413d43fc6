//! What an agent's runs get beside the brief: variables and extra MCP servers, which may name secrets.

use std::collections::BTreeSet;

use belay_protocol::api::{McpServers, Setting, Settings};
use belay_protocol::ids::ActorId;

use crate::Result;
use crate::store::{Db, Json, Tx, record};

record! {
    Equipment in "equipment" {
        agent: ActorId,
        env: Json<Settings>,
        mcp_servers: Json<McpServers>,
    }
}

impl Equipment {
    pub fn secrets(&self) -> BTreeSet<&str> {
        secrets(&self.env.0, &self.mcp_servers.0)
    }

    pub fn without_secrets(mut self) -> Self {
        let of_servers = self.mcp_servers.0.values_mut().flat_map(|server| [&mut server.env, &mut server.headers]);
        of_servers.chain([&mut self.env.0]).for_each(|settings| settings.retain(|_, it| it.secret().is_none()));
        self
    }
}

/// The names of the secrets that these refer to.
pub fn secrets<'a>(env: &'a Settings, mcp_servers: &'a McpServers) -> BTreeSet<&'a str> {
    let of_servers = mcp_servers.values().flat_map(|server| [&server.env, &server.headers]);
    of_servers.chain([env]).flat_map(Settings::values).filter_map(Setting::secret).collect()
}

pub fn of(db: &Db, agent: ActorId) -> Result<Equipment> {
    let none = Equipment { agent, env: Json::default(), mcp_servers: Json::default() };
    Ok(db.find("WHERE agent = ?", &[&agent])?.unwrap_or(none))
}

/// Of a person's agents that can still run.
pub fn owned_by(db: &Db, person: ActorId) -> Result<Vec<Equipment>> {
    db.all("WHERE agent IN (SELECT id FROM agents WHERE owner = ? AND lifecycle != 'archived')", &[&person])
}

pub fn set(tx: &Tx, equipment: &Equipment) -> Result<()> {
    tx.execute("DELETE FROM equipment WHERE agent = ?", &[&equipment.agent])?;
    tx.insert(equipment)
}
