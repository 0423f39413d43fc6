//! The random steps of workers, and of the runs and jobs on them.

use belay_protocol::worker::ended::Outcome;
use belay_protocol::worker::failure::Class;
use belay_protocol::worker::input_progress::Stage;
use belay_protocol::worker::job::Work;
use belay_protocol::worker::job_result::Verdict;
use belay_protocol::worker::revision::Step;
use belay_protocol::worker::run_event::Payload;
use belay_protocol::worker::{self as wire, JobResult, RepositoryFailure};
use serde_json::json;

use super::fake_worker::{Behaviour, FakeProcess};
use super::world::{Caller, Simulation};

pub fn ended(outcome: Outcome) -> Payload {
    Payload::Ended(wire::Ended {
        outcome: Some(outcome),
        ..Default::default()
    })
}

pub fn output() -> Payload {
    Payload::Activity(wire::Activity {
        text: "A line".to_owned(),
        ..Default::default()
    })
}

pub fn failure(class: Class) -> wire::Failure {
    wire::Failure {
        class: class.into(),
        message: "Broken".to_owned(),
        ..Default::default()
    }
}

pub fn job_result(verdict: Verdict) -> JobResult {
    JobResult {
        verdict: verdict.into(),
        detail: "The result".to_owned(),
        ..Default::default()
    }
}

/// Gives every entry the same result.
fn candidate_result(
    candidate: &wire::Candidate,
    verdict: Verdict,
    commit: Option<String>,
) -> wire::CandidateResult {
    let entry = wire::EntryResult {
        verdict: verdict.into(),
        detail: "The result".to_owned(),
        commit,
    };
    wire::CandidateResult {
        entries: vec![entry; candidate.entries.len()],
        ..Default::default()
    }
}

pub fn approval_request(id: &str) -> Payload {
    Payload::ApprovalRequested(wire::ApprovalRequested {
        id: id.to_owned(),
        tool: "Fetch".to_owned(),
        ..Default::default()
    })
}

fn plan_request(id: &str) -> Payload {
    Payload::ApprovalRequested(wire::ApprovalRequested {
        id: id.to_owned(),
        tool: wire::PLAN_TOOL.to_owned(),
        argument: "A plan".to_owned(),
        ..Default::default()
    })
}

fn question_request(id: &str) -> Payload {
    Payload::ApprovalRequested(wire::ApprovalRequested {
        id: id.to_owned(),
        question: Some(wire::Question::default()),
        ..Default::default()
    })
}

impl FakeProcess {
    pub fn caller(&self) -> Caller {
        Caller {
            name: self.describe(),
            token: self.token.clone().unwrap(),
        }
    }

    pub fn describe(&self) -> String {
        let name = match (&self.work, &self.task) {
            (Some(Work::Submit(_)), _) => "a submit job",
            (Some(Work::Merge(_) | Work::Candidate(_)), _) => "a merge job",
            (Some(Work::PullRequest(_)), _) => "a pull request job",
            (Some(_), _) => "a housekeeping job",
            (None, Some(task)) => return format!("a run on {task}"),
            (None, None) => "a run without a task",
        };
        name.to_owned()
    }
}

impl Simulation {
    pub async fn step_worker(&mut self, worker: usize) {
        let name = self.workers[worker].name.clone();
        let is_connected = self.workers[worker].is_connected();
        if !is_connected && self.one_in(6) {
            let rebooted = self.one_in(3);
            self.trace
                .push(format!("{name} is back, rebooted: {rebooted}"));
            if rebooted {
                self.workers[worker].processes.clear();
            }
            return self.workers[worker].connect().await;
        }
        let failure = self.one_in(40).then_some("It does not start.");
        if !self.one_in(4) && self.workers[worker].handle_commands(failure).await {
            self.trace
                .push(format!("{name} handles commands, failing with {failure:?}"));
        }
        let Some(index) = self.rng.choice(0..self.workers[worker].processes.len()) else {
            return;
        };
        let process = self.workers[worker].processes[index].clone();
        if process.behaviour == Behaviour::Normal && self.one_in(30) {
            let behaviour = self.pick([Behaviour::Endless, Behaviour::Wedged]);
            self.trace.push(format!(
                "{} on {name} becomes {behaviour:?}",
                process.describe()
            ));
            self.workers[worker].processes[index].behaviour = behaviour;
        } else if process.token.is_some() && self.one_in(4) {
            // A run's calls come over HTTP, so they arrive whether or not its worker is connected.
            self.call_from_run(&process).await;
        } else if process.behaviour != Behaviour::Normal || process.told_to_exit || self.rng.bool()
        {
            self.behave(worker, index).await;
        } else if is_connected {
            let payload = match &process.work {
                Some(work) => self.random_job_event(work),
                None => self.random_run_event(),
            };
            self.report(worker, index, payload).await;
        }
    }

