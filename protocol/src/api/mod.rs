//! The operations of the API, each declared once. The router, the OpenAPI document, the MCP tools and the
//! clients all come from these declarations.
//!
//! An operation has one input type. Over HTTP, the fields that its path names travel there; the others travel
//! in the JSON body, or in the query string where there is no JSON body.
//!
//! A type that two areas would take from each other has a module of its own, with no operations.

macro_rules! areas {
    ($($area:ident,)+) => {
        $(pub use $area::*;)+

        /// Every operation, with the name of its area.
        pub fn operations() -> impl Iterator<Item = (&'static str, &'static Declaration)> {
            [$((stringify!($area), $area::OPERATIONS)),+]
                .into_iter()
                .flat_map(|(area, operations)| operations.iter().map(move |operation| (area, operation)))
        }
    };
}

mod accounts;
mod activity;
mod actors;
mod agents;
mod approvals;
mod attention;
mod budgets;
mod changes;
mod commands;
mod common;
mod conversations;
mod declaration;
mod fields;
mod files;
mod issues;
mod members;
mod memory;
mod messages;
mod notifications;
mod oidc;
mod plans;
mod progress;
mod projects;
mod repositories;
mod roles;
mod schedules;
mod search;
mod secrets;
mod stored_file;
mod tasks;
mod triggers;
mod watchdog;
mod work;
mod workers;

areas! {
    accounts,
    activity,
    actors,
    agents,
    approvals,
    attention,
    budgets,
    commands,
    conversations,
    files,
    issues,
    members,
    memory,
    messages,
    notifications,
    oidc,
    plans,
    projects,
    search,
    repositories,
    roles,
    schedules,
    secrets,
    tasks,
    watchdog,
    triggers,
    work,
    workers,
}

pub use changes::*;
pub use common::*;
pub use declaration::*;
pub use fields::Field;
pub use progress::*;
pub use stored_file::*;
