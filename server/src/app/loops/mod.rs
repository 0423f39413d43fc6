//! What the server does by itself, each in a loop that never returns.

mod backups;
mod bucket;
pub(super) mod clock;
mod collection;
mod disk;
mod outbox;
mod pace;
mod sending;
mod troubles;

use std::sync::Arc;

use tokio::task::JoinSet;

use super::App;

/// Starts them all. `console` is where the links in notifications lead.
pub fn spawn(app: &Arc<App>, console: String, tasks: &mut JoinSet<()>) {
    tasks.spawn(app.clone().run_consumers());
    tasks.spawn(app.clone().collect_garbage());
    tasks.spawn(app.clone().guard_disk());
    tasks.spawn(app.clone().keep_backups());
    tasks.spawn(app.clone().send_notifications(console));
    tasks.spawn(app.clone().keep_time());
}
