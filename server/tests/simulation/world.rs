//! The simulated organization: its server, clock, people, workers and agents.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use belay_protocol::api::{self, Role};
use belay_protocol::time::Time;
use belay_protocol::tokens::Fingerprint;
use serde_json::{Value, json};
use tokio::sync::{Mutex, MutexGuard};

use super::fake_worker::FakeWorker;
use super::invariants;
use crate::api::core::request::Request;
use crate::app::App;
use crate::background::{self, dispatch_check};
use crate::blob_store::Blobs;
use crate::db::identity::{accounts, members, orgs, tokens};
use crate::db::{timers, workers};
use crate::domain_events::Initiator;
use crate::keys::Keys;
use crate::store::{self, Db, Store, Tx, WritePriority};
use crate::{Config, Result, reactions};

/// The process has one clock, so simulations take turns.
static CLOCK: Mutex<()> = Mutex::const_new(());

const START_MILLIS: i64 = 1_900_000_000_000;
const STEP_TIME: Duration = Duration::from_millis(20);
const MAX_TIMERS_AT_ONCE: usize = 1000;
pub const TASK_SECONDS: u64 = 1800;

#[derive(Clone)]
pub struct Caller {
    pub name: String,
    pub token: String,
}

pub struct Simulation {
    app: Arc<App>,
    pub rng: fastrand::Rng,
    /// The members. The first is the owner, who never leaves.
    pub people: Vec<Caller>,
    pub workers: Vec<FakeWorker>,
    pub agents: Vec<String>,
    pub last_task_number: usize,
    last_serial: usize,
    /// The database's count of changed rows at the last check.
    checked_changes: u64,
    pub trace: Vec<String>,
    pub violations: Vec<String>,
    _folder: tempfile::TempDir,
    _clock: MutexGuard<'static, ()>,
}

impl Drop for Simulation {
    fn drop(&mut self) {
        store::set_clock(None);
    }
}

impl Simulation {
    pub async fn new(seed: u64) -> Self {
        let clock = CLOCK.lock().await;
        store::set_clock(Some(Time::from_millis(START_MILLIS)));
        // Every write is flushed, which costs nothing in memory.
        let folder = tempfile::tempdir_in("/dev/shm")
            .or_else(|_| tempfile::tempdir())
            .unwrap();
        let config = Config {
            data_dir: folder.path().to_owned(),
            min_free_mib: Some(0),
            max_run_output_mib: NonZeroU32::MIN,
            ..Default::default()
        };
        let store = Store::open(&folder.path().join("belay.db"), reactions::REACTIONS).unwrap();
        let keys = Keys::new(&[7; 32], Fingerprint::from_certificate(b"none"));
        let blobs = Blobs::open(&folder.path().join("blobs"), None).unwrap();
        let app = App::new(config, store, keys, blobs);
        let (save, saved) = std::sync::mpsc::channel();
        app.start(move |token| save.send(token.to_owned()).map_err(std::io::Error::other))
            .await
            .unwrap();
        let owner = Caller {
            name: "owner".to_owned(),
            token: saved.recv().unwrap(),
        };
        let mut simulation = Self {
            app,
            rng: fastrand::Rng::with_seed(seed),
            people: vec![owner],
            workers: vec![],
            agents: vec![],
            last_task_number: 0,
            last_serial: 0,
            checked_changes: 0,
            trace: vec![],
            violations: vec![],
            _folder: folder,
            _clock: clock,
        };
        simulation.populate().await;
        simulation
    }

    async fn populate(&mut self) {
        let owner = self.owner();
        let pat = self.add_member("pat").await;
        self.add_worker(&owner, "north", 2).await;
        self.add_worker(&owner, "south", 2).await;
        self.add_worker(&pat, "west", 1).await;
        for (person, name, placement) in [
            (&owner, "ann", json!({ "worker": "north" })),
            (
                &owner,
                "bob",
                json!({ "worker": "south", "failover_seconds": 60 }),
            ),
            (&owner, "cat", json!({ "worker_labels": ["any"] })),
            (
                &pat,
                "dan",
                json!({ "worker_labels": ["any"], "failover_seconds": 60 }),
            ),
        ] {
            self.add_agent(person, name, placement).await;
        }
        self.expect(
            "create_team",
            json!({ "name": "team", "agents": ["bob", "cat", "dan"] }),
        )
        .await;
        self.expect("update_deadlines", json!({ "task_seconds": TASK_SECONDS }))
            .await;
        let repository = json!({
            "repo": "https://git.invalid/shop/shop.git",
            "check": "true",
            "auto_merge": true,
            "timeout_seconds": 300,
            "keep_worktrees_seconds": 600,
        });
        let members = ["pat", "ann", "bob", "cat", "dan"];
        for project in [
            json!({ "name": "code" }),
            json!({ "name": "forge", "pull_requests": true }),
            json!({ "name": "secret", "private": true, "members": members }),
        ] {
            self.expect("create_project", merged(repository.clone(), project))
                .await;
        }
    }

    pub async fn add_member(&mut self, name: &str) -> Caller {
        let account_name = name.to_owned();
        let join = move |tx: &Tx| {
            let account = accounts::create(tx, account_name, None)?;
            let org = orgs::first(tx)?.unwrap();
            let person = members::join(tx, Initiator::System, org, &account, Role::Member)?;
            Ok(tokens::issue(tx, Initiator::System, &person, "token".to_owned(), None)?.1)
        };
        let person = Caller {
            name: name.to_owned(),
            token: self.write(join).await,
        };
        self.people.push(person.clone());
        person
    }

