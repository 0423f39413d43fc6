//! Builds the report for one reader. Every query starts from an index by time, so the work depends
//! on the period and on the open inbox items, and not on the history before it.

mod figures;
mod lists;

use belay_protocol::api::{Report, ReportCounts};
use belay_protocol::ids::{ActorId, OrgId, ProjectId};
use belay_protocol::time::Time;
use uuid::Uuid;

use self::lists::TaskList;
use super::visibility;
use crate::Result;
use crate::store::{Db, Filter};

#[derive(Clone, Copy)]
pub enum Reader {
    Person(ActorId),
    /// Gets what is public, with the inbox items of one person or of everyone.
    Public {
        inbox_of: Option<ActorId>,
    },
}

pub struct ReportScope {
    pub org: OrgId,
    pub reader: Reader,
    pub project: Option<ProjectId>,
    pub since: Time,
    pub until: Time,
    /// The most items in each list.
    pub limit: u32,
}

/// An actor who is a member of nothing.
const OUTSIDER: ActorId = ActorId(Uuid::nil());

impl ReportScope {
    /// A filter whose `?1` is the actor that visibility is checked for.
    fn for_viewer(&self) -> Filter {
        Filter::with_first(match self.reader {
            Reader::Person(person) => person,
            Reader::Public { .. } => OUTSIDER,
        })
    }

    /// Selects the period's outcomes, named `o`, of the visible tasks, named `t`.
    fn outcomes(&self) -> Filter {
        self.for_viewer()
            .and_with("o.org = ?v", self.org)
            .and_with("o.at >= ?v", self.since)
            .and_with("o.at <= ?v", self.until)
            .and_if("t.project = ?v", self.project)
            .and(&visibility::project_visible("t.project"))
    }
}

/// The `FROM` clause for [`ReportScope::outcomes`]. A query must also name the kinds that it wants.
const OUTCOMES: &str =
    "task_outcomes o INDEXED BY task_outcomes_by_time CROSS JOIN tasks t ON t.id = o.task";

pub fn build(db: &Db, scope: &ReportScope) -> Result<Report> {
    let needs_you = lists::inbox_items(db, scope)?;
    let failed = lists::tasks(db, scope, TaskList::Failed)?;
    let merged = lists::tasks(db, scope, TaskList::Merged)?;
    let completed = lists::tasks(db, scope, TaskList::Completed)?;
    let figures = figures::build(db, scope)?;
    Ok(Report {
        since: scope.since,
        until: scope.until,
        counts: ReportCounts {
            needs_you: needs_you.total,
            failed: failed.total,
            merged: merged.total,
            completed: completed.total,
            agents: figures.agents.total,
            models: figures.models.total,
        },
        usage: figures.usage,
        needs_you: needs_you.items,
        failed: failed.items,
        merged: merged.items,
        completed: completed.items,
        agents: figures.agents.items,
        models: figures.models.items,
    })
}

/// The start of a list, and its whole length.
struct Limited<T> {
    items: Vec<T>,
    total: u32,
}
