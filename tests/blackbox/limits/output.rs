//! Output that is very long, or arrives faster than it is stored or read.

use super::*;

/// For scripts: `lines COUNT BYTES`.
const LINES: &str = r#"lines() { perl -e 'my $line = "x" x $ARGV[1] . "\n"; print $line for 1 .. $ARGV[0]' "$@"; }"#;

/// The lines of the first task, once it is completed at its first attempt.
async fn completed_output(belay: &Belay, worker: &Worker) -> Vec<Value> {
    tokio::select! {
        task = belay.wait_for_task_state("T1", "completed") => assert_eq!(task["attempts"], 1),
        status = worker.exited() => panic!("the worker died: {status}"),
    }
    belay
        .activity("T1")
        .await
        .into_iter()
        .filter(|entry| entry["kind"] == "output")
        .collect()
}

#[tokio::test]
async fn a_line_over_16_kib_has_a_preview_and_one_over_64_mib_is_truncated_and_marked() {
    let belay = Belay::start_capped().await;
    let lengths = [16 * KIB, 16 * KIB + 1, 64 * MIB + 1, 64 * MIB, 4];
    let script = lengths
        .map(|bytes| format!("head -c {bytes} /dev/zero | tr '\\0' x; echo"))
        .join("\n");
    let worker = belay.scripted_agent("coder", &script).await;
    belay.create_task("Flood", "coder").await;

    let lines = completed_output(&belay, &worker).await;
    let shown = lines
        .iter()
        .map(|line| json!([text(&line["text"]).len(), line["size"], line["cut"]]));
    let expected = json!([
        [16 * KIB, null, false],
        [16 * KIB, 16 * KIB + 1, false],
        [16 * KIB, 64 * MIB, true],
        [16 * KIB, 64 * MIB, false],
        [4, null, false],
    ]);
    assert_eq!(shown.collect::<Value>(), expected);
    assert!(belay.full_line_content(&lines[3]).await == filler(64 * MIB).as_bytes());
}

#[tokio::test]
async fn the_longest_line_that_is_not_utf8_is_truncated_to_the_same_limit() {
    let belay = Belay::start_capped().await;
    let worker = belay
        .scripted_agent(
            "coder",
            &format!(r"head -c {} /dev/zero | tr '\0' '\377'", 64 * MIB),
        )
        .await;
    belay.create_task("Flood", "coder").await;
    let line = &completed_output(&belay, &worker).await[0];
    // Each invalid byte becomes a three-byte replacement character.
    assert_eq!(
        (&line["size"], &line["cut"]),
        (&json!(64 * MIB / 3 * 3), &json!(true))
    );
}

#[tokio::test]
async fn an_agent_is_paused_at_1_gib_of_unstored_output_and_loses_nothing() {
    let belay = Belay::start_capped().await;
    let script = format!(
        r#"{LINES}
        print() {{ for n in $(seq $1 $2); do echo $n; lines 4 {MIB}; done; }}
        gate step; print 1 255; gate step; print 256 260; touch "$SCRATCH/finished""#
    );
    let worker = belay.scripted_agent("coder", &script).await;
    belay.create_task("Flood", "coder").await;
    let step = belay.gate("step");
    step.reached().await;
    belay.kill();
    step.open();
    step.reached().await;
    step.open();
    let mut size = 0;
    eventually("the journal to fill and stop growing", || {
        std::mem::replace(&mut size, worker.journal_bytes()) == size && size >= 1024 * MIB
    })
    .await;
    assert!(size < 1025 * MIB && !belay.scratch.path("finished").exists());

    belay.restart().await;
    // Each step has a deadline of its own.
    for remaining_mib in [768, 512, 256] {
        eventually("the journal to shrink", || {
            worker.journal_bytes() < remaining_mib * MIB
        })
        .await;
    }
    let lines = completed_output(&belay, &worker).await;
    let stored = lines.iter().map(|line| {
        line["size"]
            .as_u64()
            .map_or_else(|| text(&line["text"]), |n| n.to_string())
    });
    assert!(
        stored.eq((1..=260)
            .flat_map(|n| [n, MIB, MIB, MIB, MIB])
            .map(|n| n.to_string()))
    );
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_gigabyte_of_output_for_a_browser_that_has_stopped_reading_takes_no_memory() {
    let belay = Belay::start().await;
    let script = r#"
        lines 1 8000000; lines 40 1000000; echo warm; gate step
        lines 1000 1000000; echo flooded; gate step
    "#;
    let worker = belay
        .scripted_agent("coder", &format!("{LINES}{script}"))
        .await;
    let task = belay.create_task("Flood", "coder").await;
    belay.wait_for_output(&task, "warm").await;
    let processes = [
        belay.server.pid(),
        worker.pid(),
        worker.supervisors()[0].pid,
    ];
    let before = processes.map(|pid| memory_kib(pid, "VmHWM"));

    let long_line = format!("/activity/{}/content", belay.activity(&task).await[0]["id"]);
    let mut stalled = Vec::new();
    for path in ["/events", &long_line].repeat(10) {
        stalled.push(belay.request_without_reading(path).await);
    }
    let mut events = belay.events().await;
    belay.gate("step").open_for(1);
    while events.next_of("agent.activity_added").await["through"].as_u64() < Some(1043) {}
    belay.wait_for_output(&task, "flooded").await;

    for (pid, before) in processes.into_iter().zip(before) {
        let grown = memory_kib(pid, "VmHWM").saturating_sub(before) / 1024;
        assert!(
            grown < 48,
            "of {processes:?}, the process {pid} grew by {grown} MiB"
        );
    }
}
