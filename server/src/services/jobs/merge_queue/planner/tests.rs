//! Runs the planner against a model of a repository and its workers, from seeds. The model's
//! workers do what real ones do: build on the tip, check, and push only if the tip has not moved.

use std::collections::{BTreeSet, HashSet};

use fastrand::Rng;

use super::*;

/// The time that a check takes. Building a candidate adds up to a tenth.
const CHECK_TIME: u32 = 100;
const MAX_TIME: u32 = 5000 * CHECK_TIME;
/// Changes from this number on are a person's own pushes.
const FIRST_PUSH: usize = 1000;

type Tree = BTreeSet<usize>;

#[derive(Clone, Default)]
struct Scenario {
    tasks: usize,
    /// Sets of tasks that fail the check once all are in one tree.
    failing: Vec<Vec<usize>>,
    flake_rate: f64,
    workers: usize,
    slots: usize,
    is_batching: bool,
    /// Adds late and urgent arrivals, stacks, a second group, lost workers and a person's pushes.
    is_hostile: bool,
}

struct Queued {
    task: usize,
    standing: Standing,
    confirmations: u32,
    was_cleared: bool,
}

struct Job {
    tasks: Vec<usize>,
    confirms: bool,
    is_alone: bool,
    worker: usize,
    /// The server no longer counts on it, but it goes on.
    is_lost: bool,
    built_on: Vec<usize>,
    ends_at: u32,
}

struct Model {
    scenario: Scenario,
    rng: Rng,
    now: u32,
    arrived: usize,
    queue: Vec<Queued>,
    jobs: Vec<Job>,
    /// The changes in the base branch, in the order in which they landed.
    base: Vec<usize>,
    passed: HashSet<Tree>,
    sent_back: Vec<usize>,
    suspects: u32,
}

impl Model {
    fn run(scenario: &Scenario, seed: u64) -> Self {
        let mut model = Self {
            scenario: scenario.clone(),
            rng: Rng::with_seed(seed),
            now: 0,
            arrived: 0,
            queue: Vec::new(),
            jobs: Vec::new(),
            base: Vec::new(),
            passed: HashSet::new(),
            sent_back: Vec::new(),
            suspects: 0,
        };
        loop {
            model.add_arrivals();
            while let Some(step) = plan(&model.snapshot()) {
                model.apply(step);
            }
            if model.queue.is_empty() && model.arrived == scenario.tasks {
                return model;
            }
            let is_stalled = !model.queue.is_empty() && model.jobs.is_empty();
            assert!(!is_stalled, "seed {seed}: entries wait for nothing");
            assert!(model.now < MAX_TIME, "seed {seed}: an entry starves");
            model.disturb();
            model.end_next_job(seed);
        }
    }

    fn happens(&mut self, one_in: u32) -> bool {
        self.scenario.is_hostile && self.rng.u32(..one_in) == 0
    }

    fn add_arrivals(&mut self) {
        while self.arrived < self.scenario.tasks && !self.happens(4) {
            let place = if self.happens(8) { 0 } else { self.queue.len() };
            let entry = Queued {
                task: self.arrived,
                standing: Standing::Normal,
                confirmations: 0,
                was_cleared: false,
            };
            self.queue.insert(place, entry);
            self.arrived += 1;
        }
    }

    fn disturb(&mut self) {
        if self.happens(15) {
            self.base.push(FIRST_PUSH + self.base.len());
        }
        if self.happens(15)
            && let Some(index) = self.rng.choice(0..self.jobs.len())
        {
            self.jobs[index].is_lost = true;
            self.jobs[index].ends_at += self.rng.u32(..5 * CHECK_TIME);
        }
    }

    fn index_of(&self, task: usize) -> Option<usize> {
        self.queue.iter().position(|entry| entry.task == task)
    }

    fn live_jobs(&self) -> impl Iterator<Item = &Job> {
        self.jobs.iter().filter(|job| !job.is_lost)
    }

    fn free_slots(&self, worker: usize) -> usize {
        let on_worker = || self.live_jobs().filter(|job| job.worker == worker);
        if on_worker().any(|job| job.is_alone) {
            return 0;
        }
        self.scenario.slots - on_worker().count()
    }

