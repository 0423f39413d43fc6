//! The list of all operations, with their OpenAPI tags.

use crate::api::{self, Declaration};

/// The OpenAPI tag of each module's operations. Generated clients are organized by tag, so a
/// published tag never changes, even where it differs from the area's name. The OpenAPI document
/// and the MCP tool list follow this order.
const OPERATIONS_BY_TAG: &[(&str, &[Declaration])] = &[
    ("accounts", api::identity::accounts::OPERATIONS),
    ("activity", api::activity::OPERATIONS),
    ("activity", api::events::OPERATIONS),
    ("actors", api::identity::actors::OPERATIONS),
    ("agents", api::agents::OPERATIONS),
    ("approvals", api::approvals::OPERATIONS),
    ("attention", api::inbox::OPERATIONS),
    ("budgets", api::spending::usage::OPERATIONS),
    ("budgets", api::spending::budgets::OPERATIONS),
    ("budgets", api::spending::pauses::OPERATIONS),
    ("commands", api::conversations::slash_commands::OPERATIONS),
    ("conversations", api::conversations::OPERATIONS),
    ("files", api::files::OPERATIONS),
    ("issues", api::issues::OPERATIONS),
    ("members", api::identity::members::OPERATIONS),
    ("memory", api::memory::OPERATIONS),
    ("messages", api::conversations::messages::OPERATIONS),
    ("notifications", api::notifications::OPERATIONS),
    ("oidc", api::identity::oidc::OPERATIONS),
    ("plans", api::tasks::plans::OPERATIONS),
    ("plans", api::teams::OPERATIONS),
    ("projects", api::projects::OPERATIONS),
    ("search", api::search::OPERATIONS),
    ("search", api::events::consumers::OPERATIONS),
    ("report", api::report::OPERATIONS),
    ("repositories", api::repositories::OPERATIONS),
    ("roles", api::roles::OPERATIONS),
    ("roles", api::skills::OPERATIONS),
    ("schedules", api::schedules::OPERATIONS),
    ("schedules", api::schedules::reminders::OPERATIONS),
    ("secrets", api::secrets::OPERATIONS),
    ("tasks", api::tasks::OPERATIONS),
    ("tasks", api::tasks::wait::OPERATIONS),
    ("watchdog", api::watchdog::OPERATIONS),
    ("triggers", api::triggers::OPERATIONS),
    ("tunnels", api::tunnels::OPERATIONS),
    ("work", api::runs::work_items::OPERATIONS),
    ("runs", api::runs::history::OPERATIONS),
    ("workers", api::workers::OPERATIONS),
];

/// Returns every operation with its OpenAPI tag.
pub fn operations() -> impl Iterator<Item = (&'static str, &'static Declaration)> {
    OPERATIONS_BY_TAG
        .iter()
        .flat_map(|(tag, operations)| operations.iter().map(move |operation| (*tag, operation)))
}
