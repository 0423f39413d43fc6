//! A real S3-compatible store on loopback, and the other programs that `scripts/test` installs.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use super::{Daemon, Port, Reply, Scratch, Signal, http, signal, text, with_timeout};

pub const KEY_ID: &str = "tester";
pub const SECRET: &str = "a-dummy-secret";

/// A program from `tests/programs`, in the clean environment, with the store's key.
pub fn program(scratch: &Scratch, name: &str) -> Command {
    let path = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/programs/bin")
        .join(name);
    assert!(
        path.exists(),
        "{} is missing. scripts/test installs it",
        path.display()
    );
    let mut command = scratch.program(path);
    command
        .env("AWS_ACCESS_KEY_ID", KEY_ID)
        .env("AWS_SECRET_ACCESS_KEY", SECRET);
    command.env("AWS_EC2_METADATA_DISABLED", "true");
    command
}

/// SeaweedFS, with one bucket named `belay`.
pub struct Bucket {
    pub endpoint: String,
    /// The bucket's URL on SeaweedFS's file server, which needs no signature.
    files: String,
    store: Daemon,
    ports: [Port; 8],
}

impl Bucket {
    pub async fn start(scratch: &Scratch) -> Self {
        let ports: [Port; 8] = std::array::from_fn(|_| Port::reserve());
        let folder = scratch.path("bucket");
        std::fs::create_dir(&folder).unwrap();
        let mut command = program(scratch, "weed");
        command.current_dir(folder).args([
            "server",
            "-dir=.",
            "-ip=127.0.0.1",
            "-master.peers=none",
            "-s3",
        ]);
        command.args([
            "-master.telemetry=false",
            "-master.volumeSizeLimitMB=64",
            "-volume.max=32",
        ]);
        command.args([
            "-s3.port.iceberg=0",
            "-s3.localSocket=s3.sock",
            "-filer.localSocket=filer.sock",
        ]);
        for (component, ports) in ["master", "volume", "filer", "s3"]
            .iter()
            .zip(ports.chunks(2))
        {
            command.arg(format!("-{component}.port={}", ports[0].number));
            command.arg(format!("-{component}.port.grpc={}", ports[1].number));
        }
        let store = Daemon::new(command, scratch.path("logs/bucket.log"));
        store.spawn();
        let endpoint = format!("http://{}", ports[6].address());
        let files = format!("http://{}/buckets/belay", ports[4].address());
        let ready = async {
            while Reply::try_send(http().get(&endpoint)).await.is_err() {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        };
        store
            .wait_for_startup(with_timeout("the store to answer", ready))
            .await;
        Reply::send(http().post(format!("{files}/"))).await.ok();
        Self {
            endpoint,
            files,
            store,
            ports,
        }
    }

    /// The names of the objects under `prefix/`, sorted.
    pub async fn list(&self, prefix: &str) -> Vec<String> {
        let listing = http()
            .get(format!("{}/{prefix}/", self.files))
            .header("accept", "application/json");
        let listing = Reply::send(listing).await.body;
        let paths = listing["Entries"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|entry| text(&entry["FullPath"]));
        paths
            .map(|path| path.rsplit('/').next().unwrap().to_owned())
            .collect()
    }

    /// Replaces the content of an object behind the server's back.
    pub async fn overwrite(&self, key: &str, content: &'static str) {
        let request = http().put(format!("{}/{key}", self.files));
        Reply::send(request.body(content)).await.ok();
    }

    /// Waits until `prefix/` contains exactly these objects.
    pub async fn wait_for_objects(&self, prefix: &str, names: &[&str]) {
        let mut names = names.to_vec();
        names.sort_unstable();
        let polling = async {
            while self.list(prefix).await != names {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        };
        with_timeout(&format!("the bucket to hold {names:?}"), polling).await;
    }

    pub async fn stop(&self) {
        signal(self.store.pid(), Signal::SIGKILL);
        self.store.exited().await;
    }
}

impl Drop for Bucket {
    /// SeaweedFS has no flag that moves these sockets out of /tmp.
    fn drop(&mut self) {
        for (component, ports) in ["master", "volume", "filer", "s3"]
            .iter()
            .zip(self.ports.chunks(2))
        {
            let _ = std::fs::remove_file(format!(
                "/tmp/seaweedfs-{component}-grpc-{}.sock",
                ports[1].number
            ));
        }
    }
}
