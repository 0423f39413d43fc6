//! People's secrets, encrypted with the server's key, and the copies that were granted to runs.

use belay_protocol::api::Order;
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, OrgId, RunId, SecretId, WorkItemId, WorkerId};
use belay_protocol::time::Time;

use crate::Result;
use crate::db::paging::{PageRequest, RecordPage, Sort};
use crate::domain_events::Initiator;
use crate::keys::Keys;
use crate::store::{Db, Filter, Scope, Tx, record};

record! {
    Secret in "secrets" {
        id: SecretId,
        owner: ActorId,
        name: String,
        updated_at: Time,
        last_used_at: Option<Time>,
        /// The encrypted value.
        encrypted_value as "sealed": Vec<u8>,
    }
}

record! {
    GrantedSecret in "given_secrets" {
        item: WorkItemId,
        run: RunId,
        worker: WorkerId,
        secret: SecretId,
        name: String,
        /// The encrypted value.
        encrypted_value as "sealed": Vec<u8>,
    }
}

impl Secret {
    pub fn decrypt(&self, keys: &Keys) -> Result<String> {
        decrypt(keys, self.id, &self.encrypted_value)
    }
}

fn decrypt(keys: &Keys, id: SecretId, encrypted_value: &[u8]) -> Result<String> {
    let value = keys.decrypt(id.0.as_bytes(), encrypted_value)?;
    Ok(String::from_utf8_lossy(&value).into_owned())
}

impl GrantedSecret {
    pub fn decrypt(&self, keys: &Keys) -> Result<String> {
        decrypt(keys, self.secret, &self.encrypted_value)
    }
}

pub fn by_name(db: &Db, owner: ActorId, name: &str) -> Result<Option<Secret>> {
    db.find("WHERE owner = ? AND name = ?", &[&owner, &name])
}

/// Lists a person's secrets, by name.
pub fn list(db: &Db, owner: ActorId, page: &PageRequest<String>) -> Result<RecordPage<Secret>> {
    let filter = Filter::with_first(owner).and("owner = ?1");
    page.list(
        db,
        filter,
        Sort::by("name", Order::Asc, |secret: &Secret| secret.name.clone()),
    )
}

/// Creates a secret, or replaces its value.
pub fn set(
    tx: &Tx,
    initiator: Initiator,
    keys: &Keys,
    org: OrgId,
    owner: ActorId,
    name: String,
    value: &str,
) -> Result<Secret> {
    let id = by_name(tx, owner, &name)?.map_or_else(SecretId::new, |secret| secret.id);
    tx.execute(
        "INSERT INTO secrets (id, owner, name, updated_at, sealed) VALUES (?1, ?2, ?3, ?4, ?5)
         ON CONFLICT DO UPDATE SET updated_at = ?4, sealed = ?5",
        &[
            &id,
            &owner,
            &name,
            &tx.now,
            &keys.encrypt(id.0.as_bytes(), value.as_bytes()),
        ],
    )?;
    tx.publish(
        initiator,
        org,
        Scope::Actor(owner),
        Event::SecretSet { secret: name },
    );
    tx.get(id)
}

pub fn delete(tx: &Tx, initiator: Initiator, org: OrgId, secret: Secret) -> Result<()> {
    tx.execute("DELETE FROM secrets WHERE id = ?", &[&secret.id])?;
    tx.publish(
        initiator,
        org,
        Scope::Actor(secret.owner),
        Event::SecretDeleted {
            secret: secret.name,
        },
    );
    Ok(())
}

/// Records that a run was granted the secret's current value.
pub fn grant(
    tx: &Tx,
    secret: Secret,
    item: WorkItemId,
    run: RunId,
    worker: WorkerId,
) -> Result<()> {
    tx.execute(
        "UPDATE secrets SET last_used_at = ? WHERE id = ?",
        &[&tx.now, &secret.id],
    )?;
    tx.insert(&GrantedSecret {
        item,
        run,
        worker,
        secret: secret.id,
        name: secret.name,
        encrypted_value: secret.encrypted_value,
    })
}

/// Returns the secrets that were granted to the runs of a work item on one worker.
pub fn list_granted(db: &Db, item: WorkItemId, worker: WorkerId) -> Result<Vec<GrantedSecret>> {
    db.all("WHERE item = ? AND worker = ?", &[&item, &worker])
}

pub fn delete_grants(tx: &Tx, item: WorkItemId) -> Result<()> {
    tx.execute("DELETE FROM given_secrets WHERE item = ?", &[&item])?;
    Ok(())
}
