//! Providers cache the start of a request, so it must be the same for the tasks of one role.

use crate::support::*;

/// The first request of each of two tasks, which differ in their agent, project and repository.
async fn request_two_tasks(cli: Cli) -> Vec<Value> {
    let belay = Belay::start().await;
    let model = Model::start().await;
    let _worker = belay.cli_worker("w", cli, &model).await;
    let mut requests = Vec::new();
    for (agent, project) in [("ann", "shop"), ("bob", "mill")] {
        let fields = json!({"name": agent, "worker": "w", "runtime": cli.name(), "instructions": "Mend with care."});
        belay.post("/agents", fields).await;
        belay.scratch.bash(&format!(
            "git init -q {project}; cd {project}; touch {project}; git add .; git commit -qm {project}"
        ));
        let fields = json!({"name": project, "repo": belay.scratch.path(project)});
        belay.post("/projects", fields).await;
        let title = format!("Mend the {project}");
        model.script(&title, [Step::complete("Mended")]);
        let task = json!({"title": title, "project": project, "assignee": agent});
        belay.post("/tasks", task).await;
        requests.push(model.request_with(&title).await.body.clone());
    }
    requests
}

#[tokio::test]
async fn claudes_tools_and_system_prompt_are_the_same_for_two_tasks() {
    let requests = request_two_tasks(Cli::Claude).await;
    let system = requests[0]["system"].as_array().unwrap();
    let last_block = system.last().unwrap();
    assert_contains(&text(&last_block["text"]), "Mend with care.");
    assert!(last_block["cache_control"].is_object());
    for part in ["tools", "system"] {
        assert_eq!(requests[0][part].to_string(), requests[1][part].to_string());
    }
}

#[tokio::test]
async fn codexs_requests_are_the_same_up_to_the_end_of_the_instructions() {
    let requests = request_two_tasks(Cli::Codex).await;
    let starts = requests.iter().map(|request| {
        let mut input = request["input"].clone();
        // An item's id is not part of what the model reads.
        for item in input.as_array_mut().unwrap() {
            item["id"].take();
        }
        let input = input.to_string();
        input[..input.find("Mend with care.").unwrap()].to_owned()
    });
    let starts: Vec<_> = starts.collect();
    assert_contains(&starts[0], "complete_task");
    assert_eq!(starts[0], starts[1]);
}
