//! The watchdog's deadlines: how long each organization lets work stall.

use belay_protocol::events::Event;
use belay_protocol::ids::OrgId;

use crate::Result;
use crate::domain_events::Initiator;
use crate::store::{Db, Scope, Tx, record};

record! {
    Deadlines in "deadlines" {
        org: OrgId,
        start_seconds: u32,
        silence_seconds: u32,
        task_seconds: u32,
        offline_seconds: u32,
    }
}

impl Deadlines {
    /// How long a run or a job may print nothing before a person is told.
    pub fn quiet_limit(&self, is_stopping: bool) -> u32 {
        if is_stopping {
            self.start_seconds
        } else {
            self.silence_seconds
        }
    }
}

/// An organization's deadlines, or the defaults if it has set none.
pub fn get_or_default(db: &Db, org: OrgId) -> Result<Deadlines> {
    let defaults = Deadlines {
        org,
        start_seconds: 120,
        silence_seconds: 600,
        task_seconds: 4 * 3600,
        offline_seconds: 300,
    };
    Ok(db.find("WHERE org = ?", &[&org])?.unwrap_or(defaults))
}

pub fn save(tx: &Tx, initiator: Initiator, deadlines: &Deadlines) -> Result<()> {
    tx.execute("DELETE FROM deadlines WHERE org = ?", &[&deadlines.org])?;
    tx.publish(
        initiator,
        deadlines.org,
        Scope::Org,
        Event::DeadlinesChanged {},
    );
    tx.insert(deadlines)
}
