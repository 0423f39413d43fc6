//! Work that prints without end: the cap on its stored output, and the server's disk reserve.

use crate::support::*;

const SHORT_LINES: &str = "yes $(printf %01000d 0)";
/// Each line is different, and is stored as a blob.
const LONG_LINES: &str = "n=0; while :; do n=$((n + 1)); printf '%0200000d\\n' $n; done";

async fn start_capped_at_1_mib() -> Belay {
    Belay::start_with(|server, _| _ = server.env("BELAY_MAX_RUN_OUTPUT_MIB", "1")).await
}

/// The task's activity up to its only gap, and the text of that gap.
async fn activity_before_gap(belay: &Belay, task: &str) -> (Vec<Value>, String) {
    let mut entries = belay.activity(task).await;
    let gap = entries.iter().position(|entry| entry["kind"] == "gap");
    let rest = entries.split_off(gap.expect("there is a gap"));
    assert!(
        rest[1..]
            .iter()
            .all(|entry| entry["kind"] != "output" && entry["kind"] != "gap"),
        "{rest:?}"
    );
    (entries, text(&rest[0]["text"]))
}

fn count_blobs(belay: &Belay) -> usize {
    let shards = std::fs::read_dir(belay.data_dir.join("blobs")).unwrap();
    shards
        .flatten()
        .filter(|shard| shard.file_name().len() == 2)
        .map(|shard| std::fs::read_dir(shard.path()).unwrap().count())
        .sum()
}

#[tokio::test]
async fn output_past_the_cap_is_dropped_and_the_inbox_offers_to_cancel_its_run() {
    let belay = start_capped_at_1_mib().await;
    let script = format!("{SHORT_LINES} | head -n 3000; gate printed");
    let _worker = belay.scripted_agent("loud", &script).await;
    let task = belay.create_task("Flood", "loud").await;

    let item = belay.wait_for_inbox_item("excessive_output").await;
    assert_contains(
        &text(&item["summary"]),
        "The run of loud on T1 has reached the limit of 1 MiB",
    );
    let program = belay.gate("printed").reached_pid().await;
    belay.resolve_inbox_item(&item, "cancel").await;
    belay.wait_for_no_inbox_item("excessive_output").await;
    assert!(!is_alive(program));

    let (stored, gap) = activity_before_gap(&belay, &task).await;
    assert!((800..1049).contains(&stored.len()), "{}", stored.len());
    assert_contains(&gap, "The rest of its output is not stored");
}

#[tokio::test]
async fn long_lines_count_towards_the_cap_and_the_run_still_completes_its_task() {
    let belay = start_capped_at_1_mib().await;
    let script = format!("({LONG_LINES}) | head -n 20; echo Done");
    let _worker = belay.scripted_agent("loud", &script).await;
    let task = belay.create_task("Flood", "loud").await;

    let completed = belay.wait_for_task_state(&task, "completed").await;
    assert_eq!(completed["summary"], "Done");
    assert_eq!(activity_before_gap(&belay, &task).await.0.len(), 4);
    eventually("the other blobs to be deleted", || count_blobs(&belay) == 4).await;
    belay.wait_for_no_inbox_item("excessive_output").await;
}

#[tokio::test]
async fn the_output_of_a_check_is_capped_too() {
    let belay = start_capped_at_1_mib().await;
    belay
        .scratch
        .bash("git init -q shop; git -C shop commit --allow-empty -m First");
    let check = format!("{SHORT_LINES} | head -n 3000; gate printed");
    let check = format!("bash {}", belay.scratch.script("check", &check).display());
    let project = json!({ "name": "shop", "repo": belay.scratch.path("shop"), "check": check });
    belay.post("/projects", project).await;
    let _worker = belay.scripted_agent("coder", "echo work > file").await;
    let task = json!({ "title": "Loud check", "project": "shop", "assignee": "coder" });
    let task = text(&belay.post("/tasks", task).await["key"]);

    let item = belay.wait_for_inbox_item("excessive_output").await;
    assert_contains(&text(&item["summary"]), "A check or another job on T1");
    belay.gate("printed").open();
    belay.wait_for_task_state(&task, "completed").await;
    assert!(activity_before_gap(&belay, &task).await.0.len() < 1049);
    assert!(belay.inbox_items("excessive_output").await.is_empty());
}

