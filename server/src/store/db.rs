//! A connection, with helpers to read rows and records.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rusqlite::config::DbConfig;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, OpenFlags, OptionalExtension, Row, Statement, StatementStatus, ToSql};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::meter::Meter;
use crate::{Error, Result};

pub type Params<'a> = &'a [&'a dyn ToSql];

pub struct Db {
    pub(super) connection: Connection,
    pub(super) meter: Meter,
    /// Once this is set, every statement fails.
    pub(super) interrupted: Arc<AtomicBool>,
}

pub(super) enum Access {
    Read,
    Write,
}

impl Db {
    pub(super) fn open(path: &Path, access: Access) -> Result<Self> {
        let connection = match access {
            Access::Read => Connection::open_with_flags(
                path,
                OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX,
            )?,
            Access::Write => {
                let connection = Connection::open(path)?;
                connection.execute_batch(
                    "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
                     PRAGMA foreign_keys = ON; PRAGMA journal_size_limit = 67108864; PRAGMA cache_size = -8000;",
                )?;
                connection
            }
        };
        // Savepoints and sorts need no temporary file, which could not be created on a full disk.
        connection.execute_batch("PRAGMA temp_store = MEMORY; PRAGMA busy_timeout = 5000;")?;
        connection.set_prepared_statement_cache_capacity(512);
        // Otherwise SQLite compiles a statement again whenever a bound value, such as a limit, could change its plan.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        Ok(Self {
            connection,
            meter: Meter::default(),
            interrupted: Arc::default(),
        })
    }

    /// Every statement goes through here.
    fn with_statement<T>(
        &self,
        sql: &str,
        work: impl FnOnce(&mut Statement) -> rusqlite::Result<T>,
    ) -> Result<T> {
        if self.interrupted.load(Ordering::Relaxed) {
            return Err(Error::internal("the connection was interrupted"));
        }
        let mut statement = self.connection.prepare_cached(sql)?;
        let result = work(&mut statement);
        let steps = statement.reset_status(StatementStatus::VmStep);
        self.meter.count_statement(steps.cast_unsigned().into());
        Ok(result?)
    }

    pub(super) fn run(&self, sql: &str, params: Params) -> Result<usize> {
        self.with_statement(sql, |statement| statement.execute(params))
    }

    /// Runs a statement that controls the transaction, such as `COMMIT`.
    pub(super) fn control(&self, sql: &str) -> Result<()> {
        self.run(sql, &[])?;
        Ok(())
    }

    pub fn rows<T>(
        &self,
        sql: &str,
        params: Params,
        read: fn(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        self.with_statement(sql, |statement| {
            statement.query_map(params, read)?.collect()
        })
    }

    /// The rows up to the first that is not wanted.
    pub(super) fn rows_while<T>(
        &self,
        sql: &str,
        params: Params,
        read: fn(&Row) -> rusqlite::Result<T>,
        is_wanted: impl Fn(&T) -> bool,
    ) -> Result<Vec<T>> {
        self.with_statement(sql, |statement| {
            statement
                .query_map(params, read)?
                .take_while(|row| row.as_ref().map_or(true, &is_wanted))
                .collect()
        })
    }

    pub fn row<T>(
        &self,
        sql: &str,
        params: Params,
        read: fn(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        self.with_statement(sql, |statement| {
            statement.query_row(params, read).optional()
        })
    }

    /// The first column of a query that always gives a row.
    pub fn value<T: FromSql>(&self, sql: &str, params: Params) -> Result<T> {
        self.with_statement(sql, |statement| {
            statement.query_row(params, |row| row.get(0))
        })
    }

    pub fn maybe_value<T: FromSql>(&self, sql: &str, params: Params) -> Result<Option<T>> {
        self.row(sql, params, |row| row.get(0))
    }

    pub fn values<T: FromSql>(&self, sql: &str, params: Params) -> Result<Vec<T>> {
        self.rows(sql, params, |row| row.get(0))
    }

    /// The records that a clause such as `WHERE … ORDER BY …` selects.
    pub fn all<R: Record>(&self, clause: &str, params: Params) -> Result<Vec<R>> {
        self.rows(&[R::SELECT, clause].concat(), params, R::from_row)
    }

    /// Runs a complete query, and stops once the records hold `bytes` of text. Also returns whether
    /// rows were left out.
    pub fn all_within<R: Record>(
        &self,
        sql: &str,
        params: Params,
        mut bytes: usize,
    ) -> Result<(Vec<R>, bool)> {
        self.all_spending(sql, params, &mut bytes)
    }

    /// Like [`Self::all_within`], for several queries that share one limit.
    pub fn all_spending<R: Record>(
        &self,
        sql: &str,
        params: Params,
        bytes_left: &mut usize,
    ) -> Result<(Vec<R>, bool)> {
        self.with_statement(sql, |statement| {
            let columns = statement.column_count();
            let mut rows = statement.query(params)?;
            let mut records = Vec::new();
            while let Some(row) = rows.next()? {
                if *bytes_left == 0 {
                    return Ok((records, true));
                }
                for column in 0..columns {
                    if let ValueRef::Text(value) | ValueRef::Blob(value) = row.get_ref(column)? {
                        *bytes_left = bytes_left.saturating_sub(value.len());
                    }
                }
                records.push(R::from_row(row)?);
            }
            Ok((records, false))
        })
    }

    pub fn find<R: Record>(&self, clause: &str, params: Params) -> Result<Option<R>> {
        self.row(&[R::SELECT, clause].concat(), params, R::from_row)
    }

    /// The record with an id that came from another row, and so must exist.
    pub fn get<R: Record>(&self, id: impl ToSql) -> Result<R> {
        self.find("WHERE id = ?", &[&id])?
            .ok_or_else(|| Error::internal(format!("A row of `{}` is missing.", R::TABLE)))
    }
}

/// A whole row of one table. Declare one with [`record!`].
pub trait Record: Sized {
    const TABLE: &'static str;
    const COLUMNS: &'static str;
    /// Ends with a space, for a clause to follow.
    const SELECT: &'static str;
    const INSERT: &'static str;

    fn from_row(row: &Row) -> rusqlite::Result<Self>;
    fn values(&self) -> Vec<&dyn ToSql>;
}

/// The name of a [`record!`] field's column.
macro_rules! column_name {
    ($field:ident) => {
        stringify!($field)
    };
    ($field:ident $column:literal) => {
        $column
    };
}
pub(crate) use column_name;

/// Declares a struct whose fields are a table's columns. `field as "column"` maps a field to a
/// column with another name.
macro_rules! record {
    ($(#[$meta:meta])* $name:ident in $table:literal {
        $first:ident: $first_type:ty, $($(#[$field_meta:meta])* $field:ident $(as $column:literal)?: $type:ty,)*
    }) => {
        $(#[$meta])*
        #[derive(Clone, Debug)]
        pub struct $name {
            pub $first: $first_type,
            $($(#[$field_meta])* pub $field: $type,)*
        }

        impl $crate::store::Record for $name {
            const TABLE: &'static str = $table;
            const COLUMNS: &'static str = concat!(
                stringify!($first),
                $(", ", $crate::store::column_name!($field $($column)?)),*
            );
            const SELECT: &'static str = concat!(
                "SELECT ", stringify!($first),
                $(", ", $crate::store::column_name!($field $($column)?),)*
                " FROM ", $table, " "
            );
            const INSERT: &'static str = concat!(
                "INSERT INTO ", $table, " (", stringify!($first),
                $(", ", $crate::store::column_name!($field $($column)?),)*
                ") VALUES (?", $(", :", stringify!($field),)* ")"
            );

            fn from_row(row: &rusqlite::Row) -> rusqlite::Result<Self> {
                let mut column = 0;
                Ok(Self { $first: row.get(column)?, $($field: { column += 1; row.get(column)? },)* })
            }

            fn values(&self) -> Vec<&dyn rusqlite::ToSql> {
                vec![&self.$first, $(&self.$field),*]
            }
        }
    };
}
pub(crate) use record;

/// A value kept in one column as JSON.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Json<T>(pub T);

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
        serde_json::to_string(&self.0)
            .map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?
            .to_sql(to)
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?)
            .map(Self)
            .map_err(|error| FromSqlError::Other(error.into()))
    }
}
