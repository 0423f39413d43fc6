//! What holds for every operation. The tests walk the served OpenAPI document, so a new operation is covered at once.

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
    let fresh = std::fs::read_to_string(file).unwrap() == served;
    assert!(
        fresh,
        "protocol/openapi.json is stale. Run: UPDATE_OPENAPI=1 cargo test --workspace openapi"
    );
}

#[tokio::test]
async fn every_operation_refuses_a_missing_token_and_the_wrong_kind_of_caller() {
    let belay = Belay::start().await;
    let examples = Examples::make(&belay).await;
    let join_token = text(&belay.post("/join-tokens", json!({})).await["token"]);
    let member = belay.add_member("alice").await;
    let before = deeds(&belay).await;

    for operation in belay.operations().await {
        let mut refusals = vec![
            ("", "unauthenticated"),
            ("belay_pat_unknown", "unauthenticated"),
            ("belay_run_unknown", "unauthenticated"),
            (&examples.worker_token, "wrong_caller"),
            (&join_token, "wrong_caller"),
        ];
        match operation["x-callers"].as_str().unwrap() {
            "anyone" => continue,
            "members" => {}
            "people" => refusals.push((&examples.run_token, "wrong_caller")),
            "admins" => refusals.extend([
                (&*examples.run_token, "wrong_caller"),
                (&member.token, "forbidden"),
            ]),
            "agents" => refusals.push((&belay.token, "wrong_caller")),
            other => panic!("say here who is the wrong caller of an operation for `{other}`"),
        }
        for (token, code) in refusals {
            examples
                .call(&belay.with_token(token), &operation)
                .await
                .expect_error(code);
        }
    }
    assert_eq!(
        deeds(&belay).await,
        before,
        "a refused call changed something"
    );
}

#[tokio::test]
async fn no_operation_shows_or_changes_anything_for_another_organization() {
    let belay = Belay::start().await;
    let examples = Examples::make(&belay).await;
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
    let before = deeds(&belay).await;

    let mut operations = belay.operations().await;
    operations.retain(|it| {
        it["x-callers"] != "anyone"
            && it["responses"]["200"]["content"]["text/event-stream"].is_null()
    });
    // What creates comes last, since it gives the stranger things of their own under the examples' names and keys.
    let names_a_thing = |operation: &Value| {
        let path = text(&operation["path"]);
        let creates_it =
            operation["method"] == "PUT" && path.matches('{').count() == 1 && path.ends_with('}');
        path.contains('{') && !creates_it
    };
    operations.sort_by_key(|operation| operation["method"] != "GET" && !names_a_thing(operation));
    let mut wrong = Vec::new();
    for operation in &operations {
        let name = &operation["operationId"];
        if operation["method"] == "GET" && operation["x-callers"] != "agents" {
            examples.call(&belay, operation).await.ok();
        }
        // A token of its own for each, since some operations end the one that calls them.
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
            if names_a_thing(operation) {
                wrong.extend(
                    (reply.body["code"] != "not_found")
                        .then(|| format!("{name} answered {}", reply.body)),
                );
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
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert_eq!(deeds(&belay).await, before, "a stranger changed something");

    belay.post("/projects", json!({ "name": "unseen" })).await;
    stranger.post("/projects", json!({ "name": "last" })).await;
    let seen = their_events
        .read_until(|event| event["project"] == "last")
        .await;
    assert!(seen.iter().all(|event| event["project"] != "unseen"));
}

/// The events that someone caused, as opposed to those that the examples' runs may still be reporting.
async fn deeds(belay: &Belay) -> Vec<Value> {
    belay
        .list("/audit")
        .await
        .into_iter()
        .filter(|event| !event["actor"].is_null())
        .collect()
}
