//! Generates years of history in a minute, by copying the rows of one task that a real agent has
//! done.

use std::ops::Range;

use rusqlite::Connection;

pub const ENTRIES_PER_TASK: usize = 10;

/// SQL for the id of one kind of row that belongs to the task `n`. The ids increase with `n`, as
/// real ones do.
fn id(kind: u8) -> String {
    format!("unhex(format('%016x%016x', n, {kind}))")
}

/// Adds the tasks with these numbers, each with its thread, a message, an event, activity, an
/// outcome and search words. All of them last changed over a day ago.
pub fn add(database: &Connection, numbers: Range<usize>) {
    let task = &*id(1);
    let thread = &*id(2);
    let message = &*id(3);
    let pick_from = |table: &str| {
        let rows = format!("(SELECT id FROM {table} WHERE name != 'default' ORDER BY name)");
        let ids: String = database
            .query_row(
                &format!("SELECT group_concat(hex(id), '') FROM {rows}"),
                [],
                |row| row.get(0),
            )
            .unwrap();
        format!(
            "unhex(substr('{ids}', 1 + n % {} * 32, 32))",
            ids.len() / 32
        )
    };
    let agent = &*pick_from("agents");
    let project = &*pick_from("projects");
    let state = "CASE n % 200 WHEN 0 THEN 'open' WHEN 1 THEN 'canceled' ELSE 'verified' END";
    let title = "format('fix module%d of service%d', n % 997, n % 37)";
    let description = "format('it returns error%d to a client', n % 9973)";
    type Columns<'a> = &'a [(&'a str, &'a str)];
    let copies: [(&str, usize, Columns); 8] = [
        (
            "conversations",
            1,
            &[("id", thread), ("name", "'T' || n"), ("project", project)],
        ),
        (
            "tasks",
            1,
            &[
                ("id", task),
                ("number", "n"),
                ("conversation", thread),
                ("project", project),
                ("state", state),
                ("assignee", agent),
                ("title", title),
                ("description", description),
                ("priority", "iif(n % 20, 'normal', 'high')"),
                ("labels", "iif(n % 4, '[]', '[\"bug\"]')"),
                ("updated_at", "model.updated_at - 86400000 - n"),
            ],
        ),
        (
            "task_outcomes",
            1,
            &[
                ("id", "NULL"),
                ("task", task),
                ("at", "model.at - 86400000 - n"),
            ],
        ),
        (
            "readers",
            1,
            &[
                ("conversation", thread),
                ("actor", "(SELECT creator FROM tasks WHERE rowid = 1)"),
            ],
        ),
        ("messages", 1, &[("id", message), ("conversation", thread)]),
        (
            "events",
            1,
            &[
                ("id", "NULL"),
                ("at", "(SELECT at FROM events WHERE id = 1) + 60000 + n"),
                ("type", "'pm.task.created'"),
                ("scope", "'project'"),
                ("scope_id", project),
                ("project", project),
            ],
        ),
        (
            "search_documents",
            1,
            &[
                ("id", "1000 + n"),
                ("kind", "'task'"),
                ("subject", task),
                ("conversation", thread),
            ],
        ),
        (
            "activity",
            ENTRIES_PER_TASK,
            &[
                ("id", "NULL"),
                ("task", task),
                ("conversation", thread),
                ("agent", agent),
                ("project", project),
            ],
        ),
    ];
    let numbers_cte = format!(
        "WITH RECURSIVE numbers(n) AS (SELECT {} UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < {})",
        numbers.start, numbers.end
    );
    database
        .execute_batch("PRAGMA journal_mode = OFF; PRAGMA foreign_keys = OFF; PRAGMA cache_size = -200000; BEGIN")
        .unwrap();
    for (table, times, changed) in copies {
        let mut columns = database
            .prepare("SELECT name FROM pragma_table_info(?)")
            .unwrap();
        let value = |name: String| match changed.iter().find(|(column, _)| *column == name) {
            Some((_, value)) => (*value).to_owned(),
            None => format!("model.{name}"),
        };
        let values: Vec<_> = columns
            .query_map([table], |row| row.get(0))
            .unwrap()
            .map(|name| value(name.unwrap()))
            .collect();
        let sql = format!(
            "CREATE TEMP TABLE model AS SELECT m.* FROM (SELECT * FROM {table} NOT INDEXED LIMIT 1) m, json_each('{:?}');
             INSERT INTO {table} {numbers_cte} SELECT {} FROM numbers CROSS JOIN model; DROP TABLE model",
            vec![0; times],
            values.join(", ")
        );
        database
            .execute_batch(&sql)
            .unwrap_or_else(|error| panic!("copying {table}: {error}"));
    }
    // The index prefixes each word with its document's era, and with whether it is in the title,
    // the text or the tags.
    let marked = |text: &str, mark: &str| {
        format!("replace(' ' || {text}, ' ', ' ' || ((1000 + n) >> 15) || '{mark}')")
    };
    let tags = format!("'task ' || hex({thread}) || ' ' || hex({project})");
    let parts = [
        marked(&format!("'t' || n || ' ' || {title}"), "__"),
        marked(description, "_"),
        marked(&tags, "t"),
    ];
    let words = parts.join(" || ");
    let finish = format!(
        "INSERT INTO search_words (rowid, words) {numbers_cte} SELECT 1000 + n, {words} FROM numbers;
         UPDATE cursors SET position = (SELECT max(id) FROM events); COMMIT; PRAGMA journal_mode = WAL"
    );
    database.execute_batch(&finish).unwrap();
}
