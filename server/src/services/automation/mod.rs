//! Work that begins with nobody at hand: by a schedule, a trigger or an agent's own reminder.
//! A schedule or a trigger acts with the rights that its owner has now, through `handlers::ticks` or `handlers::hooks`.

pub mod payload_templates;
pub mod reminders;

use belay_protocol::api::{AttentionKind, AutomationAction, FiringOutcome, NewTask};
use belay_protocol::ids::{ActorId, OrgId};
use uuid::Uuid;

use crate::db::identity::actors;
use crate::db::inbox::{self, Item};
use crate::db::schedules::Schedule;
use crate::db::schedules::executions::{self, Firing, Outcome};
use crate::db::triggers::Trigger;
use crate::domain_events::Initiator;
use crate::services::authz::caller::Caller;
use crate::store::{Db, Tx};
use crate::{Error, Result};

/// What a schedule and a trigger have in common.
pub struct Automation {
    id: Uuid,
    org: OrgId,
    owner: ActorId,
    /// Such as "the schedule nightly".
    called: String,
}

impl From<&Schedule> for Automation {
    fn from(it: &Schedule) -> Self {
        Self { id: it.id.0, org: it.org, owner: it.owner, called: format!("the schedule {}", it.name) }
    }
}

impl From<&Trigger> for Automation {
    fn from(it: &Trigger) -> Self {
        Self { id: it.id.0, org: it.org, owner: it.owner, called: format!("the trigger {}", it.name) }
    }
}

impl Automation {
    /// It acts with its owner's rights, so an admin may halt it but not say what it does.
    pub fn may(&self, db: &Db, caller: &Caller, action: AutomationAction) -> Result<()> {
        let (owns, admin) = (self.owner == caller.id(), caller.actor.is_admin());
        let who = match action {
            AutomationAction::Edit | AutomationAction::Run if !owns => actors::name(db, self.owner)?,
            AutomationAction::Pause | AutomationAction::Delete if !owns && !admin => {
                format!("{} or an admin", actors::name(db, self.owner)?)
            }
            AutomationAction::Trust if !admin => "an admin".to_owned(),
            _ => return Ok(()),
        };
        Err(Error::forbidden(format!("Only {who} may {action} {}.", self.called)))
    }

    /// All of what it does, as its owner, or none of it.
    pub fn act<T>(&self, tx: &Tx, deed: impl FnOnce(&Caller) -> Result<T>) -> Result<T> {
        let owner = Caller { actor: tx.get(self.owner)?, run: None, token: None };
        tx.savepoint(|| deed(&owner))
    }

    /// A failure is on its owner's list until it has worked again, or is changed.
    pub fn record(&self, tx: &Tx, initiator: Initiator, delivery: Option<&str>, outcome: Outcome) -> Result<Firing> {
        let firing = executions::add(tx, self.id, delivery, outcome)?;
        match (firing.outcome, &firing.detail) {
            (FiringOutcome::Failed, Some(why)) => {
                let (kind, summary) = (AttentionKind::FailedAutomation, format!("{why} So {} failed.", self.called));
                let item = Item { person: Some(self.owner), ..Item::new(tx, self.org, kind, self.id, &summary) };
                inbox::keep(tx, initiator, kind, self.id, Some(item))?;
            }
            (FiringOutcome::Done, _) => self.clear_failure(tx, initiator)?,
            _ => {}
        }
        Ok(firing)
    }

    pub fn clear_failure(&self, tx: &Tx, initiator: Initiator) -> Result<()> {
        inbox::keep(tx, initiator, AttentionKind::FailedAutomation, self.id, None)
    }
}

/// An upload that is attached nowhere goes after a day, so it cannot wait in a template.
pub fn must_be_a_template(task: &NewTask) -> Result<()> {
    if task.attachments.is_empty() {
        return Ok(());
    }
    Err(Error::invalid_input("A task that is made later cannot have `attachments`."))
}
