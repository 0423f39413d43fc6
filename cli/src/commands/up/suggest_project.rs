//! Offers to create a project for the git checkout that `belay up` runs in.

use anyhow::Result;
use belay_protocol::api::{CreateProject, ListProjects, MergeStrategy, NewProject, Paging};

use crate::context::Context;
use crate::local::{GitCheckout, can_prompt};

pub async fn run(ctx: &Context, worker: &str) -> Result<()> {
    let Some(checkout) = GitCheckout::discover() else {
        return Ok(());
    };
    let repo = checkout.root.display().to_string();
    let projects = ctx.fetch_all::<ListProjects, _>(Paging::default()).await?;
    if let Some(project) = checkout.find_project(&projects) {
        errln!(
            "Tasks created in {repo} go to the project {}.",
            project.name
        );
        return Ok(());
    }

    let name = checkout.suggested_project_name();
    let flag = ctx.data_dir.flag_suffix();
    let create_command = format!("belay project create {name} --repo .{flag}");
    if !can_prompt() {
        errln!(
            "{repo} is a git checkout. To have agents work on it, each in its own folder, run: \
             {create_command}"
        );
        return Ok(());
    }
    errln!(
        "Create the project {name} for {repo}? Agents get their own folders, and never touch \
         your files. [Y/n]"
    );
    if !read_confirmation().await? {
        errln!("If you change your mind: {create_command}");
        return Ok(());
    }

    let project = NewProject {
        name: name.clone(),
        repo: Some(repo),
        worker: Some(worker.to_owned()),
        merge_strategy: Some(MergeStrategy::Squash),
        warm: Some(1),
        ..Default::default()
    };
    ctx.call::<CreateProject>(project).await?;
    errln!("Created the project. Add a check with: belay project edit {name} --check \"…\"{flag}");
    Ok(())
}

/// Reads a yes-or-no answer. An empty line means yes, and the end of input means no.
async fn read_confirmation() -> Result<bool> {
    let Some(line) = tokio::task::spawn_blocking(|| std::io::stdin().lines().next()).await? else {
        return Ok(false);
    };
    let answer = line?.trim().to_lowercase();
    Ok(matches!(answer.as_str(), "" | "y" | "yes"))
}
