//! Chaos tests: agents work under faults that are drawn from a seed, and a checker verifies the
//! result against its own records.

mod agent_log;
mod checker;
mod clients;
mod cluster;
mod faults;

use std::time::{Duration, Instant};

use self::checker::{Evidence, Invariant};
use self::clients::Clients;
use self::cluster::Cluster;
use crate::support::*;

struct ChaosConfig {
    seed: u64,
    agents: usize,
    faults: usize,
    /// The mean time from one fault to the next. They last longer, so they overlap.
    mean_interval: Duration,
    /// Whether a few faults last longer than the link's heartbeat timeout.
    long_faults: bool,
}

fn number_from_env<T: std::str::FromStr>(name: &str, default: T) -> T {
    let Ok(text) = std::env::var(name) else {
        return default;
    };
    text.parse()
        .unwrap_or_else(|_| panic!("{name} must be a number"))
}

/// Injects the faults, waits for the work to finish, and asserts that every invariant holds.
async fn run_chaos(config: &ChaosConfig) -> (Cluster, Clients, Evidence) {
    println!(
        "seed {}: {} agents on {} workers, {} faults",
        config.seed,
        config.agents,
        cluster::WORKERS,
        config.faults
    );
    let started = Instant::now();
    let cluster = Cluster::start(config.agents).await;
    let clients = Clients::new(&cluster.belay, config.seed).await;
    let work = async {
        let injected = clients
            .work_during(&cluster, faults::inject_all(&cluster, config))
            .await;
        cluster.wait_until_idle().await;
        clients.catch_up().await;
        injected
    };
    let injected = tokio::select! {
        injected = work => injected,
        never = cluster.restart_exited_daemons() => match never {},
        never = clients.follow_events(&cluster.belay) => match never {},
    };
    let evidence = Evidence::collect_from(&cluster, &clients, injected.killed_supervisors).await;
    println!(
        "faults: {:?}\n{}",
        injected.counts,
        evidence.summary(&cluster.belay.database())
    );
    let violations = evidence.check(&cluster.belay.database());
    println!(
        "{} violated invariants, after {} s",
        violations.len(),
        started.elapsed().as_secs()
    );
    assert!(
        violations.is_empty(),
        "seed {}: {:#?}",
        config.seed,
        &violations[..violations.len().min(20)]
    );
    (cluster, clients, evidence)
}

#[test]
#[ignore = "takes five minutes; scripts/chaos runs it"]
fn a_thousand_faults_lose_nothing() {
    run_in_namespaces(async || {
        let seed = number_from_env("SEED", 1);
        let agents = number_from_env("AGENTS", 50);
        let faults = number_from_env("FAULTS", 1000);
        run_chaos(&ChaosConfig {
            seed,
            agents,
            faults,
            mean_interval: Duration::from_millis(270),
            long_faults: true,
        })
        .await;
    });
}

#[test]
#[ignore = "needs root: creates network and mount namespaces"]
fn a_few_faults_lose_nothing_and_the_checker_detects_corruption() {
    run_in_namespaces(async || {
        let config = ChaosConfig {
            seed: 1,
            agents: 6,
            faults: 33,
            mean_interval: Duration::from_millis(200),
            long_faults: false,
        };
        let (cluster, clients, mut evidence) = run_chaos(&config).await;
        let belay = &cluster.belay;
        let violations = |evidence: &Evidence, database: &rusqlite::Connection| {
            Vec::from_iter(
                evidence
                    .check(database)
                    .into_iter()
                    .map(|(invariant, _)| invariant),
            )
        };

        let corruptions = [
            (
                Invariant::Output,
                "DELETE FROM activity WHERE text = 'line 2'",
            ),
            (
                Invariant::Output,
                "UPDATE activity SET text = 'line 1' WHERE text = 'line 2'",
            ),
            (
                Invariant::Finished,
                "UPDATE tasks SET state = 'open'; DELETE FROM attention",
            ),
            (Invariant::Survival, "UPDATE activity SET kind = 'error'"),
        ];
        for (invariant, corruption) in corruptions {
            let database = belay.database();
            database
                .execute_batch(&format!("BEGIN; {corruption}"))
                .unwrap();
            assert!(
                violations(&evidence, &database).contains(&invariant),
                "the checker missed: {corruption}"
            );
        }

        // Simulates a disk that ignores flushes: the server acknowledges a write, and restarts
        // without it.
        let file = belay.data_dir.join("belay.db");
        let earlier = belay.scratch.path("earlier.db");
        belay
            .database()
            .execute("VACUUM INTO ?", [earlier.to_str()])
            .unwrap();
        clients.create_task(belay, None).await;
        belay.kill();
        std::fs::remove_file(belay.data_dir.join("belay.db-wal")).unwrap();
        std::fs::copy(earlier, file).unwrap();
        belay.restart().await;
        evidence.clients = clients.record();
        assert!(violations(&evidence, &belay.database()).contains(&Invariant::Acknowledged));
    });
}

#[test]
#[ignore = "needs root: creates network and mount namespaces"]
fn a_worker_that_dies_while_the_servers_disk_is_full_is_marked_offline_afterwards() {
    run_in_namespaces(async || {
        let (belay, disk) = cluster::server_on_own_disk().await;
        let worker = belay.worker("w").start().await;
        let caught_up = "SELECT min(position) = (SELECT max(id) FROM events) FROM cursors";
        eventually("the last write", || {
            belay
                .database()
                .query_row(caught_up, [], |row| row.get(0))
                .unwrap()
        })
        .await;
        disk.fill();
        worker.kill();
        eventually("the write to fail", || {
            belay.server.log().contains("a transaction failed")
        })
        .await;
        disk.free();
        belay.wait_for_worker_status("w", "offline").await;
    });
}
