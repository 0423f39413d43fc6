//! A run has its core tools at once, and reaches the others through its CLI's tool search.

use super::tool_calls;
use crate::support::*;

const TOOL_COUNT_OF_RELEASE_1: usize = 37;

fn list_belay_tools(names: Vec<String>) -> Vec<String> {
    let prefixes = ["mcp__belay__", "mcp__belay_more__"];
    let tools = names.iter().filter_map(|name| {
        let mut stripped = prefixes
            .iter()
            .filter_map(|prefix| name.strip_prefix(prefix));
        stripped.next().map(str::to_owned)
    });
    tools.collect()
}

fn has(tools: &[String], name: &str) -> bool {
    tools.iter().any(|tool| tool == name)
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn claude_finds_a_deferred_tool_behind_the_key_gateway_and_a_reviewer_has_its_own_tools() {
    let belay = Belay::start().await;
    let model = Model::start().await;
    let runtime = Cli::Claude.runtime(&belay.scratch, &model);
    let builder = belay.worker("w").sandbox(json!({}));
    let _worker = builder.runtime("claude", runtime).start().await;
    for name in ["coder", "critic"] {
        let agent = json!({"name": name, "worker": "w", "runtime": "claude", "permission": "auto"});
        belay.post("/agents", agent).await;
    }
    let search = json!({"query": "select:mcp__belay__create_issue", "max_results": 1});
    model.script(
        "You are coder",
        [
            Step::tool("ToolSearch", search),
            Step::belay("create_issue", json!({"title": "The lid rattles"})),
            Step::complete("Mended"),
        ],
    );
    model.script("You are critic", [Step::belay("verify_task", json!({}))]);
    let task = json!({"title": "Mend the kettle", "assignee": "coder", "reviewer": "critic"});
    belay.post("/tasks", task).await;
    belay.wait_for_task_state("T1", "verified").await;
    assert_eq!(belay.get("/issues/I1").await["creator"], "coder");

    let first = model.request(0).await;
    let tools = list_belay_tools(first.tools());
    assert!(has(&tools, "complete_task"), "{tools:?}");
    assert!(!has(&tools, "create_issue") && !has(&tools, "verify_task"));
    assert_contains(&first.text, "mcp__belay__create_issue");
    assert_contains(&model.request(1).await.text, "No work starts");

    let tools = list_belay_tools(model.request_with("You are critic").await.tools());
    assert!(has(&tools, "verify_task") && has(&tools, "reject_task"));
    assert!(!has(&tools, "complete_task"), "{tools:?}");
}

#[tokio::test]
async fn codex_finds_a_deferred_tool() {
    let belay = Belay::start().await;
    let model = Model::start().await;
    let _worker = belay.cli_agent("coder", Cli::Codex, &model).await;
    let script = r#"
        const found = ALL_TOOLS.find((tool) => tool.description.includes("an idea outside"));
        text(await tools[found.name]({title: "The lid rattles"}))"#;
    model.script(
        "",
        [Step::tool("exec", json!(script)), Step::complete("Mended")],
    );
    let key = belay.create_task("Mend the kettle", "coder").await;
    belay.wait_for_task_state(&key, "completed").await;

    let first = model.request(0).await;
    assert!(!has(&list_belay_tools(first.tools()), "create_issue"));
    assert_contains(&first.text, "mcp__belay_more: Belay's other tools");
    let calls = tool_calls(&belay.activity(&key).await);
    assert_eq!(calls[0], ("create_issue: The lid rattles".to_owned(), true));
}

#[tokio::test]
async fn a_model_with_no_tool_search_gets_every_tool() {
    for (cli, model_name) in [
        (Cli::Claude, "claude-3-5-haiku-20241022"),
        (Cli::Codex, "a-local-model"),
    ] {
        let belay = Belay::start().await;
        let model = Model::start().await;
        let agent = json!({"model": model_name});
        let _worker = belay.cli_agent_with("coder", cli, &model, agent).await;
        belay.create_task("Mend the kettle", "coder").await;

        let request = model.request_with("Mend the kettle").await;
        let tools = list_belay_tools(request.tools());
        assert!(tools.len() >= TOOL_COUNT_OF_RELEASE_1, "{tools:?}");
        let bytes = request.belay_tool_bytes();
        assert!(bytes <= 16_000, "{cli:?} got {bytes} bytes");
    }
}

#[tokio::test]
async fn a_runtime_can_keep_the_full_tools_and_refuse_images() {
    let belay = Belay::start().await;
    let model = Model::start().await;
    let settings = json!({"full_tools": true, "text_only": true});
    let runtime = merge_json(Cli::Claude.runtime(&belay.scratch, &model), settings);
    let _worker = belay.worker("w").runtime("claude", runtime).start().await;
    belay.create_agent("coder", "w", "claude").await;
    model.script("", [Step::belay("get_task", json!({}))]);
    let image = belay.upload_image().await;
    let task = json!({"title": "Mend the kettle", "assignee": "coder", "attachments": [image]});
    belay.post("/tasks", task).await;

    let request = model.request(1).await;
    assert!(list_belay_tools(request.tools()).len() >= TOOL_COUNT_OF_RELEASE_1);
    assert_contains(&request.text, r#""actions":"#);
    assert_contains(&request.text, "kettle.png");
    assert_eq!(request.count_images(), 0);
}
