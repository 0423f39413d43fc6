//! How the server reads the capabilities in a worker's hello. `repositories::capabilities` tests
//! the work that waits for one.

use crate::support::*;

/// The capabilities that the server lists for a worker after a hello that announces `announced`.
async fn capabilities_after_hello(announced: Option<&[&str]>) -> Value {
    let belay = Belay::start().await;
    let worker = belay.worker("box").start().await;
    // The test's PATH has git, but no gh.
    assert_eq!(
        belay.get("/workers/box").await["capabilities"],
        json!([
            "repositories",
            "revisions",
            "merge_queue",
            "folder_archives",
            "images",
            "model_settings",
            "gitea",
            "tunnels",
            "large_skills",
            "warm_folders",
            "read_only_runs",
            "change_detection"
        ])
    );
    worker.kill();
    belay.wait_for_worker_status("box", "offline").await;

    let hello = RawHello {
        protocol: 1,
        version: "0.0.1",
        capabilities: announced,
    };
    hello.send(&belay, &worker.token()).await;
    let listed = belay
        .wait_until("/workers/box", |worker| worker["version"] == "0.0.1")
        .await;
    listed["capabilities"].clone()
}

#[tokio::test]
async fn a_hello_without_the_field_has_the_capabilities_of_release_1() {
    assert_eq!(
        capabilities_after_hello(None).await,
        json!(["repositories", "pull_requests"])
    );
}

#[tokio::test]
async fn a_hello_with_an_empty_list_has_no_capabilities() {
    assert_eq!(capabilities_after_hello(Some(&[])).await, json!([]));
}

#[tokio::test]
async fn unknown_capability_names_are_ignored() {
    let announced = ["from_a_later_release", "pull_requests"];
    assert_eq!(
        capabilities_after_hello(Some(&announced)).await,
        json!(["pull_requests"])
    );
}
