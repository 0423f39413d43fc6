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
        Self { sql: "WHERE ?1 IS NOT NULL".to_owned(), params: vec![Box::new(first)] }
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

    /// Takes a value, and returns the mark that stands for it.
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
        let marks = Vec::from_iter(values.into_iter().map(|value| self.bind(value)));
        if marks.is_empty() { self } else { self.and(&format!("{column} IN ({})", marks.join(", "))) }
    }

    /// A condition for each distinct value: that `column` holds it.
    pub fn each(&mut self, column: &str, values: &[impl ToSql + Clone + PartialEq + 'static]) -> Vec<String> {
        let distinct = values.iter().enumerate().filter(|(at, value)| !values[..*at].contains(value));
        distinct.map(|(_, value)| format!("{column} = {}", self.bind(value.clone()))).collect()
    }

    /// The `SELECT` of the records that pass, from their table or a join with it. If there are `alternatives`, one of
    /// them must hold too. Each gets a search of its own for an `ORDER BY` to merge, because with `IN (…)` SQLite would
    /// rather read every row than sort.
    pub fn select<R: Record>(&self, from: &str, alternatives: &[String]) -> String {
        let common = format!("SELECT {} FROM {from} {}", R::COLUMNS, self.sql);
        let each = Vec::from_iter(alternatives.iter().map(|condition| format!("{common} AND {condition}")));
        if each.is_empty() { common } else { each.join(" UNION ALL ") }
    }

    /// A filter for just the first `count` records that pass this one, by the number `key`, and that lie in one of
    /// `projects` or in none. Each project gets a search of its own, so the rows of other projects cost nothing.
    pub fn first_in<R: Record>(
        &self,
        db: &Db,
        projects: &[ProjectId],
        (key, order): (&str, Order),
        count: usize,
    ) -> Result<Self> {
        let (table, clause) = (R::TABLE, &self.sql);
        let sql = format!(
            "SELECT {key}, rowid FROM {table} {clause} AND project IS ? ORDER BY {key} {order}, rowid {order} LIMIT {count}"
        );
        let mut found: Vec<(i64, i64)> = Vec::new();
        for project in projects.iter().map(Some).chain([None]) {
            found.extend(
                db.rows::<(i64, i64)>(&sql, &[&self.params()[..], &[&project]].concat(), |row| row.try_into())?,
            );
        }
        found.sort_by(|one, other| if order == Order::Asc { one.cmp(other) } else { other.cmp(one) });
        let rowids = Vec::from_iter(found.into_iter().take(count).map(|(_, rowid)| rowid));
        Ok(Self::with_first(Json(rowids)).and("rowid IN (SELECT value FROM json_each(?1))"))
    }

    pub fn clause(&self) -> &str {
        &self.sql
    }

    pub fn params(&self) -> Vec<&dyn ToSql> {
        self.params.iter().map(|param| &**param).collect()
    }
}
