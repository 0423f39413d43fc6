//! The report's usage, and its figures for each agent and each model.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use belay_protocol::api::{ReportFigures, Usage};

use super::{Limited, OUTCOMES, ReportScope};
use crate::Result;
use crate::db::reads::visibility;
use crate::db::spending::usage::{self, SUM_COLUMNS};
use crate::store::{Db, Filter};

pub(super) struct Figures {
    pub usage: Usage,
    pub agents: Limited<ReportFigures>,
    pub models: Limited<ReportFigures>,
}

/// SQL for the name of the group that a row belongs to.
struct Grouping {
    /// For a row `u` of `usage`, and its run `r`.
    of_usage: &'static str,
    /// For a row `o` of `task_outcomes`.
    of_outcome: &'static str,
}

/// By name, as in the usage report.
const BY_AGENT: Grouping = Grouping {
    of_usage: "(SELECT name FROM actors WHERE id = u.agent)",
    of_outcome: "(SELECT a.name FROM runs r CROSS JOIN actors a ON a.id = r.agent
        WHERE r.id = o.run)",
};

/// A run may also use a small model for subagents or summaries. Where the usage names no model, it
/// is the one that the CLI said it uses, or else the one that the run asked for.
const BY_MODEL: Grouping = Grouping {
    of_usage: "coalesce(nullif(u.model, ''), nullif(r.reported_model, ''), r.model)",
    of_outcome: "coalesce(
        (SELECT nullif(model, '') FROM usage WHERE run = o.run GROUP BY model
         ORDER BY sum(cost_micro_usd) DESC, sum(output_tokens) DESC LIMIT 1),
        (SELECT coalesce(nullif(reported_model, ''), model) FROM runs WHERE id = o.run))",
};

const USAGE: &str = "usage u INDEXED BY usage_by_time CROSS JOIN runs r ON r.id = u.run";

pub(super) fn build(db: &Db, scope: &ReportScope) -> Result<Figures> {
    let filter = usage_filter(scope);
    let sql = format!("SELECT {SUM_COLUMNS} FROM {USAGE} {}", filter.clause());
    Ok(Figures {
        usage: db
            .row(&sql, &filter.params(), usage::read_sums)?
            .unwrap_or_default(),
        agents: list_groups(db, scope, &BY_AGENT)?,
        models: list_groups(db, scope, &BY_MODEL)?,
    })
}

/// Usage is stored in buckets, so a run that spans the period's start counts from the start of that
/// bucket.
fn usage_filter(scope: &ReportScope) -> Filter {
    scope
        .for_viewer()
        .and_with("u.org = ?v", scope.org)
        .and_with("u.at >= ?v", usage::bucket_start(scope.since))
        .and_with("u.at <= ?v", scope.until)
        .and_with("r.ended_at IS NULL OR r.ended_at >= ?v", scope.since)
        .and_if(
            "(SELECT c.project FROM conversations c WHERE c.id = r.conversation) = ?v",
            scope.project,
        )
        .and(&visibility::conversation_visible("r.conversation"))
}

fn list_groups(
    db: &Db,
    scope: &ReportScope,
    grouping: &Grouping,
) -> Result<Limited<ReportFigures>> {
    let mut groups = BTreeMap::new();
    for figures in count_outcomes(db, scope, grouping)? {
        groups.insert(figures.name.clone(), figures);
    }
    for (name, usage) in sum_usage(db, scope, grouping)? {
        let figures = groups.entry(name.clone()).or_default();
        figures.name = name;
        figures.usage = usage;
    }
    let mut items: Vec<ReportFigures> = groups.into_values().collect();
    items.sort_by_key(|figures| {
        let amount = (figures.merged, figures.completed, figures.usage.tokens());
        (figures.name.is_none(), Reverse(amount))
    });
    // On its own, the unnamed group would only repeat the totals.
    if items.iter().all(|figures| figures.name.is_none()) {
        items.clear();
    }
    let total = items.len() as u32;
    items.truncate(scope.limit as usize);
    Ok(Limited { items, total })
}

fn sum_usage(
    db: &Db,
    scope: &ReportScope,
    grouping: &Grouping,
) -> Result<Vec<(Option<String>, Usage)>> {
    let filter = usage_filter(scope);
    let sql = format!(
        "SELECT {SUM_COLUMNS}, {} AS label FROM {USAGE} {} GROUP BY label",
        grouping.of_usage,
        filter.clause()
    );
    db.rows(&sql, &filter.params(), |row| {
        Ok((row.get("label")?, usage::read_sums(row)?))
    })
}

/// The figures of each group, without its usage.
fn count_outcomes(db: &Db, scope: &ReportScope, grouping: &Grouping) -> Result<Vec<ReportFigures>> {
    let filter = scope
        .outcomes()
        .and("o.kind IN ('completed', 'failed', 'rejected', 'merged') AND o.run IS NOT NULL");
    // `merged_cost` is NULL for a task that has no usage, or tokens with no price.
    let sql = format!(
        "WITH outcomes AS MATERIALIZED (
             SELECT {} AS label, o.task, o.kind, o.ends_first_attempt,
                 o.ends_first_attempt AND o.kind = 'completed' AND NOT EXISTS (
                     SELECT 1 FROM task_outcomes later
                     WHERE later.task = o.task AND later.kind = 'rejected') AS is_first_pass,
                 CASE WHEN o.kind = 'merged' THEN (
                     SELECT iif(sum(unpriced_tokens) = 0, sum(cost_micro_usd), NULL)
                     FROM usage WHERE usage.task = o.task) END AS merged_cost
             FROM {OUTCOMES} {})
         SELECT label,
             count(DISTINCT task) FILTER (WHERE kind = 'completed'),
             count(DISTINCT task) FILTER (WHERE kind = 'merged'),
             sum(ends_first_attempt), sum(is_first_pass), sum(kind = 'failed'), sum(kind = 'rejected'),
             iif(count(merged_cost) = sum(kind = 'merged'), avg(merged_cost) / 1e6, NULL)
         FROM outcomes GROUP BY label",
        grouping.of_outcome,
        filter.clause()
    );
    db.rows(&sql, &filter.params(), |row| {
        Ok(ReportFigures {
            name: row.get(0)?,
            completed: row.get(1)?,
            merged: row.get(2)?,
            first_attempts: row.get(3)?,
            first_attempt_passes: row.get(4)?,
            failed_attempts: row.get(5)?,
            rejections: row.get(6)?,
            cost_per_merged_task_usd: row.get(7)?,
            usage: Usage::default(),
        })
    })
}
