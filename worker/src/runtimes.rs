//! The catalog of runtimes that this machine can run now: those in `worker.toml` and the CLIs on
//! PATH, with the path of each program.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{anyhow, bail};
use belay_protocol::capabilities::Capability;
use belay_protocol::worker::{self, NodeInfo};
use nix::unistd::{AccessFlags, access};

use crate::adapters::RuntimeKind;
use crate::config::{Config, RuntimeConfig};
use crate::data_dir::{DataDir, Durability, write_private};
use crate::sandbox::{Mode, self_test};

/// As much of a script's first line as the kernel reads.
const SHEBANG_BYTES: u64 = 256;

#[derive(Clone, PartialEq)]
pub struct RuntimeCatalog {
    pub config: Config,
    pub low_disk: bool,
    pub memory: Option<worker::Memory>,
    pub sandbox: self_test::Outcome,
    capabilities: Vec<Capability>,
    runtimes: BTreeMap<String, Runtime>,
    /// The last known path of each detected CLI, so that a CLI that goes missing is still listed,
    /// with the reason.
    detected_paths: BTreeMap<String, String>,
}

#[derive(Clone, PartialEq)]
pub struct Runtime {
    /// The command has absolute paths, unless there is a `problem`.
    pub config: RuntimeConfig,
    detected: bool,
    problem: Option<String>,
}

impl RuntimeCatalog {
    /// Inspects only files, and starts no program.
    pub fn scan(config: Config, data_dir: &DataDir, sandbox: self_test::Outcome) -> Self {
        let saved = std::fs::read(data_dir.detected_clis_file())
            .ok()
            .and_then(|json| serde_json::from_slice(&json).ok());
        let mut detected_paths: BTreeMap<String, String> = saved.unwrap_or_default();
        let mut runtimes = BTreeMap::new();
        let known_clis = if config.detect {
            RuntimeKind::known_clis()
        } else {
            &[]
        };
        for cli in known_clis {
            let name = cli.runtime_name;
            let command: Vec<_> = cli.command.iter().map(ToString::to_string).collect();
            let default_config = RuntimeConfig {
                kind: cli.kind,
                command,
                account: None,
                env: BTreeMap::new(),
                full_tools: false,
                text_only: false,
            };
            let mut runtime = Runtime {
                detected: true,
                ..Runtime::locate(default_config, data_dir.path())
            };
            let program = &runtime.config.command[0];
            if Path::new(program).is_absolute() {
                detected_paths.insert(name.to_string(), program.clone());
            } else if let Some(last_path) = detected_paths.get(name) {
                runtime.problem = Some(format!(
                    "`{program}` was at {last_path}, and is no longer on the worker's PATH (to \
                     forget it, delete {})",
                    data_dir.detected_clis_file().display()
                ));
            } else {
                continue;
            }
            runtimes.insert(name.to_string(), runtime);
        }
        for (name, runtime_config) in &config.runtimes {
            runtimes.insert(
                name.clone(),
                Runtime::locate(runtime_config.clone(), data_dir.path()),
            );
        }
        Self {
            config,
            low_disk: false,
            memory: None,
            capabilities: detect_capabilities(data_dir, sandbox.is_ok()),
            sandbox,
            runtimes,
            detected_paths,
        }
    }

