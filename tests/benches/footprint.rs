//! What Belay costs a machine while it waits, and how soon a worker is back.

use std::time::{Duration, Instant};

use crate::Run;
use crate::client::{all_reach, busy_agents, until_count};
use crate::peers::{self, Peers};
use crate::report::{Target, judge, millis, pss_kib, show};
use crate::support::*;

/// The time that a process's threads have run, in milliseconds. One that has exited no longer counts.
fn cpu_time(pid: i32) -> f64 {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task"))
        .unwrap()
        .flatten();
    let statistics =
        threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("schedstat")).ok());
    statistics
        .map(|line| line.split(' ').next().unwrap().parse::<f64>().unwrap() / 1e6)
        .sum()
}

pub async fn idle(run: &Run, peers: &Peers) {
    let belay = Belay::start().await;
    let worker = belay.scripted_agent("coder", "echo done").await;
    belay
        .wait_for_task_state(&belay.create_task("Warm up", "coder").await, "completed")
        .await;
    // Spare threads exit after ten seconds.
    tokio::time::sleep(run.seconds(12)).await;

    let (used, span) = (
        || cpu_time(belay.server.pid()) + cpu_time(worker.pid()),
        run.seconds(20),
    );
    let before = used();
    tokio::time::sleep(span).await;
    judge(
        "server and worker, CPU",
        (used() - before) / millis(span) * 100.0,
        "%",
        Target::Under(0.1),
    );
    let memory = pss_kib(&belay.scratch.processes()) / 1024.0;
    judge(
        "server, worker and one supervisor, PSS",
        memory,
        "MiB",
        Target::Under(35.0),
    );
    if let Some(theirs) = peers.paperclip_memory {
        show("Paperclip with its PostgreSQL", theirs, "MiB");
        judge(
            "Paperclip's memory over Belay's",
            theirs / memory,
            "times",
            Target::AtLeast(20.0),
        );
    }
}

pub async fn supervisor(run: &Run) {
    let (belay, count, megabytes) = (Belay::start().await, run.size(100), run.size(1000));
    let flood =
        format!(r#"perl -e 'my $line = "x" x 999999 . "\n"; print $line for 1 .. {megabytes}'"#);
    let worker = busy_agents(
        &belay,
        count,
        &format!("seq 100; gate busy; {flood}; gate flooded $PPID"),
    )
    .await;
    all_reach(&belay.gate("busy"), count).await;
    let supervisors = worker.supervisors();
    assert_eq!(supervisors.len(), count);
    let mean = pss_kib(&supervisors) / count as f64;
    judge(
        &format!("a supervisor's PSS, mean of {count}"),
        mean,
        "KiB",
        Target::Under(1024.0),
    );

    let _stalled = belay.request_without_reading("/events").await;
    belay.gate("busy").open();
    let flooded = belay.gate("flooded").reached_pid().await;
    until_count(
        &belay,
        "SELECT count(*) FROM activity WHERE blob IS NOT NULL",
        megabytes,
    )
    .await;
    let after = memory_kib(flooded, "Pss") as f64;
    judge(
        &format!("one's PSS after {megabytes} MB of output"),
        after,
        "KiB",
        Target::Under(1024.0),
    );
    for (name, pid) in [("server", belay.server.pid()), ("worker", worker.pid())] {
        show(
            &format!("the {name}'s peak RSS meanwhile"),
            memory_kib(pid, "VmHWM") as f64 / 1024.0,
            "MiB",
        );
    }
    if run.peers {
        show(
            &format!("conmon's PSS, mean of {count}"),
            peers::conmon(count).await,
            "KiB",
        );
    }
}

/// The supervisors in this network namespace that have a worker connected.
fn attached() -> usize {
    let sockets = std::fs::read_to_string("/proc/net/unix").unwrap();
    sockets
        .lines()
        .filter(|line| line.ends_with(" socket") && line.contains(" 0001 03 "))
        .count()
}

pub async fn reattach(run: &Run) {
    let (belay, count) = (Belay::start().await, run.size(200));
    let worker = busy_agents(
        &belay,
        count,
        "echo before; gate first; echo meanwhile; gate second",
    )
    .await;
    all_reach(&belay.gate("first"), count).await;
    until_count(&belay, "SELECT count(*) FROM activity", count).await;
    let all = attached();
    worker.kill();
    belay.gate("first").open_for(count);
    all_reach(&belay.gate("second"), count).await;
    eventually("the supervisors to be alone", || attached() <= all - count).await;
    tokio::time::sleep(Duration::from_millis(200)).await;

    let (started, others) = (Instant::now(), attached());
    worker.respawn();
    until_count(&belay, "SELECT count(*) FROM activity", 2 * count).await;
    eventually("every supervisor to be attached", || {
        attached() >= others + count
    })
    .await;
    let measure = format!("{count} agents attached, and what they printed meanwhile stored");
    judge(
        &measure,
        millis(started.elapsed()),
        "ms",
        Target::Under(1000.0),
    );
}
