//! A project's repository flags, and waiting for workers to test their access to the repository.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use belay_protocol::api::*;

use super::view::render_details;
use crate::args::enum_parser;
use crate::context::Context;
use crate::local::GitCheckout;

const ACCESS_TEST_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
#[command(next_help_heading = "Repository (pass \"\" to clear a value)")]
pub struct RepositoryArgs {
    /// Git URL of the repository, or a local folder such as `.`
    #[arg(long, value_parser = parse_repo)]
    repo: Option<RepoLocation>,
    /// The one worker that has the repository, if it is a local folder
    #[arg(long)]
    worker: Option<String>,
    /// Branch that tasks start from and merge into [default: the repository's default branch]
    #[arg(long, value_name = "BRANCH")]
    base: Option<String>,
    /// Shell command that prepares each task's folder, such as `npm ci`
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
    /// Merge by pull request
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pull_requests: Option<bool>,
    /// Service that hosts the pull requests [default: github]
    #[arg(long, value_parser = enum_parser!(Forge))]
    forge: Option<Forge>,
    /// Web address of Gitea or Forgejo [default: the one that --repo implies]
    #[arg(long, value_name = "URL")]
    forge_url: Option<String>,
    /// Run the repository's git hooks, and let agent CLIs run its hooks and MCP servers
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    trust_repository: Option<bool>,
    /// How long to keep a finished task's folder
    #[arg(long, alias = "keep-worktrees-seconds", value_name = "SECONDS")]
    keep_worktrees: Option<u32>,
    /// How a task lands on the base branch [default: merge]
    #[arg(long, value_name = "STRATEGY", value_parser = enum_parser!(MergeStrategy))]
    merge_strategy: Option<MergeStrategy>,
    /// Start of the name of each task's branch [default: belay/]
    #[arg(long, value_name = "PREFIX")]
    branch_prefix: Option<String>,
    /// Let one check cover several queued tasks; on by default
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    merge_batching: Option<bool>,
    /// Delete a task's branch once it is merged
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    delete_merged_branches: Option<bool>,
    /// Patterns as in .gitignore, separated by commas; only a person can merge changes to them
    #[arg(
        long,
        alias = "protected-path",
        value_delimiter = ',',
        value_name = "PATTERN"
    )]
    protected_paths: Option<Vec<String>>,
    /// Size above which Belay does not commit a file that an agent left [default: 50]
    #[arg(long, value_name = "MIB")]
    max_file_mib: Option<u32>,
    /// Subfolder in which agents and commands start [default: the one that --repo names, if any]
    #[arg(long, value_name = "DIR")]
    directory: Option<String>,
    /// Shell command that runs before a task's folder is removed
    #[arg(long, value_name = "COMMAND")]
    teardown: Option<String>,
    /// Folders to keep checked out and set up in advance on each worker [default: 0]
    #[arg(long, value_name = "COUNT")]
    warm: Option<u32>,
    /// Hosts that sandboxed work may reach, separated by commas, such as '*.example.com'
    #[arg(long, alias = "allow-host", value_delimiter = ',', value_name = "HOST")]
    allow_hosts: Option<Vec<String>>,
}

#[derive(Clone)]
struct RepoLocation {
    address: String,
    subfolder: Option<String>,
}

/// Turns a folder on this machine into the absolute path of its checkout, and leaves a URL
/// unchanged.
fn parse_repo(argument: &str) -> std::io::Result<RepoLocation> {
    let path = Path::new(argument);
    if !path.is_dir() {
        return Ok(RepoLocation {
            address: argument.to_owned(),
            subfolder: None,
        });
    }
    let (root, subfolder) = match GitCheckout::containing(path) {
        Some(checkout) => (checkout.root, checkout.subfolder),
        None => (path.canonicalize()?, None),
    };
    Ok(RepoLocation {
        address: root.display().to_string(),
        subfolder,
    })
}

impl From<RepositoryArgs> for SettingChanges {
    fn from(args: RepositoryArgs) -> Self {
        let subfolder = args.repo.as_ref().and_then(|repo| repo.subfolder.clone());
        Self {
            repo: args.repo.map(|repo| repo.address),
            directory: args.directory.or(subfolder),
            merge_strategy: args.merge_strategy,
            merge_batching: args.merge_batching,
            branch_prefix: args.branch_prefix,
            delete_merged_branches: args.delete_merged_branches,
            protected_paths: args.protected_paths,
            max_file_mib: args.max_file_mib,
            teardown: args.teardown,
            warm: args.warm,
            allow_hosts: args.allow_hosts,
            worker: args.worker,
            base: args.base,
            setup: args.setup,
            check: args.check,
            timeout_seconds: args.timeout,
            reviewer: args.reviewer,
            auto_merge: args.auto_merge,
            pull_requests: args.pull_requests,
            forge: args.forge,
            forge_url: args.forge_url,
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
