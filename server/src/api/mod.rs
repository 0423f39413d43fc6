//! The handlers of the API, with one module for each area of the protocol. A handler authorizes the
//! caller, decides, writes, and reads its reply.

pub mod activity;
pub mod agents;
pub mod approvals;
pub mod conversations;
pub mod core;
pub mod events;
pub mod files;
pub mod identity;
pub mod inbox;
pub mod issues;
pub mod memory;
pub mod notifications;
pub mod projects;
pub mod report;
pub mod repositories;
pub mod roles;
pub mod runs;
pub mod schedules;
pub mod search;
pub mod secrets;
pub mod skills;
pub mod spending;
pub mod tasks;
pub mod teams;
pub mod triggers;
pub mod tunnels;
pub mod watchdog;
pub mod workers;

use std::sync::{Arc, LazyLock};

use self::core::registry::Registry;
use self::core::request::{Reply, Request};
use crate::Result;
use crate::app::App;

/// Runs an operation that exchanges JSON.
pub async fn call(app: &Arc<App>, request: Request) -> Result<Reply> {
    static REGISTRY: LazyLock<Registry> = LazyLock::new(registry);
    REGISTRY.handler(request.operation)?(app.clone(), request).await
}

fn registry() -> Registry {
    let mut registry = Registry::default();
    activity::register(&mut registry);
    agents::handlers::register(&mut registry);
    approvals::handlers::register(&mut registry);
    conversations::handlers::register(&mut registry);
    conversations::messages::register(&mut registry);
    conversations::slash_commands::register(&mut registry);
    conversations::wake_budgets::register(&mut registry);
    events::handlers::register(&mut registry);
    files::handlers::register(&mut registry);
    files::transfers::register(&mut registry);
    identity::accounts::register(&mut registry);
    identity::actors::register(&mut registry);
    identity::members::register(&mut registry);
    identity::oidc::register(&mut registry);
    identity::sign_in::register(&mut registry);
    inbox::actions::register(&mut registry);
    inbox::handlers::register(&mut registry);
    issues::register(&mut registry);
    memory::notes::register(&mut registry);
    memory::reflection::register(&mut registry);
    notifications::register(&mut registry);
    projects::register(&mut registry);
    report::register(&mut registry);
    repositories::diffs::register(&mut registry);
    repositories::handlers::register(&mut registry);
    roles::register(&mut registry);
    runs::handlers::register(&mut registry);
    schedules::handlers::register(&mut registry);
    schedules::reminders::register(&mut registry);
    search::register(&mut registry);
    secrets::register(&mut registry);
    skills::register(&mut registry);
    spending::budgets::register(&mut registry);
    spending::pauses::register(&mut registry);
    spending::usage::register(&mut registry);
    tasks::handlers::register(&mut registry);
    tasks::plans::register(&mut registry);
    tasks::wait::register(&mut registry);
    teams::handlers::register(&mut registry);
    triggers::handlers::register(&mut registry);
    tunnels::handlers::register(&mut registry);
    watchdog::register(&mut registry);
    workers::enrollment::register(&mut registry);
    workers::handlers::register(&mut registry);
    registry
}
