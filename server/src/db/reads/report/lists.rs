//! The report's lists of tasks and of inbox items.

use belay_protocol::api::{ReportedItem, ReportedTask};
use belay_protocol::ids::{ConversationId, TaskId};
use belay_protocol::time::Time;

use super::{Limited, OUTCOMES, OUTSIDER, Reader, ReportScope};
use crate::Result;
use crate::db::identity::actors;
use crate::db::inbox::InboxItem;
use crate::db::projects;
use crate::db::reads::visibility;
use crate::db::repositories::changes;
use crate::db::spending::usage;
use crate::db::tasks::{self, Task};
use crate::store::{Db, Filter};

#[derive(Clone, Copy)]
pub(super) enum TaskList {
    Failed,
    Merged,
    Completed,
}

impl TaskList {
    fn condition(self) -> &'static str {
        match self {
            Self::Failed => {
                "o.kind IN ('failed', 'blocked') AND t.state NOT IN ('completed', 'verified')"
            }
            Self::Merged => "o.kind = 'merged'",
            Self::Completed => {
                "o.kind = 'completed' AND t.state IN ('completed', 'verified')
                 AND t.landing IS NOT 'merged'"
            }
        }
    }
}

pub(super) fn tasks(db: &Db, scope: &ReportScope, list: TaskList) -> Result<Limited<ReportedTask>> {
    let mut filter = scope.outcomes().and(list.condition());
    let limit = filter.bind(scope.limit);
    // With `max`, SQLite takes the other columns from the row that has the maximum.
    let sql = format!(
        "SELECT task, at, reason, count(*) OVER () FROM (
             SELECT o.task, o.at, o.reason, max(o.id) AS latest FROM {OUTCOMES} {} GROUP BY o.task)
         ORDER BY latest DESC LIMIT {limit}",
        filter.clause()
    );
    let rows: Vec<(TaskId, Time, Option<String>, u32)> =
        db.rows(&sql, &filter.params(), |row| row.try_into())?;
    let total = rows.first().map_or(0, |(_, _, _, total)| *total);
    let mut items = Vec::new();
    for (task, at, reason, _) in rows {
        items.push(ReportedTask {
            at,
            reason: reason.as_deref().map(plain_line),
            ..reported_task(db, db.get(task)?)?
        });
    }
    Ok(Limited { items, total })
}

/// Puts a reason on one line, without the code fences around a check's output.
fn plain_line(reason: &str) -> String {
    let is_fence = |word: &str| word.len() >= 3 && word.bytes().all(|byte| byte == b'`');
    let words = reason.split_whitespace();
    let words: Vec<_> = words.filter(|word| !is_fence(word)).collect();
    words.join(" ")
}

fn reported_task(db: &Db, task: Task) -> Result<ReportedTask> {
    let (diff, merge_commit) = match changes::find(db, task.id)? {
        Some(changes) => (changes.diff_size, changes.merge_commit),
        None => (None, None),
    };
    Ok(ReportedTask {
        key: task.key(),
        project: projects::name(db, task.project)?,
        state: task.state,
        landing: task.merge_state,
        assignee: actors::maybe_name(db, task.assignee)?,
        attempts: task.attempts,
        diff: diff.map(|size| size.0),
        usage: usage::total_for_task(db, task.id)?,
        merge_commit,
        reason: None,
        at: task.updated_at,
        title: task.title,
    })
}

pub(super) fn inbox_items(db: &Db, scope: &ReportScope) -> Result<Limited<ReportedItem>> {
    const IS_PUBLIC: &str = "NOT EXISTS (
        SELECT 1 FROM conversations c LEFT JOIN projects p ON p.id = c.project
        WHERE c.id = attention.conversation AND coalesce(p.private, c.private))";
    let in_inbox_of = |person| Filter::with_first(person).and(&visibility::inbox_item_visible());
    let filter = match scope.reader {
        Reader::Person(person) => in_inbox_of(person),
        Reader::Public {
            inbox_of: Some(person),
        } => in_inbox_of(person).and(IS_PUBLIC),
        Reader::Public { inbox_of: None } => Filter::with_first(OUTSIDER)
            .and("kind != 'mention'")
            .and(IS_PUBLIC),
    };
    let mut filter = filter.and_with("org = ?v", scope.org).and_if(
        "(SELECT c.project FROM conversations c WHERE c.id = attention.conversation) = ?v",
        scope.project,
    );
    let count_sql = format!("SELECT count(*) FROM attention {}", filter.clause());
    let total = db.value(&count_sql, &filter.params())?;

    let limit = filter.bind(scope.limit);
    let clause = format!("{} ORDER BY id LIMIT {limit}", filter.clause());
    let mut items = Vec::new();
    for item in db.all::<InboxItem>(&clause, &filter.params())? {
        let task = find_task_of_thread(db, scope, item.conversation)?;
        items.push(ReportedItem {
            id: item.id,
            kind: item.kind,
            summary: plain_line(&item.summary),
            task: task.map(|task| reported_task(db, task)).transpose()?,
            opened_at: item.opened_at,
        });
    }
    Ok(Limited { items, total })
}

fn find_task_of_thread(
    db: &Db,
    scope: &ReportScope,
    conversation: Option<ConversationId>,
) -> Result<Option<Task>> {
    let sql = "SELECT name FROM conversations WHERE id = ? AND kind = 'task'";
    match db.maybe_value::<String>(sql, &[&conversation])? {
        Some(key) => tasks::by_key(db, scope.org, &key),
        None => Ok(None),
    }
}
