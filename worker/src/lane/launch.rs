//! Starts processes in a lane: runs, jobs, and the probes that test whether a runtime starts.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, ensure};
use belay_protocol::supervisor::{self, MAX_MESSAGE_BYTES, request::Action};
use belay_protocol::worker::{Credentials, Job, Launch, Permission, ended::Outcome, job::Work};
use prost::Message;
use tokio_util::sync::CancellationToken;

use super::active_launch::AdapterState;
use super::command_order::unless_cancelled;
use super::sandbox_reports::SandboxReports;
use super::state::Lane;
use crate::adapters::{self, Adapter, LaunchContext, ProcessSpec, RuntimeKind};
use crate::config::RuntimeConfig;
use crate::data_dir::{Durability, create_private_folder, validate_name, write_private};
use crate::environment::{self, Environment};
use crate::runtime_probes::{PROBE_PREFIX, PROBE_TIMEOUT, ProbeResult};
use crate::skills;
use crate::worker_state::run_blocking;
use crate::workspaces::{self, CliSpec, IsolationSpec};

/// If every slot stays busy for this long, an agent starts without a probe, and its first run is
/// the test.
const PROBE_SLOT_TIMEOUT: Duration = Duration::from_secs(10);

/// A launch that is ready for the supervisor.
struct PreparedLaunch {
    request: supervisor::Launch,
    files: Vec<(PathBuf, String)>,
}

impl PreparedLaunch {
    fn new(
        id: &str,
        kind: RuntimeKind,
        spec: ProcessSpec<Adapter>,
        context: &LaunchContext,
        sandbox: Option<SandboxReports>,
        is_warm_job: bool,
    ) -> Self {
        let state = AdapterState {
            sandbox,
            is_warm_job,
            ..AdapterState::new(kind, spec.adapter)
        };
        let request = supervisor::Launch {
            id: id.to_owned(),
            argv: spec.argv,
            env: context.env.clone().into_iter().chain(spec.env).collect(),
            folder: context.folder.display().to_string(),
            note: state.encode(),
        };
        Self {
            request,
            files: spec.files,
        }
    }
}

impl Lane {
    pub(super) async fn start_agent(
        &self,
        name: &str,
        cancel: &CancellationToken,
    ) -> anyhow::Result<()> {
        let requested_at = Instant::now();
        let catalog = self.worker.refresh_catalog().await;
        let runtime = &catalog.get_usable(name)?.config;
        self.mark_wanted();
        unless_cancelled(cancel, self.connection()).await??;

        let id = format!("{PROBE_PREFIX}{}", uuid::Uuid::new_v4());
        let env = environment::for_runtime(&catalog.config, runtime);
        let scratch = self.scratch(&id);
        let folder = scratch.join("folder");
        let context = self.launch_context(runtime, &folder, &scratch, &env);
        let Some(spec) = runtime.kind.probe_spec(&context) else {
            return Ok(());
        };

        unless_cancelled(cancel, self.wait_until_idle()).await??;
        let last_probe_result = self
            .worker
            .probes
            .lock()
            .expect("no panic holds the lock")
            .entry(name.into())
            .or_default()
            .clone();
        let mut last_probe_result = unless_cancelled(cancel, last_probe_result.lock()).await?;
        let outcome = match last_probe_result
            .as_ref()
            .filter(|result| result.is_reusable_for(runtime, requested_at))
        {
            Some(result) => result.outcome.clone(),
            None => {
                unless_cancelled(cancel, crate::runtime_versions::check(runtime, &env)).await??;
                let slot = tokio::time::timeout_at(
                    (requested_at + PROBE_SLOT_TIMEOUT).into(),
                    self.worker.slots.acquire(&id),
                );
                if unless_cancelled(cancel, slot).await?.is_err() {
                    return Ok(());
                }
                self.start_prepared(PreparedLaunch::new(
                    &id,
                    runtime.kind,
                    spec,
                    &context,
                    None,
                    false,
                ))
                .await?;
                let outcome = unless_cancelled(cancel, self.probe_outcome(&id)).await?;
                *last_probe_result = Some(ProbeResult {
                    runtime: runtime.clone(),
                    finished_at: Instant::now(),
                    outcome: outcome.clone(),
                });
                outcome
            }
        };
        outcome.map_err(|cause| anyhow!("the runtime `{name}` does not start: {cause}"))
    }

    async fn probe_outcome(&self, id: &str) -> Result<(), String> {
        let outcome = self.wait_for_value(|state| {
            if state.running.as_deref() == Some(id) {
                return None;
            }
            match &state.last_probe {
                Some((probe, ended)) if probe == id => Some(ended.outcome.clone()),
                _ => Some(None),
            }
        });
        match outcome.await {
            Some(Outcome::Succeeded(_)) => Ok(()),
            Some(Outcome::Failed(failure)) => Err(failure.message),
            Some(Outcome::Closed(_) | Outcome::Job(_)) | None => Err(format!(
                "it did not answer within {} s",
                PROBE_TIMEOUT.as_secs()
            )),
        }
    }