    /// Takes a process's next step when nothing new goes wrong. Returns whether it has exited.
    pub async fn behave(&mut self, worker: usize, index: usize) -> bool {
        let process = self.workers[worker].processes[index].clone();
        if process.behaviour == Behaviour::Wedged || !self.workers[worker].is_connected() {
            return false;
        }
        let outcome = if process.told_to_exit {
            Outcome::Closed(wire::Closed {})
        } else if process.behaviour == Behaviour::Endless {
            self.workers[worker].report(index, output()).await;
            return false;
        } else if let Some(work) = &process.work {
            Outcome::Job(self.successful_result(work))
        } else {
            self.save_inputs(worker, index).await;
            Outcome::Succeeded(wire::Succeeded {
                text: "Done".to_owned(),
            })
        };
        self.report(worker, index, ended(outcome)).await;
        true
    }

    async fn save_inputs(&mut self, worker: usize, index: usize) {
        let worker = &mut self.workers[worker];
        for input in std::mem::take(&mut worker.processes[index].inputs) {
            let progress = wire::InputProgress {
                input,
                stage: Stage::Saved.into(),
            };
            worker.report(index, Payload::Input(progress)).await;
        }
    }

    pub async fn report(&mut self, worker: usize, index: usize, payload: Payload) {
        if matches!(payload, Payload::TurnEnded(_)) {
            self.save_inputs(worker, index).await;
        }
        let worker = &mut self.workers[worker];
        let process = worker.processes[index].describe();
        self.trace
            .push(format!("{process} on {} reports {payload:?}", worker.name));
        match payload {
            Payload::Ended(wire::Ended {
                outcome: Some(outcome),
                ..
            }) => worker.exit(index, outcome).await,
            payload => worker.report(index, payload).await,
        }
    }

    async fn call_from_run(&mut self, run: &FakeProcess) {
        let (operation, input) = match self.rng.u8(..20) {
            0..6 => ("complete_task", json!({})),
            6..9 => ("verify_task", json!({})),
            9 => ("verify_task", json!({ "task": self.recent_task() })),
            10 => (
                self.pick(["block_task", "reject_task"]),
                json!({ "reason": "No" }),
            ),
            11 => ("request_input", json!({ "question": "Which?" })),
            12 => ("create_task", self.random_task_input()),
            13 => {
                // A large plan exhausts the wake budget.
                let size = if self.one_in(8) { 27 } else { 2 };
                let tasks = vec![json!({ "title": "Part" }); size];
                (
                    "create_plan",
                    json!({ "parent": run.task, "assignee": self.random_assignee(), "tasks": tasks }),
                )
            }
            14..16 => ("wait_for_tasks", json!({ "tasks": [self.recent_task()] })),
            16 => (
                "assign_task",
                json!({ "task": "current", "assignee": self.random_assignee() }),
            ),
            17 => (
                "set_reminder",
                json!({ "text": "Look again", "in_seconds": 600 }),
            ),
            _ => (
                "post_task_message",
                json!({ "body": format!("Look, @{}", self.random_agent()) }),
            ),
        };
        self.call(&run.caller(), operation, input).await;
    }

    fn random_run_event(&mut self) -> Payload {
        use Class::*;
        let mut failure = failure(self.pick([
            Work,
            Work,
            Fault,
            Fault,
            SessionLost,
            Limit,
            Login,
            Provider,
            Workspace,
        ]));
        if failure.class() == Workspace {
            failure.set_repository_failure(self.random_repository_failure());
        }
        let request = self.pick(["first", "second"]).to_owned();
        match self.rng.u8(..12) {
            0..3 => ended(Outcome::Failed(failure)),
            3..7 => Payload::TurnEnded(wire::TurnEnded {
                text: self.pick(["", "A plan"]).to_owned(),
                ..Default::default()
            }),
            7 => Payload::TurnEnded(wire::TurnEnded {
                failure: Some(failure),
                ..Default::default()
            }),
            8 => approval_request(&request),
            9 if self.rng.bool() => plan_request(&request),
            9 => question_request(&request),
            10 => Payload::ApprovalWithdrawn(wire::ApprovalWithdrawn { id: request }),
            _ => output(),
        }
    }

