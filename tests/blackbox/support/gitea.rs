//! A real Gitea on loopback.

use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use super::{Api, Daemon, Port, Reply, Scratch, bucket, http, run, with_timeout};

pub struct Gitea {
    /// Such as `http://127.0.0.1:20123`.
    pub url: String,
    scratch: Arc<Scratch>,
    _server: Daemon,
    _port: Port,
}

impl Gitea {
    pub async fn start(scratch: &Arc<Scratch>) -> Self {
        let port = Port::reserve();
        let url = format!("http://{}", port.address());
        let settings = format!(
            "I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
            [server]
            HTTP_ADDR = 127.0.0.1
            HTTP_PORT = {}
            ROOT_URL = {url}/
            DISABLE_SSH = true
            LFS_START_SERVER = true
            OFFLINE_MODE = true
            [database]
            DB_TYPE = sqlite3
            SQLITE_JOURNAL_MODE = WAL
            SQLITE_TIMEOUT = 60000
            [security]
            INSTALL_LOCK = true
            [cron.update_checker]
            ENABLED = false",
            port.number
        );
        std::fs::create_dir(scratch.path("gitea")).unwrap();
        std::fs::write(scratch.path("gitea/app.ini"), settings).unwrap();

        let server = Daemon::new(command(scratch, "web"), scratch.path("logs/gitea.log"));
        server.spawn();
        let ready = async {
            let health = format!("{url}/api/healthz");
            while Reply::try_send(http().get(&health)).await.is_err() {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        };
        server
            .wait_for_startup(with_timeout("Gitea to answer", ready))
            .await;
        Self {
            url,
            scratch: scratch.clone(),
            _server: server,
            _port: port,
        }
    }

    /// Creates a user, and returns a client with their token, which has these scopes.
    pub async fn add_user(&self, name: &str, scopes: &str) -> Api {
        let arguments = format!(
            "admin user create --username {name} --password dummy-pass-1 --email {name}@example.test \
             --must-change-password=false --access-token --access-token-scopes {scopes}"
        );
        let output = run(command(&self.scratch, &arguments)).await.ok();
        let line = output.lines().find(|line| line.contains("Access token"));
        let token = line.and_then(|line| line.split(' ').next_back());
        Api::new(
            &self.url,
            token.unwrap_or_else(|| panic!("no token in: {output}")),
        )
    }
}

fn command(scratch: &Scratch, arguments: &str) -> Command {
    let folder = scratch.path("gitea");
    let mut command = bucket::program(scratch, "gitea");
    command.env("HOME", &folder);
    command.arg("-w").arg(&folder);
    command.arg("-c").arg(folder.join("app.ini"));
    command.args(arguments.split(' '));
    command
}