    fn snapshot(&self) -> Snapshot {
        let is_hostile = self.scenario.is_hostile;
        let is_in_stack = |queued: &Queued| is_hostile && queued.task.is_multiple_of(7);
        let entry = |queued: &Queued| Entry {
            group: Some(usize::from(is_hostile && queued.task.is_multiple_of(5))),
            standing: queued.standing,
            can_confirm: self.free_slots(0) > 0
                && !self
                    .live_jobs()
                    .any(|job| job.confirms && job.tasks == [queued.task]),
            was_cleared: queued.was_cleared,
            follows: (0..self.index_of(queued.task).unwrap())
                .filter(|ahead| is_in_stack(queued) && is_in_stack(&self.queue[*ahead]))
                .collect(),
        };
        let free = || (0..self.scenario.workers).map(|worker| self.free_slots(worker));
        let group = || Group {
            max_batch: if self.scenario.is_batching { 100 } else { 1 },
            free_slots: free().sum(),
            free_workers: free().filter(|slots| *slots > 0).count(),
        };
        let remaining = |job: &Job| {
            job.tasks
                .iter()
                .flat_map(|task| self.index_of(*task))
                .collect()
        };
        let round = self.live_jobs().filter(|job| !job.confirms).map(remaining);
        Snapshot {
            entries: self.queue.iter().map(entry).collect(),
            groups: vec![group(), group()],
            round: round.collect(),
            is_batching: self.scenario.is_batching,
            landed: self.base.len() as u32,
            suspects: self.suspects,
        }
    }

    fn apply(&mut self, step: Step) {
        match step {
            Step::Suspect(index) => {
                self.queue[index].standing = Standing::Suspect;
                self.suspects += 1;
                for entry in &mut self.queue {
                    if entry.standing == Standing::Implicated {
                        entry.standing = Standing::Normal;
                    }
                }
            }
            Step::Confirm(index) => {
                let entry = &self.queue[index];
                self.start(vec![entry.task], 0, true, entry.confirmations == 1);
            }
            Step::Test { batch, lengths } => {
                for length in lengths {
                    let tasks = batch[..length].iter().map(|index| self.queue[*index].task);
                    let workers = 0..self.scenario.workers;
                    let worker = workers.max_by_key(|worker| self.free_slots(*worker));
                    self.start(tasks.collect(), worker.unwrap(), false, false);
                }
            }
        }
    }

    fn start(&mut self, tasks: Vec<usize>, worker: usize, confirms: bool, is_alone: bool) {
        assert!(self.free_slots(worker) > 0, "a worker has too many jobs");
        assert!(self.scenario.is_batching || tasks.len() == 1);
        let earlier = self
            .live_jobs()
            .filter(|job| is_alone && job.worker == worker);
        let starts_at = earlier.map(|job| job.ends_at).max().unwrap_or(self.now);
        self.jobs.push(Job {
            ends_at: starts_at + CHECK_TIME + tasks.len() as u32 / 10,
            built_on: self.base.clone(),
            tasks,
            confirms,
            is_alone,
            worker,
            is_lost: false,
        });
    }

    fn is_broken(&self, tree: &Tree) -> bool {
        let is_in_tree = |set: &Vec<usize>| set.iter().all(|task| tree.contains(task));
        self.scenario.failing.iter().any(is_in_tree)
    }

    fn end_next_job(&mut self, seed: u64) {
        let Some(next) = (0..self.jobs.len()).min_by_key(|index| self.jobs[*index].ends_at) else {
            return;
        };
        let mut job = self.jobs.remove(next);
        self.now = self.now.max(job.ends_at);
        let tree_on = |base: &[usize]| base.iter().chain(&job.tasks).copied().collect::<Tree>();
        let checked = tree_on(&job.built_on);
        let is_flake = self.rng.f64() < self.scenario.flake_rate;
        if !self.passed.contains(&checked) && (self.is_broken(&checked) || is_flake) {
            return self.record_failure(&job);
        }
        self.passed.insert(checked);

        if self.passed.contains(&tree_on(&self.base)) {
            for task in &job.tasks {
                if !self.base.contains(task) {
                    self.base.push(*task);
                }
            }
            let tip: Tree = self.base.iter().copied().collect();
            assert!(self.passed.contains(&tip), "seed {seed}: unchecked tip");
            assert!(!self.is_broken(&tip), "seed {seed}: broken tip");
            self.queue.retain(|entry| !job.tasks.contains(&entry.task));
            let is_queued = |task: &usize| self.queue.iter().any(|entry| entry.task == *task);
            self.jobs.retain(|job| job.tasks.iter().any(is_queued));
        } else if !job.confirms {
            job.built_on = self.base.clone();
            job.ends_at = self.now + CHECK_TIME;
            self.jobs.push(job);
        } else if let Some(index) = self.index_of(job.tasks[0]) {
            self.queue[index].standing = Standing::Normal;
            self.queue[index].was_cleared = true;
        }
    }

