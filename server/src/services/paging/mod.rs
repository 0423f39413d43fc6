//! Cursor paging. A cursor is the sort key of the last row given, so rows that come or go meanwhile shift nothing.

pub mod cursor;

use std::fmt::Display;
use std::str::FromStr;

use belay_protocol::api::{Order, Page};
use belay_protocol::errors::Code;
use belay_protocol::ids::ProjectId;
use belay_protocol::limits::{PAGE_BYTES, PAGE_DEFAULT, PAGE_MAX};
use rusqlite::ToSql;

use crate::Result;
use crate::services::validate;
use crate::store::{Db, Filter, Record};

/// A column to sort by, and how to read it from a record.
pub struct Sort<R, K> {
    column: &'static str,
    order: Order,
    key: fn(&R) -> K,
}

pub fn by<R, K>(column: &'static str, order: Order, key: fn(&R) -> K) -> Sort<R, K> {
    Sort { column, order, key }
}

/// Which page is wanted. `K` is the type of the sort key.
pub struct Window<K> {
    pub limit: usize,
    pub after: Option<K>,
}

impl<K: FromStr + Display> Window<K> {
    pub fn new(limit: Option<u32>, cursor: Option<String>) -> Result<Self> {
        let limit = validate::within("limit", limit.unwrap_or(PAGE_DEFAULT), PAGE_MAX)? as usize;
        let decode = |text: String| {
            cursor::decode(&text)
                .ok_or_else(|| Code::InvalidInput.because("`cursor` is not a `next_cursor` of this list."))
        };
        Ok(Self { limit, after: cursor.filter(|cursor| !cursor.is_empty()).map(decode).transpose()? })
    }

    /// Makes a page of rows that were fetched with one to spare.
    pub fn page<R, T>(&self, rows: Vec<R>, key: fn(&R) -> K, view: impl FnMut(R) -> Result<T>) -> Result<Page<T>> {
        self.page_of((rows, false), key, view)
    }

    pub fn page_of<R, T>(
        &self,
        (mut rows, cut): (Vec<R>, bool),
        key: fn(&R) -> K,
        view: impl FnMut(R) -> Result<T>,
    ) -> Result<Page<T>> {
        let more = cut || rows.len() > self.limit;
        rows.truncate(self.limit);
        let next_cursor = rows.last().filter(|_| more).map(|row| cursor::encode(&key(row)));
        Ok(Page { items: rows.into_iter().map(view).collect::<Result<_>>()?, next_cursor })
    }
}

impl<K: FromStr + Display + ToSql + Clone + 'static> Window<K> {
    /// Lists the records that pass a filter, sorted by a column whose values are unique among them.
    pub fn list<R: Record, T>(
        &self,
        db: &Db,
        filter: Filter,
        sort: Sort<R, K>,
        view: impl FnMut(R) -> Result<T>,
    ) -> Result<Page<T>> {
        self.list_from(db, filter, R::TABLE, &[], sort, view)
    }

    /// As [`Self::list`], with the `from` and the `alternatives` of [`Filter::select`].
    pub fn list_from<R: Record, T>(
        &self,
        db: &Db,
        filter: Filter,
        from: &str,
        alternatives: &[String],
        sort: Sort<R, K>,
        view: impl FnMut(R) -> Result<T>,
    ) -> Result<Page<T>> {
        let (filter, Sort { column, order, key }) = (self.beyond_cursor(filter, &sort), sort);
        let rows = filter.select::<R>(from, alternatives);
        let sql = format!("{rows} ORDER BY {column} {order} LIMIT {}", self.limit + 1);
        self.page_of(db.some(&sql, &filter.params(), PAGE_BYTES)?, key, view)
    }

    fn beyond_cursor<R>(&self, filter: Filter, sort: &Sort<R, K>) -> Filter {
        let beyond = if sort.order == Order::Asc { '>' } else { '<' };
        filter.and_if(&format!("({}) {beyond} ?v", sort.column), self.after.clone())
    }
}

impl Window<i64> {
    /// Leaves just this page's records, of those in these projects or in none. See [`Filter::first_in`].
    pub fn narrow<R: Record>(
        &self,
        db: &Db,
        filter: Filter,
        projects: &[ProjectId],
        sort: &Sort<R, i64>,
    ) -> Result<Filter> {
        self.beyond_cursor(filter, sort).first_in::<R>(db, projects, (sort.column, sort.order), self.limit + 1)
    }
}
