//! Work that starts without a person: from a schedule, a trigger or an agent's reminder. A schedule
//! or a trigger acts with its owner's current permissions.

pub mod payload_templates;
pub mod reminders;

use belay_protocol::api::{AutomationAction, ExecutionStatus, InboxItemKind, NewTask};
use belay_protocol::ids::{ActorId, OrgId};
use uuid::Uuid;

use crate::db::identity::actors;
use crate::db::inbox::{self, InboxItem};
use crate::db::schedules::Schedule;
use crate::db::schedules::executions::{self, Execution, ExecutionOutcome};
use crate::db::triggers::Trigger;
use crate::domain_events::Initiator;
use crate::services::authz::access;
use crate::services::authz::caller::Caller;
use crate::store::{Db, Tx};
use crate::{Error, Result};

/// What a schedule and a trigger have in common.
pub struct Automation {
    id: Uuid,
    org: OrgId,
    owner: ActorId,
    /// Such as "the schedule nightly".
    label: String,
}

impl From<&Schedule> for Automation {
    fn from(schedule: &Schedule) -> Self {
        Self {
            id: schedule.id.0,
            org: schedule.org,
            owner: schedule.owner,
            label: format!("the schedule {}", schedule.name),
        }
    }
}

impl From<&Trigger> for Automation {
    fn from(trigger: &Trigger) -> Self {
        Self {
            id: trigger.id.0,
            org: trigger.org,
            owner: trigger.owner,
            label: format!("the trigger {}", trigger.name),
        }
    }
}

impl Automation {
    /// An automation acts with its owner's permissions, so an admin may pause or delete it, but
    /// may not edit or run it.
    pub fn authorize(&self, db: &Db, caller: &Caller, action: AutomationAction) -> Result<()> {
        let is_owner = self.owner == caller.id();
        let is_admin = caller.actor.is_admin();
        let allowed_actors = match action {
            AutomationAction::Edit | AutomationAction::Run if !is_owner => {
                actors::name(db, self.owner)?
            }
            AutomationAction::Pause | AutomationAction::Delete if !is_owner && !is_admin => {
                format!("{} or an admin", actors::name(db, self.owner)?)
            }
            AutomationAction::Trust if !is_admin => "an admin".to_owned(),
            _ => return Ok(()),
        };
        Err(Error::forbidden(format!(
            "Only {allowed_actors} may {action} {}.",
            self.label
        )))
    }

    /// The actions that the caller may take. `unsupported` is the one action that this kind of
    /// automation does not have.
    pub fn allowed_actions(
        &self,
        db: &Db,
        caller: &Caller,
        unsupported: AutomationAction,
    ) -> Result<Vec<AutomationAction>> {
        let mut actions = Vec::new();
        for &action in AutomationAction::ALL {
            if action != unsupported && access::is_allowed(self.authorize(db, caller, action))? {
                actions.push(action);
            }
        }
        Ok(actions)
    }

    /// Turns an error into the outcome to record. A transient error is returned instead, so that
    /// the execution can be retried.
    pub fn outcome_for_error(&self, error: Error) -> Result<ExecutionOutcome> {
        if error.is_transient() {
            return Err(error);
        }
        if error.is_server_fault() {
            tracing::error!("failed to execute {}: {error:#}", self.label);
        }
        Ok(ExecutionOutcome::Failed(error.to_string()))
    }

    /// Runs `action` as the owner, and rolls back its changes if it fails.
    pub fn run_as_owner<T>(&self, tx: &Tx, action: impl FnOnce(&Caller) -> Result<T>) -> Result<T> {
        let owner = Caller {
            actor: tx.get(self.owner)?,
            run: None,
            token: None,
        };
        tx.savepoint(|| action(&owner))
    }

    /// Records an execution. A failure stays in the owner's inbox until the automation succeeds
    /// or is changed.
    pub fn record(
        &self,
        tx: &Tx,
        initiator: Initiator,
        delivery: Option<&str>,
        outcome: ExecutionOutcome,
    ) -> Result<Execution> {
        let execution = executions::add(tx, self.id, delivery, outcome)?;
        match (execution.outcome, &execution.detail) {
            (ExecutionStatus::Failed, Some(reason)) => {
                let kind = InboxItemKind::FailedAutomation;
                let summary = format!("Could not run {}: {reason}", self.label);
                let item = InboxItem {
                    person: Some(self.owner),
                    ..InboxItem::new(tx, self.org, kind, self.id, &summary)
                };
                inbox::upsert_or_close(tx, initiator, kind, self.id, Some(item))?;
            }
            (ExecutionStatus::Done, _) => self.clear_failure(tx, initiator)?,
            _ => {}
        }
        Ok(execution)
    }

    pub fn clear_failure(&self, tx: &Tx, initiator: Initiator) -> Result<()> {
        inbox::upsert_or_close(
            tx,
            initiator,
            InboxItemKind::FailedAutomation,
            self.id,
            None,
        )
    }
}

/// A template cannot have attachments, because an unattached upload is deleted after a day.
pub fn validate_task_template(task: &NewTask) -> Result<()> {
    if task.attachments.is_empty() {
        return Ok(());
    }
    Err(Error::invalid_input(
        "A task template cannot have `attachments`.",
    ))
}