    fn record_failure(&mut self, job: &Job) {
        let indexes: Vec<_> = job
            .tasks
            .iter()
            .flat_map(|task| self.index_of(*task))
            .collect();
        let has_suspect = indexes
            .iter()
            .any(|index| self.queue[*index].standing == Standing::Suspect);
        let Some(last) = self.index_of(job.tasks[job.tasks.len() - 1]) else {
            return;
        };
        let entry = &mut self.queue[last];
        if job.confirms && has_suspect {
            entry.confirmations -= 1;
            if entry.confirmations == 0 {
                let task = self.queue.remove(last).task;
                self.sent_back.push(task);
                self.jobs.retain(|job| !job.tasks.contains(&task));
            }
        } else if !has_suspect && entry.standing == Standing::Normal {
            entry.standing = Standing::Implicated;
            entry.confirmations = confirmations_needed(job.tasks.len(), false);
        }
    }
}

#[test]
fn the_tip_is_always_checked_and_every_entry_lands_once_or_goes_back() {
    for seed in 0..400 {
        let mut rng = Rng::with_seed(seed);
        let tasks = rng.usize(1..40);
        let failing = (0..rng.usize(..6))
            .map(|_| (0..rng.usize(1..3)).map(|_| rng.usize(..tasks)).collect())
            .collect();
        let scenario = Scenario {
            tasks,
            failing,
            flake_rate: [0.0, 0.0, 0.05, 0.3][rng.usize(..4)],
            workers: rng.usize(1..4),
            slots: rng.usize(1..4),
            is_batching: rng.usize(..5) > 0,
            is_hostile: true,
        };
        let model = Model::run(&scenario, seed);

        let mut ended = [&model.base[..], &model.sent_back].concat();
        ended.retain(|change| *change < FIRST_PUSH);
        ended.sort_unstable();
        assert_eq!(ended, Vec::from_iter(0..tasks), "seed {seed}");
        if scenario.flake_rate == 0.0 {
            for task in &model.sent_back {
                let with_task = model.base.iter().chain([task]).copied().collect();
                assert!(model.is_broken(&with_task), "seed {seed}: {task} was good");
            }
        }
    }
}

fn hundred_tasks(workers: usize, slots: usize) -> Scenario {
    Scenario {
        tasks: 100,
        workers,
        slots,
        is_batching: true,
        ..Scenario::default()
    }
}

#[test]
fn a_hundred_good_tasks_land_in_order_after_one_check() {
    for (workers, slots) in [(1, 1), (1, 8), (3, 2)] {
        let model = Model::run(&hundred_tasks(workers, slots), 0);
        assert_eq!(model.base, Vec::from_iter(0..100));
        assert!(model.now < 2 * CHECK_TIME);
    }
}

#[test]
fn three_failures_in_a_hundred_are_found_in_few_rounds_by_a_flaky_check() {
    const SEEDS: u64 = 200;
    let mut times = Vec::new();
    let mut wrongly_sent_back = 0;
    for seed in 0..SEEDS {
        let bad = Rng::with_seed(seed).choose_multiple(0..100, 3);
        let scenario = Scenario {
            failing: bad.into_iter().map(|task| vec![task]).collect(),
            flake_rate: 0.05,
            ..hundred_tasks(2, 4)
        };
        let model = Model::run(&scenario, seed);
        wrongly_sent_back += model.sent_back.len() - 3;
        times.push(model.now);
    }
    let slow = times.iter().filter(|time| **time > 15 * CHECK_TIME).count();
    assert!(slow <= times.len() / 20, "{times:?}");
    assert!(wrongly_sent_back <= 1);
}

#[test]
fn a_split_gives_distinct_lengths_that_favour_the_front_when_failures_are_common() {
    assert_eq!(split(100, 1, 1e-9), [50]);
    assert_eq!(split(100, 3, 0.5), [3, 2, 1]);
    assert_eq!(split(3, 8, 0.02), [2, 1]);
    assert!(split(1, 8, 0.02).is_empty());
}
