//! A `WHERE` clause built from optional conditions. Values are always bound, never written into the SQL.

use std::fmt::Write;

use belay_protocol::api::Order;
use belay_protocol::ids::ProjectId;
use rusqlite::ToSql;

use super::{Db, Json, Record};
use crate::Result;

pub struct Filter {
    sql: String,
    params: Vec<Box<dyn ToSql>>,
}

impl Filter {
    /// Starts with a value that any condition can name as `?1`, such as the viewer.
    pub fn with_first(first: impl ToSql + 'static) -> Self {
        Self {
            sql: "WHERE ?1 IS NOT NULL".to_owned(),
            params: vec![Box::new(first)],
        }
    }

    pub fn and(mut self, condition: &str) -> Self {
        let _ = write!(self.sql, " AND ({condition})");
        self
    }

    /// Adds a condition in which each `?v` stands for `value`.
    pub fn and_with(mut self, condition: &str, value: impl ToSql + 'static) -> Self {
        let numbered = condition.replace("?v", &self.bind(value));
        self.and(&numbered)
    }

    /// Takes a value, and returns its placeholder.
    pub fn bind(&mut self, value: impl ToSql + 'static) -> String {
        self.params.push(Box::new(value));
        format!("?{}", self.params.len())
    }

    pub fn and_if(self, condition: &str, value: Option<impl ToSql + 'static>) -> Self {
        match value {
            Some(value) => self.and_with(condition, value),
            None => self,
        }
    }

    /// Adds `column IN (…)`, unless there are no values.
    pub fn and_any(mut self, column: &str, values: Vec<impl ToSql + 'static>) -> Self {
        let placeholders: Vec<_> = values.into_iter().map(|value| self.bind(value)).collect();
        if placeholders.is_empty() {
            self
        } else {
            self.and(&format!("{column} IN ({})", placeholders.join(", ")))
        }
    }

    /// A condition for each distinct value: that `column` holds it.
    pub fn each(
        &mut self,
        column: &str,
        values: &[impl ToSql + Clone + PartialEq + 'static],
    ) -> Vec<String> {
        let distinct = values
            .iter()
            .enumerate()
            .filter(|(index, value)| !values[..*index].contains(value));
        distinct
            .map(|(_, value)| format!("{column} = {}", self.bind(value.clone())))
            .collect()
    }

    /// Builds the `SELECT` of the matching records. `from` is their table, or a join with it. If there
    /// are `alternatives`, one of them must hold too. Each becomes its own index search, which an
    /// `ORDER BY` merges, because with `IN (…)` SQLite would scan every row to avoid a sort.
    pub fn select<R: Record>(&self, from: &str, alternatives: &[String]) -> String {
        let common = format!("SELECT {} FROM {from} {}", R::COLUMNS, self.sql);
        let selects: Vec<_> = alternatives
            .iter()
            .map(|condition| format!("{common} AND {condition}"))
            .collect();
        if selects.is_empty() {
            common
        } else {
            selects.join(" UNION ALL ")
        }
    }

    /// Returns a filter for the first `count` matching records, ordered by the numeric column `key`,
    /// that are in one of `projects` or in no project. Each project gets its own index search, so the
    /// rows of other projects cost nothing. `from` and `alternatives` are as for [`Self::select`].
    pub fn first_in(
        &self,
        db: &Db,
        (from, alternatives): (&str, &[String]),
        projects: &[ProjectId],
        (key, order): (&str, Order),
        count: usize,
    ) -> Result<Self> {
        let clause = &self.sql;
        let params = self.params();
        let project_param = params.len() + 1;
        let mut conditions: Vec<_> = alternatives.iter().map(String::as_str).collect();
        if conditions.is_empty() {
            conditions.push("TRUE");
        }
        let mut found: Vec<(i64, i64)> = Vec::new();
        for condition in conditions {
            let sql = format!(
                "SELECT {key}, rowid FROM {from} {clause} AND {condition} AND project IS ?{project_param}
                 ORDER BY {key} {order}, rowid {order} LIMIT {count}"
            );
            for project in projects.iter().map(Some).chain([None]) {
                // A search stops at the first row that cannot be among the first `count`.
                let last = found.get(count - 1).copied();
                let is_wanted = |row: &(i64, i64)| {
                    last.is_none_or(|last| (*row < last) == (order == Order::Asc))
                };
                let search_params = [&params[..], &[&project]].concat();
                found.extend(db.rows_while(
                    &sql,
                    &search_params,
                    |row| row.try_into(),
                    is_wanted,
                )?);
                found.sort_unstable();
                if order == Order::Desc {
                    found.reverse();
                }
                found.truncate(count);
            }
        }
        let rowids: Vec<_> = found.into_iter().map(|(_, rowid)| rowid).collect();
        Ok(Self::with_first(Json(rowids)).and("rowid IN (SELECT value FROM json_each(?1))"))
    }

    pub fn clause(&self) -> &str {
        &self.sql
    }

    pub fn params(&self) -> Vec<&dyn ToSql> {
        self.params.iter().map(|param| &**param).collect()
    }
}
