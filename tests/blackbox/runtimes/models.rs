//! The model and the effort that each CLI really sends to its provider.

use super::Fixture;
use crate::support::*;

test_with_every_cli!(the_request_has_the_tasks_model_and_effort_also_in_a_resumed_session);

/// The model and the effort in a request, in any provider's format.
pub(super) fn model_and_effort(body: &Value) -> Value {
    let places = [
        "/output_config/effort",
        "/reasoning/effort",
        "/reasoning_effort",
    ];
    let effort = places.iter().find_map(|place| body.pointer(place));
    json!([body["model"], effort])
}

/// Lets the task's run block it, and returns that run once it has ended.
async fn wait_for_blocked_run(belay: &Belay, key: &str, index: usize) -> Value {
    let has_ended = |page: &Value| page["items"][index]["ended_at"].is_string();
    let runs = belay
        .wait_until(&format!("/tasks/{key}/runs"), has_ended)
        .await;
    runs["items"][index].clone()
}

async fn the_request_has_the_tasks_model_and_effort_also_in_a_resumed_session(cli: Cli) {
    // The first model of Claude Code and of opencode has no `xhigh`.
    let (first, applied, second) = match cli {
        Cli::Claude => ("claude-sonnet-4-6", json!("high"), "claude-opus-5-6"),
        Cli::Codex => ("gpt-5.5", json!("xhigh"), "gpt-6-sol"),
        Cli::Opencode => ("scripted/glm-4.6", Value::Null, "scripted/gpt-oss"),
    };
    let fixture = Fixture::start_with(cli, json!({"model": first, "effort": "xhigh"})).await;
    let Fixture { belay, model, .. } = &fixture;
    let block = || [Step::belay("block_task", json!({"reason": "word-history"}))];
    let last_request = || model.requests().pop().unwrap();
    let wire_name = |name: &'static str| name.trim_start_matches("scripted/");

    let key = fixture.start_task(block()).await;
    let run = wait_for_blocked_run(belay, &key, 0).await;
    assert_eq!(
        model_and_effort(&last_request().body),
        json!([wire_name(first), applied])
    );
    assert_eq!(
        json!([run["model"], run["effort"]]),
        json!([first, applied])
    );
    if cli != Cli::Codex {
        assert_eq!(run["unapplied_effort"], "xhigh");
        let thread = belay.get(&messages_path(&key)).await.to_string();
        assert_contains(&thread, "cannot set the effort `xhigh` for the model");
    }

    let (task, unblock) = (format!("/tasks/{key}"), format!("/tasks/{key}/unblock"));
    belay
        .patch(&task, json!({"model": second, "effort": "high"}))
        .await;
    let earlier_requests = model.requests().len();
    model.script("", block());
    belay.post(&unblock, json!({})).await;
    let run = wait_for_blocked_run(belay, &key, 1).await;
    // Codex may first have the earlier model compact the session.
    let first_request = model.request(earlier_requests).await;
    assert!(first_request.text.contains("word-history"));
    assert_eq!(
        model_and_effort(&last_request().body),
        json!([wire_name(second), "high"])
    );
    assert_eq!(
        json!([run["model"], run["effort"], run["unapplied_effort"]]),
        json!([second, "high", null])
    );

    match cli {
        // A resumed session would keep the last model and effort.
        Cli::Codex => {
            let defaults = json!({"model": "", "effort": ""});
            belay.patch("/agents/coder", defaults.clone()).await;
            belay.patch(&task, defaults).await;
            model.script("", block());
            belay.post(&unblock, json!({})).await;
            let run = wait_for_blocked_run(belay, &key, 2).await;
            assert_eq!(run["model"], "gpt-6.1-sol");
            assert_eq!(
                model_and_effort(&last_request().body),
                json!(["gpt-6.1-sol", "low"])
            );
        }
        // One task's mistake must not fail the agent.
        Cli::Opencode => {
            belay.patch(&task, json!({"model": "scripted/typo"})).await;
            belay.post(&unblock, json!({})).await;
            wait_for_blocked_run(belay, &key, 2).await;
            let blocked = belay.wait_for_task_state(&key, "blocked").await;
            assert_contains(&text(&blocked["reason"]), "typo");
            assert_eq!(belay.get("/agents/coder").await["lifecycle"], "running");
        }
        Cli::Claude => {}
    }
}
