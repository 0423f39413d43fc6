//! Belay's tools, as the official MCP SDK's client and the conformance suite see them.

mod file_tools;
mod personal_client;
mod run_tools;
mod tools;
mod transports;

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

    async fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params).await;
        self.reply(id).await
    }

    async fn tool_names(&mut self) -> Vec<String> {
        let listed = self.request("listTools", json!({})).await;
        listed["result"]["tools"]
            .as_array()
            .expect("a list of tools")
            .iter()
            .map(|tool| text(&tool["name"]))
            .collect()
    }

    /// Calls a tool, asserts whether the result is an error, and returns the text that a model
    /// would read.
    async fn call_for_text(&mut self, tool: &str, arguments: Value, fails: bool) -> String {
        let reply = self
            .request("callTool", json!({ "name": tool, "arguments": arguments }))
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
        serde_json::from_str(&self.call_for_text(tool, arguments, false).await).unwrap()
    }
}

/// Starts a task, and returns the token of its run.
async fn run_token(belay: &Belay) -> String {
    belay
        .scripted_agent("coder", r#"gate working "$BELAY_TOKEN""#)
        .await;
    belay.create_task("Work", "coder").await;
    belay.gate("working").reached().await
}
