//! The stdio bridge and MCP over HTTP: outages, authentication and conformance.

use super::*;

#[tokio::test]
async fn the_bridge_starts_without_a_server_and_retries_a_call_until_the_server_is_back() {
    let belay = Belay::start().await;
    let mut node = Client::over_stdio(&belay, &run_token(&belay).await);
    node.env("BELAY_RUN", "any");
    belay.kill();

    let mut client = Client::start(node);
    let pending_call = client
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

    assert_eq!(client.reply(pending_call).await["result"]["isError"], false);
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
    let pending_call = client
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
        text(&client.reply(pending_call).await["result"]["content"][0]["text"])
            .contains(r#""key":"T1""#)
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

    Reply::send(ping()).await.expect_error("unauthenticated");
    Reply::send(ping().bearer_auth("belay_pat_wrong"))
        .await
        .expect_error("unauthenticated");
    Reply::send(
        ping()
            .bearer_auth(&belay.token)
            .header("Origin", "https://elsewhere.test"),
    )
    .await
    .expect_error("forbidden");
    Reply::send(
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
