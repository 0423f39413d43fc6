//! Tasks whose agent runs a given script in each run, and whose result is judged in a fresh clone.

use super::*;

/// Runs the script that the test wrote for this run. A missing or failing script blocks the task,
/// so that the test fails at once.
const RUN_STEP: &str = r#"
    step="$SCRATCH/scripts/$BELAY_TASK-$n"
    bash -e "$step" 2> "$step.stderr" ||
        belay api block_task reason="The script of run $n failed: $(tail -5 "$step.stderr")"
"#;

/// Shell functions for assertions. `set -e` ignores a command after `!`, but not after `not`.
const ASSERTIONS: &str = r#"
    not() { ! "$@"; }
    is() { [ "$1" = "$2" ] || { echo "expected '$2', got '$1'" >&2; return 1; }; }
    has() { is "$(cat -- "$1")" "$2"; }
    changed() { is "$(git diff --name-only origin/trunk...HEAD | xargs)" "$1"; }
    never_had() { not grep -qaF -- "$1" <(git log --patch --text --diff-merges=first-parent HEAD); }
    trap 'echo "failed: $BASH_COMMAND" >&2' ERR
"#;

/// What an agent does, and what must come of it.
#[derive(Default)]
pub struct Case<'a> {
    pub name: &'a str,
    pub work: &'a str,
    /// If the work must go back to the agent: parts of the next prompt.
    pub told: &'a [&'a str],
    /// What the agent then does.
    pub fix: &'a str,
    /// Assertions in a fresh clone of the task's branch.
    pub expect: &'a str,
}

impl ShopFixture {
    /// A shop whose project has these settings, and whose agent `coder` runs each task's steps.
    pub async fn with_project(settings: Value) -> Self {
        let shop = Self::start().await;
        shop.add_coder().await;
        shop.create_project(settings).await;
        shop
    }

    pub fn coder_worker(&self) -> WorkerBuilder {
        self.worker("coder-worker")
            .set("slots", 4)
            .script("coder", &format!("{PRELUDE}{RUN_STEP}"))
    }

    pub async fn add_coder(&self) -> Worker {
        self.add_coder_on(self.coder_worker()).await
    }

    pub async fn add_coder_on(&self, builder: WorkerBuilder) -> Worker {
        let worker = builder.start().await;
        self.create_agent("coder", &worker.name, "coder").await;
        worker
    }

    /// Makes the person's clone the project's repository, with another branch checked out.
    pub async fn create_project_from_checkout(&mut self, settings: Value) {
        self.sh(&self.clone, "git switch -qc mine");
        self.origin = self.clone.clone();
        self.create_project(merge_json(json!({ "base": "trunk" }), settings))
            .await;
    }

    /// Sets the scripts of the next task's runs, and returns the key that the task will have.
    pub async fn plan_next_task(&self, steps: &[&str]) -> String {
        let key = format!("T{}", self.list("/tasks").await.len() + 1);
        for (index, step) in steps.iter().enumerate() {
            self.scratch.script(&format!("{key}-{}", index + 1), step);
        }
        key
    }

    /// Creates a task whose agent runs one of `steps` in each run.
    pub async fn start_task(&self, fields: Value, steps: &[&str]) -> String {
        let key = self.plan_next_task(steps).await;
        assert_eq!(self.create_coder_task(fields).await, key);
        key
    }

    /// Like [`Self::start_task`], and waits until the task is completed.
    pub async fn complete_task(&self, fields: Value, steps: &[&str]) -> String {
        let key = self.start_task(fields, steps).await;
        self.completed(&key).await;
        key
    }

    /// Waits until the task is completed or blocked.
    pub async fn settled(&self, key: &str) -> Value {
        self.wait_until(&format!("/tasks/{key}"), |task| {
            (task["state"] == "completed" || task["state"] == "blocked") && task["step"].is_null()
        })
        .await
    }

