//! Linking tasks, by their keys or by the names that one call gave them.

use std::collections::HashMap;

use belay_protocol::api::TaskAction;
use belay_protocol::errors::Code;
use belay_protocol::ids::TaskId;

use crate::db::tasks::links::{self, Link};
use crate::db::tasks::{self, Task};
use crate::domain_events::Initiator;
use crate::services::authz::caller::Caller;
use crate::services::authz::task_rights;
use crate::services::resolve;
use crate::store::{Db, Tx};
use crate::{Error, Result};

const MOST_NEEDED: usize = 100;

/// The tasks of one call, by the names that the caller gave them.
#[derive(Default)]
pub struct Names(pub HashMap<String, TaskId>);

impl Names {
    pub fn find(&self, db: &Db, caller: &Caller, name: &str) -> Result<Task> {
        self.0.get(name.trim()).map_or_else(|| resolve::task(db, caller, name), |id| db.get(id))
    }

    fn link(&self, tx: &Tx, initiator: Initiator, task: &Task, kind: Link, target: &Task) -> Result<()> {
        let given = |id| self.0.iter().find(|(_, task)| **task == id).map(|(name, _)| name.clone());
        links::add(tx, initiator, task, kind, target, &|id| given(id).map_or_else(|| tasks::key_of(tx, id), Ok))
    }

    pub fn depend(&self, tx: &Tx, caller: &Caller, task: &Task, on: &[String]) -> Result<()> {
        if on.len() > MOST_NEEDED {
            return Err(Error::new(
                Code::LimitExceeded,
                format!("`depends_on` is over the limit of {MOST_NEEDED} tasks."),
            ));
        }
        on.iter()
            .try_for_each(|name| self.link(tx, caller.initiator(), task, Link::Needs, &self.find(tx, caller, name)?))
    }

    /// A sub-task's result is put before its parent's agent, so adding one is an edit of the parent.
    pub fn adopt(&self, tx: &Tx, caller: &Caller, task: &Task, parent: &str) -> Result<()> {
        let parent = self.find(tx, caller, parent)?;
        task_rights::check(tx, caller, &parent, TaskAction::Edit)?;
        self.link(tx, caller.initiator(), &parent, Link::Parent, task)
    }

    pub fn back_up(&self, tx: &Tx, caller: &Caller, task: &Task, fallback: &Task) -> Result<()> {
        task_rights::check(tx, caller, task, TaskAction::Cancel)?;
        task_rights::check(tx, caller, fallback, TaskAction::Cancel)?;
        self.link(tx, caller.initiator(), fallback, Link::Fallback, task)
    }
}
