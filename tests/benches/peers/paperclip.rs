//! Paperclip as its own onboarding sets it up, with its embedded PostgreSQL and an agent on its
//! `process` adapter.

use std::fs::Permissions;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::sync::Arc;
use std::time::Duration;

use super::peers_path;
use crate::Options;
use crate::client::Client;
use crate::report::{parse_timestamp, percentile, pss_kib, wall_clock};
use crate::support::*;

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;
const WARM_UP: usize = 2;

pub struct Paperclip {
    client: Client,
    company: String,
    _server: Running,
    scratch: Arc<Scratch>,
}

impl Paperclip {
    pub async fn start() -> Self {
        let scratch = Scratch::new();
        std::fs::set_permissions(scratch.path(""), Permissions::from_mode(0o755)).unwrap();
        chown(scratch.path("home"), Some(NOBODY), Some(NOBODY)).unwrap();
        let mut server = scratch.program(peers_path("installed/conda/bin/node"));
        server
            .arg(peers_path("installed/node_modules/.bin/paperclipai"))
            .args(["onboard", "--yes", "--no-install-service"]);
        server
            .uid(NOBODY)
            .gid(NOBODY)
            .current_dir(scratch.path("home"));
        server
            .env("PAPERCLIP_HOME", scratch.path("home/paperclip"))
            .envs([
                ("PAPERCLIP_TELEMETRY_DISABLED", "1"),
                ("DO_NOT_TRACK", "1"),
                ("PAPERCLIP_UPDATE_CHECK", "0"),
                ("PAPERCLIP_ANNOUNCEMENTS_ENABLED", "false"),
                ("PAPERCLIP_NO_BROWSER", "1"),
            ]);
        let server = Running::start(server);

        let client = Client::new("http://127.0.0.1:3100/api".to_owned(), None);
        let is_ready = async || {
            Reply::try_send(client.request("GET", "/health"))
                .await
                .is_ok_and(|reply| reply.body["status"] == "ok")
        };
        let ready = async {
            while !is_ready().await {
                tokio::time::sleep(Duration::from_millis(250)).await;
            }
        };
        with_timeout("Paperclip to start", ready).await;
        let company = format!(
            "/companies/{}",
            text(&client.post("/companies", json!({ "name": "Bench" })).await["id"])
        );
        Self {
            client,
            company,
            _server: server,
            scratch,
        }
    }

    pub async fn idle_memory(&self, options: &Options) -> f64 {
        tokio::time::sleep(options.seconds(32)).await;
        pss_kib(&self.scratch.processes()) / 1024.0
    }

    pub async fn dispatch(&self, options: &Options) -> f64 {
        let Self {
            client,
            company,
            scratch,
            ..
        } = self;
        let began = scratch.gate("began");
        let fifo = scratch.path("gates/began.reached");
        chown(&fifo, Some(NOBODY), None).unwrap();
        let script = r#"echo "$EPOCHREALTIME" >"$0""#;
        let config = json!({ "command": scratch.path("bin/bash"), "args": ["-c", script, fifo], "cwd": scratch.path("home") });
        let agent = json!({ "name": "coder", "adapterType": "process", "adapterConfig": config });
        let agent = client.post(&format!("{company}/agents"), agent).await["id"].take();

        let mut times = Vec::new();
        for number in 0..WARM_UP + options.scaled(20) {
            let issue = client
                .post(
                    &format!("{company}/issues"),
                    json!({ "title": format!("Work {number}"), "status": "todo" }),
                )
                .await;
            let issue = format!("/issues/{}", text(&issue["id"]));
            let sent = wall_clock();
            client
                .send("PATCH", &issue, json!({ "assigneeAgentId": agent }))
                .await;
            times.push(parse_timestamp(&began.reached().await) - sent);

            // Paperclip may wake the agent again for an unfinished issue, which must not delay the
            // next sample.
            client
                .send("PATCH", &issue, json!({ "status": "done" }))
                .await;
            let quiet = Duration::from_millis(400);
            while client.get(&format!("{company}/live-runs")).await != json!([])
                || tokio::time::timeout(quiet, began.reached()).await.is_ok()
            {
                tokio::time::sleep(quiet / 4).await;
            }
        }
        percentile(&times[WARM_UP..], 50)
    }

    pub async fn create(&self, options: &Options) -> f64 {
        self.client
            .creation_rate(
                &format!("{}/issues", self.company),
                json!({ "status": "todo" }),
                options.seconds(10),
            )
            .await
    }
}
