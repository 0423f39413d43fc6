//! Limits on memory and processes.

use super::*;

/// No one of these processes is over the limit.
const USE_MEMORY: &str =
    r#"for n in 1 2 3 4; do perl -e '$data = "x"; $data x= 40 << 20; sleep 6000' & done; wait"#;
const USE_PROCESSES: &str = "for n in $(seq 60); do sleep 6000 & done; wait";

async fn start_with_limits() -> SandboxFixture {
    let belay = Belay::start().await;
    let limits = json!({ "mode": "required", "memory_mib": 128, "processes": 50 });
    let builder = belay.worker("box").sandbox(limits);
    SandboxFixture::start_on(belay, builder).await
}

#[tokio::test]
async fn a_run_that_reaches_a_limit_fails_with_that_reason_and_its_neighbour_goes_on() {
    let shop = start_with_limits().await;
    shop.add_agent("neighbour", "auto").await;
    let neighbour = shop
        .start_task(
            json!({ "assignee": "neighbour" }),
            &["gate waiting; echo survived"],
        )
        .await;
    shop.gate("waiting").reached().await;
    let supervisors = shop.worker.supervisors().len();

    for (script, limit, setting) in [
        (USE_MEMORY, "limit of 128 MiB of memory", "`memory_mib`"),
        (USE_PROCESSES, "limit of 50 processes", "`processes`"),
    ] {
        let key = shop
            .start_task(json!({ "max_attempts": 1 }), &[script])
            .await;
        let reason = text(&shop.wait_for_task_state(&key, "blocked").await["reason"]);
        assert_contains(&reason, limit);
        assert_contains(&reason, setting);
    }
    shop.gate("waiting").open();
    shop.completed(&neighbour).await;
    assert_eq!(shop.output(&neighbour).await, ["survived"]);
    assert!(shop.worker.supervisors().len() >= supervisors);
    assert!(shop.worker.exit_status().is_none());
}

#[tokio::test]
async fn a_check_that_reaches_a_limit_goes_back_to_the_agent_with_that_reason() {
    let shop = start_with_limits().await;
    shop.create_project(json!({ "check": "bash check.sh" }))
        .await;
    let greedy = format!("cat > check.sh <<'END'\n{USE_MEMORY}\nEND");
    let key = shop
        .complete_task(in_shop(), &[&greedy, "echo true > check.sh"])
        .await;
    assert_contains(
        &shop.prompt(&key, 2),
        "The check was killed at the sandbox's limit of 128 MiB",
    );
}

#[tokio::test]
async fn memory_that_forked_processes_share_counts_once() {
    let shop = start_with_limits().await;
    let script = r#"perl -e '$data = "x"; $data x= 60 << 20;
        for (1 .. 5) { fork or do { select undef, undef, undef, 0.7; exit } } 1 while wait > 0'"#;
    shop.complete_task(json!({ "max_attempts": 1 }), &[script])
        .await;
}

#[tokio::test]
async fn each_runs_peak_memory_and_cpu_time_are_recorded() {
    let script = r#"perl -e '$data = "x"; $data x= 60 << 20; 1 until (times)[0] > 0.1'"#;
    for mode in ["off", "required"] {
        let shop = SandboxFixture::start(mode).await;
        let key = shop.complete_task(json!({}), &[script]).await;
        let has_usage = |run: &Value| run["cpu_ms"].is_u64();
        let run = shop
            .wait_for_item(&format!("/tasks/{key}/runs"), has_usage)
            .await;
        assert!(run["peak_memory_bytes"].as_u64() > Some(60 << 20), "{run}");
        assert!(run["cpu_ms"].as_u64() >= Some(100), "{run}");
    }
}
