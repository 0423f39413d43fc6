//! Properties of every operation. The tests iterate over the served OpenAPI document, so a new
//! operation is covered automatically.

mod conventions;
mod examples;
mod privacy;

use std::path::Path;

use self::examples::{CANARY, Examples};
use crate::support::*;

#[tokio::test]
async fn the_checked_in_openapi_document_is_the_one_served() {
    let served = format!("{:#}\n", Belay::start().await.get("/openapi.json").await);
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("protocol/openapi.json");
    if std::env::var_os("UPDATE_OPENAPI").is_some() {
        std::fs::write(&file, &served).unwrap();
    }
    let is_current = std::fs::read_to_string(file).unwrap() == served;
    assert!(
        is_current,
        "protocol/openapi.json is stale. Run: UPDATE_OPENAPI=1 cargo test --workspace openapi"
    );
}

#[tokio::test]
async fn every_operation_refuses_a_missing_token_and_the_wrong_kind_of_caller() {
    let belay = Belay::start().await;
    let examples = Examples::create(&belay).await;
    let join_token = text(&belay.post("/join-tokens", json!({})).await["token"]);
    let member = belay.add_member("alice").await;
    let before = events_caused_by_actors(&belay).await;

    for operation in belay.operations().await {
        let mut rejected_tokens = vec![
            ("", "unauthenticated"),
            ("belay_pat_unknown", "unauthenticated"),
            ("belay_run_unknown", "unauthenticated"),
            (&examples.worker_token, "wrong_caller"),
            (&join_token, "wrong_caller"),
        ];
        match operation["x-callers"].as_str().unwrap() {
            "anyone" => continue,
            "members" => {}
            "people" => rejected_tokens.push((&examples.run_token, "wrong_caller")),
            "admins" => rejected_tokens.extend([
                (&*examples.run_token, "wrong_caller"),
                (&member.token, "forbidden"),
            ]),
            "agents" => rejected_tokens.push((&belay.token, "wrong_caller")),
            other => panic!("add the wrong callers of an operation for `{other}`"),
        }
        for (token, code) in rejected_tokens {
            examples
                .call(&belay.with_token(token), &operation)
                .await
                .expect_error(code);
        }
    }
    assert_eq!(
        events_caused_by_actors(&belay).await,
        before,
        "a refused call changed something"
    );
}

#[tokio::test]
async fn no_operation_shows_or_changes_anything_for_another_organization() {
    let belay = Belay::start().await;
    let examples = Examples::create(&belay).await;
    let stranger = belay
        .create_organization("acme")
        .await
        .add_member_as("stranger", "owner")
        .await;
    belay
        .worker("theirs")
        .owner(&stranger)
        .script("script", r#"gate theirs "$BELAY_TOKEN""#)
        .start()
        .await;
    stranger
        .create_agent("their-agent", "theirs", "script")
        .await;
    stranger.create_task("Their work", "their-agent").await;
    let their_run = belay.with_token(&belay.gate("theirs").reached().await);
    let mut their_events = stranger.events().await;
    let before = events_caused_by_actors(&belay).await;

    let mut operations = belay.operations().await;
    operations.retain(|operation| {
        operation["x-callers"] != "anyone"
            && operation["responses"]["200"]["content"]["text/event-stream"].is_null()
    });
    // Operations that create come last, because they give the stranger resources with the examples'
    // names and keys.
    let names_a_resource = |operation: &Value| {
        let path = text(&operation["path"]);
        let creates_it =
            operation["method"] == "PUT" && path.matches('{').count() == 1 && path.ends_with('}');
        path.contains('{') && !creates_it
    };
    operations
        .sort_by_key(|operation| operation["method"] != "GET" && !names_a_resource(operation));
    let mut failures = Vec::new();
    for operation in &operations {
        let name = &operation["operationId"];
        if operation["method"] == "GET" && operation["x-callers"] != "agents" {
            examples.call(&belay, operation).await.ok();
        }
        // Each operation gets a new token, because some operations revoke the caller's token.
        let person = stranger.with_token(&text(
            &stranger.post("/tokens", json!({ "name": name })).await["token"],
        ));
        let callers = match operation["x-callers"].as_str().unwrap() {
            "members" => vec![&person, &their_run],
            "agents" => vec![&their_run],
            _ => vec![&person],
        };
        for caller in callers {
            let reply = examples.call(caller, operation).await;
            if names_a_resource(operation) {
                if reply.body["code"] != "not_found" {
                    failures.push(format!("{name} answered {}", reply.body));
                }
            } else if operation["method"] == "GET" {
                let body = reply.ok().to_string();
                assert!(
                    !body.to_lowercase().contains(CANARY),
                    "{name} showed a stranger: {body}"
                );
            } else {
                assert!(reply.status < 500, "{reply:?}");
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert_eq!(
        events_caused_by_actors(&belay).await,
        before,
        "a stranger changed something"
    );

    belay.post("/projects", json!({ "name": "unseen" })).await;
    stranger.post("/projects", json!({ "name": "last" })).await;
    let seen = their_events
        .read_until(|event| event["project"] == "last")
        .await;
    assert!(seen.iter().all(|event| event["project"] != "unseen"));
}

/// The events that an actor caused, without those that the examples' runs may still be reporting.
async fn events_caused_by_actors(belay: &Belay) -> Vec<Value> {
    belay
        .list("/audit")
        .await
        .into_iter()
        .filter(|event| !event["actor"].is_null())
        .collect()
}
