//! Paged lists of the tasks and issues that a viewer can see.
//!
//! There may be millions of tasks. Each task index holds one filter column, then the state, then
//! the number. A list merges one index search for each state, so it skips only the rows that a
//! second filter rejects.

use belay_protocol::api::{IssueState, Order, Priority, TaskState};
use belay_protocol::ids::{ActorId, IssueId, OrgId, ProjectId};
use belay_protocol::time::Time;

use super::visibility;
use crate::Result;
use crate::db::conversations::readers;
use crate::db::identity::actors::Actor;
use crate::db::issues::Issue;
use crate::db::paging::{PageRequest, RecordPage, Sort};
use crate::db::tasks::Task;
use crate::store::{Db, Filter};

/// Up to this many followed conversations, looking each up is faster than scanning tasks in order.
const MAX_FOLLOWED_LOOKUPS: u32 = 2000;
/// The most index searches that one list merges.
const MAX_SEARCHES: usize = 70;
/// How far to count the rows of an index when choosing one. This takes about a millisecond.
const MAX_COUNTED_ROWS: u32 = 10_000;

const BY_LABEL: &str = "task_labels CROSS JOIN tasks USING (org, state, number)";
const BY_PROJECT: &str = "tasks INDEXED BY tasks_by_project";
const BY_UPDATE: &str = "tasks INDEXED BY tasks_by_update";

/// The filters that tasks and issues have in common.
pub struct CommonFilters {
    pub project: Option<ProjectId>,
    pub creator: Option<ActorId>,
    pub priority: Option<Priority>,
    pub label: Option<String>,
    /// Whether the viewer follows the thread.
    pub following: Option<bool>,
}

pub struct TaskQuery {
    pub common: CommonFilters,
    /// Empty means every state.
    pub states: Vec<TaskState>,
    pub assignee: Option<ActorId>,
    pub issue: Option<IssueId>,
    pub updated_since: Option<Time>,
    pub order: Order,
}

/// Lists issues, newest first. Empty `states` means every state.
pub fn list_issues(
    db: &Db,
    viewer: &Actor,
    filters: &CommonFilters,
    states: Vec<IssueState>,
    page: &PageRequest<i64>,
) -> Result<RecordPage<Issue>> {
    let filter = common_filter(viewer, "issues", filters).and_any("state", states);
    page.list(
        db,
        filter,
        Sort::by("number", Order::Desc, |issue: &Issue| issue.number),
    )
}

pub fn list_tasks(
    db: &Db,
    viewer: &Actor,
    query: &TaskQuery,
    page: &PageRequest<i64>,
) -> Result<RecordPage<Task>> {
    let plan = plan_query(db, viewer, query)?;
    let by_number = Sort::by("number", query.order, |task: &Task| task.number);
    if query.common.following == Some(false) && plan.from != BY_UPDATE {
        let ranges = readers::list_unfollowed_ranges(db, viewer.id)?;
        return page.list_in_ranges(
            db,
            &plan.filter,
            plan.from,
            &plan.searches,
            by_number,
            ranges,
        );
    }
    page.list_from(db, plan.filter, plan.from, &plan.searches, by_number)
}

/// Selects the rows of `table` that the viewer can see and that pass the filters.
fn common_filter(viewer: &Actor, table: &str, filters: &CommonFilters) -> Filter {
    let following = format!(
        "EXISTS (SELECT 1 FROM readers r
         WHERE r.actor = ?1 AND r.conversation = {table}.conversation AND r.following) = ?v"
    );
    // The priority index is partial. SQLite uses it only if the query repeats its condition.
    let priority = match filters.priority {
        Some(Priority::Normal) => "priority = ?v",
        _ => "priority = ?v AND priority != 'normal'",
    };
    let label = "labels != '[]' AND EXISTS (SELECT 1 FROM json_each(labels) WHERE value = ?v)";
    Filter::with_first(viewer.id)
        .and_with("org = ?v", viewer.org)
        .and(&visibility::project_visible(&format!("{table}.project")))
        .and_if("project = ?v", filters.project)
        .and_if("creator = ?v", filters.creator)
        .and_if(priority, filters.priority)
        .and_if(label, filters.label.clone())
        .and_if(&following, filters.following)
}

struct QueryPlan {
    filter: Filter,
    /// The `FROM` clause, which names the index.
    from: &'static str,
    /// One condition for each index search. With none, there is a single search.
    searches: Vec<String>,
}

