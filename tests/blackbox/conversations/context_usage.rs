//! A session's context usage, compaction, and starting a new session.

use crate::support::*;

async fn statuses(belay: &Belay) -> Vec<String> {
    let activity = belay.list("/agents/coder/activity?order=asc").await;
    activity
        .iter()
        .filter(|entry| entry["kind"] == "status")
        .map(|entry| text(&entry["text"]))
        .collect()
}

async fn check_context_usage_and_compaction(cli: Cli) -> (Belay, Model, Worker) {
    let belay = Belay::start().await;
    let model = Model::start().await;
    let worker = belay.cli_agent("coder", cli, &model).await;
    model.script("Second question", [Step::say("Second answer")]);
    model.script(
        "",
        [Step::say("First answer").with_usage(Tokens {
            input: 100_000,
            cached: 9_900,
            output: 100,
        })],
    );
    send_message(&belay, "@coder", "First question").await;
    wait_for_message(&belay, "@coder", "coder", "First answer").await;
    wait_until_idle(&belay, "coder").await;
    let shown = statuses(&belay).await.pop().unwrap();
    assert!(
        ["% full: 110000 of", "% full: 109900 of"]
            .iter()
            .any(|expected| shown.contains(expected)),
        "{shown}"
    );
    assert_contains(
        &text(&send_message(&belay, "@coder", "/status").await["body"]),
        &shown,
    );

    let request_count = model.requests().len();
    assert_contains(
        &text(&send_message(&belay, "@coder", "/compact").await["body"]),
        "will compact",
    );
    wait_until_idle(&belay, "coder").await;
    assert_eq!(model.requests().len(), request_count);
    send_message(&belay, "@coder", "Second question").await;
    wait_for_message(&belay, "@coder", "coder", "Second answer").await;
    wait_until_idle(&belay, "coder").await;
    assert_eq!(
        model.request(request_count).await.count("Second question"),
        0,
        "the compaction comes first"
    );
    let statuses = statuses(&belay).await;
    assert_eq!(
        statuses
            .iter()
            .filter(|entry| *entry == "The session was compacted")
            .count(),
        1,
        "{statuses:?}"
    );
    assert_contains(
        statuses
            .iter()
            .rfind(|entry| entry.starts_with("The context"))
            .unwrap(),
        "is 0% full",
    );
    assert_eq!(
        belay
            .list(&messages_path("@coder"))
            .await
            .iter()
            .filter(|entry| entry["author"] == "coder")
            .count(),
        2
    );
    (belay, model, worker)
}

#[tokio::test]
async fn codex_shows_its_context_and_compacts_on_request() {
    check_context_usage_and_compaction(Cli::Codex).await;
}

#[tokio::test]
async fn opencode_shows_its_context_and_compacts_on_request() {
    check_context_usage_and_compaction(Cli::Opencode).await;
}

#[tokio::test]
async fn claude_shows_its_context_compacts_on_request_and_starts_a_new_session_with_bounded_history()
 {
    let (belay, model, _worker) = check_context_usage_and_compaction(Cli::Claude).await;
    belay.post("/agents/coder/stop", json!({})).await;
    for n in 0..60 {
        send_message(
            &belay,
            "@coder",
            &format!("remark-{n}. {}", "Long. ".repeat(1000)),
        )
        .await;
    }
    send_message(&belay, "@coder", "/stop").await;
    assert_contains(
        &text(&send_message(&belay, "@coder", "/new").await["body"]),
        "new session",
    );
    belay.post("/agents/coder/start", json!({})).await;
    send_message(&belay, "@coder", "Third question").await;

    let request = model.request_with("Third question").await;
    let counts = [
        "First question",
        "remark-15.",
        "remark-40.",
        "remark-59.",
        "Second answer",
    ]
    .map(|entry| request.count(entry));
    assert_eq!(counts, [1, 0, 1, 1, 0]);
    assert!(request.count("Long. ") * "Long. ".len() < 46 * 1024);
}
