//! The usage report. Totals include all runs, but a project, task or run is named only to callers
//! who can see it.

use std::time::Duration;

use belay_protocol::api::{self, UsageFilter, UsageGrouping, UsageInterval, UsageReport};
use belay_protocol::errors::Code;
use belay_protocol::limits::{DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE};
use belay_protocol::time::Time;

use crate::api::core::registry::Registry;
use crate::db::reads::usage_report::{self, SeriesStep, UsageQuery};
use crate::services::authz::caller::Caller;
use crate::services::{resolve, validate};
use crate::store::Db;
use crate::{Error, Result};

const DEFAULT_SPAN: Duration = Duration::from_secs(30 * 24 * 60 * 60);
const MAX_STEPS: i64 = 1000;
const HOUR_MILLIS: i64 = 3_600_000;
const MAX_OFFSET_MINUTES: i32 = 14 * 60;

pub fn register(registry: &mut Registry) {
    registry.query::<api::GetUsage>(report);
}

fn report(db: &Db, caller: &Caller, input: UsageFilter) -> Result<UsageReport> {
    let to = input.to.unwrap_or_else(Time::now);
    let from = input.from.unwrap_or(to - DEFAULT_SPAN);
    if from > to {
        return Err(Error::invalid_input("`from` is after `to`."));
    }
    let limit = validate::in_range(
        "limit",
        input.limit.unwrap_or(DEFAULT_PAGE_SIZE),
        MAX_PAGE_SIZE,
    )?;
    let agent = input
        .agent
        .map(|name| resolve::agent(db, caller, &name))
        .transpose()?;
    let task = input
        .task
        .map(|key| resolve::task(db, caller, &key))
        .transpose()?;
    let project = input
        .project
        .map(|name| resolve::project(db, caller, &name))
        .transpose()?;
    let offset_minutes = input.utc_offset_minutes.unwrap_or(0);
    let step = input
        .interval
        .map(|interval| series_step(interval, from, to, offset_minutes))
        .transpose()?;
    let query = UsageQuery {
        org: caller.org(),
        viewer: caller.id(),
        from,
        to,
        agent: agent.map(|agent| agent.id),
        task: task.map(|task| task.id),
        project: project.map(|project| project.id),
        grouping: input.by.unwrap_or(UsageGrouping::Agent),
        max_groups: limit,
        step,
    };
    usage_report::build(db, &query)
}

fn series_step(
    interval: UsageInterval,
    from: Time,
    to: Time,
    offset_minutes: i32,
) -> Result<SeriesStep> {
    let length_millis = if interval == UsageInterval::Day {
        24 * HOUR_MILLIS
    } else {
        HOUR_MILLIS
    };
    if (to.millis() - from.millis()) / length_millis > MAX_STEPS {
        return Err(Error::new(
            Code::LimitExceeded,
            format!("A series can have at most {MAX_STEPS} steps. Choose a shorter time range."),
        ));
    }
    if !(-MAX_OFFSET_MINUTES..=MAX_OFFSET_MINUTES).contains(&offset_minutes) {
        let detail = format!("`utc_offset_minutes` must be within {MAX_OFFSET_MINUTES} of 0.");
        return Err(Error::invalid_input(detail));
    }
    Ok(SeriesStep {
        length_millis,
        utc_offset_millis: i64::from(offset_minutes) * 60_000,
    })
}
