//! Listing tasks, of which there may be millions.
//!
//! Each index holds one filter, then the state, then the number. So a list merges one search for each state, and passes
//! over only the rows that a second filter refuses.

use belay_protocol::api::{Order, Page, Priority, TaskCard, TaskFilter, TaskState};

use super::threads::{self, ThreadFilter};
use crate::Result;
use crate::app::caller::Caller;
use crate::app::paging::{Window, by};
use crate::app::{access, lookup, views};
use crate::contexts::conversations::readers;
use crate::contexts::projects::tasks::Task;
use crate::store::{Db, Filter};

/// So many followed conversations are quicker to look up than to find by reading tasks in order.
const FEW_FOLLOWED: u32 = 2000;
const MOST_SEARCHES: usize = 70;

pub fn list(db: &Db, caller: &Caller, input: TaskFilter) -> Result<Page<TaskCard>> {
    let TaskFilter { project, creator, priority, label, following, .. } = input.clone();
    let assignee = input.assignee.as_ref().map(|name| lookup::actor(db, caller, name)).transpose()?;
    let issue = input.issue.as_ref().map(|key| lookup::issue(db, caller, key)).transpose()?;
    let filter = threads::filter(db, caller, "tasks", ThreadFilter { project, creator, priority, label, following })?
        .and_if("assignee = ?v", assignee.map(|actor| actor.id))
        .and_if("issue = ?v", issue.map(|issue| issue.id));
    let (filter, from, searches) = plan(db, caller, &input, filter)?;
    let by_key = by("number", input.order.unwrap_or(Order::Desc), |task: &Task| task.number);
    let card = |task| views::tasks::card(db, caller, &task);
    Window::new(input.limit, input.cursor)?.list_from(db, filter, from, &searches, by_key, card)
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
    let from = match input {
        TaskFilter { label: Some(label), .. } => {
            filter = filter.and_with("label = ?v", label.clone());
            "task_labels CROSS JOIN tasks USING (org, state, number)"
        }
        TaskFilter { assignee: Some(_), .. } => "tasks INDEXED BY tasks_by_assignee",
        TaskFilter { priority: Some(priority), .. } if *priority != Priority::Normal => {
            "tasks INDEXED BY tasks_by_priority"
        }
        TaskFilter { project: Some(_), .. } => "tasks INDEXED BY tasks_by_project",
        TaskFilter { creator: Some(_), .. } => "tasks INDEXED BY tasks_by_creator",
        _ => match access::only_projects(db, caller)?.filter(|projects| projects.len() * states.len() <= MOST_SEARCHES)
        {
            Some(projects) => {
                let projects = filter.each("project", &projects);
                let both = projects.iter().flat_map(|it| states.iter().map(move |state| format!("{it} AND {state}")));
                return Ok((filter, "tasks INDEXED BY tasks_by_project", both.collect()));
            }
            None => "tasks INDEXED BY tasks_by_state",
        },
    };
    Ok((filter, from, states))
}
