//! Runs survive a cut link, and a crash of the worker, the supervisor or the whole machine.

use std::time::Duration;

use crate::support::*;

#[tokio::test]
async fn work_finished_while_the_link_is_cut_is_reported_once_after_a_worker_restart() {
    let belay = Belay::start().await;
    let link = belay.proxy().await;
    let script =
        r#"echo "$BELAY_TASK" >> "$SCRATCH/starts"; gate working; echo "result of $BELAY_TASK""#;
    let worker = belay
        .worker("w")
        .script("job", script)
        .via(&link)
        .start()
        .await;
    belay.create_agent("coder", "w", "job").await;
    let first = belay.create_task("First", "coder").await;
    let second = belay.create_task("Second", "coder").await;
    let program = belay.gate("working").reached_pid().await;

    link.cut();
    belay.gate("working").open_for(2);
    eventually("the program to finish", || !is_alive(program)).await;
    worker.respawn();
    belay.wait_for_worker_status("w", "offline").await;
    assert_ne!(
        belay.get(&format!("/tasks/{first}")).await["state"],
        "completed"
    );
    link.restore();

    for task in [&first, &second] {
        assert_eq!(
            belay.wait_for_task_state(task, "completed").await["attempts"],
            1
        );
        assert_eq!(belay.output(task).await, [format!("result of {task}")]);
    }
    assert_eq!(belay.scratch.read("starts"), format!("{first}\n{second}\n"));
}

#[tokio::test]
async fn a_worker_killed_at_any_moment_around_a_launch_starts_the_agent_once() {
    let belay = Belay::start().await;
    let script = r#"echo "$BELAY_TASK" >> "$SCRATCH/starts"; grep -c 'Only once'"#;
    let worker = belay.scripted_agent("coder", script).await;
    let mut starts = String::new();
    // The delays are dense around the time of a launch on a fast machine, and extend to its time on
    // a loaded one.
    for moment in 0..20 {
        let task = belay.create_task("Only once", "coder").await;
        std::thread::sleep(Duration::from_micros(moment * moment * 120));
        worker.respawn();
        assert_eq!(
            belay.wait_for_task_state(&task, "completed").await["attempts"],
            1
        );
        assert_eq!(belay.output(&task).await, ["1"], "the prompt came once");
        starts += &format!("{task}\n");
    }
    assert_eq!(belay.scratch.read("starts"), starts);
}

#[tokio::test]
async fn every_line_is_stored_once_while_the_server_and_the_worker_restart() {
    let belay = Belay::start().await;
    let script = r#"
        seq 1 2500; gate step
        seq 2501 5000
        printf 'caf\303'; gate step; printf '\251 a\000b\n'
        head -c 15000000 /dev/zero | tr '\0' x; gate step
        head -c 15000000 /dev/zero | tr '\0' y; echo
        seq 5001 7500; gate step
        seq 7501 9999; printf 10000
    "#;
    let worker = belay.scripted_agent("coder", script).await;
    let task = belay.create_task("Count", "coder").await;
    let step = belay.gate("step");
    for (server_dies, worker_dies) in [(true, false), (false, true), (true, true), (true, true)] {
        step.reached().await;
        if server_dies {
            belay.kill();
        }
        if worker_dies {
            worker.kill();
        }
        step.open();
        if worker_dies {
            worker.respawn();
        }
        if server_dies {
            belay.restart().await;
        }
        belay.wait_for_worker_status(&worker.name, "online").await;
    }
    assert_eq!(
        belay.wait_for_task_state(&task, "completed").await["attempts"],
        1
    );

    let numbers = |range: std::ops::RangeInclusive<u32>| range.map(|number| number.to_string());
    let unusual = ["café a\0b".to_owned(), "x".repeat(16 << 10)];
    let expected: Vec<_> = numbers(1..=5000)
        .chain(unusual)
        .chain(numbers(5001..=10_000))
        .collect();
    let activity = belay.activity(&task).await;
    let lines: Vec<_> = activity
        .iter()
        .filter(|entry| entry["kind"] == "output")
        .collect();
    assert_eq!(
        lines
            .iter()
            .zip(&expected)
            .position(|(line, expected)| line["text"] != **expected),
        None
    );
    assert_eq!(lines.len(), expected.len());
    assert!(activity.iter().all(|entry| entry["kind"] != "gap"));
    assert!(
        belay.full_line_content(lines[5001]).await
            == [vec![b'x'; 15_000_000], vec![b'y'; 15_000_000]].concat()
    );
    eventually("the stored journal to be trimmed", || {
        worker.journal_bytes() < 5 << 20
    })
    .await;
}

/// Interrupts a run with `fault`. The work must resume alone in its folder, without using an
/// attempt.
async fn check_work_resumes(fault: impl AsyncFnOnce(&Belay, &Worker)) {
    let belay = Belay::start().await;
    let script = r#"
        alone() { perl -e 'open L, ">>lock"; flock L, 6 or die "shared\n"; $^F = 99; open K, ">&L"; exec @ARGV' "$@"; }
        if [ -e begun ]; then alone sh -c 'echo resumed'; exit; fi
        touch begun
        alone setsid sh -c 'touch locked; exec sleep 600' &
        until [ -e locked ]; do sleep 0.02; done
        for _ in 1 2 3 4 5; do head -c 1000000 /dev/zero | tr '\0' x; echo; done
        echo begun; gate midway
    "#;
    let worker = belay.scripted_agent("coder", script).await;
    let task = belay.create_task("Long job", "coder").await;
    let first = belay.gate("midway").reached_pid().await;
    belay.wait_for_output(&task, "begun").await;

    fault(&belay, &worker).await;

    assert_eq!(
        belay.wait_for_task_state(&task, "completed").await["attempts"],
        1
    );
    assert_eq!(belay.output(&task).await[5..], ["begun", "resumed"]);
    assert!(!is_alive(first));
    assert_eq!(worker.supervisors().len(), 1);
}

