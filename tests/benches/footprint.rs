//! Belay's memory and CPU use while idle, and how quickly a restarted worker reattaches.

use std::time::{Duration, Instant};

use crate::Options;
use crate::client::{start_busy_agents, wait_for_arrivals, wait_for_count};
use crate::peers::{self, Peers};
use crate::report::{Target, millis, print_result, print_with_target, pss_kib};
use crate::support::*;

/// The CPU time of a process's running threads, in milliseconds.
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

pub async fn idle(options: &Options, peers: &Peers) {
    let belay = Belay::start().await;
    let worker = belay.scripted_agent("coder", "echo done").await;
    belay
        .wait_for_task_state(&belay.create_task("Warm up", "coder").await, "completed")
        .await;
    // Spare threads exit after ten seconds.
    tokio::time::sleep(options.seconds(12)).await;

    let total_cpu_time = || cpu_time(belay.server.pid()) + cpu_time(worker.pid());
    let duration = options.seconds(20);
    let before = total_cpu_time();
    tokio::time::sleep(duration).await;
    print_with_target(
        "server and worker, CPU",
        (total_cpu_time() - before) / millis(duration) * 100.0,
        "%",
        Target::Under(0.1),
    );
    let memory = pss_kib(&belay.scratch.processes()) / 1024.0;
    print_with_target(
        "server, worker and one supervisor, PSS",
        memory,
        "MiB",
        Target::Under(35.0),
    );
    if let Some(peer_result) = peers.paperclip_memory {
        print_result("Paperclip with its PostgreSQL", peer_result, "MiB");
        print_with_target(
            "Paperclip's memory over Belay's",
            peer_result / memory,
            "times",
            Target::AtLeast(20.0),
        );
    }
}

pub async fn supervisor(options: &Options) {
    let belay = Belay::start().await;
    let count = options.scaled(100);
    let megabytes = options.scaled(1000);
    let flood =
        format!(r#"perl -e 'my $line = "x" x 999999 . "\n"; print $line for 1 .. {megabytes}'"#);
    let worker = start_busy_agents(
        &belay,
        count,
        &format!("seq 100; gate busy; {flood}; gate flooded $PPID"),
    )
    .await;
    wait_for_arrivals(&belay.gate("busy"), count).await;
    let supervisors = worker.supervisors();
    assert_eq!(supervisors.len(), count);
    let mean = pss_kib(&supervisors) / count as f64;
    print_with_target(
        &format!("a supervisor's PSS, mean of {count}"),
        mean,
        "KiB",
        Target::Under(2048.0),
    );

    let _stalled = belay.request_without_reading("/events").await;
    belay.gate("busy").open();
    let flooded = belay.gate("flooded").reached_pid().await;
    wait_for_count(
        &belay,
        "SELECT count(*) FROM activity WHERE blob IS NOT NULL",
        megabytes,
    )
    .await;
    let after = memory_kib(flooded, "Pss") as f64;
    print_with_target(
        &format!("one supervisor's PSS after {megabytes} MB of output"),
        after,
        "KiB",
        Target::Under(2048.0),
    );
    for (name, pid) in [("server", belay.server.pid()), ("worker", worker.pid())] {
        print_result(
            &format!("the {name}'s peak RSS meanwhile"),
            memory_kib(pid, "VmHWM") as f64 / 1024.0,
            "MiB",
        );
    }
    if options.peers {
        print_result(
            &format!("conmon's PSS, mean of {count}"),
            peers::conmon(count).await,
            "KiB",
        );
    }
}

/// The supervisors in this network namespace that have a worker connected.
fn count_attached_supervisors() -> usize {
    let sockets = std::fs::read_to_string("/proc/net/unix").unwrap();
    sockets
        .lines()
        .filter(|line| line.ends_with(" socket") && line.contains(" 0001 03 "))
        .count()
}

pub async fn reattach(options: &Options) {
    let belay = Belay::start().await;
    let count = options.scaled(200);
    let worker = start_busy_agents(
        &belay,
        count,
        "echo before; gate first; echo meanwhile; gate second",
    )
    .await;
    wait_for_arrivals(&belay.gate("first"), count).await;
    wait_for_count(&belay, "SELECT count(*) FROM activity", count).await;
    let all = count_attached_supervisors();
    worker.kill();
    belay.gate("first").open_for(count);
    wait_for_arrivals(&belay.gate("second"), count).await;
    eventually("the supervisors to lose their worker", || {
        count_attached_supervisors() <= all - count
    })
    .await;
    tokio::time::sleep(Duration::from_millis(200)).await;

    let started = Instant::now();
    let others = count_attached_supervisors();
    worker.respawn();
    wait_for_count(&belay, "SELECT count(*) FROM activity", 2 * count).await;
    eventually("every supervisor to be attached", || {
        count_attached_supervisors() >= others + count
    })
    .await;
    let measure = format!("{count} agents attached, and what they printed meanwhile stored");
    print_with_target(
        &measure,
        millis(started.elapsed()),
        "ms",
        Target::Under(1000.0),
    );
}
