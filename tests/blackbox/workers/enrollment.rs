//! Enrolling a worker: how the worker and the server authenticate each other, and each way that
//! enrollment fails.

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

async fn join_token(belay: &Belay, body: Value) -> String {
    text(&belay.post("/join-tokens", body).await["token"])
}

async fn join(belay: &Belay, name: &str, url: &str, token: &str) -> Finished {
    run(belay
        .worker(name)
        .command(&["join", url, token, "--name", name]))
    .await
}

fn https_url(belay: &Belay) -> String {
    belay.url.replace("http:", "https:")
}

#[tokio::test]
async fn a_join_token_works_once_and_leaves_a_private_credential() {
    let belay = Belay::start().await;
    let token = join_token(&belay, json!({})).await;
    join(&belay, "first", &https_url(&belay), &token).await.ok();
    let credential = belay.scratch.path("workers/first/data/worker.credential");
    assert_eq!(
        credential.metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );

    assert_contains(
        &join(&belay, "second", &https_url(&belay), &token)
            .await
            .failed(),
        "used",
    );
    assert_contains(
        &run(belay.worker("second").command(&["run"])).await.failed(),
        "belay worker join",
    );
    assert_eq!(belay.list("/workers").await.len(), 1);
}

#[tokio::test]
async fn an_expired_join_token_is_refused() {
    let belay = Belay::start().await;
    let join_token = belay
        .post("/join-tokens", json!({ "ttl_seconds": 1 }))
        .await;
    wait_until_past(&join_token["expires_at"]).await;
    assert_contains(
        &join(&belay, "late", &belay.url, &text(&join_token["token"]))
            .await
            .failed(),
        "expired",
    );
}

#[tokio::test]
async fn a_join_token_is_not_used_up_on_an_untrusted_server() {
    let belay = Belay::start().await;
    let token = join_token(&belay, json!({})).await;
    let other_fingerprint = format!("{}.{}", token.split_once('.').unwrap().0, "0".repeat(64));
    let cases = [
        (https_url(&belay), other_fingerprint.as_str(), "fingerprint"),
        (
            https_url(&belay),
            &token[..token.len() - 5],
            "not a complete join token",
        ),
        ("http://belay.invalid:7420".into(), &token, "use https://"),
        (belay.port.address(), &token, "not a server's URL"),
    ];
    for (url, token, cause) in cases {
        assert_contains(&join(&belay, "w", &url, token).await.failed(), cause);
    }
    join(&belay, "w", &https_url(&belay), &token).await.ok();
}

#[tokio::test]
async fn a_revoked_worker_stops_its_runs_and_says_why() {
    let belay = Belay::start().await;
    let worker = belay
        .scripted_agent("coder", "setsid sleep 600 & gate midway")
        .await;
    belay.create_task("Cut short", "coder").await;
    belay.gate("midway").reached().await;

    belay
        .post(&format!("/workers/{}/revoke", worker.name), json!({}))
        .await;
    assert_eq!(worker.exited().await.code(), Some(1));
    assert_contains(&worker.log(), "revoked");
    eventually("its supervisor and its run to be gone", || {
        worker.processes().is_empty()
    })
    .await;
    assert_contains(
        &run(belay.worker(&worker.name).command(&["run"]))
            .await
            .failed(),
        "revoked",
    );
}

#[tokio::test]
async fn a_second_process_on_one_data_folder_is_refused() {
    let belay = Belay::start().await;
    let worker = belay.scripted_agent("coder", "echo done").await;

    let second_worker = run(belay.worker(&worker.name).command(&["run"]))
        .await
        .failed();
    assert_contains(&second_worker, "another worker is already running");
    assert_contains(&second_worker, worker.data_dir.to_str().unwrap());
    let folder = belay.data_dir.to_str().unwrap();
    let port = Port::reserve();
    let second_server =
        run(belay
            .scratch
            .belay(&["server", "--data-dir", folder, "--listen", &port.address()]))
        .await;
    assert_contains(&second_server.failed(), folder);

    let task = belay.create_task("Undisturbed", "coder").await;
    belay.wait_for_task_state(&task, "completed").await;
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs root: creates network and mount namespaces"]
fn a_worker_on_another_network_joins_over_tls_and_works() {
    run_in_namespaces(async || {
        let remote = RemoteNetwork::new(0);
        let belay = Belay::start_with(|server, port| {
            _ = server.args(["--listen", &format!("0.0.0.0:{port}")])
        })
        .await;
        let url = format!("https://{}:{}", remote.gateway, belay.port.number);
        let script = r#"echo "$BELAY_URL"; gate midway; belay api complete_task summary='From afar' > /dev/null"#;
        belay
            .worker("far")
            .script("job", script)
            .url(&url)
            .launcher(&remote.launcher())
            .start()
            .await;
        belay.create_agent("coder", "far", "job").await;
        let task = belay.create_task("Work remotely", "coder").await;
        belay.wait_for_output(&task, &url).await;

        belay.restart().await;
        belay.gate("midway").open();
        assert_eq!(
            belay.wait_for_task_state(&task, "completed").await["summary"],
            "From afar"
        );
    });
}
