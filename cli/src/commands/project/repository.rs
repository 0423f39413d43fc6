//! A project's repository flags, and waiting for workers to test their access to the repository.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use belay_protocol::api::*;

use super::view::render_details;
use crate::context::Context;

const ACCESS_TEST_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
#[command(next_help_heading = "Repository (pass \"\" to clear a value)")]
pub struct RepositoryArgs {
    /// Git URL of the repository, or a local folder such as `.`
    #[arg(long, value_parser = parse_repo)]
    repo: Option<String>,
    /// The one worker that has the repository, if it is a local folder
    #[arg(long)]
    worker: Option<String>,
    /// Branch that tasks start from and merge into [default: the repository's default branch]
    #[arg(long, value_name = "BRANCH")]
    base: Option<String>,
    /// Shell command that prepares each new worktree, such as `npm ci`
    #[arg(long, value_name = "COMMAND")]
    setup: Option<String>,
    /// Shell command that must pass before a task is completed, and again before it is merged
    #[arg(long, value_name = "COMMAND")]
    check: Option<String>,
    /// Time limit for each run of the setup or check command
    #[arg(long, alias = "timeout-seconds", value_name = "SECONDS")]
    timeout: Option<u32>,
    /// Default reviewer, for tasks that do not name one
    #[arg(long, short, value_name = "NAME")]
    reviewer: Option<String>,
    /// Merge each task once it is verified
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    auto_merge: Option<bool>,
    /// Merge by pull request, using the worker's `gh` command
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pull_requests: Option<bool>,
    /// Let agent CLIs run the hooks and MCP servers that the repository configures
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    trust_repository: Option<bool>,
    /// How long to keep a finished worktree
    #[arg(long, alias = "keep-worktrees-seconds", value_name = "SECONDS")]
    keep_worktrees: Option<u32>,
}

/// Turns a folder on this machine into its absolute path, and leaves a URL unchanged.
fn parse_repo(argument: &str) -> std::io::Result<String> {
    let path = Path::new(argument);
    if !path.is_dir() {
        return Ok(argument.to_owned());
    }
    Ok(path.canonicalize()?.display().to_string())
}

impl From<RepositoryArgs> for SettingChanges {
    fn from(args: RepositoryArgs) -> Self {
        Self {
            repo: args.repo,
            worker: args.worker,
            base: args.base,
            setup: args.setup,
            check: args.check,
            timeout_seconds: args.timeout,
            reviewer: args.reviewer,
            auto_merge: args.auto_merge,
            pull_requests: args.pull_requests,
            trust_repository: args.trust_repository,
            keep_worktrees_seconds: args.keep_worktrees,
        }
    }
}

/// Waits for the workers that are testing the project's repository, and prints the project. Fails
/// if the test failed on every worker.
pub async fn print_after_access_test(ctx: &Context, mut project: Project) -> Result<()> {
    // After a timeout, the project is printed with the results so far.
    let wait = wait_for_access_test(ctx, &mut project);
    if let Ok(result) = tokio::time::timeout(ACCESS_TEST_TIMEOUT, wait).await {
        result?;
    }
    ctx.print(&project, render_details);
    if project.settings.repo.is_none() {
        return Ok(());
    }

    let name = &project.name;
    let results = &project.settings.access;
    if results.is_empty() {
        errln!(
            "No worker is online to test the repository. Retry with `belay project test {name}`."
        );
        return Ok(());
    }
    ensure!(
        results
            .iter()
            .any(|access| access.state != ProbeState::Failed),
        "{name} was saved, but no worker can use its repository. Correct `--repo` or `--base` \
         with `belay project edit {name}`."
    );
    Ok(())
}

/// Refreshes `project` until no worker is still testing.
async fn wait_for_access_test(ctx: &Context, project: &mut Project) -> Result<()> {
    let name = project.name.clone();
    let mut events = ctx.client()?.events(None);
    while project
        .settings
        .access
        .iter()
        .any(|access| access.state == ProbeState::Testing)
    {
        events
            .wait_for_change(|event| event["project"] == *name)
            .await?;
        *project = ctx
            .call::<GetProject>(ProjectName {
                project: name.clone(),
            })
            .await?;
    }
    Ok(())
}
