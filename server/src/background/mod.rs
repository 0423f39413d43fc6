//! The server's background loops. Each is a module with a `run` function that never returns.

mod backups;
mod blob_gc;
mod bucket_sync;
mod clock_monitor;
mod consumers;
mod damage_monitor;
mod disk_monitor;
pub mod dispatch_check;
mod intervals;
mod notification_sender;
mod system_alerts;
pub mod timers;

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use futures_util::FutureExt;
use tokio::task::JoinSet;

use crate::app::App;

/// Starts every loop. Links in notifications point to `console_url`.
pub fn spawn(app: &Arc<App>, console_url: String, tasks: &mut JoinSet<()>) {
    spawn_named(tasks, "consumers", consumers::run(app.clone()));
    spawn_named(tasks, "blob_gc", blob_gc::run(app.clone()));
    spawn_named(tasks, "disk_monitor", disk_monitor::run(app.clone()));
    spawn_named(tasks, "clock_monitor", clock_monitor::run(app.clone()));
    spawn_named(tasks, "damage_monitor", damage_monitor::run(app.clone()));
    spawn_named(tasks, "backups", backups::run(app.clone()));
    spawn_named(
        tasks,
        "notification_sender",
        notification_sender::run(app.clone(), console_url),
    );
    spawn_named(tasks, "timers", timers::run(app.clone()));
    spawn_named(tasks, "dispatch_check", dispatch_check::run(app.clone()));
}

/// Spawns a loop. If the loop returns or panics, its task fails with a `JoinError` that names it,
/// and the server exits with that error.
fn spawn_named(
    tasks: &mut JoinSet<()>,
    name: &'static str,
    run: impl Future<Output = ()> + Send + 'static,
) {
    tasks.spawn(async move {
        let outcome = match AssertUnwindSafe(run).catch_unwind().await {
            Ok(()) => "ended".to_owned(),
            Err(payload) => {
                let formatted = payload.downcast_ref::<String>().map(String::as_str);
                let message = formatted.or(payload.downcast_ref::<&str>().copied());
                format!("panicked: {}", message.unwrap_or("no message"))
            }
        };
        // Unlike `panic!`, this does not print a second backtrace.
        panic::resume_unwind(Box::new(format!("the background loop `{name}` {outcome}")))
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn exit_error(run: impl Future<Output = ()> + Send + 'static) -> String {
        let mut tasks = JoinSet::new();
        spawn_named(&mut tasks, "example", run);
        format!("{:?}", tasks.join_next().await)
    }

    #[tokio::test]
    async fn a_loop_that_ends_is_named() {
        let error = exit_error(async {}).await;
        assert!(
            error.contains("the background loop `example` ended"),
            "{error}"
        );
    }

    #[tokio::test]
    async fn a_loop_that_panics_is_named_with_the_cause() {
        let error = exit_error(async { panic!("out of range") }).await;
        assert!(
            error.contains("the background loop `example` panicked: out of range"),
            "{error}"
        );
    }
}
