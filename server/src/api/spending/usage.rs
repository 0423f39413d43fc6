//! Usage, added up across runs. Totals hold everything; a name shows only to those who may see the thing.

use std::cmp::Reverse;
use std::time::Duration;

use belay_protocol::api::{self, UsageFilter, UsageGroup, UsageGrouping, UsageInterval, UsagePoint, UsageReport};
use belay_protocol::errors::Code;
use belay_protocol::limits::{PAGE_DEFAULT, PAGE_MAX};
use belay_protocol::time::Time;

use crate::api::core::registry::Registry;
use crate::db::reads::visibility;
use crate::db::spending::usage::{self, SUMS};
use crate::services::authz::caller::Caller;
use crate::services::{resolve, validate};
use crate::store::{Db, Filter, Json};
use crate::{Error, Result};

const DEFAULT_SPAN: Duration = Duration::from_secs(30 * 24 * 60 * 60);
const MOST_STEPS: i64 = 1000;
const HOUR_MILLIS: i64 = 3_600_000;
const LARGEST_OFFSET_MINUTES: i32 = 14 * 60;

pub fn register(registry: &mut Registry) {
    registry.query::<api::GetUsage>(report);
}

fn report(db: &Db, caller: &Caller, input: UsageFilter) -> Result<UsageReport> {
    let to = input.to.unwrap_or_else(Time::now);
    let from = input.from.unwrap_or(to - DEFAULT_SPAN);
    if from > to {
        return Err(Error::invalid_input("`from` is after `to`."));
    }
    let limit = validate::within("limit", input.limit.unwrap_or(PAGE_DEFAULT), PAGE_MAX)?;
    let filter = Filter::with_first(caller.id())
        .and_with("u.org = ?v", caller.org())
        .and_with("u.at >= ?v", usage::slot_of(from))
        .and_with("u.at < ?v", to)
        .and_if("u.agent = ?v", input.agent.map(|it| resolve::agent(db, caller, &it)).transpose()?.map(|it| it.id))
        .and_if("u.task = ?v", input.task.map(|it| resolve::task(db, caller, &it)).transpose()?.map(|it| it.id))
        .and_if(
            "c.project = ?v",
            input.project.map(|it| resolve::project(db, caller, &it)).transpose()?.map(|it| it.id),
        );
    let rows = format!(
        "(SELECT u.*, {} AS name FROM usage u JOIN runs r ON r.id = u.run JOIN conversations c ON c.id = r.conversation {})",
        name_by(input.by.unwrap_or(UsageGrouping::Agent)),
        filter.clause()
    );
    let mut params = filter.params();

    let total = db.row(&format!("SELECT {SUMS} FROM {rows}"), &params, usage::read_sums)?.unwrap_or_default();
    let largest = format!(
        "SELECT name FROM {rows} WHERE name IS NOT NULL GROUP BY name
         ORDER BY sum(input_tokens + output_tokens + cache_read_tokens + cache_write_tokens) DESC, name LIMIT {limit}"
    );
    let named = Json(db.values::<String>(&largest, &params)?);
    params.push(&named);
    let label = format!("iif(name IN (SELECT value FROM json_each(?{})), name, NULL) AS label", params.len());

    let mut groups = db.rows(&format!("SELECT {SUMS}, {label} FROM {rows} GROUP BY label"), &params, |row| {
        Ok(UsageGroup { name: row.get("label")?, usage: usage::read_sums(row)? })
    })?;
    groups.sort_by_key(|group| (group.name.is_none(), Reverse(group.usage.tokens())));

    let mut series = Vec::new();
    if let Some(interval) = input.interval {
        let step = step_of(interval, from, to, input.utc_offset_minutes.unwrap_or(0))?;
        let sql =
            format!("SELECT {SUMS}, {label}, {step} AS step FROM {rows} GROUP BY step, label ORDER BY step, label");
        series = db.rows(&sql, &params, |row| {
            Ok(UsagePoint { at: row.get("step")?, name: row.get("label")?, usage: usage::read_sums(row)? })
        })?;
    }
    Ok(UsageReport { from, to, total, groups, series })
}

/// SQL for the name of a row's group.
fn name_by(grouping: UsageGrouping) -> String {
    let if_seen = |name: &str| format!("iif({}, {name}, NULL)", visibility::conversation_visible("c.id"));
    match grouping {
        UsageGrouping::Agent => "(SELECT name FROM actors WHERE id = u.agent)".to_owned(),
        UsageGrouping::Model => "nullif(u.model, '')".to_owned(),
        UsageGrouping::Project => if_seen("(SELECT name FROM projects WHERE id = c.project)"),
        UsageGrouping::Task => if_seen("r.task_key"),
        UsageGrouping::Run => if_seen(
            "lower(format('%s-%s-%s-%s-%s', hex(substr(r.id, 1, 4)), hex(substr(r.id, 5, 2)), hex(substr(r.id, 7, 2)),
             hex(substr(r.id, 9, 2)), hex(substr(r.id, 11))))",
        ),
    }
}

/// SQL for the start of a row's step.
fn step_of(interval: UsageInterval, from: Time, to: Time, offset_minutes: i32) -> Result<String> {
    let length = if interval == UsageInterval::Day { 24 * HOUR_MILLIS } else { HOUR_MILLIS };
    if (to.millis() - from.millis()) / length > MOST_STEPS {
        return Err(Error::new(
            Code::LimitExceeded,
            format!("A series is at most {MOST_STEPS} steps. Ask for less time."),
        ));
    }
    if !(-LARGEST_OFFSET_MINUTES..=LARGEST_OFFSET_MINUTES).contains(&offset_minutes) {
        let detail = format!("`utc_offset_minutes` must be within {LARGEST_OFFSET_MINUTES} of 0.");
        return Err(Error::invalid_input(detail));
    }
    Ok(format!("at - (at + {}) % {length}", i64::from(offset_minutes) * 60_000))
}
