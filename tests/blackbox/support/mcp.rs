//! Lists what `belay mcp` offers, which needs no server.

use serde_json::{Value, json};

use super::{Port, Running, Scratch};

/// The `instructions` and the `tools` that the MCP server gives to an `"agent"` or a `"person"`.
pub async fn describe_mcp_server(caller: &str) -> Value {
    let scratch = Scratch::new();
    let unused_port = Port::reserve();
    let token = if caller == "agent" {
        "belay_run_dummy"
    } else {
        "belay_pat_dummy"
    };
    let mut command = scratch.belay(&["mcp"]);
    command
        .env("BELAY_URL", format!("http://{}", unused_port.address()))
        .env("BELAY_TOKEN", token);

    let mut bridge = Running::start(command);
    let client = json!({ "name": "test", "version": "1" });
    let hello =
        json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client });
    let welcome = call(&mut bridge, "initialize", hello).await;
    bridge
        .write("{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}\n")
        .await;
    let listing = call(&mut bridge, "tools/list", json!({})).await;
    json!({ "instructions": welcome["instructions"], "tools": listing["tools"] })
}

async fn call(bridge: &mut Running, method: &str, params: Value) -> Value {
    let request = json!({ "jsonrpc": "2.0", "id": method, "method": method, "params": params });
    bridge.write(&format!("{request}\n")).await;
    let reply = bridge.wait_for_line(&format!(r#""id":"{method}""#)).await;
    serde_json::from_str::<Value>(&reply).unwrap()["result"].take()
}
