//! A running server. It dereferences to its owner's [`Api`], so `belay.get(…)` calls as the owner.

use std::net::TcpStream;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use super::processes::cap;
use super::{
    Api, Daemon, Finished, Gate, MIB, Port, Proxy, Reply, Scratch, Worker, WorkerBuilder, binary,
    enable_dispatch_check, eventually, http, run,
};

/// An agent script that saves its prompt in `$SCRATCH/prompt`, and then pauses at the gate
/// `paused`, where it passes its run token to the test.
pub const PAUSING_AGENT: &str = r#"cat > "$SCRATCH/prompt"; gate paused "$BELAY_TOKEN""#;

pub struct Belay {
    pub owner: Api,
    /// The server's process.
    pub server: Daemon,
    pub data_dir: PathBuf,
    pub scratch: Arc<Scratch>,
    pub port: Port,
    capped: bool,
}

impl std::ops::Deref for Belay {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.owner
    }
}

impl Belay {
    pub async fn start() -> Self {
        Self::start_with(|_, _| {}).await
    }

    /// Starts a server that is limited to 256 open files and, on Linux, to 256 MiB of memory. Its
    /// workers, and each process that they start, are limited to 512 MiB.
    pub async fn start_capped() -> Self {
        Self::start_capped_with(|_| {}).await
    }

    pub async fn start_capped_with(adjust: impl FnOnce(&mut Command)) -> Self {
        Self {
            capped: true,
            ..Self::start_with(|server, _| adjust(cap(server, 256 * MIB))).await
        }
    }

    /// `adjust` may add flags and variables to `belay server`, such as another `--listen` with the
    /// given port.
    pub async fn start_with(adjust: impl FnOnce(&mut Command, u16)) -> Self {
        Self::start_in(Scratch::new(), &binary(), adjust).await
    }

    /// Starts `program` as the server of the data folder `server` in `scratch`, which may exist.
    pub async fn start_in(
        scratch: Arc<Scratch>,
        program: &str,
        adjust: impl FnOnce(&mut Command, u16),
    ) -> Self {
        let port = Port::reserve();
        let data_dir = scratch.path("server");
        let mut command = scratch.program(program);
        command.args(["server", "--data-dir"]).arg(&data_dir);
        command.env("BELAY_LISTEN", port.address());
        enable_dispatch_check(&mut command);
        adjust(&mut command, port.number);

        let server = Daemon::new(command, scratch.path("logs/server.log"));
        let owner = Api::new(&format!("http://{}", port.address()), "");
        let mut belay = Self {
            owner,
            server,
            data_dir,
            scratch,
            port,
            capped: false,
        };
        belay.restart().await;
        belay.owner.token = belay.scratch.read("server/owner.token").trim().to_owned();
        belay
    }

    /// Sends SIGKILL, and waits for the exit.
    pub fn kill(&self) {
        self.server.kill();
    }

    /// Kills the server if it runs, starts it on the same port and folder, and waits until it
    /// answers.
    pub async fn restart(&self) {
        self.server.spawn();
        let ready = async {
            eventually("the server to listen", || {
                TcpStream::connect(self.port.address()).is_ok()
            })
            .await;
            Reply::send(http().get(format!("{}/healthz", self.url)))
                .await
                .ok();
        };
        self.server.wait_for_startup(ready).await;
    }

    /// Opens the server's database, to age rows or inject a fault.
    pub fn database(&self) -> rusqlite::Connection {
        let database = rusqlite::Connection::open(self.data_dir.join("belay.db")).unwrap();
        database.busy_timeout(super::WAIT_TIMEOUT).unwrap();
        database
    }

    /// Starts building a worker. Finish with `.start().await`.
    pub fn worker(&self, name: &str) -> WorkerBuilder {
        WorkerBuilder::new(&self.scratch, &self.owner, name).capped(self.capped)
    }

    /// Creates a running agent that executes this bash script, on its own worker named
    /// `<name>-worker`.
    pub async fn scripted_agent(&self, name: &str, script: &str) -> Worker {
        let worker = self
            .worker(&format!("{name}-worker"))
            .script(name, script)
            .start()
            .await;
        self.create_agent(name, &worker.name, name).await;
        worker
    }

    /// Waits for the next run of a [`PAUSING_AGENT`]. Returns a client with the run's token, and
    /// the run's prompt.
    pub async fn next_paused_run(&self) -> (Api, String) {
        (
            self.with_token(&self.gate("paused").reached().await),
            self.scratch.read("prompt"),
        )
    }

    pub fn gate(&self, name: &str) -> Arc<Gate> {
        self.scratch.gate(name)
    }

    /// A proxy to the server that the test can cut. Pass it to [`WorkerBuilder::via`].
    pub async fn proxy(&self) -> Proxy {
        Proxy::to(self.port.address()).await
    }

    /// A `belay` command that calls this server as the owner.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.scratch.belay(arguments);
        command
            .env("BELAY_URL", &self.url)
            .env("BELAY_TOKEN", &self.token);
        command
    }

    /// Runs [`Self::command`] to its end.
    pub async fn cli(&self, arguments: &[&str]) -> Finished {
        run(self.command(arguments)).await
    }
}
