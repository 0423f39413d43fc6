//! What the server does by itself, each in a loop that never returns.

pub mod backups;
pub mod blob_gc;
pub mod bucket_sync;
pub mod consumers;
pub mod disk_monitor;
pub mod dispatch_check;
pub mod intervals;
pub mod notification_sender;
pub mod system_alerts;
pub mod timers;

use std::sync::Arc;

use tokio::task::JoinSet;

use crate::app::App;

/// Starts them all. `console` is where the links in notifications lead.
pub fn spawn(app: &Arc<App>, console: String, tasks: &mut JoinSet<()>) {
    tasks.spawn(app.clone().run_consumers());
    tasks.spawn(app.clone().collect_garbage());
    tasks.spawn(app.clone().guard_disk());
    tasks.spawn(app.clone().keep_backups());
    tasks.spawn(app.clone().send_notifications(console));
    tasks.spawn(app.clone().keep_time());
    tasks.spawn(dispatch_check::run(app.clone()));
}