    pub(super) async fn launch(
        &self,
        mut launch: Launch,
        cancel: &CancellationToken,
    ) -> anyhow::Result<()> {
        let run = launch.run.clone();
        validate_name(&run)?;
        validate_name(&launch.folder)?;
        self.mark_wanted();
        unless_cancelled(cancel, self.connection()).await??;
        // The previous worker may have started this run just before it exited.
        if self.state.borrow().has_run(&run) {
            self.register_secrets(&run, &launch.credentials.unwrap_or_default());
            return Ok(());
        }

        let mut catalog = self.worker.catalog.borrow().clone();
        if catalog.get_usable(&launch.runtime).is_err() {
            catalog = self.worker.refresh_catalog().await;
        }
        let runtime = &catalog.get_usable(&launch.runtime)?.config;
        launch.set_permission(launch.permission().capped_at(catalog.config.max_permission));
        if runtime.full_tools {
            launch.work_kind.clear();
        }
        if runtime.text_only {
            launch.images.clear();
        }
        let base_env = environment::for_runtime(&catalog.config, runtime);
        let cli = CliSpec {
            kind: runtime.kind,
            command: runtime.command.clone(),
            skills: skills::plugin_folder(&self.folder),
            agent_variables: launch.env.keys().cloned().collect(),
            read_only: launch.read_only,
        };
        let is_requested = launch.needs_sandbox();
        let warm = launch.warm.take().unwrap_or_default();
        launch.folder = self
            .worker
            .resolve_folder(&launch.folder, &warm, Some(is_requested))?;
        let isolation = self.confinement(
            &launch.folder,
            is_requested,
            launch.sandbox.as_ref(),
            Some(cli),
        )?;
        if launch.read_only {
            launch.set_permission(Permission::Ask);
        }
        environment::check_agent_config(&catalog.config, &base_env, &launch, isolation.is_some())?;
        let mut env = environment::for_run(base_env.clone(), &launch, &self.worker)?;
        if !launch.skills.is_empty() {
            env.insert(
                skills::VARIABLE.to_owned(),
                skills::folder(&self.folder).display().to_string(),
            );
        }
        let folder = self.worker.data_dir.work_folder(&launch.folder);
        let scratch = self.scratch(&run);
        let working_directory = match &launch.workspace {
            Some(workspace) if !workspace.directory.is_empty() => folder.join(&workspace.directory),
            _ => folder.clone(),
        };
        let context = self.launch_context(runtime, &working_directory, &scratch, &env);
        let mut spec = runtime.kind.run_spec(&launch, &context);
        let reports = self.sandbox_reports(&launch.folder, isolation.as_ref());
        if isolation.is_some() {
            spec.env = workspaces::pack_cli_env(env.clone().into_iter().chain(spec.env));
        }
        // The helper is outside the sandbox, where an agent's `LD_PRELOAD` must not apply.
        let process_env = if isolation.is_some() { &base_env } else { &env };
        let discard_changes = launch.read_only && isolation.is_none();
        let helper = |work, isolation| {
            workspaces::helper_invocation(
                &self.worker,
                &launch.folder,
                &scratch,
                work,
                isolation,
                warm.track_setup,
                discard_changes,
            )
        };
        if let Some(workspace) = &launch.workspace {
            let helper = helper(workspace.encode_to_vec(), isolation);
            spec = adapters::with_workspace_helper(helper, Some(spec));
        } else if isolation.is_some() || discard_changes {
            spec = helper(Vec::new(), isolation).wrap(spec);
        }
        // A subfolder exists only once the workspace helper has checked it out.
        let context = LaunchContext {
            folder: &folder,
            env: process_env,
            ..context
        };
        let prepared = PreparedLaunch::new(&run, runtime.kind, spec, &context, reports, false);

        unless_cancelled(cancel, self.wait_until_idle()).await??;
        if launch.workspace.is_none() {
            let data_dir = self.worker.data_dir.clone();
            let (folder, baseline) = (launch.folder.clone(), launch.baseline.clone());
            run_blocking(move || workspaces::prepare_plain_folder(data_dir, &folder, baseline))
                .await
                .context("cannot prepare the folder")?;
        }
        let agent_skills = std::mem::take(&mut launch.skills);
        self.with_files(move |lane| skills::install(&lane, &agent_skills))
            .await?;
        unless_cancelled(cancel, self.worker.slots.acquire(&run)).await?;
        self.register_secrets(&run, &launch.credentials.unwrap_or_default());
        let outcome = self.start_prepared(prepared).await;
        if outcome.is_err() {
            self.state.send_modify(|state| {
                state.masks.remove(&run);
            });
        }
        outcome
    }

