//! The files that a task changed and the commands that it ran, which search finds the task by.

use std::time::Duration;

use belay_protocol::ids::TaskId;
use belay_protocol::limits::truncate;
use belay_protocol::string_enum;

use crate::Result;
use crate::db::timers::{self, Timer};
use crate::store::{Db, Json, Tx};

/// Of each kind. Together with [`MAX_ENTRY_BYTES`], this bounds the time to index one task.
const MAX_ENTRIES: u32 = 500;
const MAX_ENTRY_BYTES: usize = 400;
/// Indexing rewrites all of a task's words, so a running task's new entries are collected this long.
const INDEX_DELAY: Duration = Duration::from_secs(15);

string_enum! {
    HistoryKind {
        File = "file",
        Command = "command",
    }
}

/// Adds the file or the command of a tool call, if it has one. Every adapter uses these names.
pub fn add_tool_call(tx: &Tx, task: TaskId, tool: &str, argument: &str) -> Result<()> {
    match tool {
        "Bash" | "Shell" => add(tx, task, HistoryKind::Command, &[argument]),
        "Edit" | "Write" => add(tx, task, HistoryKind::File, &[argument]),
        _ => Ok(()),
    }
}

/// Adds those of `texts` that are new, as far as there is room.
pub fn add(tx: &Tx, task: TaskId, kind: HistoryKind, texts: &[impl AsRef<str>]) -> Result<()> {
    let texts: Vec<_> = texts
        .iter()
        .map(|text| truncate(text.as_ref().trim(), MAX_ENTRY_BYTES))
        .collect();
    let added = tx.execute(
        "INSERT OR IGNORE INTO task_history SELECT ?1, ?2, value FROM json_each(?3)
         WHERE NOT EXISTS (SELECT 1 FROM task_history WHERE task = ?1 AND kind = ?2 AND text = value)
         LIMIT max(0, ?4 - (SELECT count(*) FROM task_history WHERE task = ?1 AND kind = ?2))",
        &[&task, &kind, &Json(texts), &MAX_ENTRIES],
    )?;
    if added == 0 {
        return Ok(());
    }
    let sql = "INSERT OR IGNORE INTO unindexed_task_history VALUES (?)";
    tx.execute(sql, &[&task])?;
    timers::set_once(tx, Timer::IndexHistory, tx.now + INDEX_DELAY)
}

/// The files, and then the commands.
pub fn list(db: &Db, task: TaskId) -> Result<Vec<String>> {
    let sql = "SELECT text FROM task_history WHERE task = ? ORDER BY kind DESC, text DESC";
    db.values(sql, &[&task])
}

pub fn is_unindexed(db: &Db, task: TaskId) -> Result<bool> {
    let sql = "SELECT EXISTS (SELECT 1 FROM unindexed_task_history WHERE task = ?)";
    db.value(sql, &[&task])
}

/// The newest task whose history is not fully indexed.
pub fn next_unindexed(db: &Db) -> Result<Option<TaskId>> {
    db.value("SELECT max(task) FROM unindexed_task_history", &[])
}

pub fn mark_indexed(tx: &Tx, task: TaskId) -> Result<()> {
    let sql = "DELETE FROM unindexed_task_history WHERE task = ?";
    tx.execute(sql, &[&task])?;
    Ok(())
}
