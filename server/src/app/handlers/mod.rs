//! One handler per operation, filed like the declarations. Each authorizes, decides, writes, and reads its reply.

mod accounts;
pub mod activity;
mod actors;
mod agents;
mod approvals;
mod attention;
mod budgets;
mod chains;
mod commands;
mod conversations;
pub mod diffs;
mod equipment;
mod events;
pub mod files;
pub mod hooks;
mod issues;
mod joining;
mod links;
mod members;
mod messages;
mod notes;
mod notifications;
mod oidc;
mod pauses;
mod plans;
mod project_settings;
mod projects;
mod reflection;
mod remedies;
mod reminders;
mod roles;
mod schedules;
mod search;
mod secrets;
mod sign_in;
mod skills;
mod task_lists;
mod tasks;
mod teams;
mod threads;
pub mod ticks;
pub mod transfers;
mod triggers;
mod usage;
mod watchdog;
mod work;
mod workers;

use std::sync::{Arc, LazyLock};

use super::App;
use super::registry::Registry;
use super::request::{Reply, Request};
use crate::Result;

/// Runs an operation that exchanges JSON.
pub async fn call(app: &Arc<App>, request: Request) -> Result<Reply> {
    static REGISTRY: LazyLock<Registry> = LazyLock::new(registry);
    let name = request.operation.name;
    REGISTRY.handler(request.operation)?(app.clone(), request).await.inspect_err(|problem| {
        if problem.status >= 500 {
            tracing::error!(operation = name, "{problem}");
        }
    })
}

fn registry() -> Registry {
    let mut registry = Registry::default();
    accounts::register(&mut registry);
    activity::register(&mut registry);
    actors::register(&mut registry);
    agents::register(&mut registry);
    approvals::register(&mut registry);
    attention::register(&mut registry);
    budgets::register(&mut registry);
    chains::register(&mut registry);
    commands::register(&mut registry);
    conversations::register(&mut registry);
    diffs::register(&mut registry);
    events::register(&mut registry);
    files::register(&mut registry);
    issues::register(&mut registry);
    joining::register(&mut registry);
    members::register(&mut registry);
    messages::register(&mut registry);
    notes::register(&mut registry);
    notifications::register(&mut registry);
    oidc::register(&mut registry);
    pauses::register(&mut registry);
    plans::register(&mut registry);
    projects::register(&mut registry);
    reflection::register(&mut registry);
    remedies::register(&mut registry);
    reminders::register(&mut registry);
    roles::register(&mut registry);
    schedules::register(&mut registry);
    search::register(&mut registry);
    secrets::register(&mut registry);
    sign_in::register(&mut registry);
    skills::register(&mut registry);
    tasks::register(&mut registry);
    teams::register(&mut registry);
    transfers::register(&mut registry);
    triggers::register(&mut registry);
    usage::register(&mut registry);
    watchdog::register(&mut registry);
    work::register(&mut registry);
    workers::register(&mut registry);
    registry
}
