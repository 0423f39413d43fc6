//! Belay's tools, as the official MCP SDK's client and the conformance suite see them.

use std::path::Path;
use std::process::Command;

use crate::support::*;

fn node(belay: &Belay, script: &str, token: &str) -> Command {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/mcp-clients");
    assert!(
        folder.join("node_modules").exists(),
        "run `npm ci` in tests/mcp-clients, or scripts/test"
    );
    let mut node = belay.scratch.program("node");
    node.arg(folder.join(script))
        .env("BELAY_URL", &belay.url)
        .env("BELAY_TOKEN", token);
    node
}

struct Client {
    node: Running,
    requests: u32,
}

impl Client {
    fn start(node: Command) -> Self {
        Self {
            node: Running::start(node),
            requests: 0,
        }
    }

    fn over_stdio(belay: &Belay, token: &str) -> Command {
        let mut node = node(belay, "client.js", token);
        node.args(["stdio", BINARY, "mcp"]);
        node
    }

    fn over_each_transport(belay: &Belay, token: &str) -> [Self; 2] {
        let mut http = node(belay, "client.js", token);
        http.args(["http", &format!("{}/mcp", belay.url)]);
        [Self::over_stdio(belay, token), http].map(Self::start)
    }

    async fn send(&mut self, method: &str, params: Value) -> u32 {
        self.requests += 1;
        self.node
            .write(&format!(
                "{}\n",
                json!({ "id": self.requests, "method": method, "params": params })
            ))
            .await;
        self.requests
    }

    async fn reply(&mut self, id: u32) -> Value {
        serde_json::from_str(&self.node.wait_for_line(&format!("{{\"id\":{id},")).await).unwrap()
    }

    async fn ask(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params).await;
        self.reply(id).await
    }

    async fn tool_names(&mut self) -> Vec<String> {
        let listed = self.ask("listTools", json!({})).await;
        listed["result"]["tools"]
            .as_array()
            .expect("a list of tools")
            .iter()
            .map(|tool| text(&tool["name"]))
            .collect()
    }

    /// The text that a model would read, which must be of the kind that `fails` says.
    async fn text(&mut self, tool: &str, arguments: Value, fails: bool) -> String {
        let reply = self
            .ask("callTool", json!({ "name": tool, "arguments": arguments }))
            .await;
        assert_eq!(reply["result"]["isError"], fails, "{tool}: {reply}");
        let text = text(&reply["result"]["content"][0]["text"]);
        assert!(
            text.len() < 50_000,
            "{tool} answered with {} bytes",
            text.len()
        );
        text
    }

    async fn call(&mut self, tool: &str, arguments: Value) -> Value {
        serde_json::from_str(&self.text(tool, arguments, false).await).unwrap()
    }
}

async fn declared_tools(belay: &Belay, callers: &[&str]) -> Vec<String> {
    let mut operations = belay.operations().await;
    operations.retain(|it| {
        it["x-tool"] == true && callers.iter().any(|callers| it["x-callers"] == *callers)
    });
    operations
        .iter()
        .map(|operation| text(&operation["operationId"]))
        .collect()
}

