//! Formats projects and their repository settings.

use belay_protocol::api::{ProbeState, Project, ProjectSettings, RepositoryProbe, WarmFolders};

use crate::output::{TableRow, details, or_empty};
use crate::render::identity::visibility;

pub fn render_details(project: &Project) -> String {
    let settings = &project.settings;
    let hooks = if settings.trust_repository {
        "trusted"
    } else {
        ""
    };
    let mut fields = vec![
        ("Visible to", visibility(project.private)),
        ("Members", project.members.join(", ")),
        ("Teams", project.teams.join(", ")),
        ("Unfinished tasks", project.unfinished_tasks.to_string()),
        ("Repository", or_empty(&settings.repo)),
        ("Only on worker", or_empty(&settings.worker)),
        ("Base branch", or_empty(&settings.base)),
        ("Directory", or_empty(&settings.directory)),
        ("Setup", or_empty(&settings.setup)),
        ("Check", or_empty(&settings.check)),
        ("Teardown", or_empty(&settings.teardown)),
        ("Protected paths", settings.protected_paths.join(", ")),
        ("Allowed hosts", settings.allow_hosts.join(", ")),
        ("Reviewer", or_empty(&settings.reviewer)),
        ("Merged", merge_mode(settings).to_owned()),
        ("Repository hooks", hooks.to_owned()),
    ];
    if settings.repo.is_some() {
        let mut branches = format!("{}T1, and so on", settings.branch_prefix);
        if settings.delete_merged_branches {
            branches += ", deleted once merged";
        }
        fields.push(("Merge strategy", settings.merge_strategy.to_string()));
        if !settings.merge_batching {
            fields.push(("Merge batching", "off".to_owned()));
        }
        fields.push(("Branches", branches));
    }
    if settings.pull_requests {
        fields.push(("Forge", settings.forge.to_string()));
        fields.push(("Forge URL", or_empty(&settings.forge_url)));
    }
    for (runtime, retry) in &project.retry_models {
        let effort = retry.effort.map(|effort| format!("effort {effort}"));
        let choice = Vec::from_iter(retry.model.clone().into_iter().chain(effort)).join(", ");
        let attempt = retry.first_attempt();
        let text = format!("For {runtime}, from attempt {attempt}: {choice}");
        fields.push(("Retry model", text));
    }
    let mut sections = vec![("Description", project.description.as_str())];
    if settings.warm > 0 {
        fields.push(("Warm folders", format!("{} on each worker", settings.warm)));
    }
    for folders in &settings.warm_folders {
        fields.push(("Warm", render_warm_folders(folders, settings.warm)));
    }
    let mut problems = settings.warm_folders.iter();
    if let Some(problem) = problems.find_map(|folders| folders.problem.as_deref()) {
        sections.push(("Last failure of a warm folder", problem));
    }
    for access in &settings.access {
        fields.push(("Access", render_access(access)));
        for warning in &access.warnings {
            fields.push(("Warning", format!("On {}: {warning}", access.worker)));
        }
    }
    details(&project.name, &fields, &sections)
}

fn render_warm_folders(folders: &WarmFolders, wanted: u32) -> String {
    let mut text = format!("{} has {} of {wanted} ready", folders.worker, folders.ready);
    if folders.sandboxed > 0 {
        text += &format!(" ({} sandboxed)", folders.sandboxed);
    }
    if let Some(waiting) = &folders.waiting {
        text += &format!(". {waiting}");
    } else if folders.preparing {
        text += ", and is setting up another";
    } else if let Some(problem) = &folders.problem {
        text += &format!(". {}", problem.lines().next().unwrap_or_default());
        if folders.retry_at.is_some() {
            text += " It will try again.";
        } else if folders.ready < wanted {
            text += " Try again with `belay project test`.";
        }
    }
    text
}

fn merge_mode(settings: &ProjectSettings) -> &'static str {
    if settings.repo.is_none() {
        return "";
    }
    match (settings.auto_merge, settings.pull_requests) {
        (true, true) => "by pull request, once verified",
        (true, false) => "once verified",
        (false, true) => "by pull request, on `belay task merge`",
        (false, false) => "on `belay task merge`",
    }
}

fn render_access(access: &RepositoryProbe) -> String {
    let worker = &access.worker;
    let detail = or_empty(&access.detail);
    match access.state {
        ProbeState::Testing => format!("{worker} has not answered yet"),
        ProbeState::Ok => format!("{worker} can reach the repository, on the branch {detail}"),
        ProbeState::Failed => {
            let reason = detail.lines().next().unwrap_or_default();
            format!("{worker} cannot reach the repository: {reason}")
        }
    }
}

impl TableRow for Project {
    const HEADER: &[&str] = &["NAME", "VISIBLE TO", "UNFINISHED", "DESCRIPTION"];
    const EMPTY_MESSAGE: &str = "No projects. Create one with `belay project create NAME`.";

    fn cells(&self) -> Vec<String> {
        vec![
            self.name.clone(),
            visibility(self.private),
            self.unfinished_tasks.to_string(),
            self.description.clone(),
        ]
    }
}
