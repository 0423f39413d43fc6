//! Webhook triggers, and the record of which work came from an untrusted trigger.

use belay_protocol::api::{NewTask, Order, TriggerKind};
use belay_protocol::errors::Code;
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, OrgId, ProjectId, TriggerId};
use belay_protocol::time::Time;
use uuid::Uuid;

use crate::db::paging::{PageRequest, RecordPage, Sort};
use crate::db::reads::visibility;
use crate::db::schedules::executions;
use crate::domain_events::Initiator;
use crate::store::{Db, Filter, Json, Scope, Tx, record};
use crate::{Error, Result};

record! {
    Trigger in "triggers" {
        id: TriggerId,
        org: OrgId,
        name: String,
        owner: ActorId,
        project: ProjectId,
        kind: TriggerKind,
        /// The encrypted secret.
        encrypted_secret as "sealed": Vec<u8>,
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

    fn publish_changed(&self, tx: &Tx, initiator: Initiator, deleted: bool) {
        self.publish(
            tx,
            initiator,
            Event::TriggerChanged {
                trigger: self.name.clone(),
                trusted: self.trusted,
                deleted,
            },
        );
    }
}

/// Stores a new trigger, or an edited one.
pub fn save(tx: &Tx, initiator: Initiator, trigger: &Trigger) -> Result<()> {
    tx.execute("DELETE FROM triggers WHERE id = ?", &[&trigger.id])?;
    if tx
        .find::<Trigger>("WHERE org = ? AND name = ?", &[&trigger.org, &trigger.name])?
        .is_some()
    {
        return Err(Error::new(
            Code::NameTaken,
            format!("There is already a trigger named `{}`.", trigger.name),
        ));
    }
    trigger.publish_changed(tx, initiator, false);
    tx.insert(trigger)
}

pub fn delete(tx: &Tx, initiator: Initiator, trigger: &Trigger) -> Result<()> {
    tx.execute("DELETE FROM triggers WHERE id = ?", &[&trigger.id])?;
    trigger.publish_changed(tx, initiator, true);
    executions::delete_for_source(tx, trigger.id.0)
}

/// Permanently marks a task, a wake budget or a run as coming from an untrusted trigger.
pub fn mark_untrusted(tx: &Tx, subject: Uuid, trigger: &str) -> Result<()> {
    let sql = "INSERT OR IGNORE INTO untrusted (subject, trigger_name) VALUES (?, ?)";
    tx.execute(sql, &[subject.as_bytes(), &trigger])?;
    Ok(())
}

/// The name of the untrusted trigger that a task, a wake budget or a run came from.
pub fn find_untrusted_mark(db: &Db, subject: Uuid) -> Result<Option<String>> {
    db.maybe_value(
        "SELECT trigger_name FROM untrusted WHERE subject = ?",
        &[subject.as_bytes()],
    )
}

pub fn find(db: &Db, id: TriggerId) -> Result<Option<Trigger>> {
    db.find("WHERE id = ?", &[&id])
}

fn visible_to(org: OrgId, viewer: ActorId) -> Filter {
    let project = visibility::project_visible("triggers.project");
    Filter::with_first(viewer)
        .and_with("org = ?v", org)
        .and(&format!("owner = ?1 OR {project}"))
}

pub fn find_visible(db: &Db, org: OrgId, viewer: ActorId, name: &str) -> Result<Option<Trigger>> {
    let filter = visible_to(org, viewer).and_with("name = ?v", name.to_owned());
    db.find(filter.clause(), &filter.params())
}

/// Sorted by name.
pub fn list_visible(
    db: &Db,
    org: OrgId,
    viewer: ActorId,
    page: &PageRequest<String>,
) -> Result<RecordPage<Trigger>> {
    let by_name = Sort::by("name", Order::Asc, |trigger: &Trigger| trigger.name.clone());
    page.list(db, visible_to(org, viewer), by_name)
}