/// Chooses the index and the searches to make in it, because SQLite has no statistics to choose by.
fn plan_query(db: &Db, viewer: &Actor, query: &TaskQuery) -> Result<QueryPlan> {
    let mut filter = common_filter(viewer, "tasks", &query.common)
        .and_if("assignee = ?v", query.assignee)
        .and_if("issue = ?v", query.issue)
        .and_if("updated_at >= ?v", query.updated_since);
    if query.issue.is_some() {
        let filter = filter.and_any("state", query.states.clone());
        return Ok(QueryPlan {
            filter,
            from: "tasks INDEXED BY tasks_by_issue",
            searches: Vec::new(),
        });
    }
    if let Some(since) = query.updated_since
        && have_few_changed(db, viewer.org, since)?
    {
        return Ok(QueryPlan {
            filter: filter.and_any("state", query.states.clone()),
            from: BY_UPDATE,
            searches: Vec::new(),
        });
    }
    if query.common.following == Some(true)
        && !readers::follows_more_than(db, viewer.id, MAX_FOLLOWED_LOOKUPS)?
    {
        let followed = "number IN (SELECT CAST(substr(c.name, 2) AS INTEGER) FROM readers r
             CROSS JOIN conversations c ON c.id = r.conversation
             WHERE r.actor = ?1 AND r.following)";
        let filter = filter.and(followed).and_any("state", query.states.clone());
        return Ok(QueryPlan {
            filter,
            from: "tasks",
            searches: Vec::new(),
        });
    }

    let states = filter.each(
        "state",
        if query.states.is_empty() {
            TaskState::ALL
        } else {
            &query.states
        },
    );
    if let Some(from) = most_selective_index(db, viewer.org, query)? {
        if from == BY_LABEL {
            filter = filter.and_if("label = ?v", query.common.label.clone());
        }
        return Ok(QueryPlan {
            filter,
            from,
            searches: states,
        });
    }
    if let Some(projects) = visibility::visible_projects_unless_all(db, viewer)?
        && projects.len() * states.len() <= MAX_SEARCHES
    {
        let mut searches = Vec::new();
        for project in filter.each("project", &projects) {
            searches.extend(states.iter().map(|state| format!("{project} AND {state}")));
        }
        return Ok(QueryPlan {
            filter,
            from: BY_PROJECT,
            searches,
        });
    }
    Ok(QueryPlan {
        filter,
        from: "tasks INDEXED BY tasks_by_state",
        searches: states,
    })
}

/// Whether so few tasks have changed that sorting them all is faster than scanning tasks in order.
fn have_few_changed(db: &Db, org: OrgId, since: Time) -> Result<bool> {
    db.value(
        "SELECT count(*) < ?3 FROM (SELECT 1 FROM tasks WHERE org = ?1 AND updated_at >= ?2 LIMIT ?3)",
        &[&org, &since, &MAX_COUNTED_ROWS],
    )
}

/// The `FROM` clause of the indexed filter that matches the fewest tasks.
fn most_selective_index(db: &Db, org: OrgId, query: &TaskQuery) -> Result<Option<&'static str>> {
    let in_states = || Filter::with_first(org).and_any("state", query.states.clone());
    let mut candidates = Vec::new();
    if let Some(label) = &query.common.label {
        candidates.push((
            BY_LABEL,
            in_states().and_with("org = ?1 AND label = ?v", label.clone()),
        ));
    }
    if let Some(assignee) = query.assignee {
        candidates.push((
            "tasks INDEXED BY tasks_by_assignee",
            in_states().and_with("assignee = ?v", assignee),
        ));
    }
    if let Some(priority) = query.common.priority
        && priority != Priority::Normal
    {
        let filter = in_states().and_with(
            "org = ?1 AND priority = ?v AND priority != 'normal'",
            priority,
        );
        candidates.push(("tasks INDEXED BY tasks_by_priority", filter));
    }
    if let Some(project) = query.common.project {
        candidates.push((BY_PROJECT, in_states().and_with("project = ?v", project)));
    }
    if let Some(creator) = query.common.creator {
        candidates.push((
            "tasks INDEXED BY tasks_by_creator",
            in_states().and_with("creator = ?v", creator),
        ));
    }
    if candidates.len() < 2 {
        return Ok(candidates.first().map(|(from, _)| *from));
    }

    let mut counts = Vec::new();
    for (from, filter) in candidates {
        let index = if from == BY_LABEL {
            "task_labels"
        } else {
            from
        };
        let clause = filter.clause();
        let sql = format!(
            "SELECT count(*) FROM (SELECT 1 FROM {index} {clause} LIMIT {MAX_COUNTED_ROWS})"
        );
        counts.push((db.value::<u32>(&sql, &filter.params())?, from));
    }
    Ok(counts
        .into_iter()
        .min_by_key(|(count, _)| *count)
        .map(|(_, from)| from))
}
