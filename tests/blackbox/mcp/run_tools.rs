//! The short tools that a run's agent CLI gets, beside the full ones of every other client.

use super::*;

fn start_bridge(belay: &Belay, token: &str, work: &str) -> Client {
    let mut node = Client::over_stdio(belay, token);
    node.args(["--work", work]);
    Client::start(node)
}

async fn list_tools(client: &mut Client) -> Vec<Value> {
    let listed = client.request("listTools", json!({})).await;
    listed["result"]["tools"].as_array().unwrap().clone()
}

#[tokio::test]
async fn each_kind_of_work_lists_every_tool_and_always_loads_those_that_it_needs() {
    let belay = Belay::start().await;
    let token = run_token(&belay).await;
    let full_tools = list_tools(&mut Client::start(Client::over_stdio(&belay, &token))).await;

    for (work, needed, deferred) in [
        ("task", ["complete_task", "block_task"], "verify_task"),
        ("review", ["verify_task", "reject_task"], "complete_task"),
        (
            "conversation",
            ["post_message", "create_task"],
            "block_task",
        ),
        ("reflection", ["revise_note", "forget_note"], "create_task"),
    ] {
        let tools = list_tools(&mut start_bridge(&belay, &token, work)).await;
        assert_eq!(tools.len(), full_tools.len());
        let is_loaded = |name: &str| {
            let tool = tools.iter().find(|tool| tool["name"] == name).unwrap();
            tool["_meta"]["anthropic/alwaysLoad"] == true
        };
        assert!(
            needed.into_iter().all(is_loaded) && !is_loaded(deferred),
            "{work}"
        );

        // A CLI that checks a call against its schema must let through all that the full one does.
        for (tool, full) in tools.iter().zip(&full_tools) {
            let schema = &tool["inputSchema"];
            assert_eq!(schema["required"], full["inputSchema"]["required"]);
            assert_not_contains(&schema.to_string(), r#""additionalProperties":false"#);
        }
    }
}

#[tokio::test]
async fn a_runs_replies_are_short_and_its_scripts_get_the_full_ones() {
    let belay = Belay::start().await;
    let token = run_token(&belay).await;
    let mut bridge = start_bridge(&belay, &token, "task");

    let task = json!({"title": "Descale", "description": "With vinegar."});
    let created = bridge.call("create_task", task).await;
    assert_eq!(
        (&created["key"], &created["state"]),
        (&json!("T2"), &json!("open"))
    );
    assert!(created.to_string().len() < 200, "{created}");
    let posted = bridge
        .call("post_task_message", json!({"body": "Hello, @nobody"}))
        .await;
    assert_contains(&posted["warnings"].to_string(), "nobody");
    assert!(posted["body"].is_null(), "{posted}");

    let short = bridge.call("get_task", json!({"task": "T2"})).await;
    assert_eq!(short["description"], "With vinegar.");
    assert!(short.get("actions").is_none() && short.get("reviewer").is_none());
    let full = belay.with_token(&token).get("/tasks/T2").await;
    for mut script in Client::over_each_transport(&belay, &token) {
        assert_eq!(script.call("get_task", json!({"task": "T2"})).await, full);
    }

    // The short schema does not list `following`.
    let filter = json!({"following": true, "limit": 1});
    let page = bridge.call("list_tasks", filter).await;
    let rest = json!({"following": true, "cursor": page["next_cursor"]});
    assert_eq!(
        bridge.call("list_tasks", rest).await["items"][0]["key"],
        "T1"
    );
    assert_eq!(
        bridge.call("list_issues", json!({})).await,
        json!({"items": []})
    );

    let typo = json!({"titel": "Descale"});
    assert_contains(
        &bridge.call_for_text("create_task", typo, true).await,
        "title (required)",
    );

    let agents = bridge.call("list_agents", json!({})).await;
    assert!(agents["items"][0].get("instructions").is_none(), "{agents}");
    let blocked = bridge.call("block_task", json!({"reason": "No vinegar."}));
    assert_eq!(blocked.await, json!({"key": "T1", "state": "blocked"}));
}
