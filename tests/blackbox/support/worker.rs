//! Configures workers, enrolls them with a real join token, and runs them.

use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use serde_json::{Value, json};

use super::{
    Api, Belay, Daemon, MIB, Process, Proxy, Scratch, binary, find_system_tool, merge_json,
    processes, run, text,
};

#[must_use = "finish with `.start().await`"]
pub struct WorkerBuilder {
    scratch: Arc<Scratch>,
    owner: Api,
    name: String,
    program: String,
    url: String,
    data_dir: PathBuf,
    config: Value,
    env: Vec<(String, String)>,
    launcher: Vec<String>,
    capped: bool,
}

impl WorkerBuilder {
    pub fn new(scratch: &Arc<Scratch>, owner: &Api, name: &str) -> Self {
        Self {
            scratch: scratch.clone(),
            owner: owner.clone(),
            name: name.to_owned(),
            program: binary(),
            url: owner.url.clone(),
            data_dir: scratch.path("workers").join(name).join("data"),
            config: json!({ "slots": 8, "runtimes": {} }),
            env: Vec::new(),
            launcher: Vec::new(),
            capped: false,
        }
    }

    /// Sets a top-level key of `worker.toml`.
    pub fn set(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.config[key] = value.into();
        self
    }

    /// Puts bubblewrap on the worker's PATH, and sets keys of `[sandbox]`. Unless those replace
    /// `write`, confined scripts can use gates and `$SCRATCH/scripts`.
    pub fn sandbox(self, settings: Value) -> Self {
        let folder = self.scratch.path("sandbox-bin");
        std::fs::create_dir_all(&folder).unwrap();
        // Another worker of the test may have made the link.
        let _ = std::os::unix::fs::symlink(find_system_tool("bwrap"), folder.join("bwrap"));
        let path = format!(
            "{}:{}",
            self.scratch.path("bin").display(),
            folder.display()
        );
        let shared = json!({ "write": [self.scratch.path("gates"), self.scratch.path("scripts")] });
        self.env("PATH", &path)
            .set("sandbox", merge_json(shared, settings))
    }

    /// Adds a `[runtimes.<name>]` table.
    pub fn runtime(mut self, name: &str, table: Value) -> Self {
        self.config["runtimes"][name] = table;
        self
    }

    /// Adds a `command` runtime that is this bash script. See [`Scratch::script`].
    pub fn script(self, name: &str, body: &str) -> Self {
        let path = self.scratch.script(&format!("{}.{name}", self.name), body);
        self.runtime(
            name,
            json!({ "kind": "command", "command": ["bash", path] }),
        )
    }

    /// Adds to the worker's own environment.
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn via(self, proxy: &Proxy) -> Self {
        self.url(&proxy.url)
    }

    pub fn url(mut self, url: &str) -> Self {
        self.url = url.to_owned();
        self
    }

    /// Runs this binary in place of the one under test.
    pub fn program(mut self, path: &str) -> Self {
        self.program = path.to_owned();
        self
    }

    /// The path must be inside the scratch folder.
    pub fn data_dir(mut self, path: PathBuf) -> Self {
        self.data_dir = path;
        self
    }

    /// The member who creates the join token, and so owns the worker.
    pub fn owner(mut self, owner: &Api) -> Self {
        self.owner = owner.clone();
        self
    }

    /// Runs the worker through a command that ends in `exec`, such as `ip netns exec NAME`.
    pub fn launcher(mut self, words: &[&str]) -> Self {
        self.launcher = words.iter().map(|word| (*word).to_owned()).collect();
        self
    }

    pub(super) fn capped(self, capped: bool) -> Self {
        Self { capped, ..self }
    }

    /// `belay worker <arguments> --data-dir …`, as this worker would run it.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut words = self
            .launcher
            .iter()
            .map(String::as_str)
            .chain([self.program.as_str(), "worker"]);
        let mut command = self.scratch.program(words.next().unwrap());
        command
            .args(words)
            .args(arguments)
            .arg("--data-dir")
            .arg(&self.data_dir)
            .envs(self.env.clone());
        if self.capped {
            // Two readers of the journal may each hold the longest line twice, as bytes and as
            // text.
            processes::cap(&mut command, 512 * MIB);
        }
        command
    }

    /// Enrolls the worker, starts it, and waits until it is online.
    pub async fn start(self) -> Worker {
        std::fs::create_dir_all(&self.data_dir).unwrap();
        std::fs::write(
            self.data_dir.join("worker.toml"),
            toml::to_string(&self.config).unwrap(),
        )
        .unwrap();
        let token = text(&self.owner.post("/join-tokens", json!({})).await["token"]);
        run(self.command(&["join", &self.url, &token, "--name", &self.name]))
            .await
            .ok();
        self.start_enrolled().await
    }

    /// Runs the worker on a data folder that has its credential and its `worker.toml` already, and
    /// waits until it is online.
    pub async fn start_enrolled(self) -> Worker {
        let daemon = Daemon::new(
            self.command(&["run"]),
            self.scratch.path(format!("logs/{}.log", self.name)),
        );
        let Self {
            name,
            data_dir,
            owner,
            scratch,
            ..
        } = self;
        let worker = Worker {
            name,
            data_dir,
            daemon,
            owner,
            _scratch: scratch,
        };
        worker.restart().await;
        worker
    }
}

/// Dereferences to its [`Daemon`]. Dropping this value leaves the worker running.
pub struct Worker {
    pub name: String,
    pub data_dir: PathBuf,
    daemon: Daemon,
    owner: Api,
    _scratch: Arc<Scratch>,
}

impl std::ops::Deref for Worker {
    type Target = Daemon;

    fn deref(&self) -> &Daemon {
        &self.daemon
    }
}

impl Worker {
    /// Kills and starts the worker, and waits until it is online. The server must be reachable.
    pub async fn restart(&self) {
        self.kill();
        self.owner
            .wait_for_worker_status(&self.name, "offline")
            .await;
        self.daemon.spawn();
        self.wait_for_startup(self.owner.wait_for_worker_status(&self.name, "online"))
            .await;
    }

    /// Kills and starts the worker without waiting, for when the server or the link is down.
    pub fn respawn(&self) {
        self.daemon.spawn();
    }

    /// The token with which the worker authenticates.
    pub fn token(&self) -> String {
        let credential = std::fs::read(self.data_dir.join("worker.credential")).unwrap();
        text(&serde_json::from_slice::<Value>(&credential).unwrap()["token"])
    }

    /// The folder of the worker's only lane.
    pub fn lane(&self) -> PathBuf {
        std::fs::read_dir(self.data_dir.join("lanes"))
            .unwrap()
            .next()
            .unwrap()
            .unwrap()
            .path()
    }

    /// The size of the journal of the worker's only lane.
    pub fn journal_bytes(&self) -> usize {
        let segments = std::fs::read_dir(self.lane().join("journal")).unwrap();
        segments
            .filter_map(|segment| segment.unwrap().metadata().ok())
            .map(|segment| segment.len() as usize)
            .sum()
    }

    /// The worker, its supervisors and all that they run.
    pub fn processes(&self) -> Vec<Process> {
        processes::under(&self.data_dir)
    }

    pub fn supervisors(&self) -> Vec<Process> {
        self.processes()
            .into_iter()
            .filter(Process::is_supervisor)
            .collect()
    }
}

/// A `belay` command that uses a worker's data folder.
pub fn command_on_worker(belay: &Belay, worker: &Worker, arguments: &[&str]) -> Command {
    let mut command = belay.scratch.belay(arguments);
    command.env("BELAY_DATA_DIR", &worker.data_dir);
    command
}
