//! Listing tasks, of which there may be millions.
//!
//! Each index holds one filter, then the state, then the number. So a list merges one search for each state, and passes
//! over only the rows that a second filter refuses.

use belay_protocol::api::{Order, Page, Priority, TaskCard, TaskFilter, TaskState};

use super::threads::{self, ThreadFilter};
use super::views;
use crate::Result;
use crate::db::conversations::readers;
use crate::db::paging::{PageRequest, Sort};
use crate::db::reads::visibility;
use crate::db::tasks::Task;
use crate::services::authz::caller::Caller;
use crate::services::resolve;
use crate::store::{Db, Filter};

/// So many followed conversations are quicker to look up than to find by reading tasks in order.
const FEW_FOLLOWED: u32 = 2000;
const MOST_SEARCHES: usize = 70;
/// Counting this far takes about a millisecond.
const MOST_COUNTED: u32 = 10_000;

const BY_LABEL: &str = "task_labels CROSS JOIN tasks USING (org, state, number)";
const BY_PROJECT: &str = "tasks INDEXED BY tasks_by_project";

pub fn list(db: &Db, caller: &Caller, input: TaskFilter) -> Result<Page<TaskCard>> {
    let TaskFilter { project, creator, priority, label, following, .. } = input.clone();
    let assignee = input.assignee.as_ref().map(|name| resolve::actor(db, caller, name)).transpose()?;
    let issue = input.issue.as_ref().map(|key| resolve::issue(db, caller, key)).transpose()?;
    let filter = threads::filter(db, caller, "tasks", ThreadFilter { project, creator, priority, label, following })?
        .and_if("assignee = ?v", assignee.map(|actor| actor.id))
        .and_if("issue = ?v", issue.map(|issue| issue.id));
    let (filter, from, searches) = plan(db, caller, &input, filter)?;
    let by_key = Sort::by("number", input.order.unwrap_or(Order::Desc), |task: &Task| task.number);
    let card = |task| views::card(db, caller, &task);
    PageRequest::new(input.limit, input.cursor)?.list_from(db, filter, from, &searches, by_key)?.into_page(card)
}

/// Chooses the index, since SQLite has no statistics to choose by, and the searches to make in it.
fn plan(
    db: &Db,
    caller: &Caller,
    input: &TaskFilter,
    mut filter: Filter,
) -> Result<(Filter, &'static str, Vec<String>)> {
    if input.issue.is_some() {
        return Ok((filter.and_any("state", input.state.clone()), "tasks INDEXED BY tasks_by_issue", Vec::new()));
    }
    if input.following == Some(true) && !readers::follows_more_than(db, caller.id(), FEW_FOLLOWED)? {
        let followed = "number IN (SELECT CAST(substr(c.name, 2) AS INTEGER) FROM readers r
                        CROSS JOIN conversations c ON c.id = r.conversation WHERE r.actor = ?1 AND r.following)";
        return Ok((filter.and(followed).and_any("state", input.state.clone()), "tasks", Vec::new()));
    }
    let states = filter.each("state", if input.state.is_empty() { TaskState::ALL } else { &input.state });
    if let Some(from) = narrowest_index(db, caller, input)? {
        if from == BY_LABEL {
            filter = filter.and_if("label = ?v", input.label.clone());
        }
        return Ok((filter, from, states));
    }
    match visibility::visible_projects_unless_all(db, &caller.actor)?
        .filter(|projects| projects.len() * states.len() <= MOST_SEARCHES)
    {
        Some(projects) => {
            let projects = filter.each("project", &projects);
            let both = projects.iter().flat_map(|it| states.iter().map(move |state| format!("{it} AND {state}")));
            Ok((filter, BY_PROJECT, both.collect()))
        }
        None => Ok((filter, "tasks INDEXED BY tasks_by_state", states)),
    }
}

/// Of the filters that have an index, the one that leaves the fewest tasks.
fn narrowest_index(db: &Db, caller: &Caller, input: &TaskFilter) -> Result<Option<&'static str>> {
    let any = || Filter::with_first(caller.org()).and_any("state", input.state.clone());
    let mut indexes = Vec::new();
    if let Some(label) = &input.label {
        indexes.push((BY_LABEL, any().and_with("org = ?1 AND label = ?v", label.clone())));
    }
    if let Some(name) = &input.assignee {
        let filter = any().and_with("assignee = ?v", resolve::actor(db, caller, name)?.id);
        indexes.push(("tasks INDEXED BY tasks_by_assignee", filter));
    }
    if let Some(priority) = input.priority.filter(|priority| *priority != Priority::Normal) {
        let filter = any().and_with("org = ?1 AND priority = ?v AND priority != 'normal'", priority);
        indexes.push(("tasks INDEXED BY tasks_by_priority", filter));
    }
    if let Some(name) = &input.project {
        indexes.push((BY_PROJECT, any().and_with("project = ?v", resolve::project(db, caller, name)?.id)));
    }
    if let Some(name) = &input.creator {
        let filter = any().and_with("creator = ?v", resolve::actor(db, caller, name)?.id);
        indexes.push(("tasks INDEXED BY tasks_by_creator", filter));
    }
    if indexes.len() < 2 {
        return Ok(indexes.first().map(|(from, _)| *from));
    }
    let count = |(from, filter): (&'static str, Filter)| {
        let index = if from == BY_LABEL { "task_labels" } else { from };
        let sql = format!("SELECT count(*) FROM (SELECT 1 FROM {index} {} LIMIT {MOST_COUNTED})", filter.clause());
        Ok((db.value::<u32>(&sql, &filter.params())?, from))
    };
    let counted = indexes.into_iter().map(count).collect::<Result<Vec<_>>>()?;
    Ok(counted.into_iter().min_by_key(|(count, _)| *count).map(|(_, from)| from))
}
