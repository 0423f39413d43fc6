//! A server whose clock is frozen until the test advances it, so that a time limit has an exact
//! boundary.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::{Belay, DAY, Scratch, binary};

#[derive(PartialEq)]
pub enum FrozenClocks {
    /// The test controls expiry times and timers. Timeouts and heartbeats use the real monotonic
    /// clock, so a worker stays online.
    WallClock,
    All,
}

pub struct FakeClockServer {
    belay: Belay,
    start_time: Timestamp,
    folder: tempfile::TempDir,
}

impl std::ops::Deref for FakeClockServer {
    type Target = Belay;

    fn deref(&self) -> &Belay {
        &self.belay
    }
}

impl FakeClockServer {
    pub async fn start(frozen: FrozenClocks) -> Self {
        Self::start_with(frozen, |_| {}).await
    }

    pub async fn start_with(frozen: FrozenClocks, adjust: impl FnOnce(&mut Command)) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let start_time = Timestamp::now().round(jiff::Unit::Second).unwrap();
        write_time(folder.path(), start_time);
        let belay = Belay::start_capped_with(|server| {
            use_fake_clock(folder.path(), frozen, server);
            adjust(server);
        })
        .await;
        Self::wrap(belay, start_time, folder)
    }

    /// Starts a server on the data folder `server` in `scratch`, with its wall clock frozen at
    /// `start_time`. Its memory is not capped.
    pub async fn start_in(scratch: Arc<Scratch>, start_time: Timestamp) -> Self {
        let folder = tempfile::tempdir().unwrap();
        write_time(folder.path(), start_time);
        let belay = Belay::start_in(scratch, &binary(), |server, _| {
            use_fake_clock(folder.path(), FrozenClocks::WallClock, server)
        })
        .await;
        Self::wrap(belay, start_time, folder)
    }

    fn wrap(belay: Belay, start_time: Timestamp, folder: tempfile::TempDir) -> Self {
        assert!(
            !belay.server.log().contains("LD_PRELOAD"),
            "libfaketime is missing: run scripts/setup --tests"
        );
        remove_shared_memory(&belay);
        Self {
            belay,
            start_time,
            folder,
        }
    }

    /// Gives a command the server's wall clock.
    pub fn share_clock_with(&self, command: &mut Command) {
        use_fake_clock(self.folder.path(), FrozenClocks::WallClock, command);
    }

    /// The time `seconds` after the start.
    pub fn at(&self, seconds: usize) -> Timestamp {
        self.start_time + SignedDuration::from_secs(seconds as i64)
    }

    /// Sets the clock to any time, also an earlier one, and waits for nothing.
    pub fn set_time(&self, time: Timestamp) {
        write_time(self.folder.path(), time);
    }

    /// Kills the server, and starts it again with its clock at `time`.
    pub async fn restart_at(&self, time: Timestamp) {
        self.kill();
        self.set_time(time);
        self.restart().await;
        remove_shared_memory(self);
    }

    /// Sets the clock to `seconds` after the start, and waits until every timer that is due by then
    /// has fired.
    pub async fn advance_to(&self, seconds: usize) {
        // Timers fire in order, so a schedule for that exact second fires last.
        let name = format!("at-{seconds}");
        let marker_task = json!({ "title": "Marker" });
        self.post(
            "/schedules",
            json!({ "name": name, "at": self.at(seconds), "task": marker_task }),
        )
        .await;
        write_time(self.folder.path(), self.at(seconds));
        // Adding a timer makes the server read the clock.
        let wake_up = json!({ "name": format!("{name}-wake-up"), "at": self.at(9999 * DAY), "task": marker_task });
        self.post("/schedules", wake_up).await;
        self.wait_for_item(&format!("/schedules/{name}/firings"), |_| true)
            .await;
    }
}

/// libfaketime removes these files only at a clean exit, and they would break a later `faketime`
/// with the same process id.
fn remove_shared_memory(belay: &Belay) {
    for name in ["faketime_shm", "sem.faketime_sem"] {
        let _ = std::fs::remove_file(format!("/dev/shm/{name}_{}", belay.server.pid()));
    }
}

fn use_fake_clock(folder: &Path, frozen: FrozenClocks, command: &mut Command) {
    command
        .env("LD_PRELOAD", "/usr/$LIB/faketime/libfaketimeMT.so.1")
        .env("TZ", "UTC");
    command
        .env("FAKETIME_TIMESTAMP_FILE", folder.join("now"))
        .env("FAKETIME_NO_CACHE", "1");
    command.env(
        "FAKETIME_DONT_FAKE_MONOTONIC",
        if frozen == FrozenClocks::WallClock {
            "1"
        } else {
            "0"
        },
    );
}

fn write_time(folder: &Path, time: Timestamp) {
    std::fs::write(
        folder.join("next"),
        time.strftime("%Y-%m-%d %H:%M:%S").to_string(),
    )
    .unwrap();
    std::fs::rename(folder.join("next"), folder.join("now")).unwrap();
}