#[tokio::test]
async fn work_resumes_when_its_supervisor_is_killed() {
    check_work_resumes(async |_, worker| signal(worker.supervisors()[0].pid, Signal::SIGKILL))
        .await;
}

#[tokio::test]
async fn work_resumes_when_everything_on_the_machine_dies() {
    check_work_resumes(async |_, worker| {
        worker.kill();
        // The supervisor is killed first, so that it does not record the other exits.
        for process in [worker.supervisors(), worker.processes()].concat() {
            signal(process.pid, Signal::SIGKILL);
        }
        worker.restart().await;
    })
    .await;
}

#[tokio::test]
async fn work_resumes_when_its_checkpoint_is_unreadable() {
    check_work_resumes(async |_, worker| {
        eventually("the run's beginning to be trimmed", || {
            worker.journal_bytes() < 4 << 20
        })
        .await;
        worker.kill();
        std::fs::write(worker.lane().join("checkpoint"), "rubbish").unwrap();
        worker.restart().await;
    })
    .await;
}

#[tokio::test]
async fn output_that_a_server_loses_after_it_was_trimmed_shows_as_a_gap() {
    let belay = Belay::start().await;
    let script = r#"
        echo early; gate step
        for _ in 1 2 3 4 5; do head -c 1000000 /dev/zero | tr '\0' x; echo; done
        echo late; gate step
    "#;
    let worker = belay.scripted_agent("coder", script).await;
    let task = belay.create_task("Outlast a restore", "coder").await;
    belay.wait_for_output(&task, "early").await;
    belay.kill();
    let earlier = belay.scratch.path("earlier");
    let mut copy = belay.scratch.program("cp");
    copy.arg("-Rp").args([&belay.data_dir, &earlier]);
    run(copy).await.ok();
    belay.restart().await;
    belay.gate("step").open();
    belay.wait_for_output(&task, "late").await;
    eventually("the journal to be trimmed", || {
        worker.journal_bytes() < 4 << 20
    })
    .await;

    belay.kill();
    std::fs::remove_dir_all(&belay.data_dir).unwrap();
    std::fs::rename(earlier, &belay.data_dir).unwrap();
    belay.restart().await;
    belay.gate("step").open();
    assert_eq!(
        belay.wait_for_task_state(&task, "completed").await["attempts"],
        1
    );
    let activity = belay.activity(&task).await;
    assert_eq!(
        Vec::from_iter(activity.iter().map(|entry| text(&entry["kind"]))),
        ["output", "gap", "output", "output"]
    );
    assert_eq!(activity[3]["text"], "late");
}

#[tokio::test]
async fn an_outdated_supervisor_is_replaced_only_when_it_is_idle() {
    let belay = Belay::start().await;
    let worker = belay
        .scripted_agent("coder", "gate midway; echo done")
        .await;
    let older = belay.scratch.path("belay-older");
    let mut copy = belay.scratch.program("cp");
    copy.arg(BINARY).arg(&older);
    run(copy).await.ok();
    std::fs::File::open(&older)
        .unwrap()
        .set_modified(std::time::UNIX_EPOCH)
        .unwrap();

    worker.kill();
    signal(worker.supervisors()[0].pid, Signal::SIGTERM);
    eventually("the first supervisor to exit", || {
        worker.supervisors().is_empty()
    })
    .await;
    let mut older_worker = belay.scratch.program(&older);
    older_worker
        .args(["worker", "run", "--data-dir"])
        .arg(&worker.data_dir);
    let older_worker = Running::start(older_worker);
    let task = belay.create_task("Outlast an upgrade", "coder").await;
    let program = belay.gate("midway").reached_pid().await;
    let outdated = worker.supervisors()[0].pid;
    older_worker.interrupt().await;

    worker.restart().await;
    assert!(is_alive(program) && is_alive(outdated));
    belay.gate("midway").open_for(2);
    assert_eq!(
        belay.wait_for_task_state(&task, "completed").await["attempts"],
        1
    );
    eventually("the outdated supervisor to exit", || !is_alive(outdated)).await;
    let next = belay.create_task("After it", "coder").await;
    belay.wait_for_task_state(&next, "completed").await;
    assert_eq!(belay.output(&task).await, ["done"]);
    assert!(worker.supervisors()[0].command_line.starts_with(BINARY));
}

#[tokio::test]
async fn a_data_folder_with_a_very_long_path_works() {
    let belay = Belay::start().await;
    let folder = belay.scratch.path("d".repeat(200));
    let worker = belay
        .worker("w")
        .script("job", "gate midway; echo done")
        .data_dir(folder)
        .start()
        .await;
    belay.create_agent("coder", "w", "job").await;
    let task = belay.create_task("Deep down", "coder").await;
    belay.gate("midway").reached().await;
    worker.restart().await;
    belay.gate("midway").open();
    belay.wait_for_task_state(&task, "completed").await;
    assert_eq!(belay.output(&task).await, ["done"]);
}
