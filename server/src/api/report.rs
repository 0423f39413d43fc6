//! The report, for the person who asks.

use belay_protocol::api::{self, Report, ReportQuery};
use belay_protocol::limits::{DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE};
use belay_protocol::time::Time;

use crate::api::core::registry::Registry;
use crate::db::reads::report::{self, Reader, ReportScope};
use crate::services::authz::caller::Caller;
use crate::services::{resolve, validate};
use crate::store::Db;
use crate::{Error, Result};

const DEFAULT_SINCE: &str = "24h";

pub fn register(registry: &mut Registry) {
    registry.query::<api::GetReport>(get);
}

fn get(db: &Db, caller: &Caller, input: ReportQuery) -> Result<Report> {
    let since = validate::past_time("since", input.since.as_deref().unwrap_or(DEFAULT_SINCE))?;
    let until = Time::now();
    if since > until {
        return Err(Error::invalid_input(format!(
            "`since` is in the future. The server's time is {until}."
        )));
    }
    let project = input
        .project
        .map(|name| resolve::project(db, caller, &name))
        .transpose()?;
    let limit = input.limit.unwrap_or(DEFAULT_PAGE_SIZE);
    let scope = ReportScope {
        org: caller.org(),
        reader: Reader::Person(caller.id()),
        project: project.map(|project| project.id),
        since,
        until,
        limit: validate::in_range("limit", limit, MAX_PAGE_SIZE)?,
    };
    report::build(db, &scope)
}
