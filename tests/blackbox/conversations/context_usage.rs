//! How full a session is, compacting it, and starting afresh.

use crate::support::*;

async fn statuses(belay: &Belay) -> Vec<String> {
    let activity = belay.list("/agents/coder/activity?order=asc").await;
    activity
        .iter()
        .filter(|entry| entry["kind"] == "status")
        .map(|entry| text(&entry["text"]))
        .collect()
}

async fn the_context_is_shown_and_compacted_on_request(cli: Cli) -> (Belay, Model, Worker) {
    let (belay, model) = (Belay::start().await, Model::start().await);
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
            .any(|figure| shown.contains(figure)),
        "{shown}"
    );
    assert_contains(
        &text(&send_message(&belay, "@coder", "/status").await["body"]),
        &shown,
    );

    let asked = model.requests().len();
    assert_contains(
        &text(&send_message(&belay, "@coder", "/compact").await["body"]),
        "will compact",
    );
    wait_until_idle(&belay, "coder").await;
    assert_eq!(model.requests().len(), asked);
    send_message(&belay, "@coder", "Second question").await;
    wait_for_message(&belay, "@coder", "coder", "Second answer").await;
    wait_until_idle(&belay, "coder").await;
    assert_eq!(
        model.request(asked).await.count("Second question"),
        0,
        "the compaction comes first"
    );
    let statuses = statuses(&belay).await;
    assert_eq!(
        statuses
            .iter()
            .filter(|it| *it == "The session was compacted")
            .count(),
        1,
        "{statuses:?}"
    );
    assert_contains(
        statuses
            .iter()
            .rfind(|it| it.starts_with("The context"))
            .unwrap(),
        "is 0% full",
    );
    assert_eq!(
        belay
            .list(&messages_path("@coder"))
            .await
            .iter()
            .filter(|it| it["author"] == "coder")
            .count(),
        2
    );
    (belay, model, worker)
}

#[tokio::test]
async fn codex_shows_its_context_and_compacts_on_request() {
    the_context_is_shown_and_compacted_on_request(Cli::Codex).await;
}

#[tokio::test]
async fn opencode_shows_its_context_and_compacts_on_request() {
    the_context_is_shown_and_compacted_on_request(Cli::Opencode).await;
}

#[tokio::test]
async fn claude_shows_its_context_compacts_on_request_and_starts_afresh_from_a_bounded_digest() {
    let (belay, model, _worker) = the_context_is_shown_and_compacted_on_request(Cli::Claude).await;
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
    .map(|it| request.count(it));
    assert_eq!(counts, [1, 0, 1, 1, 0]);
    assert!(request.count("Long. ") * "Long. ".len() < 46 * 1024);
}
