//! Replies that are paged or truncated, and say so.

use super::*;

#[tokio::test]
async fn a_page_holds_50_items_by_default_and_a_graph_500_tasks() {
    let belay = Belay::start_capped().await;
    let add = async |count: usize| {
        belay
            .post(
                "/plans",
                json!({ "tasks": vec![json!({ "title": "x", "depends_on": ["T1"] }); count] }),
            )
            .await
    };
    let shown = async |path: &str, list: &str, more: &str| {
        let reply = belay.get(path).await;
        (
            reply[list].as_array().unwrap().len(),
            !matches!(reply[more], Value::Null | Value::Bool(false)),
        )
    };
    belay.post("/tasks", json!({ "title": "Root" })).await;
    for (added, more) in [(49, false), (1, true)] {
        add(added).await;
        assert_eq!(shown("/tasks", "items", "next_cursor").await, (50, more));
    }
    add(200).await;
    add(200).await;
    for (added, more) in [(49, false), (1, true)] {
        add(added).await;
        assert_eq!(shown("/tasks/T1/graph", "tasks", "cut").await, (500, more));
    }
}

#[tokio::test]
async fn a_page_of_large_items_ends_early_and_the_next_page_continues() {
    let belay = Belay::start_capped().await;
    for number in 0..34 {
        belay
            .post(
                "/projects",
                json!({ "name": format!("p{number:02}"), "description": filler(256 * KIB) }),
            )
            .await;
    }
    let first = belay.get("/projects?limit=1000").await;
    let rest = belay
        .get(&format!(
            "/projects?limit=1000&cursor={}",
            text(&first["next_cursor"])
        ))
        .await;
    let names = |page: &Value| {
        page["items"]
            .as_array()
            .unwrap()
            .iter()
            .map(|project| text(&project["name"]))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        (names(&first).len(), names(&rest), &rest["next_cursor"]),
        (33, vec!["p32".into(), "p33".into()], &Value::Null)
    );
}

#[tokio::test]
async fn a_tools_reply_stays_under_50_kb() {
    let belay = Belay::start_capped().await;
    belay.post("/tasks", json!({ "title": "Long" })).await;
    let reply_with = async |description: usize| {
        belay
            .patch("/tasks/T1", json!({ "description": filler(description) }))
            .await;
        let params = json!({ "name": "get_task", "arguments": { "task": "T1" } });
        let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
        let request = http()
            .post(format!("{}/mcp", belay.url))
            .bearer_auth(&belay.token)
            .json(&call);
        let reply = Reply::send(request.header("Accept", "application/json, text/event-stream"))
            .await
            .ok();
        text(&reply["result"]["content"][0]["text"])
    };
    let max_description = 50_000 - reply_with(0).await.len();
    // A time whose milliseconds end in zeros is shorter, so the edge may move by a few bytes.
    assert_contains(
        &reply_with(max_description - 5).await,
        &filler(max_description - 5),
    );
    for description in [max_description + 4, 256 * KIB] {
        let reply = reply_with(description).await;
        assert!(
            reply.len() < 50_000 && reply.contains(&format!("truncated from {description} bytes")),
            "{reply:.300}"
        );
    }
}

#[tokio::test]
async fn a_text_file_is_read_in_pieces_of_24_kib() {
    let belay = Belay::start_capped().await;
    for (bytes, next) in [(24 * KIB, None), (24 * KIB + 1, Some(24 * KIB))] {
        let file = text(&belay.upload("text", None, filler(bytes)).await.ok()["id"]);
        let piece = belay.post(&format!("/files/{file}/text"), json!({})).await;
        assert_eq!(
            (text(&piece["text"]).len(), &piece["next_offset"]),
            (24 * KIB, &json!(next))
        );
    }
}
