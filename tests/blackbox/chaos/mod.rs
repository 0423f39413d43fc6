//! Chaos: a working team under faults drawn from a seed, and a checker that trusts nothing but its own records.

mod agent_log;
mod checker;
mod clients;
mod cluster;
mod faults;

use std::time::{Duration, Instant};

use self::checker::{Evidence, Promise};
use self::clients::Clients;
use self::cluster::Cluster;
use crate::support::*;

struct Plan {
    seed: u64,
    agents: usize,
    faults: usize,
    /// The mean time from one fault to the next. They last longer, so they overlap.
    gap: Duration,
    /// Whether a few faults outlast the silence after which a link is given up.
    long_faults: bool,
}

fn variable<T: std::str::FromStr>(name: &str, default: T) -> T {
    std::env::var(name).map_or(default, |text| {
        text.parse()
            .unwrap_or_else(|_| panic!("{name} must be a number"))
    })
}

/// Runs the plan, lets the work settle, and asserts that every promise was kept.
async fn survive(plan: &Plan) -> (Cluster, Clients, Evidence) {
    println!(
        "seed {}: {} agents on {} workers, {} faults",
        plan.seed,
        plan.agents,
        cluster::WORKERS,
        plan.faults
    );
    let started = Instant::now();
    let cluster = Cluster::start(plan.agents).await;
    let clients = Clients::new(&cluster.belay, plan.seed).await;
    let work = async {
        let struck = clients
            .work_during(&cluster, faults::strike(&cluster, plan))
            .await;
        cluster.settle().await;
        clients.catch_up().await;
        struck
    };
    let struck = tokio::select! {
        struck = work => struck,
        never = cluster.restart_what_exits() => match never {},
        never = clients.follow_events(&cluster.belay) => match never {},
    };
    let evidence = Evidence::gather(&cluster, &clients, struck.killed_supervisors).await;
    println!(
        "faults: {:?}\n{}",
        struck.counts,
        evidence.summary(&cluster.belay.database())
    );
    let broken = evidence.check(&cluster.belay.database());
    println!(
        "{} broken promises, after {} s",
        broken.len(),
        started.elapsed().as_secs()
    );
    assert!(
        broken.is_empty(),
        "seed {}: {:#?}",
        plan.seed,
        &broken[..broken.len().min(20)]
    );
    (cluster, clients, evidence)
}

#[test]
#[ignore = "takes five minutes; scripts/chaos runs it"]
fn a_thousand_faults_lose_nothing() {
    isolated(async || {
        let (seed, agents, faults) = (
            variable("SEED", 1),
            variable("AGENTS", 50),
            variable("FAULTS", 1000),
        );
        survive(&Plan {
            seed,
            agents,
            faults,
            gap: Duration::from_millis(270),
            long_faults: true,
        })
        .await;
    });
}

#[test]
#[ignore = "needs root: creates network and mount namespaces"]
fn a_few_faults_lose_nothing_and_the_checker_would_notice() {
    isolated(async || {
        let plan = Plan {
            seed: 1,
            agents: 6,
            faults: 33,
            gap: Duration::from_millis(200),
            long_faults: false,
        };
        let (cluster, clients, mut evidence) = survive(&plan).await;
        let belay = &cluster.belay;
        let broken = |evidence: &Evidence, database: &rusqlite::Connection| {
            Vec::from_iter(
                evidence
                    .check(database)
                    .into_iter()
                    .map(|(promise, _)| promise),
            )
        };

        let damages = [
            (
                Promise::Output,
                "DELETE FROM activity WHERE text = 'line 2'",
            ),
            (
                Promise::Output,
                "UPDATE activity SET text = 'line 1' WHERE text = 'line 2'",
            ),
            (
                Promise::Finished,
                "UPDATE tasks SET state = 'open'; DELETE FROM attention",
            ),
            (Promise::Survival, "UPDATE activity SET kind = 'error'"),
        ];
        for (promise, damage) in damages {
            let database = belay.database();
            database.execute_batch(&format!("BEGIN; {damage}")).unwrap();
            assert!(
                broken(&evidence, &database).contains(&promise),
                "the checker missed: {damage}"
            );
        }

        // A disk that only pretends to flush: the server acknowledges a write, and comes back without it.
        let (file, earlier) = (
            belay.data_dir.join("belay.db"),
            belay.scratch.path("earlier.db"),
        );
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
        assert!(broken(&evidence, &belay.database()).contains(&Promise::Acknowledged));
    });
}

#[test]
#[ignore = "needs root: creates network and mount namespaces"]
fn a_worker_that_leaves_while_the_servers_disk_is_full_is_marked_offline_afterwards() {
    isolated(async || {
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
