//! Injects faults. The seed decides each fault's kind, time, target and duration. The machine's
//! timing decides what it interrupts.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use fastrand::Rng;
use futures_util::future::join_all;
use tokio::time::sleep;

use super::ChaosConfig;
use super::cluster::{Cluster, SERVER, WORKERS};
use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    KillServer,
    KillWorker,
    KillSupervisor,
    StopServer,
    StopWorker,
    StopSupervisor,
    Partition,
    Delay,
    Reset,
    FillServerDisk,
    FillWorkerDisk,
}

/// Faults are drawn from a shuffled deck. Each row has a kind, its count in the deck, and its
/// longest duration in milliseconds.
const DECK: [(Kind, usize, u64); 11] = [
    (Kind::KillServer, 2, 600),
    (Kind::KillWorker, 5, 1500),
    (Kind::KillSupervisor, 7, 0),
    (Kind::StopServer, 1, 1500),
    (Kind::StopWorker, 3, 2000),
    (Kind::StopSupervisor, 4, 3000),
    (Kind::Partition, 3, 2000),
    (Kind::Delay, 3, 3000),
    (Kind::Reset, 2, 300),
    (Kind::FillServerDisk, 1, 3000),
    (Kind::FillWorkerDisk, 2, 2000),
];

/// One fault of each of these kinds is long. They are spaced evenly through the run.
const LONG_KINDS: [Kind; 3] = [Kind::Partition, Kind::StopWorker, Kind::StopServer];
const LONG_DURATION: Duration = Duration::from_secs(28);

struct Fault {
    kind: Kind,
    machine: usize,
    at: Duration,
    duration: Duration,
    /// Picks the supervisor, or the size of a delay.
    random: usize,
}

#[derive(Default)]
pub struct InjectedFaults {
    pub counts: BTreeMap<Kind, usize>,
    /// Each process id, with the time of the kill in microseconds since the Unix epoch.
    pub killed_supervisors: Vec<(i32, i64)>,
    stopped_supervisors: HashSet<i32>,
}

impl Kind {
    /// The part of a machine that the fault affects. Two faults never affect the same part at once.
    fn part(self) -> Option<&'static str> {
        match self {
            Self::KillServer | Self::KillWorker | Self::StopServer | Self::StopWorker => {
                Some("daemon")
            }
            Self::Partition | Self::Delay | Self::Reset => Some("network"),
            Self::FillServerDisk | Self::FillWorkerDisk => Some("disk"),
            Self::KillSupervisor | Self::StopSupervisor => None,
        }
    }
}

fn schedule(config: &ChaosConfig) -> Vec<Fault> {
    let mut rng = Rng::with_seed(config.seed);
    let mut faults = Vec::new();
    let mut deck = Vec::new();
    let mut busy_until = HashMap::new();
    let mut at = Duration::ZERO;
    let mut long_kinds = LONG_KINDS.into_iter().zip(1..).peekable();
    while faults.len() < config.faults {
        if deck.is_empty() {
            deck.extend(
                DECK.iter()
                    .flat_map(|&(kind, count, longest)| vec![(kind, longest); count]),
            );
            rng.shuffle(&mut deck);
        }
        let (kind, longest) = deck.pop().unwrap();
        let on_server = matches!(
            kind,
            Kind::KillServer | Kind::StopServer | Kind::FillServerDisk
        );
        let machine = if on_server {
            SERVER
        } else {
            rng.usize(..WORKERS)
        };
        let free_at = kind
            .part()
            .and_then(|part| busy_until.get(&(machine, part)))
            .copied()
            .unwrap_or_default();
        // A fault waits briefly for its part to be free, and is otherwise skipped.
        if free_at > at + Duration::from_secs(2) {
            continue;
        }
        let is_due = |(long, quarter): &(Kind, usize)| {
            *long == kind && faults.len() >= config.faults * quarter / 4
        };
        let duration = match long_kinds.next_if(|next| config.long_faults && is_due(next)) {
            Some(_) => LONG_DURATION,
            None => Duration::from_millis(rng.u64(longest / 10..=longest)),
        };
        at += config.mean_interval.mul_f64(2.0 * rng.f64());
        let fault = Fault {
            kind,
            machine,
            at: at.max(free_at),
            duration,
            random: rng.usize(..),
        };
        busy_until.extend(kind.part().map(|part| {
            (
                (machine, part),
                fault.at + duration + Duration::from_millis(50),
            )
        }));
        faults.push(fault);
    }
    faults
}

