//! Authorizes and creates the links between tasks that a request asks for.

use std::collections::{BTreeMap, HashMap};

use belay_protocol::api::TaskAction;
use belay_protocol::errors::Code;
use belay_protocol::ids::TaskId;

use crate::db::tasks::links::{self, LinkChange, LinkKind};
use crate::db::tasks::{self, Task, cycles};
use crate::services::authz::caller::Caller;
use crate::services::authz::task_rights;
use crate::services::resolve;
use crate::store::Tx;
use crate::{Error, Result};

const MAX_DEPENDENCIES: usize = 100;

/// Links tasks for one request, which must end with [`Self::finish`]. A request names a task by its
/// key, or by an alias: the `id` that a plan gives to one of its new tasks. All of the tasks that it
/// links are in one project.
pub struct TaskLinker<'a> {
    tx: &'a Tx<'a>,
    caller: &'a Caller,
    aliases: HashMap<String, TaskId>,
    /// The keys that have been looked up.
    keys: HashMap<String, TaskId>,
    added: Vec<AddedLinks>,
    /// The dependencies that [`Self::finish`] stores.
    dependencies: BTreeMap<TaskId, Vec<TaskId>>,
    changes: BTreeMap<TaskId, LinkChange>,
}

struct AddedLinks {
    task: TaskId,
    targets: Vec<TaskId>,
    /// The task in whose fields the request asked for the links.
    declared_by: TaskId,
}

impl<'a> TaskLinker<'a> {
    pub fn new(tx: &'a Tx<'a>, caller: &'a Caller) -> Self {
        Self {
            tx,
            caller,
            aliases: HashMap::new(),
            keys: HashMap::new(),
            added: Vec::new(),
            dependencies: BTreeMap::new(),
            changes: BTreeMap::new(),
        }
    }

    pub fn add_alias(&mut self, alias: &str, task: TaskId) -> Result<()> {
        if self.aliases.insert(alias.trim().to_owned(), task).is_some() {
            return Err(Error::invalid_input("An earlier task has the same `id`."));
        }
        Ok(())
    }

    pub fn clear_dependencies(&mut self, task: &Task) -> Result<()> {
        self.record_change(task.id, LinkChange::Dependencies);
        links::clear_dependencies(self.tx, task.id)
    }

    pub fn add_dependencies(&mut self, task: &Task, names: &[String]) -> Result<()> {
        if names.len() > MAX_DEPENDENCIES {
            return Err(Error::new(
                Code::LimitExceeded,
                format!("`depends_on` is over the limit of {MAX_DEPENDENCIES} tasks."),
            ));
        }
        if names.is_empty() {
            return Ok(());
        }
        let mut targets = Vec::new();
        for name in names {
            targets.push(self.resolve_dependency(task, name)?);
        }
        self.record_change(task.id, LinkChange::Dependencies);
        self.link(task.id, LinkKind::DependsOn, targets, task.id)
    }

    /// A sub-task's result goes into the prompt of its parent's agent, so adding a sub-task needs
    /// the right to edit the parent.
    pub fn set_parent(&mut self, task: &Task, parent_name: &str) -> Result<()> {
        let parent = self.resolve(parent_name)?;
        task_rights::authorize(self.tx, self.caller, &parent, TaskAction::Edit)?;
        self.require_same_project(&parent, task)?;
        if links::find_parent(self.tx, task.id)?.is_some() {
            return Err(self.conflict(task, "already has a parent"));
        }
        self.record_change(task.id, LinkChange::Parent);
        self.record_change(parent.id, LinkChange::SubtasksOrFallback);
        self.link(parent.id, LinkKind::Parent, vec![task.id], task.id)
    }

    /// The success of either task cancels the other, so this needs the right to cancel both.
    pub fn set_fallback(&mut self, task: &Task, fallback_name: &str) -> Result<()> {
        let fallback = self.resolve(fallback_name)?;
        task_rights::authorize(self.tx, self.caller, task, TaskAction::Cancel)?;
        task_rights::authorize(self.tx, self.caller, &fallback, TaskAction::Cancel)?;
        self.require_same_project(&fallback, task)?;
        if links::find_fallback(self.tx, task.id)?.is_some() {
            return Err(self.conflict(task, "already has a fallback"));
        }
        if links::find_primary(self.tx, fallback.id)?.is_some() {
            return Err(self.conflict(&fallback, "is already the fallback of another task"));
        }
        self.record_change(task.id, LinkChange::SubtasksOrFallback);
        self.record_change(fallback.id, LinkChange::SubtasksOrFallback);
        self.link(fallback.id, LinkKind::Fallback, vec![task.id], task.id)
    }