    pub async fn add_worker(&mut self, owner: &Caller, name: &str, slots: u32) {
        let reply = self
            .call(owner, "create_join_token", json!({}))
            .await
            .unwrap();
        let worker = FakeWorker::enroll(&self.app, name, slots, &text(&reply["token"])).await;
        self.workers.push(worker);
        let sharing = json!({ "worker": name, "shared": true });
        self.call(owner, "update_worker", sharing).await.unwrap();
    }

    pub async fn add_agent(&mut self, owner: &Caller, name: &str, placement: Value) {
        let agent = json!({ "name": name, "runtime": "cli", "shared": true });
        self.call(owner, "create_agent", merged(agent, placement))
            .await
            .unwrap();
        self.agents.push(name.to_owned());
    }

    pub fn owner(&self) -> Caller {
        self.people[0].clone()
    }

    /// A number that this simulation has not used yet.
    pub fn serial(&mut self) -> usize {
        self.last_serial += 1;
        self.last_serial
    }

    pub fn pick<T, const N: usize>(&mut self, choices: [T; N]) -> T {
        self.rng.choice(choices).unwrap()
    }

    pub fn one_in(&mut self, count: u8) -> bool {
        self.rng.u8(..count) == 0
    }

    pub async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Db) -> Result<T> + Send + 'static,
    ) -> T {
        self.app.store.read(work).await.unwrap()
    }

    pub async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Tx) -> Result<T> + Send + 'static,
    ) -> T {
        self.app
            .store
            .write(WritePriority::Command, work)
            .await
            .unwrap()
    }

    /// Returns `None` if the call is refused, which is normal for a random call. A server fault is
    /// a violation.
    pub async fn call(&mut self, caller: &Caller, name: &str, input: Value) -> Option<Value> {
        let (_, operation) = api::operations()
            .find(|(_, operation)| operation.name == name)
            .expect(name);
        let line = format!("{}: {name} {input}", caller.name);
        let request = Request {
            operation,
            token: Some(caller.token.clone()),
            idempotency_key: None,
            input: Ok(input),
        };
        let reply = match crate::api::call(&self.app, request).await {
            Ok(reply) => serde_json::from_str::<Value>(&reply).unwrap(),
            Err(error) => {
                let line = format!("{line} -> {error:#}");
                if error.is_server_fault() {
                    self.violations.push(line.clone());
                }
                self.trace.push(line);
                return None;
            }
        };
        let last_task = reply["tasks"].as_array().and_then(|tasks| tasks.last());
        let key = last_task.unwrap_or(&reply)["key"]
            .as_str()
            .unwrap_or_default();
        if let Some(Ok(number)) = key.strip_prefix('T').map(str::parse) {
            self.last_task_number = self.last_task_number.max(number);
        }
        self.trace.push(format!("{line} -> ok {key}"));
        Some(reply)
    }

    pub async fn call_as_owner(&mut self, name: &str, input: Value) -> Option<Value> {
        self.call(&self.owner(), name, input).await
    }

    /// A call by the owner that must succeed.
    pub async fn expect(&mut self, name: &str, input: Value) -> Value {
        let reply = self.call_as_owner(name, input).await;
        reply.unwrap_or_else(|| panic!("{}", self.trace.join("\n")))
    }

    pub async fn disconnect(&mut self, worker: usize) {
        self.trace
            .push(format!("{} disconnects", self.workers[worker].name));
        self.workers[worker].disconnect().await;
    }

    pub async fn advance_clock(&mut self, seconds: u64) {
        self.trace.push(format!("{seconds} seconds pass"));
        let time = Duration::from_secs(seconds);
        store::set_clock(Some(store::now() + time));
        for worker in &self.workers {
            worker.count_uptime(time).await;
        }
    }

    /// Fires the timers that are due, and checks the invariants.
    pub async fn check(&mut self) {
        store::set_clock(Some(store::now() + STEP_TIME));
        let config = self.app.config.clone();
        let checked_changes = self.checked_changes;
        let workers = self.workers.iter_mut();
        let exited: Vec<_> = workers
            .flat_map(|worker| std::mem::take(&mut worker.exited))
            .collect();
        let check = move |tx: &Tx| {
            let mut violations = fire_timers(tx, &config)?;
            if tx.total_changes() == checked_changes {
                return Ok((violations, checked_changes));
            }
            violations.extend(invariants::find_violations(tx, &exited)?);
            for worker in workers::list_online(tx)? {
                if dispatch_check::repair(tx, worker.id)? {
                    violations.push(format!("a dispatch request for {} was missed", worker.name));
                }
            }
            Ok((violations, tx.total_changes()))
        };
        let (violations, changes) = self.write(check).await;
        self.violations.extend(violations);
        self.checked_changes = changes;
    }
}

fn fire_timers(tx: &Tx, config: &Config) -> Result<Vec<String>> {
    for _ in 0..MAX_TIMERS_AT_ONCE {
        if timers::next(tx)?.is_none_or(|(_, due_at)| due_at > tx.now) {
            return Ok(vec![]);
        }
        background::timers::fire_next(tx, config)?;
    }
    Ok(vec!["timers keep firing".to_owned()])
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}

/// `object`, with the fields of `more` added.
pub fn merged(mut object: Value, more: Value) -> Value {
    object
        .as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    object
}