    /// Waits until the task is completed, and fails at once if it is blocked.
    pub async fn completed(&self, key: &str) -> Value {
        let task = self.settled(key).await;
        assert_eq!(task["state"], "completed", "{}", self.describe(&task));
        task
    }

    /// Rejects the task's result, and waits for the next.
    pub async fn redo(&self, key: &str) -> Value {
        let reason = json!({ "reason": "Once more." });
        self.post(&format!("/tasks/{key}/reject"), reason).await;
        self.completed(key).await
    }

    /// Merges the task, and fails at once if it is blocked or comes back for another review.
    pub async fn land(&self, key: &str) -> Value {
        self.task_action(key, "merge").await;
        self.landed(key).await
    }

    pub async fn landed(&self, key: &str) -> Value {
        let has_ended = |task: &Value| {
            task["landing"] == "merged"
                || task["state"] == "blocked"
                || (task["state"] == "completed" && task["landing"] != "pending")
        };
        let task = self.wait_until(&format!("/tasks/{key}"), has_ended).await;
        assert_eq!(task["landing"], "merged", "{}", self.describe(&task));
        task
    }

    pub async fn revisions(&self, key: &str) -> Vec<Value> {
        self.list(&format!("/tasks/{key}/revisions")).await
    }

    fn describe(&self, task: &Value) -> String {
        let key = text(&task["key"]);
        let prompt = self.prompt("coder", &key, 2);
        let (state, reason) = (&task["state"], &task["reason"]);
        format!("{key} is {state}: {reason}\nIts second prompt: {prompt}")
    }

    fn check_clone(&self, branch: &str, assertions: &str) -> Result<(), String> {
        let folder = tempfile::tempdir_in(self.scratch.path("")).unwrap();
        let origin = self.origin.display();
        let script = format!(
            "{ASSERTIONS}git clone -q --recurse-submodules -b '{branch}' 'file://{origin}' .\n{assertions}"
        );
        let mut bash = self.scratch.program("bash");
        bash.args(["-eEc", &script]).current_dir(folder.path());
        let output = bash.output().unwrap();
        if output.status.success() {
            return Ok(());
        }
        let stderr = String::from_utf8_lossy(&output.stderr);
        Err(format!("in a clone of {branch}: {stderr}"))
    }

    /// Runs shell assertions in a fresh clone of a branch.
    #[track_caller]
    pub fn assert_in_clone(&self, branch: &str, assertions: &str) {
        if let Err(failure) = self.check_clone(branch, assertions) {
            panic!("{failure}");
        }
    }

    /// Runs each case as a task, and reports all that fail.
    pub async fn check_cases(&self, cases: &[Case<'_>]) {
        let mut failures = Vec::new();
        for case in cases {
            if let Err(failure) = self.check_case(case).await {
                failures.push(format!("{}: {failure}", case.name));
            }
        }
        assert!(failures.is_empty(), "{}", failures.join("\n\n"));
    }

    async fn check_case(&self, case: &Case<'_>) -> Result<(), String> {
        let steps = [case.work, case.fix];
        let runs = if case.told.is_empty() { 1 } else { 2 };
        let key = self.start_task(json!({}), &steps[..runs]).await;
        let task = self.settled(&key).await;
        if task["state"] != "completed" {
            return Err(self.describe(&task));
        }
        let prompt = self.prompt("coder", &key, 2);
        if let Some(part) = case.told.iter().find(|part| !prompt.contains(**part)) {
            return Err(format!("the agent was not told `{part}`: {prompt}"));
        }
        let is_published = format!("is $(git rev-parse HEAD) {}", task["commit"]);
        self.check_clone(
            &text(&task["branch"]),
            &format!("{is_published}\n{}", case.expect),
        )
    }
}

/// Kills a worker and all that it runs, as a power cut would, and starts it again.
pub async fn crash(worker: &Worker) {
    // A process that saw another die could still report it.
    for kind in [Signal::SIGSTOP, Signal::SIGKILL] {
        for process in worker.processes() {
            signal(process.pid, kind);
        }
    }
    worker.restart().await;
}
