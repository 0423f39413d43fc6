//! What the commands know of repositories: a project's flags, the test of access, and the checkout that they run in.

use std::io::IsTerminal;

use anyhow::{Result, bail};
use belay_protocol::api::*;

use super::session::{Amount, Session};
use crate::client::events::changed;
use crate::local::{Checkout, inside_run, repo_argument};
use crate::output::or_blank;

/// A switch that `=false` turns off again.
macro_rules! switch {
    () => {
        |flag: clap::Arg| flag.num_args(0..=1).require_equals(true).default_missing_value("true")
    };
}

#[derive(clap::Args)]
#[command(next_help_heading = "Repository (an empty text means none)")]
#[command(mut_arg("auto_merge", switch!()), mut_arg("pull_requests", switch!()), mut_arg("trust_repository", switch!()))]
pub struct Settings {
    /// A git URL, or a folder such as `.`
    #[arg(long, value_parser = repo_argument)]
    repo: Option<String>,
    /// The one worker that has that folder
    #[arg(long)]
    worker: Option<String>,
    /// The branch to start from and merge into; by default, the repository's own
    #[arg(long, value_name = "BRANCH")]
    base: Option<String>,
    /// Prepares each new worktree, such as `npm ci`
    #[arg(long, value_name = "COMMAND")]
    setup: Option<String>,
    /// Must pass before a task is completed, and again before it is merged
    #[arg(long, value_name = "COMMAND")]
    check: Option<String>,
    /// How long those two may each take
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<u32>,
    /// Who reviews a task that names no reviewer
    #[arg(long, short, value_name = "NAME")]
    reviewer: Option<String>,
    /// Merge each task once it is verified
    #[arg(long)]
    auto_merge: Option<bool>,
    /// Merge by pull request, through the worker's `gh`
    #[arg(long)]
    pull_requests: Option<bool>,
    /// Let agent CLIs run the repository's own hooks and MCP servers
    #[arg(long)]
    trust_repository: Option<bool>,
    /// How long a finished worktree is kept
    #[arg(long, value_name = "SECONDS")]
    keep_worktrees: Option<u32>,
}

impl From<Settings> for SettingChanges {
    fn from(flags: Settings) -> Self {
        let Settings {
            repo, worker, base, setup, check, reviewer, auto_merge, pull_requests, trust_repository, ..
        } = flags;
        let (timeout_seconds, keep_worktrees_seconds) = (flags.timeout, flags.keep_worktrees);
        Self {
            repo,
            worker,
            base,
            setup,
            check,
            timeout_seconds,
            reviewer,
            auto_merge,
            pull_requests,
            trust_repository,
            keep_worktrees_seconds,
        }
    }
}

pub fn facts(settings: &ProjectSettings) -> Vec<(&'static str, String)> {
    let merging = match (settings.auto_merge, settings.pull_requests) {
        _ if settings.repo.is_none() => "",
        (true, true) => "by pull request, once verified",
        (true, false) => "once verified",
        (false, true) => "by pull request, on `belay task merge`",
        (false, false) => "on `belay task merge`",
    };
    let mut facts = vec![
        ("Repository", or_blank(&settings.repo)),
        ("Only on", or_blank(&settings.worker)),
        ("Base branch", or_blank(&settings.base)),
        ("Set-up", or_blank(&settings.setup)),
        ("Check", or_blank(&settings.check)),
        ("Reviewer", or_blank(&settings.reviewer)),
        ("Merged", merging.to_owned()),
        ("Own hooks", if settings.trust_repository { "trusted" } else { "" }.to_owned()),
    ];
    facts.extend(settings.access.iter().map(|Access { worker, state, detail }| match state {
        AccessState::Testing => ("Access", format!("{worker} has not answered yet")),
        AccessState::Ok => ("Access", format!("{worker} reaches it, on the branch {}", or_blank(detail))),
        AccessState::Failed => {
            ("Access", format!("{worker} does not: {}", or_blank(detail).lines().next().unwrap_or("")))
        }
    }));
    facts
}

/// Waits a while for the workers that are testing a project's repository, prints it, and fails if none reaches it.
pub async fn show_tested(session: &Session, mut project: Project, describe: fn(&Project) -> String) -> Result<()> {
    let all =
        |project: &Project, holds: fn(AccessState) -> bool| project.settings.access.iter().all(|it| holds(it.state));
    let (mut events, name) = (session.client()?.events(None), project.name.clone());
    let answers = async {
        while !all(&project, |state| state != AccessState::Testing) {
            changed(&mut events, |event| event["project"] == *name).await?;
            project = session.call::<GetProject>(ProjectName { project: name.clone() }).await?;
        }
        anyhow::Ok(())
    };
    tokio::time::timeout(std::time::Duration::from_secs(60), answers).await.unwrap_or(Ok(()))?;
    session.print(&project, describe);
    match (&project.settings.repo, project.settings.access.is_empty()) {
        (Some(_), true) => note!("No worker is online to test the repository. `belay project test {name}` asks again."),
        (Some(_), false) if all(&project, |state| state == AccessState::Failed) => {
            bail!(
                "{name} is saved, but no worker reaches its repository. `belay project edit {name} --repo …` mends it."
            )
        }
        _ => {}
    }
    Ok(())
}

async fn projects(session: &Session) -> Result<Vec<Project>> {
    Ok(session.fetch::<ListProjects, _>(Paging::default(), Amount::ALL).await?.items)
}

/// The project of the checkout that the command is run in. In a run, the server knows better.
pub async fn project_here(session: &Session) -> Result<Option<String>> {
    let Some(checkout) = (!inside_run()).then(Checkout::here).flatten() else { return Ok(None) };
    Ok(checkout.project(&projects(session).await?).map(|project| project.name.clone()))
}

/// Offers the checkout that `belay up` is run in as a project, unless it is one.
pub async fn offer_checkout(session: &Session, worker: &str) -> Result<()> {
    let Some(checkout) = Checkout::here() else { return Ok(()) };
    let (repo, name) = (checkout.folder.display().to_string(), checkout.name());
    if let Some(project) = checkout.project(&projects(session).await?) {
        note!("Tasks created in {repo} go to the project {}.", project.name);
        return Ok(());
    }
    let how = format!("belay project create {name} --repo .{}", session.data_dir.flag());
    // A process in the background that read the terminal would be stopped.
    // SAFETY: it only asks about a descriptor, and gives -1 for one that is no terminal.
    let in_front = unsafe { nix::libc::tcgetpgrp(nix::libc::STDIN_FILENO) } == nix::unistd::getpgrp().as_raw();
    if !in_front || !std::io::stderr().is_terminal() {
        note!("{repo} is a git checkout. To have agents work on it, each in a worktree of its own, run: {how}");
        return Ok(());
    }
    note!("Make {repo} the project {name}? Agents get worktrees of their own, and never touch your files. [Y/n]");
    let answer = tokio::task::spawn_blocking(|| std::io::stdin().lines().next()).await?.transpose()?;
    if !answer.is_some_and(|answer| matches!(&*answer.trim().to_lowercase(), "" | "y" | "yes")) {
        note!("If you change your mind: {how}");
        return Ok(());
    }
    let new =
        NewProject { name: name.clone(), repo: Some(repo), worker: Some(worker.to_owned()), ..Default::default() };
    session.call::<CreateProject>(new).await?;
    note!("Made it. Give it a check with: belay project edit {name} --check \"…\"{}", session.data_dir.flag());
    Ok(())
}
