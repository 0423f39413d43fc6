//! `belay doctor`. The tests of networks and services call it too.

use super::{assert_diagnosis, finding};
use crate::support::*;

#[tokio::test]
async fn doctor_starts_each_runtime_and_gives_a_remedy_for_each_problem() {
    let belay = Belay::start().await;
    let model = Model::start().await;
    let codex = Cli::Codex.runtime(&belay.scratch, &model);
    let worker = belay
        .worker("w")
        .runtime("codex", codex)
        .script("job", "touch $SCRATCH/started")
        .start()
        .await;
    let doctor = || run(command_on_worker(&belay, &worker, &["doctor", "--json"]));

    let healthy = doctor().await;
    for check in [
        "configuration",
        "worker",
        "proxy",
        "certificate",
        "connection",
        "version",
        "clock",
        "git",
    ] {
        assert_eq!(finding(&healthy, check)["verdict"], "ok", "{check}");
    }
    assert_contains(&text(&finding(&healthy, "disk")["detail"]), "free");
    assert_contains(
        &text(&finding(&healthy, "runtime codex")["detail"]),
        "starts and answers",
    );
    assert_eq!(finding(&healthy, "runtime job")["verdict"], "ok");
    assert!(!belay.scratch.path("started").exists());
    assert!(
        !worker.log().contains("no link"),
        "the doctor disturbed the worker"
    );

    std::fs::write(
        worker.data_dir.join("worker.toml"),
        "min_free_mib = 4_000_000_000",
    )
    .unwrap();
    install_script(
        &belay.scratch,
        "bin/claude",
        "echo 'Cannot find module cli.js' >&2; exit 1",
    );
    std::fs::remove_file(belay.scratch.path("bin/git")).unwrap();
    let mut with_skewed_clock = belay.scratch.program(find_system_tool("faketime"));
    with_skewed_clock
        .args(["-f", "+1h", BINARY, "doctor", "--json", "--data-dir"])
        .arg(&worker.data_dir);
    let unhealthy = run(with_skewed_clock).await;
    assert_diagnosis(
        &unhealthy,
        "runtime claude",
        "Cannot find module cli.js",
        "worker.toml",
    );
    assert_diagnosis(&unhealthy, "disk", "no new work starts", "Free at least");
    assert_contains(
        &text(&finding(&unhealthy, "clock")["detail"]),
        "s ahead of the server's",
    );
    assert_contains(&text(&finding(&unhealthy, "git")["remedy"]), "Install git");

    belay.post("/workers/w/revoke", json!({})).await;
    worker.exited().await;
    let revoked = doctor().await;
    assert_diagnosis(&revoked, "connection", "revoked", "belay worker join");
    assert_diagnosis(&revoked, "worker", "not running", "belay service install");
    belay.kill();
    assert_diagnosis(
        &doctor().await,
        "connection",
        "refused",
        "belay worker set-url",
    );
    std::fs::write(worker.data_dir.join("worker.toml"), "\nslot = 1").unwrap();
    assert_contains(
        &run(command_on_worker(&belay, &worker, &["doctor"]))
            .await
            .expect_exit_code(1)
            .stdout,
        "worker.toml, line 2",
    );
}