/// Returns when the last fault has ended.
pub async fn inject_all(cluster: &Cluster, config: &ChaosConfig) -> InjectedFaults {
    let injected = RefCell::<InjectedFaults>::default();
    let inject_on_time = async |fault: Fault| {
        sleep(fault.at).await;
        inject(cluster, &fault, &injected).await;
        *injected.borrow_mut().counts.entry(fault.kind).or_default() += 1;
    };
    join_all(schedule(config).into_iter().map(inject_on_time)).await;
    injected.into_inner()
}

async fn inject(cluster: &Cluster, fault: &Fault, injected: &RefCell<InjectedFaults>) {
    let &Fault {
        kind,
        machine,
        duration,
        random,
        ..
    } = fault;
    let daemon = cluster.daemon(machine);
    let host = || &cluster.hosts[machine];
    match kind {
        Kind::KillServer | Kind::KillWorker => {
            let _guard = cluster.daemon_locks[machine].lock().await;
            daemon.kill();
            sleep(duration).await;
            daemon.spawn();
        }
        Kind::StopServer | Kind::StopWorker => {
            let _guard = cluster.daemon_locks[machine].lock().await;
            if daemon.exit_status().is_some() {
                daemon.spawn();
            }
            freeze(daemon.pid(), duration).await;
        }
        Kind::KillSupervisor => {
            let pid = pick_supervisor(&host().worker, random, injected).await;
            signal(pid, Signal::SIGKILL);
            injected
                .borrow_mut()
                .killed_supervisors
                .push((pid, jiff::Timestamp::now().as_microsecond()));
        }
        Kind::StopSupervisor => {
            let pid = pick_supervisor(&host().worker, random, injected).await;
            injected.borrow_mut().stopped_supervisors.insert(pid);
            freeze(pid, duration).await;
            injected.borrow_mut().stopped_supervisors.remove(&pid);
        }
        Kind::Partition => {
            host().remote.set_connected(false);
            sleep(duration).await;
            host().remote.set_connected(true);
        }
        Kind::Delay => {
            let delay = Duration::from_millis(50 + random as u64 % 350);
            for _ in 0..duration.div_duration_f64(delay) as u32 + 1 {
                host().proxy.silence();
                sleep(delay).await;
                host().proxy.restore();
                sleep(Duration::from_millis(2)).await;
            }
        }
        Kind::Reset => {
            host().proxy.cut();
            sleep(duration).await;
            host().proxy.restore();
        }
        Kind::FillServerDisk | Kind::FillWorkerDisk => {
            cluster.disks[machine].fill();
            sleep(duration).await;
            cluster.disks[machine].free();
        }
    }
}

async fn freeze(pid: i32, duration: Duration) {
    signal(pid, Signal::SIGSTOP);
    sleep(duration).await;
    signal(pid, Signal::SIGCONT);
}

/// One of the worker's supervisors that is not stopped, as soon as there is one.
async fn pick_supervisor(
    worker: &Worker,
    random: usize,
    injected: &RefCell<InjectedFaults>,
) -> i32 {
    let mut pids = Vec::new();
    let found = || {
        pids = worker
            .supervisors()
            .iter()
            .map(|supervisor| supervisor.pid)
            .collect();
        pids.retain(|pid| !injected.borrow().stopped_supervisors.contains(pid));
        !pids.is_empty()
    };
    eventually("a running supervisor", found).await;
    pids[random % pids.len()]
}
