//! Draws a scenario from a seed: what each agent does, what becomes of each task, and the faults.

use std::time::Duration;

use fastrand::Rng;

/// The names of the `step_` functions in `agent.sh`.
const STEPS: &str = "amend amend_away cherry_pick commit detach edit_shared_file edit_shared_file \
    edit_shared_file gc leave_staged leave_untracked merge_base merge_base merge_branch move rebase \
    rebase remove reset_hard reset_mixed reset_soft revert stash_and_drop stash_and_pop switch";
const LAST_STEPS: &str =
    "leave_branch leave_lock leave_markers leave_nested_repository leave_rebase leave_stash";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Merge,
    /// It is canceled once the tasks that build on it have a result.
    Cancel,
    CancelWhileRunning,
    LeaveUnmerged,
}

#[derive(Debug)]
pub struct TaskPlan {
    pub key: String,
    /// The index of the task that it builds on.
    pub dependency: Option<usize>,
    pub steps: Vec<&'static str>,
    /// If there are any, the first result is rejected.
    pub steps_after_rejection: Vec<&'static str>,
    pub fate: Fate,
    pub strategy: &'static str,
}

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Push,
    /// Takes a person's commit out of the base branch's history, and pushes the next such commit.
    ForcePush,
    Outage(Duration),
    /// The delay spreads the kills over the steps of a job.
    KillWorker(Duration),
}

pub struct Plan {
    pub tasks: Vec<TaskPlan>,
    /// In order, each with the number of task state changes that it waits for. So a slow machine
    /// gets the same number of faults, at about the same places.
    pub faults: Vec<(usize, Fault)>,
}

/// Deals every card once before it repeats one, so that even a short run is varied.
struct Deck<T> {
    cards: Vec<T>,
    remaining: Vec<T>,
}

impl<T: Copy> Deck<T> {
    fn new(cards: impl IntoIterator<Item = T>) -> Self {
        Self {
            cards: Vec::from_iter(cards),
            remaining: Vec::new(),
        }
    }

    fn deal(&mut self, rng: &mut Rng) -> T {
        if self.remaining.is_empty() {
            self.remaining = self.cards.clone();
            rng.shuffle(&mut self.remaining);
        }
        self.remaining.pop().unwrap()
    }
}

impl Plan {
    pub fn draw(seed: u64, task_count: usize) -> Self {
        let mut rng = Rng::with_seed(seed);
        let tasks = draw_tasks(&mut rng, task_count);
        let faults = draw_faults(&mut rng, task_count);
        Self { tasks, faults }
    }
}

fn draw_tasks(rng: &mut Rng, count: usize) -> Vec<TaskPlan> {
    let mut steps = Deck::new(STEPS.split_whitespace());
    let mut last_steps = Deck::new(LAST_STEPS.split_whitespace());
    let mut strategies = Deck::new(["merge", "rebase", "squash"]);
    let unmerged = [
        Fate::Cancel,
        Fate::Cancel,
        Fate::CancelWhileRunning,
        Fate::LeaveUnmerged,
    ];
    let mut fates = Deck::new([Fate::Merge; 8].into_iter().chain(unmerged));
    let mut draw_run = |rng: &mut Rng| {
        let mut run = vec!["commit"];
        run.extend((0..rng.usize(2..=5)).map(|_| steps.deal(rng)));
        if rng.bool() {
            run.push(last_steps.deal(rng));
        }
        run
    };

    let mut tasks: Vec<TaskPlan> = Vec::new();
    for index in 0..count {
        let can_be_built_on =
            |other: &usize| matches!(tasks[*other].fate, Fate::Merge | Fate::Cancel);
        let candidates: Vec<_> = (0..index).filter(can_be_built_on).collect();
        let mut task = TaskPlan {
            key: format!("T{}", index + 1),
            dependency: if rng.bool() {
                rng.choice(candidates)
            } else {
                None
            },
            steps: draw_run(rng),
            steps_after_rejection: Vec::new(),
            fate: fates.deal(rng),
            strategy: strategies.deal(rng),
        };
        if task.fate == Fate::Merge && rng.usize(..3) == 0 {
            task.steps_after_rejection = draw_run(rng);
            if rng.bool() {
                task.steps.insert(1, "leak");
                task.steps_after_rejection.insert(0, "purge");
            }
        }
        tasks.push(task);
    }
    tasks
}

fn draw_faults(rng: &mut Rng, task_count: usize) -> Vec<(usize, Fault)> {
    let mut faults = Vec::new();
    for _ in 0..task_count.div_ceil(3) {
        let outage = Fault::Outage(Duration::from_millis(rng.u64(200..1500)));
        let kill = Fault::KillWorker(Duration::from_millis(rng.u64(..500)));
        for fault in [Fault::Push, Fault::ForcePush, outage, kill] {
            faults.push((rng.usize(task_count..task_count * 7), fault));
        }
    }
    faults.sort_by_key(|(changes, _)| *changes);
    faults
}
