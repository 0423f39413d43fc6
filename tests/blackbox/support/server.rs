//! A running server. It stands for its owner's [`Api`] too, so `belay.get(…)` calls as the owner.

use std::net::TcpStream;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use super::processes::cap;
use super::{
    Api, Daemon, Finished, Gate, MIB, Port, Proxy, Reply, Scratch, Worker, WorkerBuilder, binary,
    enable_dispatch_check, eventually, http, run,
};

/// An agent that keeps its prompt in `$SCRATCH/prompt`, and then hands its token to the test at the gate `paused`.
pub const PAUSING_AGENT: &str = r#"cat > "$SCRATCH/prompt"; gate paused "$BELAY_TOKEN""#;

pub struct Belay {
    pub owner: Api,
    /// `kill`, `pid` and `log`.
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

    /// A server that may have 256 files open and, on Linux, dies if it takes more than 256 MiB of memory. Its
    /// workers, and each process that they start, have 512 MiB.
    pub async fn start_capped() -> Self {
        Self::start_capped_with(|_| {}).await
    }

    pub async fn start_capped_with(adjust: impl FnOnce(&mut Command)) -> Self {
        Self {
            capped: true,
            ..Self::start_with(|server, _| adjust(cap(server, 256 * MIB))).await
        }
    }

    /// `adjust` may add flags and variables to `belay server`, such as another `--listen` with the given port.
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

    /// SIGKILL.
    pub fn kill(&self) {
        self.server.kill();
    }

    /// Kills the server if it runs, starts it on the same port and folder, and waits until it answers.
    pub async fn restart(&self) {
        self.server.spawn();
        let answers = async {
            eventually("the server to listen", || {
                TcpStream::connect(self.port.address()).is_ok()
            })
            .await;
            Reply::to(http().get(format!("{}/healthz", self.url)))
                .await
                .ok();
        };
        self.server.wait_for_startup(answers).await;
    }

    /// The server's database, for making time pass or planting a fault.
    pub fn database(&self) -> rusqlite::Connection {
        let database = rusqlite::Connection::open(self.data_dir.join("belay.db")).unwrap();
        database.busy_timeout(super::WAIT_TIMEOUT).unwrap();
        database
    }

    /// Plans a worker. Finish with `.start().await`.
    pub fn worker(&self, name: &str) -> WorkerBuilder {
        WorkerBuilder::new(&self.scratch, &self.owner, name).capped(self.capped)
    }

    /// A running agent that is this bash script, on a worker of its own named `<name>-worker`.
    pub async fn scripted_agent(&self, name: &str, script: &str) -> Worker {
        let worker = self
            .worker(&format!("{name}-worker"))
            .script(name, script)
            .start()
            .await;
        self.create_agent(name, &worker.name, name).await;
        worker
    }

    /// Waits for the next run of a [`PAUSING_AGENT`], and returns it as a caller, with its prompt.
    pub async fn next_paused_run(&self) -> (Api, String) {
        (
            self.with_token(&self.gate("paused").reached().await),
            self.scratch.read("prompt"),
        )
    }

    pub fn gate(&self, name: &str) -> Arc<Gate> {
        self.scratch.gate(name)
    }

    /// A link to the server that the test can cut. Give it to [`WorkerBuilder::via`].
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
