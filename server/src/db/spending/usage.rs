//! Token counts and cost, summed per run, model and 15-minute bucket.

use belay_protocol::api::Usage;
use belay_protocol::ids::{ActorId, OrgId, TaskId};
use belay_protocol::time::Time;
use belay_protocol::worker as wire;
use rusqlite::{Row, ToSql};

use crate::Result;
use crate::db::activity::Source;
use crate::store::{Db, Tx};

/// Every time zone's days and hours begin on a quarter of an hour.
const BUCKET_MILLIS: i64 = 15 * 60 * 1000;

/// The columns that [`read_sums`] reads.
pub const SUM_COLUMNS: &str = "coalesce(sum(input_tokens), 0), coalesce(sum(output_tokens), 0),
    coalesce(sum(cache_read_tokens), 0), coalesce(sum(cache_write_tokens), 0), total(cost_micro_usd) / 1e6,
    coalesce(max(partial), FALSE), coalesce(sum(unpriced_tokens), 0)";

pub fn bucket_start(time: Time) -> Time {
    Time::from_millis(time.millis() - time.millis() % BUCKET_MILLIS)
}

pub fn add(tx: &Tx, org: OrgId, source: &Source, usage: &wire::Usage) -> Result<()> {
    const AMOUNTS: &str = "input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cost_micro_usd, partial";
    const ADD_ON_CONFLICT: &str = "ON CONFLICT DO UPDATE SET input_tokens = input_tokens + ?1,
        output_tokens = output_tokens + ?2, cache_read_tokens = cache_read_tokens + ?3,
        cache_write_tokens = cache_write_tokens + ?4, cost_micro_usd = cost_micro_usd + ?5, partial = partial OR ?6";
    let agent_params: [&dyn ToSql; 7] = [
        &usage.input_tokens,
        &usage.output_tokens,
        &usage.cache_read_tokens,
        &usage.cache_write_tokens,
        &usage.cost_micro_usd,
        &usage.partial,
        &source.agent,
    ];
    tx.execute(
        &format!("INSERT INTO agent_usage ({AMOUNTS}, agent) VALUES (?, ?, ?, ?, ?, ?, ?) {ADD_ON_CONFLICT}"),
        &agent_params,
    )?;
    let sql = format!(
        "INSERT INTO usage ({AMOUNTS}, agent, run, model, org, task, at)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) {ADD_ON_CONFLICT}"
    );
    let run_params: [&dyn ToSql; 5] = [
        &source.run,
        &usage.model,
        &org,
        &source.task,
        &bucket_start(tx.now),
    ];
    tx.execute(&sql, &[&agent_params[..], &run_params].concat())?;
    update_unpriced_tokens(tx, source)
}

/// A CLI can report a turn's cost long after its tokens. So all of a run's tokens are unpriced
/// until it reports a cost, and none after that.
fn update_unpriced_tokens(tx: &Tx, source: &Source) -> Result<()> {
    const UNPRICED: &str =
        "iif(EXISTS (SELECT 1 FROM usage WHERE run = ?1 AND cost_micro_usd > 0), 0,
        input_tokens + output_tokens + cache_read_tokens + cache_write_tokens)";
    let change: Option<i64> = tx.row(
        &format!("SELECT sum({UNPRICED} - unpriced_tokens) FROM usage WHERE run = ?1"),
        &[&source.run],
        |row| row.get(0),
    )?;
    if let Some(change) = change.filter(|change| *change != 0) {
        tx.execute(
            &format!("UPDATE usage SET unpriced_tokens = {UNPRICED} WHERE run = ?1"),
            &[&source.run],
        )?;
        tx.execute(
            "UPDATE agent_usage SET unpriced_tokens = unpriced_tokens + ? WHERE agent = ?",
            &[&change, &source.agent],
        )?;
    }
    Ok(())
}

/// Whether the agent's last run that ended with usage reported no cost.
pub fn was_last_run_unpriced(db: &Db, agent: ActorId) -> Result<bool> {
    let unpriced: Option<bool> = db.row(
        "SELECT u.unpriced_tokens > 0 FROM usage u CROSS JOIN runs r ON r.id = u.run
         WHERE u.agent = ? AND r.state = 'ended' ORDER BY u.run DESC LIMIT 1",
        &[&agent],
        |row| row.get(0),
    )?;
    Ok(unpriced.unwrap_or(false))
}

pub fn total_for_task(db: &Db, task: TaskId) -> Result<Usage> {
    sum_rows(db, "usage WHERE task = ?", &task)
}

pub fn total_for_agent(db: &Db, agent: ActorId) -> Result<Usage> {
    sum_rows(db, "agent_usage WHERE agent = ?", &agent)
}

fn sum_rows(db: &Db, rows: &str, id: &dyn ToSql) -> Result<Usage> {
    Ok(db
        .row(
            &format!("SELECT {SUM_COLUMNS} FROM {rows}"),
            &[id],
            read_sums,
        )?
        .unwrap_or_default())
}

pub fn read_sums(row: &Row) -> rusqlite::Result<Usage> {
    Ok(Usage {
        input_tokens: row.get(0)?,
        output_tokens: row.get(1)?,
        cache_read_tokens: row.get(2)?,
        cache_write_tokens: row.get(3)?,
        cost_usd: row.get(4)?,
        partial: row.get(5)?,
        unpriced_tokens: row.get(6)?,
    })
}

/// The sum of input, output and cache tokens.
pub fn tokens(usage: &wire::Usage) -> i64 {
    let counts = [
        usage.input_tokens,
        usage.output_tokens,
        usage.cache_read_tokens,
        usage.cache_write_tokens,
    ];
    counts.into_iter().fold(0, i64::saturating_add)
}
