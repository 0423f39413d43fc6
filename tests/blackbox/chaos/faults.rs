//! The faults. The seed decides which comes when, where and for how long; the machine's timing decides what it hits.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use fastrand::Rng;
use futures_util::future::join_all;
use tokio::time::sleep;

use super::Plan;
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

/// Each kind, how many of it a deck holds, and the longest that one lasts in milliseconds.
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

/// One fault of each of these kinds is long, at even distances through the run.
const LONG_KINDS: [Kind; 3] = [Kind::Partition, Kind::StopWorker, Kind::StopServer];
const LONG: Duration = Duration::from_secs(28);

struct Fault {
    kind: Kind,
    machine: usize,
    at: Duration,
    lasts: Duration,
    /// Picks the supervisor, or the size of a delay.
    dice: usize,
}

#[derive(Default)]
pub struct Struck {
    pub counts: BTreeMap<Kind, usize>,
    /// Each one's process id, and the microseconds since the Unix epoch.
    pub killed_supervisors: Vec<(i32, i64)>,
    stopped_supervisors: HashSet<i32>,
}

impl Kind {
    /// Two faults never have the same part of a machine at once.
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

fn schedule(plan: &Plan) -> Vec<Fault> {
    let mut rng = Rng::with_seed(plan.seed);
    let (mut faults, mut deck, mut busy_until) = (Vec::new(), Vec::new(), HashMap::new());
    let (mut at, mut long_kinds) = (Duration::ZERO, LONG_KINDS.into_iter().zip(1..).peekable());
    while faults.len() < plan.faults {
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
        // It waits a little for its part, and otherwise is passed over.
        if free_at > at + Duration::from_secs(2) {
            continue;
        }
        let is_due = |(long, quarter): &(Kind, usize)| {
            *long == kind && faults.len() >= plan.faults * quarter / 4
        };
        let lasts = match long_kinds.next_if(|next| plan.long_faults && is_due(next)) {
            Some(_) => LONG,
            None => Duration::from_millis(rng.u64(longest / 10..=longest)),
        };
        at += plan.gap.mul_f64(2.0 * rng.f64());
        let fault = Fault {
            kind,
            machine,
            at: at.max(free_at),
            lasts,
            dice: rng.usize(..),
        };
        busy_until.extend(kind.part().map(|part| {
            (
                (machine, part),
                fault.at + lasts + Duration::from_millis(50),
            )
        }));
        faults.push(fault);
    }
    faults
}

/// Returns when the last fault has healed.
pub async fn strike(cluster: &Cluster, plan: &Plan) -> Struck {
    let struck = RefCell::<Struck>::default();
    let one = async |fault: Fault| {
        sleep(fault.at).await;
        inflict(cluster, &fault, &struck).await;
        *struck.borrow_mut().counts.entry(fault.kind).or_default() += 1;
    };
    join_all(schedule(plan).into_iter().map(one)).await;
    struck.into_inner()
}

async fn inflict(cluster: &Cluster, fault: &Fault, struck: &RefCell<Struck>) {
    let &Fault {
        kind,
        machine,
        lasts,
        dice,
        ..
    } = fault;
    let (daemon, site) = (cluster.daemon(machine), || &cluster.sites[machine]);
    match kind {
        Kind::KillServer | Kind::KillWorker => {
            let _turn = cluster.turns[machine].lock().await;
            daemon.kill();
            sleep(lasts).await;
            daemon.spawn();
        }
        Kind::StopServer | Kind::StopWorker => {
            let _turn = cluster.turns[machine].lock().await;
            if daemon.exit_status().is_some() {
                daemon.spawn();
            }
            freeze(daemon.pid(), lasts).await;
        }
        Kind::KillSupervisor => {
            let pid = supervisor(&site().worker, dice, struck).await;
            signal(pid, Signal::SIGKILL);
            struck
                .borrow_mut()
                .killed_supervisors
                .push((pid, jiff::Timestamp::now().as_microsecond()));
        }
        Kind::StopSupervisor => {
            let pid = supervisor(&site().worker, dice, struck).await;
            struck.borrow_mut().stopped_supervisors.insert(pid);
            freeze(pid, lasts).await;
            struck.borrow_mut().stopped_supervisors.remove(&pid);
        }
        Kind::Partition => {
            site().remote.set_connected(false);
            sleep(lasts).await;
            site().remote.set_connected(true);
        }
        Kind::Delay => {
            let delay = Duration::from_millis(50 + dice as u64 % 350);
            for _ in 0..lasts.div_duration_f64(delay) as u32 + 1 {
                site().relay.silence();
                sleep(delay).await;
                site().relay.restore();
                sleep(Duration::from_millis(2)).await;
            }
        }
        Kind::Reset => {
            site().relay.cut();
            sleep(lasts).await;
            site().relay.restore();
        }
        Kind::FillServerDisk | Kind::FillWorkerDisk => {
            cluster.disks[machine].fill();
            sleep(lasts).await;
            cluster.disks[machine].free();
        }
    }
}

async fn freeze(pid: i32, lasts: Duration) {
    signal(pid, Signal::SIGSTOP);
    sleep(lasts).await;
    signal(pid, Signal::SIGCONT);
}

/// One of the worker's supervisors that is not stopped, as soon as there is one.
async fn supervisor(worker: &Worker, dice: usize, struck: &RefCell<Struck>) -> i32 {
    let mut pids = Vec::new();
    let found = || {
        pids = worker
            .supervisors()
            .iter()
            .map(|supervisor| supervisor.pid)
            .collect();
        pids.retain(|pid| !struck.borrow().stopped_supervisors.contains(pid));
        !pids.is_empty()
    };
    eventually("a supervisor to strike", found).await;
    pids[dice % pids.len()]
}
