//! Triggers, and the marks on what comes of an untrusted one.

use belay_protocol::api::{NewTask, TriggerKind};
use belay_protocol::errors::Code;
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, OrgId, ProjectId, TriggerId};
use belay_protocol::time::Time;
use uuid::Uuid;

use crate::db::schedules::executions;
use crate::domain_events::Initiator;
use crate::store::{Db, Json, Scope, Tx, record};
use crate::{Error, Result};

record! {
    Trigger in "triggers" {
        id: TriggerId,
        org: OrgId,
        name: String,
        owner: ActorId,
        project: ProjectId,
        kind: TriggerKind,
        sealed: Vec<u8>,
        events: Json<Vec<String>>,
        trusted: bool,
        paused: bool,
        created_at: Time,
        task: Json<NewTask>,
    }
}

impl Trigger {
    pub fn publish(&self, tx: &Tx, initiator: Initiator, event: Event) {
        tx.publish(initiator, self.org, Scope::Project(self.project), event);
    }

    fn changed(&self, tx: &Tx, initiator: Initiator, deleted: bool) {
        self.publish(
            tx,
            initiator,
            Event::TriggerChanged { trigger: self.name.clone(), trusted: self.trusted, deleted },
        );
    }
}

/// Stores a new trigger, or an edited one.
pub fn save(tx: &Tx, initiator: Initiator, trigger: &Trigger) -> Result<()> {
    tx.execute("DELETE FROM triggers WHERE id = ?", &[&trigger.id])?;
    if tx.find::<Trigger>("WHERE org = ? AND name = ?", &[&trigger.org, &trigger.name])?.is_some() {
        return Err(Error::new(Code::NameTaken, format!("There is already a trigger named `{}`.", trigger.name)));
    }
    trigger.changed(tx, initiator, false);
    tx.insert(trigger)
}

pub fn delete(tx: &Tx, initiator: Initiator, trigger: &Trigger) -> Result<()> {
    tx.execute("DELETE FROM triggers WHERE id = ?", &[&trigger.id])?;
    trigger.changed(tx, initiator, true);
    executions::forget(tx, trigger.id.0)
}

/// Marks a task, a chain or a run for good.
pub fn mark(tx: &Tx, subject: Uuid, trigger: &str) -> Result<()> {
    let sql = "INSERT OR IGNORE INTO untrusted (subject, trigger_name) VALUES (?, ?)";
    tx.execute(sql, &[subject.as_bytes(), &trigger]).map(drop)
}

/// The name of the untrusted trigger that something comes of.
pub fn mark_of(db: &Db, subject: Uuid) -> Result<Option<String>> {
    db.maybe_value("SELECT trigger_name FROM untrusted WHERE subject = ?", &[subject.as_bytes()])
}
