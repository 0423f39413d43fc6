//! A seeded property test of the real handlers on a real database. People and runs call random
//! operations, workers report, fail and disconnect, and the clock jumps. The invariants are checked
//! after every step.
//!
//! `SEEDS=100..200` runs other seeds. Ids are random, so a seed repeats its choices but may break
//! ties differently.

mod fake_worker;
mod invariants;
mod steps;

use std::sync::Arc;
use std::time::Duration;

use belay_protocol::api;
use belay_protocol::tokens::Fingerprint;
use serde_json::{Value, json};

use self::fake_worker::FakeWorker;
use crate::Error;
use crate::api::core::request::Request;
use crate::app::App;
use crate::background::dispatch_check;
use crate::blob_store::Blobs;
use crate::db::timers;
use crate::keys::Keys;
use crate::store::{self, Store, WritePriority};
use crate::{api as api_handlers, background, reactions};

const STEPS: usize = 250;
const AGENTS: [&str; 4] = ["ann", "bob", "cat", "dan"];

struct Simulation {
    app: Arc<App>,
    rng: fastrand::Rng,
    owner_token: String,
    workers: Vec<FakeWorker>,
    last_task_number: usize,
    /// The steps so far, for the failure message.
    log: Vec<String>,
    _folder: tempfile::TempDir,
}

#[tokio::test]
async fn whatever_happens_no_task_stalls_silently() {
    let seeds = std::env::var("SEEDS").unwrap_or_else(|_| "0..6".to_owned());
    let (from, to) = seeds
        .split_once("..")
        .expect("SEEDS is a range, such as 0..100");
    for seed in from.parse().unwrap()..to.parse().unwrap() {
        let mut simulation = Simulation::new(seed).await;
        for _ in 0..STEPS {
            simulation.step().await;
            simulation.fire_timers().await;
            let violations = simulation
                .app
                .store
                .read(invariants::find_violations)
                .await
                .unwrap();
            assert!(
                violations.is_empty(),
                "{}\nseed {seed}: {violations:#?}",
                simulation.log.join("\n")
            );
            let repairs = dispatch_check::check_all_workers(&simulation.app)
                .await
                .unwrap();
            assert_eq!(
                repairs,
                0,
                "{}\nseed {seed}: a dispatch request was missed",
                simulation.log.join("\n")
            );
        }
    }
}

impl Simulation {
    async fn new(seed: u64) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let config = crate::Config {
            data_dir: folder.path().to_owned(),
            ..Default::default()
        };
        let store = Store::open(&folder.path().join("belay.db"), reactions::REACTIONS).unwrap();
        let keys = Keys::new(&[7; 32], Fingerprint::from_certificate(b"none"));
        let app = App::new(
            config,
            store,
            keys,
            Blobs::open(&folder.path().join("blobs"), None).unwrap(),
        );
        let (save, saved) = std::sync::mpsc::channel();
        app.start(move |token| save.send(token.to_owned()).map_err(std::io::Error::other))
            .await
            .unwrap();

        let mut simulation = Self {
            app,
            rng: fastrand::Rng::with_seed(seed),
            owner_token: saved.recv().unwrap(),
            workers: vec![],
            last_task_number: 0,
            log: vec![],
            _folder: folder,
        };
        for (name, slots) in [("north", 2), ("south", 1)] {
            let token = simulation
                .call_as_owner("create_join_token", json!({}))
                .await
                .unwrap()["token"]
                .take();
            simulation.workers.push(
                FakeWorker::enroll(&simulation.app, name, slots, token.as_str().unwrap()).await,
            );
        }
        for (name, placement) in AGENTS.into_iter().zip([
            json!({ "worker": "north" }),
            json!({ "worker": "south", "failover_seconds": 60 }),
            json!({ "worker_labels": ["any"] }),
            json!({ "worker_labels": ["any"], "failover_seconds": 60 }),
        ]) {
            let mut agent = json!({ "name": name, "runtime": "cli" });
            agent
                .as_object_mut()
                .unwrap()
                .extend(placement.as_object().unwrap().clone());
            simulation
                .call_as_owner("create_agent", agent)
                .await
                .unwrap();
        }
        simulation
            .call_as_owner(
                "create_team",
                json!({ "name": "team", "agents": AGENTS[1..] }),
            )
            .await
            .unwrap();
        simulation
    }

    async fn call_as_owner(&mut self, operation: &str, input: Value) -> Option<Value> {
        self.call(self.owner_token.clone(), "a person", operation, input)
            .await
    }

    /// Returns `None` if the call is refused, which is normal for a random call. A server fault
    /// fails the test.
    async fn call(
        &mut self,
        token: String,
        caller: &str,
        name: &str,
        input: Value,
    ) -> Option<Value> {
        let (_, operation) = api::operations()
            .find(|(_, operation)| operation.name == name)
            .expect(name);
        let request = Request {
            operation,
            token: Some(token),
            idempotency_key: None,
            input: Ok(input.clone()),
        };
        let reply = api_handlers::call(&self.app, request).await;
        let outcome = match &reply {
            Ok(_) => "ok".to_owned(),
            Err(error) => format!("{error:#}"),
        };
        self.log
            .push(format!("{caller}: {name} {input} -> {outcome}"));
        assert!(
            !reply.as_ref().is_err_and(Error::is_server_fault),
            "{}",
            self.log.join("\n")
        );
        reply.ok().map(|text| serde_json::from_str(&text).unwrap())
    }

    async fn advance_clock(&mut self, by: Duration) {
        self.log.push(format!("the clock jumps by {by:?}"));
        store::jump_clock(by);
        for worker in &self.workers {
            worker.count_uptime(by).await;
        }
    }

    async fn fire_timers(&self) {
        for _ in 0..1000 {
            let config = self.app.config.clone();
            let fire = move |tx: &store::Tx| {
                let due = timers::next(tx)?.is_some_and(|(_, at)| at <= tx.now);
                background::timers::fire_next(tx, &config)?;
                Ok(due)
            };
            if !self
                .app
                .store
                .write(WritePriority::Bulk, fire)
                .await
                .unwrap()
            {
                return;
            }
        }
        panic!("{}\ntimers keep firing", self.log.join("\n"));
    }
}
