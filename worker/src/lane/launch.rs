//! Starting programs in a lane: runs, jobs, and the probes that show whether a runtime really starts.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, ensure};
use belay_protocol::supervisor::{self, MESSAGE_BYTES, request::Action};
use belay_protocol::worker::{Credentials, Job, Launch, ended::How};
use prost::Message;
use tokio_util::sync::CancellationToken;

use super::pending::unless_stopped;
use super::replay::Steering;
use super::state::Lane;
use crate::adapters::{self, Kind, Plan, Setting};
use crate::config::RuntimeConfig;
use crate::environment::{self, Environment};
use crate::home::{Durability, check_name, create_private_folder, write_private};
use crate::machine::blocking;
use crate::probes::{PROBE_PREFIX, PROBE_TIMEOUT, Probed};
use crate::{skills, workspaces};

/// With every slot busy for this long, an agent starts unprobed, and its first run is the test.
const PROBE_SLOT_WAIT: Duration = Duration::from_secs(10);

/// A launch that is ready for the supervisor.
struct Prepared {
    request: supervisor::Launch,
    files: Vec<(PathBuf, String)>,
}

impl Prepared {
    fn new(id: &str, kind: Kind, plan: Plan, setting: &Setting) -> Self {
        let request = supervisor::Launch {
            id: id.to_owned(),
            argv: plan.argv,
            env: setting.env.clone().into_iter().chain(plan.env).collect(),
            folder: setting.folder.display().to_string(),
            note: Steering::new(kind, plan.adapter).encode(),
        };
        Self { request, files: plan.files }
    }
}

impl Lane {
    pub(super) async fn start_agent(&self, name: &str, cancel: &CancellationToken) -> anyhow::Result<()> {
        let asked = Instant::now();
        let catalog = self.machine.survey().await;
        let runtime = &catalog.usable(name)?.config;
        self.keep();
        unless_stopped(cancel, self.connection()).await??;

        let id = format!("{PROBE_PREFIX}{}", uuid::Uuid::new_v4());
        let (env, scratch) = (environment::of_runtime(&catalog.config, runtime), self.scratch(&id));
        let folder = scratch.join("folder");
        let setting = self.setting(runtime, &folder, &scratch, &env);
        let Some(plan) = runtime.kind.probe(&setting) else { return Ok(()) };

        unless_stopped(cancel, self.idle()).await??;
        let last = self.machine.probes.lock().expect("no panic holds the lock").entry(name.into()).or_default().clone();
        let mut last = unless_stopped(cancel, last.lock()).await?;
        let outcome = match last.as_ref().filter(|probed| probed.speaks_for(runtime, asked)) {
            Some(probed) => probed.outcome.clone(),
            None => {
                let slot = tokio::time::timeout_at((asked + PROBE_SLOT_WAIT).into(), self.machine.slots.acquire(&id));
                if unless_stopped(cancel, slot).await?.is_err() {
                    return Ok(());
                }
                self.commit(Prepared::new(&id, runtime.kind, plan, &setting)).await?;
                let outcome = unless_stopped(cancel, self.probe_outcome(&id)).await?;
                *last = Some(Probed { runtime: runtime.clone(), at: Instant::now(), outcome: outcome.clone() });
                outcome
            }
        };
        outcome.map_err(|cause| anyhow!("the runtime `{name}` does not start: {cause}"))
    }

    async fn probe_outcome(&self, id: &str) -> Result<(), String> {
        let how = self.until(|state| {
            let ended = state.last_probe.as_ref().filter(|(probe, _)| probe == id);
            (state.running.as_deref() != Some(id)).then(|| ended.and_then(|(_, ended)| ended.how.clone()))
        });
        match how.await {
            Some(How::Succeeded(_)) => Ok(()),
            Some(How::Failed(failure)) => Err(failure.message),
            Some(How::Closed(_) | How::Job(_)) | None => {
                Err(format!("it did not answer within {} s", PROBE_TIMEOUT.as_secs()))
            }
        }
    }

