//! A small disk that a test can fill: a tmpfs in a mount namespace of its own, which only one
//! daemon enters.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::{Daemon, Running, Scratch};

pub struct Disk {
    filler: PathBuf,
    _holder: Running,
}

impl Disk {
    /// Moves `folder` onto a 32 MiB disk, which `daemon` sees from its next start. It fails if the
    /// system forbids mount namespaces, so mark the test `#[ignore = "needs root: …"]`.
    pub async fn under(scratch: &Scratch, folder: &Path, daemon: &Daemon) -> Self {
        daemon.kill();
        let in_mount_namespace = |words: &[&str]| {
            let mut command = scratch.program("/usr/bin/unshare");
            command.args(["--map-root-user", "--mount"]).args(words);
            command
        };
        let probe = in_mount_namespace(&["true"])
            .output()
            .expect("unshare is installed");
        assert!(
            probe.status.success(),
            "cannot create a mount namespace: {}",
            String::from_utf8_lossy(&probe.stderr)
        );
        // The shell's working directory remains the folder that the mount hides.
        let script = r#"cd "$0" && /bin/mount -t tmpfs -o size=32m small "$0" && cp -a . "$0" && echo mounted && cat"#;
        let mut holder = Running::start(in_mount_namespace(&[
            "sh",
            "-c",
            script,
            folder.to_str().unwrap(),
        ]));
        holder.wait_for_line("mounted").await;
        let pid = holder.pid().to_string();
        daemon.launch_through(&[
            "/usr/bin/nsenter",
            "--target",
            &pid,
            "--user",
            "--mount",
            "--preserve-credentials",
        ]);
        Self {
            filler: format!("/proc/{pid}/root{}/filler", folder.display()).into(),
            _holder: holder,
        }
    }

    /// Fills the disk until only `bytes` are free.
    pub fn fill_leaving(&self, bytes: u64) {
        let mut filler = File::options()
            .create(true)
            .append(true)
            .open(&self.filler)
            .unwrap();
        while filler.write_all(&[0; 1 << 16]).is_ok() {}
        filler
            .set_len(filler.metadata().unwrap().len() - bytes)
            .unwrap();
    }

    pub fn free(&self) {
        std::fs::remove_file(&self.filler).unwrap();
    }
}