    /// Saves the paths of the detected CLIs. Errors are ignored: without the file, a CLI that goes
    /// missing is simply not offered.
    pub fn save_detected_paths(&self, data_dir: &DataDir) {
        if !self.detected_paths.is_empty() {
            let _ = write_private(
                &data_dir.detected_clis_file(),
                serde_json::json!(self.detected_paths)
                    .to_string()
                    .as_bytes(),
                Durability::Crash,
            );
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.runtimes.keys()
    }

    /// The runtime, if it is offered and its program exists.
    pub fn get_usable(&self, name: &str) -> anyhow::Result<&Runtime> {
        let runtime = self.runtimes.get(name).ok_or_else(|| {
            anyhow!(
                "this worker has no runtime `{name}`; install that CLI, or add it to the \
                 worker's worker.toml"
            )
        })?;
        match &runtime.problem {
            Some(problem) => bail!("the runtime `{name}` cannot start: {problem}"),
            None => Ok(runtime),
        }
    }

    pub fn node_info(&self) -> NodeInfo {
        let runtimes = self.runtimes.iter().map(|(name, runtime)| worker::Runtime {
            name: name.clone(),
            kind: serde_json::json!(runtime.config.kind)
                .as_str()
                .unwrap_or_default()
                .to_owned(),
            account: runtime.config.account.clone(),
            detected: runtime.detected,
            problem: runtime.problem.clone(),
            reports_no_cost: runtime.config.kind.reports_no_cost(&runtime.config.command),
        });
        NodeInfo {
            slots: self.config.slots,
            labels: self.config.labels.clone(),
            max_permission: self.config.max_permission.into(),
            runtimes: runtimes.collect(),
            low_disk: self.low_disk,
            memory: self.memory,
            capabilities: Some(self.capabilities.iter().copied().collect()),
            sandbox_required: self.config.sandbox.mode == Mode::Required,
            sandbox_problem: self.sandbox.as_ref().err().map(ToString::to_string),
        }
    }
}

impl Runtime {
    fn locate(mut config: RuntimeConfig, data_path: &Path) -> Self {
        let path = config
            .env
            .get("PATH")
            .map(OsString::from)
            .or_else(|| std::env::var_os("PATH"))
            .unwrap_or_default();
        let problem = match find_program(&config.command[0], &path, data_path) {
            Ok(program) => {
                config.command[0] = program.display().to_string();
                let missing = read_interpreter(&program)
                    .and_then(|name| find_program(&name, &path, data_path).err());
                missing.map(|problem| {
                    format!("{} needs its interpreter: {problem}", program.display())
                })
            }
            Err(problem) => Some(problem),
        };
        // A run starts in another folder, where the script of `["python3", "./agent.py"]` would not
        // be found.
        for argument in &mut config.command[1..] {
            if let Some(file) = argument
                .strip_prefix("./")
                .map(|file| data_path.join(file))
                .filter(|file| file.is_file())
            {
                *argument = file.display().to_string();
            }
        }
        Self {
            config,
            detected: false,
            problem,
        }
    }
}

/// The capabilities whose programs are on the worker's PATH.
fn detect_capabilities(data_dir: &DataDir, has_sandbox: bool) -> Vec<Capability> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let is_installed = |program: &&str| find_program(program, &path, data_dir.path()).is_ok();
    Capability::ALL
        .iter()
        .copied()
        .filter(|capability| has_sandbox || *capability != Capability::Sandbox)
        .filter(|capability| capability.programs().iter().all(is_installed))
        .collect()
}

/// The interpreter that a script's shebang line names, directly or through a plain `env`.
fn read_interpreter(script: &Path) -> Option<String> {
    let mut start = Vec::new();
    std::fs::File::open(script)
        .ok()?
        .take(SHEBANG_BYTES)
        .read_to_end(&mut start)
        .ok()?;
    let line = String::from_utf8_lossy(start.strip_prefix(b"#!")?)
        .split_once('\n')?
        .0
        .to_owned();
    match line.split_whitespace().collect::<Vec<_>>()[..] {
        ["/usr/bin/env", name] if !name.starts_with('-') => Some(name.to_owned()),
        [program, ..] if program.starts_with('/') => Some(program.to_owned()),
        _ => None,
    }
}

fn find_program(program: &str, path: &OsString, data_path: &Path) -> Result<PathBuf, String> {
    let is_executable = |file: &PathBuf| file.is_file() && access(file, AccessFlags::X_OK).is_ok();
    if !program.contains('/') {
        let mut candidates = std::env::split_paths(path)
            .filter(|folder| folder.is_absolute())
            .map(|folder| folder.join(program));
        return candidates
            .find(is_executable)
            .ok_or_else(|| format!("`{program}` is not on the worker's PATH"));
    }
    match data_path.join(program).components().collect() {
        file if is_executable(&file) => Ok(file),
        file if file.exists() => Err(format!("{} is not executable", file.display())),
        file => Err(format!("{} does not exist", file.display())),
    }
}
