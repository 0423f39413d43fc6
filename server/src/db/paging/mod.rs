//! Cursor paging. A cursor is the sort key of the last row returned, so rows that are added or
//! deleted between two requests do not shift the next page.

pub mod cursor;

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;

use belay_protocol::api::{Order, Page};
use belay_protocol::ids::ProjectId;
use belay_protocol::limits::{DEFAULT_PAGE_SIZE, MAX_PAGE_BYTES, MAX_PAGE_SIZE};
use rusqlite::ToSql;

use crate::store::{Db, Filter, Record};
use crate::{Error, Result};

/// A column to sort by, and how to read its value from a record.
pub struct Sort<R, K> {
    column: &'static str,
    order: Order,
    key: fn(&R) -> K,
}

impl<R, K> Sort<R, K> {
    pub fn by(column: &'static str, order: Order, key: fn(&R) -> K) -> Self {
        Self { column, order, key }
    }
}

/// One page of records.
pub struct RecordPage<R> {
    pub records: Vec<R>,
    pub next_cursor: Option<String>,
}

impl<R> RecordPage<R> {
    /// Builds the reply by turning each record into its view.
    pub fn into_page<T>(self, view: impl FnMut(R) -> Result<T>) -> Result<Page<T>> {
        let items = self.records.into_iter().map(view).collect::<Result<_>>()?;
        Ok(Page {
            items,
            next_cursor: self.next_cursor,
        })
    }
}

/// Which page a caller wants. `K` is the type of the sort key.
pub struct PageRequest<K> {
    pub limit: usize,
    pub after: Option<K>,
}

impl<K: FromStr + Display> PageRequest<K> {
    pub fn new(limit: Option<u32>, cursor: Option<String>) -> Result<Self> {
        let limit = limit.unwrap_or(DEFAULT_PAGE_SIZE);
        if !(1..=MAX_PAGE_SIZE).contains(&limit) {
            return Err(Error::invalid_input(format!(
                "`limit` must be from 1 to {MAX_PAGE_SIZE}, not {limit}."
            )));
        }
        let after = match cursor.as_deref() {
            None | Some("") => None,
            Some(text) => Some(cursor::decode(text).ok_or_else(|| {
                Error::invalid_input("`cursor` is not a `next_cursor` of this list.")
            })?),
        };
        Ok(Self {
            limit: limit as usize,
            after,
        })
    }

    /// Makes a page from rows that were fetched with a limit of one more than the page holds.
    pub fn page<R>(&self, rows: Vec<R>, key: fn(&R) -> K) -> RecordPage<R> {
        self.page_of((rows, false), key)
    }

    /// Like [`Self::page`], for the result of [`Db::some`], which may have stopped at a byte limit.
    pub fn page_of<R>(
        &self,
        (mut records, truncated): (Vec<R>, bool),
        key: fn(&R) -> K,
    ) -> RecordPage<R> {
        let has_more = truncated || records.len() > self.limit;
        records.truncate(self.limit);
        let next_cursor = match records.last() {
            Some(last) if has_more => Some(cursor::encode(&key(last))),
            _ => None,
        };
        RecordPage {
            records,
            next_cursor,
        }
    }
}

impl<K: FromStr + Display + ToSql + Clone + 'static> PageRequest<K> {
    /// Lists the records that pass a filter, sorted by a column whose values are unique among them.
    pub fn list<R: Record>(
        &self,
        db: &Db,
        filter: Filter,
        sort: Sort<R, K>,
    ) -> Result<RecordPage<R>> {
        self.list_from(db, filter, R::TABLE, &[], sort)
    }

    /// Like [`Self::list`], with the `from` and `alternatives` of [`Filter::select`].
    pub fn list_from<R: Record>(
        &self,
        db: &Db,
        filter: Filter,
        from: &str,
        alternatives: &[String],
        sort: Sort<R, K>,
    ) -> Result<RecordPage<R>> {
        let filter = self.after_cursor(filter, &sort);
        let select = filter.select::<R>(from, alternatives);
        let sql = format!(
            "{select} ORDER BY {} {} LIMIT {}",
            sort.column,
            sort.order,
            self.limit + 1
        );
        Ok(self.page_of(
            db.all_within(&sql, &filter.params(), MAX_PAGE_BYTES)?,
            sort.key,
        ))
    }

    fn after_cursor<R>(&self, filter: Filter, sort: &Sort<R, K>) -> Filter {
        let comparison = if sort.order == Order::Asc { '>' } else { '<' };
        filter.and_if(
            &format!("({}) {comparison} ?v", sort.column),
            self.after.clone(),
        )
    }
}

impl PageRequest<i64> {
    /// Like [`Self::list_from`], for records whose sort keys are all in these ascending `ranges`. The
    /// rows between the ranges cost nothing.
    pub fn list_in_ranges<R: Record>(
        &self,
        db: &Db,
        filter: &Filter,
        from: &str,
        alternatives: &[String],
        sort: Sort<R, i64>,
        mut ranges: Vec<RangeInclusive<i64>>,
    ) -> Result<RecordPage<R>> {
        let Sort { column, order, key } = sort;
        let params = filter.params();
        let in_range = format!(
            "{column} BETWEEN ?{} AND ?{}",
            params.len() + 1,
            params.len() + 2
        );
        let mut searches: Vec<_> = alternatives
            .iter()
            .map(|condition| format!("{condition} AND {in_range}"))
            .collect();
        if searches.is_empty() {
            searches.push(in_range);
        }
        let select = filter.select::<R>(from, &searches);
        let sql = format!(
            "{select} ORDER BY {column} {order} LIMIT ?{}",
            params.len() + 3
        );

        if order == Order::Desc {
            ranges.reverse();
        }
        let mut records: Vec<R> = Vec::new();
        let mut bytes_left = MAX_PAGE_BYTES;
        for range in ranges {
            let (mut first, mut last) = range.into_inner();
            match self.after {
                Some(after) if order == Order::Asc => first = first.max(after.saturating_add(1)),
                Some(after) => last = last.min(after.saturating_sub(1)),
                None => {}
            }
            let wanted = (self.limit + 1 - records.len()) as i64;
            let bounds: [&dyn ToSql; 3] = [&first, &last, &wanted];
            let (found, truncated) =
                db.all_spending::<R>(&sql, &[&params[..], &bounds].concat(), &mut bytes_left)?;
            records.extend(found);
            if truncated || records.len() > self.limit {
                return Ok(self.page_of((records, truncated), key));
            }
        }
        Ok(self.page(records, key))
    }

    /// Narrows a filter to this page's records, among those that are in one of `projects` or in no
    /// project. See [`Filter::first_in`].
    pub fn restrict_to_page<R: Record>(
        &self,
        db: &Db,
        filter: Filter,
        projects: &[ProjectId],
        sort: &Sort<R, i64>,
    ) -> Result<Filter> {
        self.after_cursor(filter, sort).first_in(
            db,
            (R::TABLE, &[]),
            projects,
            (sort.column, sort.order),
            self.limit + 1,
        )
    }
}
