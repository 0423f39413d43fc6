//! A test's temporary folder and clean environment, and the teardown of every process that ran
//! there.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::{Gate, Process, Signal, dispatch_check, gate, processes, signal};

pub const BINARY: &str = env!("CARGO_BIN_EXE_belay");

/// The binary under test: the one just built, unless `BELAY_BINARY` names another.
pub fn binary() -> String {
    let Ok(path) = std::env::var("BELAY_BINARY") else {
        return BINARY.to_owned();
    };
    let path = fs::canonicalize(path).expect("BELAY_BINARY exists");
    path.display().to_string()
}

/// The only programs on a test's PATH besides `belay`, so that no agent CLI of the machine's can be
/// found.
const TOOLS: &str = "awk base64 basename bash cat chmod cmp cp cut date dd diff dirname echo du env expr false find git \
    git-crypt git-lfs grep gzip head id ip kill ln ls mkdir mkfifo mktemp mv node nohup od perl printf ps pwd readlink rm \
    rmdir sed seq setsid sh sha256sum sleep sort ssh-keygen stat tail tar tee test timeout touch tr true uname uniq wc which xargs yes";

const LOG_LINES_SHOWN: usize = 60;

/// When dropped, a scratch folder kills every process that ran in it, and fails the test if a
/// server logged a dispatch repair. If the test fails, the logs are printed.
pub struct Scratch {
    root: PathBuf,
    gates: Mutex<HashMap<String, Arc<Gate>>>,
    allows_dispatch_repairs: AtomicBool,
    _folder: tempfile::TempDir,
}

impl Scratch {
    pub fn new() -> Arc<Self> {
        let folder = tempfile::Builder::new()
            .prefix("belay-test-")
            .tempdir()
            .unwrap();
        let root = folder.path().canonicalize().unwrap();
        for name in ["bin", "gates", "home", "logs", "scripts"] {
            fs::create_dir(root.join(name)).unwrap();
        }
        let path = std::env::var_os("PATH").unwrap_or_default();
        let folders: Vec<_> = ["/usr/bin", "/bin"]
            .map(PathBuf::from)
            .into_iter()
            .chain(std::env::split_paths(&path))
            .collect();
        for tool in TOOLS.split_whitespace() {
            if let Some(found) = folders
                .iter()
                .map(|folder| folder.join(tool))
                .find(|path| path.is_file())
            {
                symlink(found, root.join("bin").join(tool)).unwrap();
            }
        }
        symlink(binary(), root.join("bin/belay")).unwrap();
        Arc::new(Self {
            root,
            gates: Mutex::default(),
            allows_dispatch_repairs: AtomicBool::new(false),
            _folder: folder,
        })
    }

