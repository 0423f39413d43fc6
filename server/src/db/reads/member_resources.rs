//! What a member owns or belongs to, for the cleanup after the member is removed.

use belay_protocol::ids::ActorId;

use crate::Result;
use crate::db::agents::Agent;
use crate::db::conversations::Conversation;
use crate::db::projects::Project;
use crate::db::schedules::Schedule;
use crate::db::secrets::Secret;
use crate::db::triggers::Trigger;
use crate::db::workers::Worker;
use crate::store::Db;

pub fn list_agents(db: &Db, owner: ActorId) -> Result<Vec<Agent>> {
    db.all("WHERE owner = ?", &[&owner])
}

pub fn list_workers(db: &Db, owner: ActorId) -> Result<Vec<Worker>> {
    db.all("WHERE owner = ?", &[&owner])
}

pub fn list_secrets(db: &Db, owner: ActorId) -> Result<Vec<Secret>> {
    db.all("WHERE owner = ?", &[&owner])
}

pub fn list_schedules(db: &Db, owner: ActorId) -> Result<Vec<Schedule>> {
    db.all("WHERE owner = ?", &[&owner])
}

pub fn list_triggers(db: &Db, owner: ActorId) -> Result<Vec<Trigger>> {
    db.all("WHERE owner = ?", &[&owner])
}

pub fn list_projects(db: &Db, member: ActorId) -> Result<Vec<Project>> {
    db.all(
        "WHERE id IN (SELECT project FROM project_members WHERE actor = ?)",
        &[&member],
    )
}

pub fn list_channels(db: &Db, member: ActorId) -> Result<Vec<Conversation>> {
    db.all(
        "WHERE kind = 'channel'
         AND id IN (SELECT conversation FROM conversation_members WHERE actor = ?)",
        &[&member],
    )
}

pub fn list_direct_conversations(db: &Db, member: ActorId) -> Result<Vec<Conversation>> {
    db.all(
        "WHERE kind = 'dm'
         AND id IN (SELECT conversation FROM conversation_members WHERE actor = ?)",
        &[&member],
    )
}
