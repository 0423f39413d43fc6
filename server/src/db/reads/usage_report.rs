//! Sums usage across runs, by group and over time.

use std::cmp::Reverse;

use belay_protocol::api::{UsageGroup, UsageGrouping, UsagePoint, UsageReport};
use belay_protocol::ids::{ActorId, OrgId, ProjectId, TaskId};
use belay_protocol::time::Time;

use crate::Result;
use crate::db::reads::visibility;
use crate::db::spending::usage::{self, SUM_COLUMNS};
use crate::store::{Db, Filter, Json};

pub struct UsageQuery {
    pub org: OrgId,
    /// Groups that this actor cannot see are counted without a name.
    pub viewer: ActorId,
    pub from: Time,
    pub to: Time,
    pub agent: Option<ActorId>,
    pub task: Option<TaskId>,
    pub project: Option<ProjectId>,
    pub grouping: UsageGrouping,
    /// How many of the largest groups are named. The rest are summed in one unnamed group.
    pub max_groups: u32,
    /// `None` for a report without a time series.
    pub step: Option<SeriesStep>,
}

#[derive(Clone, Copy)]
pub struct SeriesStep {
    pub length_millis: i64,
    pub utc_offset_millis: i64,
}

pub fn build(db: &Db, query: &UsageQuery) -> Result<UsageReport> {
    let filter = Filter::with_first(query.viewer)
        .and_with("u.org = ?v", query.org)
        .and_with("u.at >= ?v", usage::bucket_start(query.from))
        .and_with("u.at < ?v", query.to)
        .and_if("u.agent = ?v", query.agent)
        .and_if("u.task = ?v", query.task)
        .and_if("c.project = ?v", query.project);
    let rows = format!(
        "(SELECT u.*, {} AS name FROM usage u JOIN runs r ON r.id = u.run
          JOIN conversations c ON c.id = r.conversation {})",
        group_name_sql(query.grouping),
        filter.clause()
    );
    let mut params = filter.params();

    let total_sql = format!("SELECT {SUM_COLUMNS} FROM {rows}");
    let total = db
        .row(&total_sql, &params, usage::read_sums)?
        .unwrap_or_default();

    let largest_sql = format!(
        "SELECT name FROM {rows} WHERE name IS NOT NULL GROUP BY name
         ORDER BY sum(input_tokens + output_tokens + cache_read_tokens + cache_write_tokens) DESC,
         name LIMIT {}",
        query.max_groups
    );
    let largest_names = Json(db.values::<String>(&largest_sql, &params)?);
    params.push(&largest_names);
    let label = format!(
        "iif(name IN (SELECT value FROM json_each(?{})), name, NULL) AS label",
        params.len()
    );

    let groups_sql = format!("SELECT {SUM_COLUMNS}, {label} FROM {rows} GROUP BY label");
    let mut groups = db.rows(&groups_sql, &params, |row| {
        Ok(UsageGroup {
            name: row.get("label")?,
            usage: usage::read_sums(row)?,
        })
    })?;
    groups.sort_by_key(|group| (group.name.is_none(), Reverse(group.usage.tokens())));

    let mut series = Vec::new();
    if let Some(SeriesStep {
        length_millis,
        utc_offset_millis,
    }) = query.step
    {
        let series_sql = format!(
            "SELECT {SUM_COLUMNS}, {label}, at - (at + {utc_offset_millis}) % {length_millis} AS step
             FROM {rows} GROUP BY step, label ORDER BY step, label"
        );
        series = db.rows(&series_sql, &params, |row| {
            Ok(UsagePoint {
                at: row.get("step")?,
                name: row.get("label")?,
                usage: usage::read_sums(row)?,
            })
        })?;
    }
    Ok(UsageReport {
        from: query.from,
        to: query.to,
        total,
        groups,
        series,
    })
}

/// SQL for the name of a row's group.
fn group_name_sql(grouping: UsageGrouping) -> String {
    let if_visible = |name: &str| {
        format!(
            "iif({}, {name}, NULL)",
            visibility::conversation_visible("c.id")
        )
    };
    match grouping {
        UsageGrouping::Agent => "(SELECT name FROM actors WHERE id = u.agent)".to_owned(),
        UsageGrouping::Model => "nullif(u.model, '')".to_owned(),
        UsageGrouping::Project => if_visible("(SELECT name FROM projects WHERE id = c.project)"),
        UsageGrouping::Task => if_visible("r.task_key"),
        UsageGrouping::Run => if_visible(
            "lower(format('%s-%s-%s-%s-%s', hex(substr(r.id, 1, 4)), hex(substr(r.id, 5, 2)),
             hex(substr(r.id, 7, 2)), hex(substr(r.id, 9, 2)), hex(substr(r.id, 11))))",
        ),
    }
}
