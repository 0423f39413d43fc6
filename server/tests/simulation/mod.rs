//! A seeded property test of the real handlers on a real database. People and runs call random
//! operations, workers report, fail, hang and disconnect, and the clock jumps. The invariants are
//! checked after every step. Then the faults end, and all work must finish.
//!
//! The same seed gives the same trace. `SEEDS=100..200` runs other seeds.

mod checker_tests;
mod fake_worker;
mod inbox_actions;
mod invariants;
mod people;
mod processes;
mod recovery;
mod regressions;
mod scenarios;
mod world;

use std::collections::HashMap;

use uuid::Uuid;

use self::world::Simulation;

const STEPS: usize = 250;
const UUID_LENGTH: usize = 36;

impl Simulation {
    async fn step(&mut self) {
        let worker = self.rng.usize(..self.workers.len());
        match self.rng.u8(..100) {
            0..17 => self.work_on_random_task().await,
            17..22 => self.administer().await,
            22..32 => self.resolve_random_inbox_item().await,
            32..36 => self.accept_finished_work().await,
            36..46 => {
                self.advance_workers().await;
            }
            46..92 => self.step_worker(worker).await,
            92..94 => self.disconnect(worker).await,
            _ => {
                let seconds = self.pick([1, 6, 70, 70, 700, 5 * 3600]);
                self.advance_clock(seconds).await;
            }
        }
    }

    /// Runs one seed, up to its first violation.
    async fn run(seed: u64) -> Self {
        let mut simulation = Self::new(seed).await;
        for _ in 0..STEPS {
            simulation.step().await;
            simulation.check().await;
            if !simulation.violations.is_empty() {
                return simulation;
            }
        }
        simulation.recover().await;
        simulation
    }
}

#[tokio::test]
async fn whatever_happens_no_work_stalls_silently() {
    let seeds = std::env::var("SEEDS").unwrap_or_else(|_| "0..5".to_owned());
    let (from, to) = seeds
        .split_once("..")
        .expect("SEEDS is a range, such as 0..100");
    let seeds = from.parse::<u64>().unwrap()..to.parse().unwrap();
    let mut failed = Vec::new();
    for seed in seeds.clone() {
        let simulation = Simulation::run(seed).await;
        if seeds.end == seeds.start + 1 {
            println!("{}", simulation.trace.join("\n"));
        }
        if !simulation.violations.is_empty() {
            println!("Seed {seed}: {}", simulation.violations.join("\n    "));
            failed.push(seed);
        }
    }
    assert!(
        failed.is_empty(),
        "The seeds {failed:?} failed. `scripts/simulate SEED` prints the trace of one."
    );
}

/// The steps of a seed and every event that they caused, with each id replaced by its number.
async fn full_trace(seed: u64) -> Vec<String> {
    let simulation = Simulation::run(seed).await;
    let sql = "SELECT at || ' ' || data FROM events ORDER BY id";
    let events: Vec<String> = simulation.read(move |db| db.values(sql, &[])).await;
    let mut numbers = HashMap::new();
    let lines = simulation.trace.iter().chain(&events);
    lines.map(|line| number_ids(line, &mut numbers)).collect()
}

/// Ids are random, but they sort in the order of their creation, which is all that matters.
fn number_ids(line: &str, numbers: &mut HashMap<Uuid, usize>) -> String {
    let mut numbered = String::new();
    let mut rest = line;
    while let Some(first) = rest.chars().next() {
        if let Some(Ok(id)) = rest.get(..UUID_LENGTH).map(Uuid::try_parse) {
            let next = numbers.len();
            numbered += &format!("#{}", numbers.entry(id).or_insert(next));
            rest = &rest[UUID_LENGTH..];
        } else {
            numbered.push(first);
            rest = &rest[first.len_utf8()..];
        }
    }
    numbered
}

#[tokio::test]
async fn the_same_seed_gives_the_same_trace() {
    let first = full_trace(7).await;
    let second = full_trace(7).await;
    for (first, second) in first.iter().zip(&second) {
        assert_eq!(first, second);
    }
    assert_eq!(first.len(), second.len());
    assert!(first.len() > STEPS);
    assert!(first != full_trace(8).await);
}