/// Starts a task, and returns the token of its run.
async fn run_token(belay: &Belay) -> String {
    belay
        .scripted_agent("coder", r#"gate working "$BELAY_TOKEN""#)
        .await;
    belay.create_task("Work", "coder").await;
    belay.gate("working").reached().await
}

#[tokio::test]
async fn a_person_creates_and_follows_work_over_both_transports() {
    let belay = Belay::start().await;
    belay
        .scripted_agent("coder", "belay task complete --summary Fixed")
        .await;

    for mut client in Client::over_each_transport(&belay, &belay.token) {
        assert_eq!(
            client.ask("getServerVersion", Value::Null).await["result"]["name"],
            "belay"
        );
        let names = client.tool_names().await;
        assert!(
            declared_tools(&belay, &["members", "people"])
                .await
                .iter()
                .all(|name| names.contains(name)),
            "{names:?}"
        );
        assert!(
            declared_tools(&belay, &["agents"])
                .await
                .iter()
                .all(|name| !names.contains(name)),
            "{names:?}"
        );

        let task = text(
            &client
                .call(
                    "create_task",
                    json!({ "title": "Fix it", "assignee": "coder" }),
                )
                .await["key"],
        );
        belay.wait_for_task_state(&task, "completed").await;
        assert_eq!(
            client.call("get_task", json!({ "task": task })).await["summary"],
            "Fixed"
        );
        let completed = client
            .call(
                "list_tasks",
                json!({ "state": ["completed", "blocked"], "limit": 1 }),
            )
            .await;
        assert_eq!(completed["items"][0]["key"], *task);
        client.node.finish().await.ok();
    }
}

#[tokio::test]
async fn an_agent_gets_its_own_tools_always_loaded_and_they_default_to_its_task() {
    let belay = Belay::start().await;
    let token = run_token(&belay).await;

    for mut client in Client::over_each_transport(&belay, &token) {
        let names = client.tool_names().await;
        assert!(
            declared_tools(&belay, &["members", "agents"])
                .await
                .iter()
                .all(|name| names.contains(name)),
            "{names:?}"
        );
        assert!(
            declared_tools(&belay, &["people"])
                .await
                .iter()
                .all(|name| !names.contains(name)),
            "{names:?}"
        );
        let tools = client.ask("listTools", json!({})).await["result"]["tools"].clone();
        assert!(
            tools
                .as_array()
                .unwrap()
                .iter()
                .all(|tool| tool["_meta"]["anthropic/alwaysLoad"] == true)
        );

        assert_eq!(client.call("get_task", json!({})).await["key"], "T1");
        assert_eq!(
            client
                .call("post_task_message", json!({ "body": "Halfway." }))
                .await["author"],
            "coder"
        );
    }
}

#[tokio::test]
async fn a_mistake_is_a_tool_error_that_says_what_to_do() {
    let belay = Belay::start().await;

    for mut client in Client::over_each_transport(&belay, &belay.token) {
        let typo = client
            .text("create_task", json!({ "titel": "Fix it" }), true)
            .await;
        assert!(
            typo.contains("titel") && typo.contains("title (required)"),
            "{typo}"
        );
        let unknown = client
            .text("get_task", json!({ "task": "T404" }), true)
            .await;
        assert!(
            unknown.contains("not_found") && unknown.contains("T404"),
            "{unknown}"
        );
        let not_a_tool = client
            .ask("callTool", json!({ "name": "create_join_token" }))
            .await;
        assert!(
            text(&not_a_tool["error"]).contains("create_task"),
            "{not_a_tool}"
        );
    }
}

#[tokio::test]
async fn large_replies_come_in_smaller_pages_or_are_clipped_and_say_so() {
    let belay = Belay::start().await;
    belay
        .post(
            "/tasks",
            json!({ "title": "Long", "description": "é\"".repeat(60_000) }),
        )
        .await;
    belay.post("/channels", json!({ "name": "talk" })).await;
    let bodies: Vec<_> = (0..12)
        .map(|number| format!("{number} {}", "x".repeat(12_000)))
        .collect();
    for body in &bodies {
        belay
            .post("/conversations/%23talk/messages", json!({ "body": body }))
            .await;
    }

    for mut client in Client::over_each_transport(&belay, &belay.token) {
        let task = client.call("get_task", json!({ "task": "T1" })).await;
        assert_eq!(task["title"], "Long");
        assert!(text(&task["description"]).contains("[truncated from 180000 bytes"));

        let (mut read, mut arguments) = (Vec::new(), json!({ "conversation": "#talk" }));
        loop {
            let page = client.call("list_messages", arguments.clone()).await;
            read.extend(
                page["items"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .filter(|it| it["kind"] == "text")
                    .map(|it| text(&it["body"])),
            );
            arguments["cursor"] = page["next_cursor"].clone();
            if page["next_cursor"].is_null() {
                break;
            }
        }
        assert!(
            read == bodies,
            "the pages held {} messages, or clipped them",
            read.len()
        );
    }
}

#[tokio::test]
async fn the_bridge_starts_with_no_server_and_holds_a_call_until_it_is_back() {
    let belay = Belay::start().await;
    let mut node = Client::over_stdio(&belay, &run_token(&belay).await);
    node.env("BELAY_RUN", "any");
    belay.kill();

    let mut client = Client::start(node);
    let held = client
        .send(
            "callTool",
            json!({ "name": "create_task", "arguments": { "title": "Held" } }),
        )
        .await;
    assert!(
        client
            .tool_names()
            .await
            .contains(&"complete_task".to_owned())
    );
    belay.restart().await;

    assert_eq!(client.reply(held).await["result"]["isError"], false);
    assert_eq!(
        belay
            .list("/tasks")
            .await
            .iter()
            .filter(|task| task["title"] == "Held")
            .count(),
        1
    );
}

#[tokio::test]
async fn a_call_whose_reply_is_lost_is_done_once() {
    let belay = Belay::start().await;
    let link = belay.proxy().await;
    let mut node = Client::over_stdio(&belay, &belay.token);
    node.env("BELAY_URL", &link.url).env("BELAY_RUN", "any");
    let mut client = Client::start(node);

    link.lose_replies();
    let held = client
        .send(
            "callTool",
            json!({ "name": "create_task", "arguments": { "title": "Once" } }),
        )
        .await;
    belay
        .wait_for_item("/tasks", |task| task["title"] == "Once")
        .await;
    link.restore();

    assert!(
        text(&client.reply(held).await["result"]["content"][0]["text"]).contains(r#""key":"T1""#)
    );
    assert_eq!(belay.list("/tasks").await.len(), 1);
}

#[tokio::test]
async fn mcp_over_http_needs_a_token_and_refuses_other_sites_pages() {
    let belay = Belay::start().await;
    let ping = || {
        let request = http()
            .post(format!("{}/mcp", belay.url))
            .header("Accept", "application/json, text/event-stream");
        request.json(&json!({ "jsonrpc": "2.0", "id": 1, "method": "ping" }))
    };

    Reply::to(ping()).await.expect_error("unauthenticated");
    Reply::to(ping().bearer_auth("belay_pat_wrong"))
        .await
        .expect_error("unauthenticated");
    Reply::to(
        ping()
            .bearer_auth(&belay.token)
            .header("Origin", "https://elsewhere.test"),
    )
    .await
    .expect_error("forbidden");
    Reply::to(
        ping()
            .bearer_auth(&belay.token)
            .header("Host", "belay.test:7420"),
    )
    .await
    .ok();
}

/// The suite's other scenarios need its own example tools, or features that Belay does not offer.
#[tokio::test]
async fn the_protocol_level_conformance_scenarios_pass() {
    let belay = Belay::start().await;

    for scenario in [
        "server-initialize",
        "ping",
        "tools-list",
        "dns-rebinding-protection",
    ] {
        let mut suite = node(&belay, "conformance.js", &belay.token);
        suite.args([&format!("{}/mcp", belay.url), scenario]);
        let report = run(suite).await.ok();
        assert!(
            report.contains("SUCCESS") && report.contains(" 0 failed"),
            "{scenario}:\n{report}"
        );
    }
}

#[tokio::test]
async fn a_path_is_the_bridges_own_and_never_the_servers() {
    let belay = Belay::start().await;
    let [mut stdio, mut http] = Client::over_each_transport(&belay, &belay.token);
    let (path, long) = (belay.scratch.path("notes.txt"), "登录\n".repeat(5000));
    std::fs::write(&path, &long).unwrap();
    let file = stdio.call("upload_file", json!({ "path": path })).await["id"].clone();
    stdio
        .call("download_file", json!({ "file": file, "path": "copies/" }))
        .await;
    assert_eq!(belay.scratch.read("copies/notes.txt"), long);

    assert!(
        http.text("upload_file", json!({ "path": path }), true)
            .await
            .contains("Pass `text`")
    );
    http.text(
        "download_file",
        json!({ "file": file, "path": belay.scratch.path("planted") }),
        true,
    )
    .await;
    assert!(!belay.scratch.path("planted").exists());
    let first = http.call("download_file", json!({ "file": file })).await;
    let second = http
        .call(
            "download_file",
            json!({ "file": file, "offset": first["next_offset"] }),
        )
        .await;
    assert_eq!(
        (
            text(&first["text"]) + &text(&second["text"]),
            &second["next_offset"]
        ),
        (long, &Value::Null)
    );

    let binary = http
        .call("upload_file", json!({ "name": "zero", "text": "\0" }))
        .await;
    assert!(
        http.text("download_file", json!({ "file": binary["id"] }), true)
            .await
            .contains("not text")
    );
}

#[tokio::test]
async fn an_agents_file_tools_keep_to_its_folder_and_wait_through_an_outage() {
    let belay = Belay::start().await;
    let path = |relative| belay.scratch.path(relative);
    ["folder", "temporary"]
        .into_iter()
        .for_each(|name| std::fs::create_dir(path(name)).unwrap());
    ["folder/mine", "private"]
        .into_iter()
        .for_each(|name| std::fs::write(path(name), name).unwrap());
    std::os::unix::fs::symlink(path(""), path("folder/link")).unwrap();
    let mut bridge = Client::over_stdio(&belay, &run_token(&belay).await);
    bridge
        .current_dir(path("folder"))
        .env("BELAY_RUN", "a-run")
        .env("TMPDIR", path("temporary"));
    let mut client = Client::start(bridge);

    belay.kill();
    let call = client
        .send(
            "callTool",
            json!({ "name": "upload_file", "arguments": { "path": "mine" } }),
        )
        .await;
    client.tool_names().await;
    belay.restart().await;
    assert_eq!(client.reply(call).await["result"]["isError"], false);
    let file = belay.list("/conversations/T1/files").await.remove(0)["id"].clone();

    for outside in ["../private", "link/private"] {
        assert!(
            client
                .text("upload_file", json!({ "path": outside }), true)
                .await
                .contains("outside")
        );
    }
    for refused in [
        "../new",
        "link/new",
        "none/../../new",
        ".git/hooks/pre-commit",
    ] {
        client
            .text(
                "download_file",
                json!({ "file": file, "path": refused }),
                true,
            )
            .await;
    }
    assert!(!path("new").exists() && !path("folder/.git").exists());
    client
        .call(
            "download_file",
            json!({ "file": file, "path": path("temporary") }),
        )
        .await;
    assert_eq!(belay.scratch.read("temporary/mine"), "folder/mine");
}