    /// Refuses a cycle, and publishes one change for each task. `locate` gets an error together with
    /// the task whose fields caused it.
    pub fn finish(self, locate: impl FnOnce(Error, TaskId) -> Error) -> Result<()> {
        links::add_dependencies(self.tx, &self.dependencies)?;
        let changed: Vec<_> = self.added.iter().map(|added| added.task).collect();
        if let Some(mut cycle) = cycles::find(self.tx, &changed)? {
            // The message starts at the link that closed the cycle.
            let closing = self.added.iter().max_by_key(|added| {
                let has_target = added.targets.iter().any(|target| cycle.contains(target));
                (cycle.contains(&added.task), has_target)
            });
            let closing = closing.expect("a search starts at an added link");
            let start = cycle.iter().position(|task| *task == closing.task);
            cycle.rotate_left(start.unwrap_or(0));
            return Err(locate(self.cycle_error(&cycle), closing.declared_by));
        }
        for (task, change) in self.changes {
            links::publish_change(
                self.tx,
                self.caller.initiator(),
                &self.tx.get(task)?,
                change,
            );
        }
        Ok(())
    }

    fn resolve(&self, name: &str) -> Result<Task> {
        match self.aliases.get(name.trim()) {
            Some(id) => self.tx.get(*id),
            None => resolve::task(self.tx, self.caller, name),
        }
    }

    /// A plan can name thousands of dependencies, so this avoids loading them. The caller can see
    /// every task in the project of `task`.
    fn resolve_dependency(&mut self, task: &Task, name: &str) -> Result<TaskId> {
        if let Some(id) = self
            .aliases
            .get(name.trim())
            .or_else(|| self.keys.get(name))
        {
            return Ok(*id);
        }
        if let Some(id) = tasks::find_in_same_project(self.tx, task, name)? {
            self.keys.insert(name.to_owned(), id);
            return Ok(id);
        }
        let dependency = self.resolve(name)?;
        self.require_same_project(task, &dependency)?;
        Ok(dependency.id)
    }

    fn require_same_project(&self, task: &Task, target: &Task) -> Result<()> {
        if task.project == target.project {
            return Ok(());
        }
        let name = self.display_name(target.id)?;
        Err(Error::invalid_input(format!(
            "{name} is in another project."
        )))
    }

    fn link(
        &mut self,
        task: TaskId,
        kind: LinkKind,
        targets: Vec<TaskId>,
        declared_by: TaskId,
    ) -> Result<()> {
        if targets.contains(&task) {
            return Err(self.cycle_error(&[task]));
        }
        if kind == LinkKind::DependsOn {
            self.dependencies.entry(task).or_default().extend(&targets);
        } else {
            for target in &targets {
                links::add(self.tx, task, kind, *target)?;
            }
        }
        self.added.push(AddedLinks {
            task,
            targets,
            declared_by,
        });
        Ok(())
    }

    fn record_change(&mut self, task: TaskId, change: LinkChange) {
        let recorded = self.changes.entry(task).or_insert(change);
        *recorded = change.max(*recorded);
    }

    fn conflict(&self, task: &Task, problem: &str) -> Error {
        match self.display_name(task.id) {
            Ok(name) => Error::conflict(format!("{name} {problem}.")),
            Err(error) => error,
        }
    }

    fn cycle_error(&self, cycle: &[TaskId]) -> Error {
        let closed = cycle.iter().chain(cycle.first());
        match closed
            .map(|task| self.display_name(*task))
            .collect::<Result<Vec<_>>>()
        {
            Ok(names) => Error::new(
                Code::Cycle,
                format!(
                    "These tasks would wait for each other in a cycle: {}.",
                    names.join(" → ")
                ),
            ),
            Err(error) => error,
        }
    }

    /// The task's alias if it has one, and otherwise its key.
    fn display_name(&self, id: TaskId) -> Result<String> {
        match self.aliases.iter().find(|(_, task)| **task == id) {
            Some((alias, _)) => Ok(alias.clone()),
            None => tasks::key_of(self.tx, id),
        }
    }
}
