//! Notifications, sent to a real mail server and to a receiver that checks signatures with the
//! reference library.

#[cfg(target_os = "linux")]
mod daily_report;
mod delivery;
mod destinations;

use std::path::Path;

use crate::support::*;

const SECRET: &str = "whsec_ZHVtbXktZHVtbXktZHVtbXktZHVtbXkh";
const CONSOLE: &str = "https://belay.example.com";

/// A server that may connect to loopback, and the ports reserved for its receiver.
struct Fixture {
    belay: Belay,
    http: Port,
    smtp: Port,
    tls: tempfile::TempDir,
}

impl Fixture {
    async fn start() -> Self {
        Self::start_with(true).await
    }

    async fn start_with(allow_internal: bool) -> Self {
        let tls = create_certificate();
        let belay = Belay::start_with(|server, _| {
            server.env("SSL_CERT_FILE", tls.path().join("certificate"));
            server.args(["--public-url", CONSOLE]);
            if allow_internal {
                server.arg("--allow-internal-destinations");
            }
        });
        Self {
            belay: belay.await,
            http: Port::reserve(),
            smtp: Port::reserve(),
            tls,
        }
    }

    async fn receiver(&self) -> Receiver {
        Receiver::start(&self.belay, [&self.http, &self.smtp], self.tls.path()).await
    }

    fn url(&self, path: &str) -> String {
        format!("http://{}/{path}", self.http.address())
    }

    /// Adds a webhook at the path `/<name>`, with more `fields` for `POST /destinations`.
    async fn add_webhook(&self, name: &str, fields: Value) {
        let new = json!({"name": name, "kind": "webhook", "url": self.url(name), "secret": SECRET});
        self.belay
            .post("/destinations", merge_json(new, fields))
            .await;
    }

    async fn add_mail_destination(&self, name: &str, password: &str) {
        let url = format!("smtp://belay%40example.com@localhost:{}", self.smtp.number);
        let mut add = vec!["notify", "add", name, "email", &url, "--secret", password];
        add.extend([
            "--from",
            "Belay <belay@example.com>",
            "--to",
            "ada@example.com",
        ]);
        self.belay.cli(&add).await.ok();
    }

    /// Returns the task's key.
    async fn create_blocked_task(&self, project: &str, reason: &str) -> String {
        let key = text(
            &self
                .belay
                .post("/tasks", json!({"title": "Stuck", "project": project}))
                .await["key"],
        );
        self.belay
            .post(&format!("/tasks/{key}/block"), json!({"reason": reason}))
            .await;
        key
    }
}

/// A folder with the mail server's `key` and `certificate`.
fn create_certificate() -> tempfile::TempDir {
    let tls = tempfile::tempdir().unwrap();
    let certified = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let key = certified.signing_key.serialize_pem();
    std::fs::write(tls.path().join("key"), key).unwrap();
    std::fs::write(tls.path().join("certificate"), certified.cert.pem()).unwrap();
    tls
}

struct Receiver(Running);

impl Receiver {
    /// `ports` are for HTTP and for SMTP.
    async fn start(belay: &Belay, ports: [&Port; 2], tls: &Path) -> Self {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/receivers");
        assert!(
            folder.join("node_modules").exists(),
            "run `npm ci` in tests/receivers, or scripts/test"
        );
        let mut node = belay.scratch.program("node");
        node.arg(folder.join("receive.js"))
            .args(ports.map(|port| port.number.to_string()))
            .args([tls.join("key"), tls.join("certificate")])
            .arg(SECRET);
        let mut node = Running::start(node);
        node.wait_for_line("listening").await;
        Self(node)
    }

    /// Waits for the first request to `path`.
    async fn wait_for_path(&mut self, path: &str) -> Value {
        self.containing(&format!(r#"{{"path":"{path}""#)).await
    }

    async fn containing(&mut self, part: &str) -> Value {
        serde_json::from_str(&self.0.wait_for_line(part).await).unwrap()
    }

    /// Stops the receiver, and returns everything that it received.
    async fn stop(self) -> Vec<Value> {
        let printed = self.0.interrupt().await.stdout;
        printed
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect()
    }
}