    /// A path in the scratch folder, which scripts know as `$SCRATCH`. `bin` is the PATH, and
    /// `home` is HOME.
    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.root.join(relative)
    }

    /// A file's text, or an empty string if the file does not exist.
    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap_or_default()
    }

    /// A command for any program, in the clean environment.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().current_dir(&self.root);
        command
            .env("HOME", self.path("home"))
            .env("PATH", self.path("bin"))
            .env("USER", "tester")
            .env("LANG", "C.UTF-8");
        command
    }

    /// `belay`, in the clean environment.
    pub fn belay(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(binary());
        command.args(arguments);
        command
    }

    /// Runs a bash script in the scratch folder, with a git identity, and returns what it printed.
    /// Every command in it must succeed.
    #[track_caller]
    pub fn bash(&self, script: &str) -> String {
        let mut command = self.program("bash");
        for role in ["AUTHOR", "COMMITTER"] {
            command
                .env(format!("GIT_{role}_NAME"), "Pat")
                .env(format!("GIT_{role}_EMAIL"), "pat@example.com");
        }
        let output = command.args(["-ec", script]).output().unwrap();
        let stdout = String::from_utf8_lossy(&output.stdout);
        assert!(
            output.status.success(),
            "`{script}` failed:\n{stdout}{}",
            String::from_utf8_lossy(&output.stderr)
        );
        stdout.trim().to_owned()
    }

    /// Writes a bash script that has `$SCRATCH` and `gate`, and returns its path. A second call
    /// replaces it.
    pub fn script(&self, name: &str, body: &str) -> PathBuf {
        let draft = self.path("scripts/.draft");
        let path = self.path("scripts").join(name);
        let root = self.root.display();
        fs::write(
            &draft,
            format!(
                "#!/usr/bin/env bash\nSCRATCH='{root}'\n{}\n{body}\n",
                gate::SHELL_FUNCTION
            ),
        )
        .unwrap();
        fs::set_permissions(&draft, fs::Permissions::from_mode(0o755)).unwrap();
        fs::rename(draft, &path).unwrap();
        path
    }

    pub fn gate(&self, name: &str) -> Arc<Gate> {
        let mut gates = self.gates.lock().unwrap();
        gates
            .entry(name.to_owned())
            .or_insert_with(|| Arc::new(Gate::new(&self.path("gates"), name)))
            .clone()
    }

    /// Every running process of this test.
    pub fn processes(&self) -> Vec<Process> {
        processes::under(&self.root)
    }

    pub fn supervisors(&self) -> Vec<Process> {
        self.processes()
            .into_iter()
            .filter(Process::is_supervisor)
            .collect()
    }

    /// Lets the test pass although its server repaired a missed dispatch. Only a test that edits
    /// the database directly may call this, because such an edit requests no dispatch.
    pub fn allow_dispatch_repairs(&self) {
        self.allows_dispatch_repairs.store(true, Ordering::Relaxed);
    }

    /// The name and the text of each log.
    fn read_logs(&self) -> Vec<(String, String)> {
        let mut logs = Vec::new();
        for entry in fs::read_dir(self.path("logs"))
            .into_iter()
            .flatten()
            .flatten()
        {
            let name = entry.file_name().display().to_string();
            let bytes = fs::read(entry.path()).unwrap_or_default();
            logs.push((name, String::from_utf8_lossy(&bytes).into_owned()));
        }
        logs
    }

    fn kill_processes(&self) {
        // A process may fork between the listing and the kill, so this repeats until none is found.
        for _ in 0..500 {
            let remaining = self.processes();
            if remaining.is_empty() {
                return;
            }
            for process in remaining {
                signal(process.pid, Signal::SIGKILL);
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // The logs are read first, so that they do not show the effects of the teardown.
        let logs = self.read_logs();
        self.kill_processes();

        if std::thread::panicking() {
            print_log_tails(&logs);
        } else if !self.allows_dispatch_repairs.load(Ordering::Relaxed) {
            for (_, log) in &logs {
                if log.contains(dispatch_check::REPAIR_LOG_MESSAGE) {
                    print_log_tails(&logs);
                }
                dispatch_check::assert_no_repairs(log);
            }
        }
    }
}

fn print_log_tails(logs: &[(String, String)]) {
    for (name, log) in logs {
        eprintln!("---- the end of {name} ----");
        let lines: Vec<_> = log.lines().collect();
        for line in &lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..] {
            eprintln!("{line:.600}");
        }
    }
}

/// A loopback port that no other test takes, even while nothing listens on it.
pub struct Port {
    pub number: u16,
    _lock: File,
}

impl Port {
    /// The range is below the system's ephemeral ports.
    pub fn reserve() -> Self {
        let locks = std::env::temp_dir().join(format!("belay-ports-{}", nix::unistd::getuid()));
        fs::create_dir_all(&locks).unwrap();
        let take = |number: u16| {
            let lock = File::create(locks.join(number.to_string())).ok()?;
            lock.try_lock().ok()?;
            TcpListener::bind(("127.0.0.1", number)).ok()?;
            Some(Self {
                number,
                _lock: lock,
            })
        };
        // A random starting point keeps a port from being reused immediately by the next test.
        let first = 20_000 + (uuid::Uuid::new_v4().as_u128() % 1000) as u16;
        (first..30_000).find_map(take).expect("a port is free")
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.number)
    }
}

/// Whether any file under `path` contains `needle`.
pub fn any_file_contains(path: &Path, needle: &str) -> bool {
    match fs::read_dir(path) {
        Ok(entries) => entries
            .flatten()
            .any(|entry| !entry.path().is_symlink() && any_file_contains(&entry.path(), needle)),
        Err(_) => {
            fs::read(path).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(needle))
        }
    }
}

/// Finds a program on the machine that is not on a test's own PATH.
pub fn find_system_tool(name: &str) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&path).chain(["/usr/sbin".into()]);
    let found = folders
        .map(|folder| folder.join(name))
        .find(|file| file.is_file());
    found.unwrap_or_else(|| panic!("{name} is missing: run scripts/setup --tests"))
}

/// Installs a bash script at `destination`, in the scratch folder.
pub fn install_script(scratch: &Scratch, destination: &str, body: &str) {
    fs::create_dir_all(scratch.path(destination).parent().unwrap()).unwrap();
    fs::rename(scratch.script("installed", body), scratch.path(destination)).unwrap();
}