#[cfg(target_os = "linux")]
#[tokio::test]
#[ignore = "needs root: mounts a small disk"]
async fn below_its_reserve_the_server_takes_no_output_and_cancel_stop_and_pause_still_work() {
    let belay = Belay::start_with(|server, _| _ = server.env("BELAY_MIN_FREE_MIB", "8")).await;
    let disk = Disk::under(&belay.scratch, &belay.data_dir, &belay.server).await;
    belay.restart().await;
    let script = format!(
        r#"gate "$BELAY_AGENT"
        case $BELAY_AGENT in
            loud) {SHORT_LINES} | head -n 30000;;
            long) ({LONG_LINES}) | head -n 20;;
            *) seq 100;;
        esac
        gate "$BELAY_AGENT-printed""#
    );
    let _worker = belay.worker("box").script("sh", &script).start().await;
    let mut tasks = Vec::new();
    for name in ["loud", "long", "paused"] {
        belay.create_agent(name, "box", "sh").await;
        tasks.push(belay.create_task("Print", name).await);
        belay.gate(name).reached().await;
    }
    let print = async |name: &str| {
        belay.gate(name).open();
        belay.gate(&format!("{name}-printed")).reached().await;
    };

    print("loud").await;
    let low_disk = belay.wait_for_inbox_item("low_disk").await;
    assert_contains(&text(&low_disk["summary"]), "The run of loud on T1");
    disk.fill_leaving(6 << 20);
    for name in ["long", "paused"] {
        print(name).await;
    }

    let culprit = belay.wait_for_inbox_item("excessive_output").await;
    belay.resolve_inbox_item(&culprit, "cancel").await;
    belay.wait_for_no_inbox_item("excessive_output").await;
    let (_, gap) = activity_before_gap(&belay, &tasks[0]).await;
    assert_contains(&gap, "was stopped while the server's disk was nearly full");

    belay.post("/agents/long/stop", json!({})).await;
    belay.wait_for_agent_state("long", "stopped").await;

    belay.cli(&["pause"]).await.ok();
    belay
        .wait_until("/agents/paused", |agent| {
            agent["availability"] == "available"
        })
        .await;
    assert!(belay.output(&tasks[2]).await.is_empty());
}

#[cfg(target_os = "linux")]
#[tokio::test]
#[ignore = "needs root: mounts a small disk"]
async fn output_that_waited_for_space_is_stored_in_full() {
    let belay = Belay::start_with(|server, _| _ = server.env("BELAY_MIN_FREE_MIB", "8")).await;
    let disk = Disk::under(&belay.scratch, &belay.data_dir, &belay.server).await;
    belay.restart().await;
    let script = format!("gate step; seq 100; ({LONG_LINES}) | head -n 2; echo Done; gate step");
    let worker = belay.scripted_agent("coder", &script).await;
    let task = belay.create_task("Print", "coder").await;
    belay.gate("step").reached().await;

    disk.fill_leaving(6 << 20);
    belay.gate("step").open_for(2);
    belay.gate("step").reached().await;
    belay.wait_for_inbox_item("low_disk").await;
    assert!(belay.output(&task).await.is_empty());

    disk.free();
    belay.wait_for_task_state(&task, "completed").await;
    let entries = belay.activity(&task).await;
    assert_eq!(entries.len(), 103);
    assert_eq!(belay.full_line_content(&entries[101]).await.len(), 200_000);
    assert_not_contains(&worker.log(), "no link");
}