    fn random_repository_failure(&mut self) -> RepositoryFailure {
        self.pick([
            RepositoryFailure::None,
            RepositoryFailure::Transient,
            RepositoryFailure::Access,
        ])
    }

    fn random_job_event(&mut self, work: &Work) -> Payload {
        let mut result = self.successful_result(work);
        match (self.rng.u8(..10), work) {
            (0, _) => return ended(Outcome::Failed(failure(Class::Fault))),
            (1, _) => return output(),
            (2..4, _) => {
                result = job_result(Verdict::Refused);
                result.set_repository_failure(self.random_repository_failure());
            }
            (4 | 6..9, Work::Candidate(candidate)) => {
                result = self.random_candidate_result(candidate)
            }
            (4, _) => result = job_result(Verdict::Failed),
            (5, Work::Submit(_)) => result = job_result(Verdict::WorkLost),
            (6, Work::Submit(_)) => result.diff = None,
            (7, Work::Submit(_)) => {
                if let Some(revision) = &mut result.revision {
                    revision.protected_files.push("Makefile".to_owned());
                }
            }
            (5, _) => result = job_result(Verdict::Unknown),
            (6.., Work::DetectChanges(_)) => result = job_result(Verdict::Resubmit),
            (6, Work::Merge(_) | Work::PullRequest(_)) => result = job_result(Verdict::Resubmit),
            (7, Work::PullRequest(_)) => {
                result.set_verdict(Verdict::Done);
                result.feedback.push(wire::Feedback {
                    id: Some(self.serial().to_string()),
                    text: "Change it".to_owned(),
                });
            }
            (8, Work::PullRequest(_)) => result.set_verdict(Verdict::Done),
            _ => {}
        }
        ended(Outcome::Job(result))
    }

    /// A candidate that has not landed. Its first entry may be one that cannot be applied.
    fn random_candidate_result(&mut self, candidate: &wire::Candidate) -> JobResult {
        let first = self.pick([
            Verdict::Done,
            Verdict::Done,
            Verdict::Failed,
            Verdict::Resubmit,
        ]);
        let mut details = candidate_result(candidate, Verdict::Done, None);
        details.entries[0].set_verdict(first);
        let tree = format!("{:040x}", self.rng.u8(..4));
        let verdict = if candidate.checks_once && self.one_in(3) {
            details.passed_trees.push(tree);
            Verdict::Done
        } else {
            details.failed_tree = Some(tree);
            Verdict::Failed
        };
        JobResult {
            candidate: Some(details),
            ..job_result(verdict)
        }
    }

    pub fn successful_result(&mut self, work: &Work) -> JobResult {
        let commit = format!("{:040x}", self.serial());
        let mut result = job_result(Verdict::Done);
        match work {
            Work::Submit(wire::Submit {
                workspace: Some(workspace),
                ..
            }) => {
                let Some(wire::workspace::Checkout::Branch(branch)) = &workspace.checkout else {
                    panic!("a submit job needs a branch");
                };
                result.commit = Some(commit.clone());
                result.branch = Some(branch.name.clone());
                result.diff = Some(wire::Diff {
                    files: 1,
                    ..Default::default()
                });
                result.revision = Some(wire::Revision {
                    head: commit,
                    builds_on: branch.builds_on.clone(),
                    step: Step::Publish.into(),
                    ..Default::default()
                });
            }
            Work::Candidate(candidate) => {
                result.set_verdict(Verdict::Merged);
                result.candidate = Some(candidate_result(candidate, Verdict::Merged, Some(commit)));
            }
            Work::Merge(_) => {
                result.set_verdict(Verdict::Merged);
                result.commit = Some(commit);
            }
            Work::PullRequest(request) => {
                result.pull_request = Some(format!("https://git.invalid/{}", request.branch));
                if !request.open {
                    result.set_verdict(Verdict::Merged);
                    result.commit = Some(commit);
                }
            }
            _ => {}
        }
        result
    }
}