    pub(super) async fn launch(&self, mut launch: Launch, cancel: &CancellationToken) -> anyhow::Result<()> {
        let run = launch.run.clone();
        check_name(&run)?;
        check_name(&launch.folder)?;
        self.keep();
        unless_stopped(cancel, self.connection()).await??;
        // The last worker may have handed it over in its last moment.
        if self.state.borrow().knows(&run) {
            self.learn_credentials(&run, &launch.credentials.unwrap_or_default());
            return Ok(());
        }

        let mut catalog = self.machine.catalog.borrow().clone();
        if catalog.usable(&launch.runtime).is_err() {
            catalog = self.machine.survey().await;
        }
        let runtime = &catalog.usable(&launch.runtime)?.config;
        launch.set_permission(launch.permission().min(catalog.config.max_permission));
        let own = environment::of_runtime(&catalog.config, runtime);
        environment::check_equipment(&catalog.config, &own, &launch)?;
        let mut env = environment::of_run(own, &launch, &self.machine)?;
        if !launch.skills.is_empty() {
            env.insert(skills::VARIABLE.to_owned(), skills::folder(&self.folder).display().to_string());
        }
        let (folder, scratch) = (self.machine.home.work(&launch.folder), self.scratch(&run));
        let setting = self.setting(runtime, &folder, &scratch, &env);
        let mut plan = runtime.kind.plan(&launch, &setting);
        if let Some(workspace) = &launch.workspace {
            let first = workspaces::invocation(&self.machine, &launch.folder, &scratch, workspace);
            plan = adapters::in_workspace(first, Some(plan));
        }
        let prepared = Prepared::new(&run, runtime.kind, plan, &setting);

        unless_stopped(cancel, self.idle()).await??;
        let given = std::mem::take(&mut launch.skills);
        self.with_files(move |lane| skills::place(&lane, &given)).await?;
        unless_stopped(cancel, self.machine.slots.acquire(&run)).await?;
        self.learn_credentials(&run, &launch.credentials.unwrap_or_default());
        self.commit(prepared).await.inspect_err(|_| self.state.send_modify(|state| drop(state.masks.remove(&run))))
    }

    /// A job has its lane to itself, and its launch has the lane's id.
    pub(super) async fn start_job(&self, job: &Job, cancel: &CancellationToken) -> anyhow::Result<()> {
        check_name(&job.folder)?;
        self.keep();
        unless_stopped(cancel, self.connection()).await??;
        self.learn_credentials(&self.id, &Credentials::default());
        if self.state.borrow().knows(&self.id) {
            return Ok(());
        }
        let (scratch, env) = (self.scratch(&self.id), Environment::new());
        let plan = adapters::in_workspace(workspaces::invocation(&self.machine, &job.folder, &scratch, job), None);
        let setting =
            Setting { command: &[], belay: &self.machine.belay, folder: &scratch, scratch: &scratch, env: &env };
        let prepared = Prepared::new(&self.id, Kind::Command, plan, &setting);
        unless_stopped(cancel, self.machine.slots.acquire(&self.id)).await?;
        self.commit(prepared).await
    }

    fn setting<'a>(
        &'a self,
        runtime: &'a RuntimeConfig,
        folder: &'a Path,
        scratch: &'a Path,
        env: &'a Environment,
    ) -> Setting<'a> {
        Setting { command: &runtime.command, belay: &self.machine.belay, folder, scratch, env }
    }

    async fn idle(&self) -> anyhow::Result<()> {
        self.until(|state| state.running.is_none().then_some(())).await;
        self.connection().await.map(drop)
    }

    /// Hands over a launch that holds a slot. Nothing cancels this: whether it started must be known.
    async fn commit(&self, prepared: Prepared) -> anyhow::Result<()> {
        let id = prepared.request.id.clone();
        let outcome = self.hand_over(prepared).await;
        if self.state.borrow().running.as_ref() != Some(&id) {
            self.release(&id).await;
        }
        outcome
    }

    async fn hand_over(&self, Prepared { request, files }: Prepared) -> anyhow::Result<()> {
        ensure!(request.encoded_len() < MESSAGE_BYTES - 1024, "the brief and the environment are too long together");
        let scratch = (!files.is_empty()).then(|| self.scratch(&request.id));
        let folders = scratch.into_iter().chain([PathBuf::from(&request.folder)]);
        blocking(move || {
            for folder in folders {
                create_private_folder(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
            }
            files.iter().try_for_each(|(path, text)| {
                write_private(path, text.as_bytes(), Durability::Crash)
                    .with_context(|| format!("cannot write {}", path.display()))
            })
        })
        .await?;
        loop {
            let (connection, reply) =
                self.ask(Action::Launch(request.clone())).await?.context("the agent is stopped")?;
            // Once the receipt is out, every hello must name the run.
            tokio::select! {
                () = self.until(|state| (state.followed >= reply.end).then_some(())) => break,
                () = connection.closed() => {}
            }
        }
        // A receipt promises an ending. A server that was restored to an earlier time can ask for a launch whose
        // ending it once stored, which the supervisor will not repeat and the journal no longer holds.
        let reports = request.id.starts_with(PROBE_PREFIX) || self.state.borrow().knows(&request.id);
        ensure!(reports, "it has already run on this worker, and the server has lost its ending");
        tracing::info!(run_id = request.id, "a run has started");
        Ok(())
    }
}
