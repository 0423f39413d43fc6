//! A capped server whose clock stands still until the test moves it, so that a limit in time has an exact edge.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::{Belay, DAY, Scratch, binary};

#[derive(PartialEq)]
pub enum FrozenClocks {
    /// Lifetimes and timers follow the test. Timeouts and heartbeats go on, so a worker stays online.
    WallClock,
    All,
}

pub struct FakeClockServer {
    belay: Belay,
    began: Timestamp,
    folder: tempfile::TempDir,
}

impl std::ops::Deref for FakeClockServer {
    type Target = Belay;

    fn deref(&self) -> &Belay {
        &self.belay
    }
}

impl FakeClockServer {
    pub async fn start(stopped: FrozenClocks) -> Self {
        Self::start_with(stopped, |_| {}).await
    }

    pub async fn start_with(stopped: FrozenClocks, adjust: impl FnOnce(&mut Command)) -> Self {
        let (folder, began) = (
            tempfile::tempdir().unwrap(),
            Timestamp::now().round(jiff::Unit::Second).unwrap(),
        );
        show(folder.path(), began);
        let belay = Belay::start_capped_with(|server| {
            follow(folder.path(), stopped, server);
            adjust(server);
        })
        .await;
        Self::wrap(belay, began, folder)
    }

    /// Starts a server on the data folder `server` in `scratch`, with its calendar stopped at
    /// `began`. Its memory is not capped.
    pub async fn start_in(scratch: Arc<Scratch>, began: Timestamp) -> Self {
        let folder = tempfile::tempdir().unwrap();
        show(folder.path(), began);
        let belay = Belay::start_in(scratch, &binary(), |server, _| {
            follow(folder.path(), FrozenClocks::WallClock, server)
        })
        .await;
        Self::wrap(belay, began, folder)
    }

    fn wrap(belay: Belay, began: Timestamp, folder: tempfile::TempDir) -> Self {
        assert!(
            !belay.server.log().contains("LD_PRELOAD"),
            "libfaketime is missing: run scripts/setup --tests"
        );
        // The library removes these only at a clean exit, and they would trip a later `faketime` with the same id.
        for name in ["faketime_shm", "sem.faketime_sem"] {
            let _ = std::fs::remove_file(format!("/dev/shm/{name}_{}", belay.server.pid()));
        }
        Self {
            belay,
            began,
            folder,
        }
    }

    /// Gives a command the server's calendar.
    pub fn share_clock_with(&self, command: &mut Command) {
        follow(self.folder.path(), FrozenClocks::WallClock, command);
    }

    /// The time so many seconds after the start.
    pub fn at(&self, seconds: usize) -> Timestamp {
        self.began + SignedDuration::from_secs(seconds as i64)
    }

    /// Sets the clock to so many seconds after the start, and waits until all that is due by then has happened.
    pub async fn advance_to(&self, seconds: usize) {
        // Timers fire in their order, so a schedule for that very second is the last.
        let (name, witness) = (format!("at-{seconds}"), json!({ "title": "Witness" }));
        self.post(
            "/schedules",
            json!({ "name": name, "at": self.at(seconds), "task": witness }),
        )
        .await;
        show(self.folder.path(), self.at(seconds));
        // A new timer makes the server look at the clock.
        let nudge =
            json!({ "name": format!("{name}-nudge"), "at": self.at(9999 * DAY), "task": witness });
        self.post("/schedules", nudge).await;
        self.wait_for_item(&format!("/schedules/{name}/firings"), |_| true)
            .await;
    }
}

fn follow(folder: &Path, stopped: FrozenClocks, command: &mut Command) {
    command
        .env("LD_PRELOAD", "/usr/$LIB/faketime/libfaketimeMT.so.1")
        .env("TZ", "UTC");
    command
        .env("FAKETIME_TIMESTAMP_FILE", folder.join("now"))
        .env("FAKETIME_NO_CACHE", "1");
    command.env(
        "FAKETIME_DONT_FAKE_MONOTONIC",
        if stopped == FrozenClocks::WallClock {
            "1"
        } else {
            "0"
        },
    );
}

fn show(folder: &Path, time: Timestamp) {
    std::fs::write(
        folder.join("next"),
        time.strftime("%Y-%m-%d %H:%M:%S").to_string(),
    )
    .unwrap();
    std::fs::rename(folder.join("next"), folder.join("now")).unwrap();
}