    /// A job has its lane to itself, and its launch has the lane's id.
    pub(super) async fn start_job(
        &self,
        job: &Job,
        cancel: &CancellationToken,
    ) -> anyhow::Result<()> {
        validate_name(&job.folder)?;
        self.mark_wanted();
        unless_cancelled(cancel, self.connection()).await??;
        self.register_secrets(&self.id, &Credentials::default());
        let mut job = job.clone();
        let credentials = job.credentials.take().unwrap_or_default();
        if self.state.borrow().has_run(&self.id) {
            return Ok(());
        }
        let scratch = self.scratch(&self.id);
        let env = workspaces::secrets_env(&credentials);
        let warm = job.warm.take().unwrap_or_default();
        let is_cleanup = matches!(job.work, Some(Work::Cleanup(_)));
        let is_requested = (!is_cleanup).then_some(job.needs_sandbox());
        job.folder = self
            .worker
            .resolve_folder(&job.folder, &warm, is_requested)?;
        let is_warm_job = matches!(
            job.work,
            Some(Work::PrepareWarm(_) | Work::InspectWarm(_) | Work::RemoveWarm(_))
        );
        let isolation =
            self.confinement(&job.folder, job.needs_sandbox(), job.sandbox.as_ref(), None)?;
        let reports = self.sandbox_reports(&job.folder, isolation.as_ref());
        let spec = adapters::with_workspace_helper(
            workspaces::helper_invocation(
                &self.worker,
                &job.folder,
                &scratch,
                job.encode_to_vec(),
                isolation,
                warm.track_setup,
                false,
            ),
            None,
        );
        let context = LaunchContext {
            command: &[],
            belay: &self.worker.belay,
            folder: &scratch,
            scratch: &scratch,
            env: &env,
        };
        let prepared = PreparedLaunch::new(
            &self.id,
            RuntimeKind::Command,
            spec,
            &context,
            reports,
            is_warm_job,
        );
        let slots = self.worker.slots_for(is_warm_job);
        unless_cancelled(cancel, slots.acquire(&self.id)).await?;
        self.start_prepared(prepared).await
    }

    fn sandbox_reports(
        &self,
        folder: &str,
        isolation: Option<&IsolationSpec>,
    ) -> Option<SandboxReports> {
        let folder = self.worker.data_dir.work_folder(folder);
        isolation.map(|_| SandboxReports::new(folder.display().to_string()))
    }

    fn launch_context<'a>(
        &'a self,
        runtime: &'a RuntimeConfig,
        folder: &'a Path,
        scratch: &'a Path,
        env: &'a Environment,
    ) -> LaunchContext<'a> {
        LaunchContext {
            command: &runtime.command,
            belay: &self.worker.belay,
            folder,
            scratch,
            env,
        }
    }

    async fn wait_until_idle(&self) -> anyhow::Result<()> {
        self.wait_until(|state| state.running.is_none()).await;
        self.connection().await?;
        Ok(())
    }

    /// Starts a launch that holds a slot. This is never cancelled, because the lane must know
    /// whether the launch started.
    async fn start_prepared(&self, prepared: PreparedLaunch) -> anyhow::Result<()> {
        let id = prepared.request.id.clone();
        let outcome = self.send_to_supervisor(prepared).await;
        if self.state.borrow().running.as_ref() != Some(&id) {
            self.release(&id).await;
        }
        outcome
    }

    async fn send_to_supervisor(&self, prepared: PreparedLaunch) -> anyhow::Result<()> {
        let PreparedLaunch { request, files } = prepared;
        ensure!(
            request.encoded_len() < MAX_MESSAGE_BYTES - 1024,
            "the prompt and the environment are too long together"
        );
        let mut folders = Vec::new();
        if !files.is_empty() {
            folders.push(self.scratch(&request.id));
        }
        folders.push(PathBuf::from(&request.folder));
        run_blocking(move || create_launch_files(&folders, &files)).await?;
        loop {
            let (connection, reply) = self
                .request_with_retry(Action::Launch(request.clone()))
                .await?
                .context("the agent is stopped")?;
            // Wait for the tailer to see the launch: once the ack is sent, every hello must list
            // the run.
            tokio::select! {
                () = self.wait_until(|state| state.tailed_offset >= reply.end) => break,
                () = connection.closed() => {}
            }
        }
        // An ack promises that an end will be reported. A server restored from a backup can request
        // a launch whose end it once stored. The supervisor will not repeat that launch, and the
        // journal no longer holds it.
        let will_report_end =
            request.id.starts_with(PROBE_PREFIX) || self.state.borrow().has_run(&request.id);
        ensure!(
            will_report_end,
            "it has already run on this worker, and the server has lost its result"
        );
        tracing::info!(run_id = request.id, "a run has started");
        Ok(())
    }
}

fn create_launch_files(folders: &[PathBuf], files: &[(PathBuf, String)]) -> anyhow::Result<()> {
    for folder in folders {
        create_private_folder(folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
    }
    for (path, text) in files {
        create_private_folder(path.parent().unwrap_or(path))
            .and_then(|()| write_private(path, text.as_bytes(), Durability::Crash))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}
