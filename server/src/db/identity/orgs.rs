//! Organizations. Everything else belongs to exactly one.

use belay_protocol::errors::Code;
use belay_protocol::ids::OrgId;
use belay_protocol::time::Time;

use crate::store::{Db, Tx, record};
use crate::{Error, Result};

record! {
    Org in "orgs" {
        id: OrgId,
        name: String,
        created_at: Time,
    }
}

/// Returns the organization that the server created on its first start.
pub fn first(db: &Db) -> Result<Option<OrgId>> {
    db.maybe_value("SELECT id FROM orgs ORDER BY rowid", &[])
}

pub fn by_name(db: &Db, name: &str) -> Result<Option<Org>> {
    db.find("WHERE name = ?", &[&name])
}

pub fn create(tx: &Tx, name: String) -> Result<Org> {
    if by_name(tx, &name)?.is_some() {
        return Err(Error::new(
            Code::NameTaken,
            format!("There is already an organization named `{name}`."),
        ));
    }
    let org = Org {
        id: OrgId::new(),
        name,
        created_at: tx.now,
    };
    tx.insert(&org)?;
    Ok(org)
}
