//! A seeded property test of the real handlers, on a real database. People and runs call random operations, workers
//! report, fail and fall away, and the clock jumps. After every step the promises are checked.
//!
//! `SEEDS=100..200` runs other seeds. Ids are random, so a seed repeats its choices but may break ties differently.

pub mod fake_worker;
pub mod invariants;
pub mod steps;

use std::sync::Arc;
use std::time::Duration;

use belay_protocol::api;
use belay_protocol::tokens::Fingerprint;
use serde_json::{Value, json};

use self::fake_worker::Machine;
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

struct World {
    app: Arc<App>,
    rng: fastrand::Rng,
    owner: String,
    machines: Vec<Machine>,
    tasks: usize,
    /// What has happened, for the message of a failure.
    story: Vec<String>,
    _folder: tempfile::TempDir,
}

#[tokio::test]
async fn whatever_happens_no_task_stalls_silently() {
    let seeds = std::env::var("SEEDS").unwrap_or_else(|_| "0..6".to_owned());
    let (from, to) = seeds.split_once("..").expect("SEEDS is a range, such as 0..100");
    for seed in from.parse().unwrap()..to.parse().unwrap() {
        let mut world = World::new(seed).await;
        for _ in 0..STEPS {
            world.step().await;
            world.fire_timers().await;
            let broken = world.app.store.read(invariants::broken).await.unwrap();
            assert!(broken.is_empty(), "{}\nseed {seed}: {broken:#?}", world.story.join("\n"));
            let repairs = dispatch_check::check_all_workers(&world.app).await.unwrap();
            assert_eq!(repairs, 0, "{}\nseed {seed}: a dispatch request was missed", world.story.join("\n"));
        }
    }
}

impl World {
    async fn new(seed: u64) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let config = crate::Config { data_dir: folder.path().to_owned(), ..Default::default() };
        let store = Store::open(&folder.path().join("belay.db"), reactions::REACTIONS).unwrap();
        let keys = Keys::new(&[7; 32], Fingerprint::of(b"none"));
        let app = App::new(config, store, keys, Blobs::open(&folder.path().join("blobs"), None).unwrap());
        let (save, saved) = std::sync::mpsc::channel();
        app.start(move |token| save.send(token.to_owned()).map_err(std::io::Error::other)).await.unwrap();

        let (rng, owner) = (fastrand::Rng::with_seed(seed), saved.recv().unwrap());
        let mut world = Self { app, rng, owner, machines: vec![], tasks: 0, story: vec![], _folder: folder };
        for (name, slots) in [("north", 2), ("south", 1)] {
            let token = world.person("create_join_token", json!({})).await.unwrap()["token"].take();
            world.machines.push(Machine::join(&world.app, name, slots, token.as_str().unwrap()).await);
        }
        for (name, placed) in AGENTS.into_iter().zip([
            json!({ "worker": "north" }),
            json!({ "worker": "south", "failover_seconds": 60 }),
            json!({ "worker_labels": ["any"] }),
            json!({ "worker_labels": ["any"], "failover_seconds": 60 }),
        ]) {
            let mut agent = json!({ "name": name, "runtime": "cli" });
            agent.as_object_mut().unwrap().extend(placed.as_object().unwrap().clone());
            world.person("create_agent", agent).await.unwrap();
        }
        world.person("create_team", json!({ "name": "team", "agents": AGENTS[1..] })).await.unwrap();
        world
    }

    async fn person(&mut self, operation: &str, input: Value) -> Option<Value> {
        self.call(self.owner.clone(), "a person", operation, input).await
    }

    /// A refusal is an ordinary outcome of a random call. A fault of the server's is not.
    async fn call(&mut self, token: String, who: &str, name: &str, input: Value) -> Option<Value> {
        let (_, operation) = api::operations().find(|(_, it)| it.name == name).expect(name);
        let request = Request { operation, token: Some(token), idempotency_key: None, input: Ok(input.clone()) };
        let reply = api_handlers::call(&self.app, request).await;
        self.story.push(format!(
            "{who}: {name} {input} -> {}",
            reply.as_ref().map_or_else(Error::to_string, |_| "ok".to_owned())
        ));
        assert!(reply.as_ref().err().is_none_or(|it| !it.is_server_fault()), "{}", self.story.join("\n"));
        reply.ok().map(|text| serde_json::from_str(&text).unwrap())
    }

    async fn jump(&mut self, by: Duration) {
        self.story.push(format!("the clock jumps by {by:?}"));
        store::jump_clock(by);
        for machine in &self.machines {
            machine.stay_awake(by).await;
        }
    }

    async fn fire_timers(&self) {
        for _ in 0..1000 {
            let config = self.app.config.clone();
            let fire = move |tx: &store::Tx| {
                let due = timers::next(tx)?.is_some_and(|(_, at)| at <= tx.now);
                background::timers::fire_next(tx, &config).map(|()| due)
            };
            if !self.app.store.write(WritePriority::Bulk, fire).await.unwrap() {
                return;
            }
        }
        panic!("{}\ntimers keep falling due", self.story.join("\n"));
    }
}
