//! Servers on loopback that stand in for registries, providers and proxies.

use std::sync::{Arc, Mutex};

use axum::Router;
use axum::http::{HeaderMap, Method, Uri};
use axum::response::{IntoResponse, Response};
use belay_protocol::tls;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use crate::support::*;

/// An address on the machine's loopback that a sandbox does not take for its own.
pub const OUTSIDE: &str = "127.0.0.2:0";

#[derive(Clone, Debug)]
pub struct Received {
    pub method: Method,
    pub target: String,
    pub headers: HeaderMap,
    pub body: String,
}

impl Received {
    pub fn header(&self, name: &str) -> &str {
        let value = self.headers.get(name);
        value.map_or("", |value| value.to_str().unwrap())
    }
}

/// Records every request. It ends with the test's runtime.
pub struct StandIn {
    /// `HOST:PORT`.
    pub address: String,
    pub url: String,
    received: Arc<Mutex<Vec<Received>>>,
}

impl StandIn {
    /// Answers `reached`.
    pub async fn start(address: &str) -> Self {
        Self::answering(address, |_| async { "reached\n".into_response() }).await
    }

    pub async fn answering<F>(
        address: &str,
        answer: impl Fn(Received) -> F + Clone + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Response> + Send + 'static,
    {
        let listener = TcpListener::bind(address).await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let received = Arc::<Mutex<Vec<Received>>>::default();
        let log = received.clone();
        let handle = move |method: Method, uri: Uri, headers: HeaderMap, body: String| {
            let request = Received {
                method,
                target: uri.to_string(),
                headers,
                body,
            };
            log.lock().unwrap().push(request.clone());
            answer(request)
        };
        tokio::spawn(axum::serve(listener, Router::new().fallback(handle)).into_future());
        Self {
            url: format!("http://{address}"),
            address,
            received,
        }
    }

    pub fn requests(&self) -> Vec<Received> {
        self.received.lock().unwrap().clone()
    }

    pub fn targets(&self) -> Vec<String> {
        let requests = self.requests().into_iter();
        requests.map(|request| request.target).collect()
    }
}

/// A certificate authority of the test's own.
pub struct Authority {
    /// Its certificate, in the scratch HOME.
    pub file: String,
    issuer: CertifiedIssuer<'static, KeyPair>,
}

impl Authority {
    pub fn new(scratch: &Scratch) -> Self {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, "Tests");
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let file = scratch.path("home/authority.pem").display().to_string();
        std::fs::write(&file, issuer.pem()).unwrap();
        Self { file, issuer }
    }

    /// Serves `plain_url` over TLS as `host`, and returns the new URL.
    pub async fn serve(&self, address: &str, host: &str, plain_url: &str) -> String {
        let key = KeyPair::generate().unwrap();
        let params = CertificateParams::new([host.to_owned()]).unwrap();
        let certificate = params.signed_by(&key, &self.issuer).unwrap();
        let key = PrivatePkcs8KeyDer::from(key.serialize_der());
        let config = rustls::ServerConfig::builder_with_provider(tls::provider())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![certificate.der().clone()], key.into());
        let acceptor = TlsAcceptor::from(Arc::new(config.unwrap()));

        let listener = TcpListener::bind(address).await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let target = plain_url.trim_start_matches("http://").to_owned();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let handshake = acceptor.accept(client);
                let target = target.clone();
                tokio::spawn(async move {
                    let mut client = handshake.await?;
                    let mut server = TcpStream::connect(target).await?;
                    tokio::io::copy_bidirectional(&mut client, &mut server).await
                });
            }
        });
        format!("https://{host}:{port}")
    }
}

/// A `command` runtime that runs this script. `fetch` is curl, with its errors on stdout.
pub fn script_runtime(script: &str, env: Value) -> Value {
    json!({"kind": "command", "command": ["bash", "-c", with_fetch(script)], "env": env})
}

pub fn with_fetch(script: &str) -> String {
    let curl = find_system_tool("curl").display().to_string();
    format!("fetch() {{ {curl} -sS --max-time 60 \"$@\" 2>&1 || true; }}\n{script}")
}

/// The worker `box`, whose one runtime is `cli`. `bounds` is its `allow_hosts`.
pub fn worker_with(belay: &Belay, runtime: Value, bounds: &[&str]) -> WorkerBuilder {
    let worker = belay.worker("box").runtime("cli", runtime);
    worker.sandbox(json!({"allow_hosts": bounds}))
}

/// Adds an agent on [`worker_with`]'s runtime.
pub async fn add_agent(belay: &Belay, name: &str, fields: Value) {
    let agent = json!({"name": name, "worker": "box", "runtime": "cli", "permission": "auto"});
    belay.post("/agents", merge_json(agent, fields)).await;
    belay.wait_for_agent_state(name, "running").await;
}

/// Creates the project `shop`, on a repository with one commit.
pub async fn create_project(belay: &Belay, settings: Value) {
    belay.scratch.bash(
        "git init -q -b main seed && echo one > seed/notes.txt && git -C seed add .
         git -C seed commit -qm First && git clone -q --bare seed shop.git",
    );
    let project = json!({"name": "shop", "repo": belay.scratch.path("shop.git")});
    belay.post("/projects", merge_json(project, settings)).await;
}

pub async fn start_task(belay: &Belay, agent: &str) -> String {
    let task = json!({"title": "Try it", "project": "shop", "assignee": agent});
    text(&belay.post("/tasks", task).await["key"])
}

/// Waits until the task has ended well, and returns the text of its activity.
pub async fn finish_task(belay: &Belay, key: &str) -> String {
    let has_ended =
        |task: &Value| ["completed", "blocked", "failed"].contains(&&*text(&task["state"]));
    let task = belay.wait_until(&format!("/tasks/{key}"), has_ended).await;
    let activity = belay.activity(key).await;
    let lines = activity.iter().filter_map(|entry| entry["text"].as_str());
    let lines = lines.collect::<Vec<_>>().join("\n");
    assert_eq!(task["state"], "completed", "{}\n{lines}", task["reason"]);
    lines
}

pub async fn run_task(belay: &Belay, agent: &str) -> String {
    let key = start_task(belay, agent).await;
    finish_task(belay, &key).await
}

pub fn write_file(scratch: &Scratch, path: &str, contents: &str) {
    std::fs::create_dir_all(scratch.path(path).parent().unwrap()).unwrap();
    std::fs::write(scratch.path(path), contents).unwrap();
}

/// Replaces a file in `/etc`, within the namespaces of [`run_in_namespaces`].
pub fn replace_system_file(scratch: &Scratch, name: &str, contents: &str) {
    write_file(scratch, &format!("etc/{name}"), contents);
    let source = scratch.path("etc").join(name);
    run_system_command(&format!("mount --bind {} /etc/{name}", source.display()));
}
