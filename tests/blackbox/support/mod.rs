//! The harness. It runs real processes in a scratch folder and observes them over plain HTTP. It
//! uses none of Belay's own code.
//!
//! ```ignore
//! let belay = Belay::start().await;
//! let worker = belay.scripted_agent("coder", "echo working; gate midway; echo done").await;
//! let task = belay.create_task("Fix it", "coder").await;
//! belay.gate("midway").reached().await;
//! worker.restart().await;
//! belay.gate("midway").open();
//! belay.wait_for_task_state(&task, "completed").await;
//! assert_eq!(belay.output(&task).await, ["working", "done"]);
//! ```

mod api;
mod browser;
pub mod bucket;
mod clis;
#[cfg(target_os = "linux")]
mod clock;
mod command;
mod conversations;
mod disk;
mod dispatch_check;
mod events;
mod gate;
mod gitea;
mod inbox;
mod mcp;
mod members;
mod metrics;
mod model;
#[cfg(target_os = "linux")]
mod network;
mod processes;
mod proxy;
mod raw_hello;
mod scratch;
mod server;
mod worker;

use std::time::Duration;

pub use serde_json::{Value, json};

pub use self::api::{Api, Reply, http, http2, text};
pub use self::browser::Browser;
pub use self::bucket::Bucket;
pub use self::clis::Cli;
#[cfg(target_os = "linux")]
pub use self::clock::{FakeClockServer, FrozenClocks};
pub use self::command::{Finished, Running, run};
pub use self::conversations::{
    messages_path, send_message, wait_for_delivery, wait_for_message, wait_until_idle,
};
pub use self::disk::Disk;
pub use self::dispatch_check::{REPAIR_LOG_MESSAGE, enable_dispatch_check};
pub use self::events::Events;
pub use self::gate::Gate;
pub use self::gitea::Gitea;
pub use self::mcp::describe_mcp_server;
pub use self::members::PASSWORD;
pub use self::metrics::metric_value;
pub use self::model::{Model, ResponseGate, Step, Tokens};
#[cfg(target_os = "linux")]
pub use self::network::{RemoteNetwork, run_in_namespaces, run_system_command};
pub use self::processes::{Daemon, Process, Signal, is_alive, memory_kib, signal};
pub use self::proxy::Proxy;
pub use self::raw_hello::RawHello;
pub use self::scratch::{
    BINARY, Port, Scratch, any_file_contains, binary, find_system_tool, install_script,
};
pub use self::server::{Belay, PAUSING_AGENT};
pub use self::worker::{Worker, WorkerBuilder, command_on_worker};

pub const KIB: usize = 1 << 10;
pub const MIB: usize = 1 << 20;
/// In seconds.
pub const HOUR: usize = 60 * 60;
pub const DAY: usize = 24 * HOUR;

/// The limit on every wait. It only turns a hang into a failure, so it is long enough for a heavily
/// loaded machine.
pub const WAIT_TIMEOUT: Duration = Duration::from_secs(120);

/// Awaits `future`, and fails the test after [`WAIT_TIMEOUT`].
pub async fn with_timeout<T>(what: &str, future: impl Future<Output = T>) -> T {
    tokio::time::timeout(WAIT_TIMEOUT, future)
        .await
        .unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}

/// Waits for something that no event announces, such as a file or a process. For the API, use
/// [`Api::wait_until`].
pub async fn eventually(what: &str, mut predicate: impl FnMut() -> bool) {
    with_timeout(what, async {
        while !predicate() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    })
    .await
}

/// Waits until a timestamp from the API is in the past.
pub async fn wait_until_past(time: &Value) {
    let time: jiff::Timestamp = text(time).parse().unwrap();
    eventually("the time to pass", || jiff::Timestamp::now() > time).await;
}

/// `object`, with the fields of `more` added or replaced.
pub fn merge_json(mut object: Value, more: Value) -> Value {
    object
        .as_object_mut()
        .unwrap()
        .extend(more.as_object().cloned().unwrap_or_default());
    object
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in:\n{text}");
}

#[track_caller]
pub fn assert_not_contains(text: &str, part: &str) {
    assert!(!text.contains(part), "`{part}` is in:\n{text}");
}
