//! Tokens and cost, added up per run, model and quarter of an hour.

use belay_protocol::api::Usage;
use belay_protocol::ids::{ActorId, OrgId, TaskId};
use belay_protocol::time::Time;
use belay_protocol::worker as wire;
use rusqlite::{Row, ToSql};

use crate::Result;
use crate::db::activity::Source;
use crate::store::{Db, Tx};

/// Every time zone's days and hours begin on a quarter of an hour.
const SLOT_MILLIS: i64 = 15 * 60 * 1000;

/// The columns that [`read_sums`] reads.
pub const SUMS: &str = "coalesce(sum(input_tokens), 0), coalesce(sum(output_tokens), 0),
    coalesce(sum(cache_read_tokens), 0), coalesce(sum(cache_write_tokens), 0), total(cost_micro_usd) / 1e6,
    coalesce(max(partial), FALSE)";

pub fn slot_of(time: Time) -> Time {
    Time::from_millis(time.millis() - time.millis() % SLOT_MILLIS)
}

pub fn add(tx: &Tx, org: OrgId, source: &Source, used: &wire::Usage) -> Result<()> {
    const AMOUNTS: &str = "input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cost_micro_usd, partial";
    const OR_ADD: &str = "ON CONFLICT DO UPDATE SET input_tokens = input_tokens + ?1,
        output_tokens = output_tokens + ?2, cache_read_tokens = cache_read_tokens + ?3,
        cache_write_tokens = cache_write_tokens + ?4, cost_micro_usd = cost_micro_usd + ?5, partial = partial OR ?6";
    let of_agent: [&dyn ToSql; 7] = [
        &used.input_tokens,
        &used.output_tokens,
        &used.cache_read_tokens,
        &used.cache_write_tokens,
        &used.cost_micro_usd,
        &used.partial,
        &source.agent,
    ];
    tx.execute(
        &format!("INSERT INTO agent_usage ({AMOUNTS}, agent) VALUES (?, ?, ?, ?, ?, ?, ?) {OR_ADD}"),
        &of_agent,
    )?;
    let sql = format!(
        "INSERT INTO usage ({AMOUNTS}, agent, run, model, org, task, at)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) {OR_ADD}"
    );
    let place: [&dyn ToSql; 5] = [&source.run, &used.model, &org, &source.task, &slot_of(tx.now)];
    tx.execute(&sql, &[&of_agent[..], &place].concat()).map(drop)
}

pub fn of_task(db: &Db, task: TaskId) -> Result<Usage> {
    total(db, "usage WHERE task = ?", &task)
}

pub fn of_agent(db: &Db, agent: ActorId) -> Result<Usage> {
    total(db, "agent_usage WHERE agent = ?", &agent)
}

fn total(db: &Db, rows: &str, id: &dyn ToSql) -> Result<Usage> {
    Ok(db.row(&format!("SELECT {SUMS} FROM {rows}"), &[id], read_sums)?.unwrap_or_default())
}

pub fn read_sums(row: &Row) -> rusqlite::Result<Usage> {
    Ok(Usage {
        input_tokens: row.get(0)?,
        output_tokens: row.get(1)?,
        cache_read_tokens: row.get(2)?,
        cache_write_tokens: row.get(3)?,
        cost_usd: row.get(4)?,
        partial: row.get(5)?,
    })
}

/// Of every kind together.
pub fn tokens(used: &wire::Usage) -> i64 {
    let kinds = [used.input_tokens, used.output_tokens, used.cache_read_tokens, used.cache_write_tokens];
    kinds.into_iter().fold(0, i64::saturating_add)
}
