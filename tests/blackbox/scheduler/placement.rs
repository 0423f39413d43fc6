//! Choosing the worker for a new agent.

use crate::support::*;

#[tokio::test]
async fn the_error_when_no_worker_fits_a_new_agent_names_every_requirement() {
    let belay = Belay::start().await;
    // This worker has the labels, but not the runtime.
    belay
        .worker("box")
        .set("labels", ["eu", "gpu"])
        .script("script", "true")
        .start()
        .await;

    let cases: [(&[&str], &str); 3] = [
        (
            &[],
            "No worker that you may use is online and offers the runtime `claude`.",
        ),
        (
            &["gpu"],
            "No worker that you may use is online, offers the runtime `claude` and has the label gpu.",
        ),
        (
            &["eu", "gpu"],
            "No worker that you may use is online, offers the runtime `claude` and has the labels eu, gpu.",
        ),
    ];
    for (labels, expected) in cases {
        let agent = json!({ "name": "coder", "runtime": "claude", "worker_labels": labels });
        let reply = belay.call("POST", "/agents", agent).await;
        assert_eq!(reply.expect_error("conflict"), expected);
    }
    assert!(belay.list("/agents").await.is_empty());
}
