//! Authorizes and creates the links between tasks that a request asks for.

use std::collections::HashMap;

use belay_protocol::api::TaskAction;
use belay_protocol::errors::Code;
use belay_protocol::ids::TaskId;

use crate::db::tasks::links::{self, LinkKind};
use crate::db::tasks::{self, Task};
use crate::services::authz::caller::Caller;
use crate::services::authz::task_rights;
use crate::services::resolve;
use crate::store::Tx;
use crate::{Error, Result};

const MAX_DEPENDENCIES: usize = 100;

/// Links tasks for one request. A request names a task by its key, or by an alias: the `id` that a
/// plan gives to one of its new tasks.
pub struct TaskLinker<'a> {
    tx: &'a Tx<'a>,
    caller: &'a Caller,
    aliases: HashMap<String, TaskId>,
}

impl<'a> TaskLinker<'a> {
    pub fn new(tx: &'a Tx<'a>, caller: &'a Caller) -> Self {
        Self {
            tx,
            caller,
            aliases: HashMap::new(),
        }
    }

    pub fn add_alias(&mut self, alias: &str, task: TaskId) -> Result<()> {
        if self.aliases.insert(alias.trim().to_owned(), task).is_some() {
            return Err(Error::invalid_input("An earlier task has the same `id`."));
        }
        Ok(())
    }

    pub fn add_dependencies(&self, task: &Task, names: &[String]) -> Result<()> {
        if names.len() > MAX_DEPENDENCIES {
            return Err(Error::new(
                Code::LimitExceeded,
                format!("`depends_on` is over the limit of {MAX_DEPENDENCIES} tasks."),
            ));
        }
        for name in names {
            self.link(task, LinkKind::DependsOn, &self.resolve(name)?)?;
        }
        Ok(())
    }

    /// A sub-task's result goes into the prompt of its parent's agent, so adding a sub-task needs
    /// the right to edit the parent.
    pub fn set_parent(&self, task: &Task, parent_name: &str) -> Result<()> {
        let parent = self.resolve(parent_name)?;
        task_rights::authorize(self.tx, self.caller, &parent, TaskAction::Edit)?;
        self.link(&parent, LinkKind::Parent, task)
    }

    /// The success of either task cancels the other, so this needs the right to cancel both.
    pub fn set_fallback(&self, task: &Task, fallback_name: &str) -> Result<()> {
        let fallback = self.resolve(fallback_name)?;
        task_rights::authorize(self.tx, self.caller, task, TaskAction::Cancel)?;
        task_rights::authorize(self.tx, self.caller, &fallback, TaskAction::Cancel)?;
        self.link(&fallback, LinkKind::Fallback, task)
    }

    fn resolve(&self, name: &str) -> Result<Task> {
        match self.aliases.get(name.trim()) {
            Some(id) => self.tx.get(id),
            None => resolve::task(self.tx, self.caller, name),
        }
    }

    fn link(&self, task: &Task, kind: LinkKind, target: &Task) -> Result<()> {
        links::add(
            self.tx,
            self.caller.initiator(),
            task,
            kind,
            target,
            &|id| self.display_name(id),
        )
    }

    /// The task's alias if it has one, and otherwise its key.
    fn display_name(&self, id: TaskId) -> Result<String> {
        match self.aliases.iter().find(|(_, task)| **task == id) {
            Some((alias, _)) => Ok(alias.clone()),
            None => tasks::key_of(self.tx, id),
        }
    }
}
