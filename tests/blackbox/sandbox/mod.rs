//! The sandbox: what confined work can reach, its limits, and which work is confined.

mod canaries;
mod clis;
mod clis_gemini_and_qwen;
mod clis_real_project;
mod git;
mod host_approvals;
mod keys;
mod lifecycle;
mod limits;
mod logins;
mod network;
mod placement;
mod plan_first;
mod self_test;
mod stand_ins;
mod toolchains;
mod user_settings;
mod warm_folders;

use std::path::PathBuf;

use crate::support::*;

/// Runs the script that the test wrote for this run of the task, and saves the prompt.
const RUN_STEP: &str = r#"
    cd "$SCRATCH/scripts"
    n=1; while [ -e "prompt-$BELAY_TASK-$n" ]; do n=$((n + 1)); done
    cat > "prompt-$BELAY_TASK-$n"
    cd - > /dev/null
    bash -e "$SCRATCH/scripts/$BELAY_TASK-$n" || belay api block_task reason="The script of run $n failed."
"#;

/// A server, the repository `shop.git`, and the agent `coder`, which has the permission `all` on the
/// worker `box`. The worker's `mode` alone decides whether its work is confined.
struct SandboxFixture {
    belay: Belay,
    worker: Worker,
}

impl std::ops::Deref for SandboxFixture {
    type Target = Belay;

    fn deref(&self) -> &Belay {
        &self.belay
    }
}

impl SandboxFixture {
    async fn start(mode: &str) -> Self {
        let belay = Belay::start().await;
        let builder = belay.worker("box").sandbox(json!({ "mode": mode }));
        Self::start_on(belay, builder).await
    }

    async fn start_on(belay: Belay, builder: WorkerBuilder) -> Self {
        belay.scratch.bash(
            "git init -q --bare -b trunk shop.git; git init -q -b trunk shop; cd shop
             echo first > notes.txt; git add .; git commit -qm First
             git remote add origin ../shop.git; git push -qu origin trunk",
        );
        let worker = builder.script("coder", RUN_STEP).start().await;
        let fixture = Self { belay, worker };
        fixture.add_agent("coder", "all").await;
        fixture
    }

    async fn add_agent(&self, name: &str, permission: &str) {
        let agent =
            json!({ "name": name, "worker": "box", "runtime": "coder", "permission": permission });
        self.post("/agents", agent).await;
        self.wait_for_agent_state(name, "running").await;
    }

    async fn create_project(&self, settings: Value) {
        let project = json!({ "name": "shop", "repo": self.scratch.path("shop.git") });
        self.post("/projects", merge_json(project, settings)).await;
    }

    fn push_to_trunk(&self, change: &str) {
        self.scratch.bash(&format!(
            "cd shop; git pull -q --ff-only\n{change}\ngit add .; git commit -qm Other; git push -q"
        ));
    }

    /// A shell command that runs this script, which can use `gate` and `$SCRATCH`.
    fn script_command(&self, name: &str, script: &str) -> String {
        format!("bash {}", self.scratch.script(name, script).display())
    }

    /// Creates a task for `coder`, which runs one of `steps` in each run.
    async fn start_task(&self, fields: Value, steps: &[&str]) -> String {
        let key = format!("T{}", self.list("/tasks").await.len() + 1);
        for (index, step) in steps.iter().enumerate() {
            self.scratch.script(&format!("{key}-{}", index + 1), step);
        }
        let task = merge_json(json!({ "title": "Work", "assignee": "coder" }), fields);
        assert_eq!(self.post("/tasks", task).await["key"], key);
        key
    }

    /// Waits until the task is completed, and fails at once if it is blocked.
    async fn completed(&self, key: &str) -> Value {
        let has_ended = |task: &Value| {
            (task["state"] == "completed" || task["state"] == "blocked") && task["step"].is_null()
        };
        let task = self.wait_until(&format!("/tasks/{key}"), has_ended).await;
        let activity = self.activity_text(key).await;
        assert_eq!(task["state"], "completed", "{}\n{activity}", task["reason"]);
        task
    }

    async fn complete_task(&self, fields: Value, steps: &[&str]) -> String {
        let key = self.start_task(fields, steps).await;
        self.completed(&key).await;
        key
    }

    async fn land(&self, key: &str) {
        self.post(&format!("/tasks/{key}/merge"), json!({})).await;
        let has_ended = |task: &Value| task["landing"] == "merged" || task["state"] == "blocked";
        let task = self.wait_until(&format!("/tasks/{key}"), has_ended).await;
        assert_eq!(task["landing"], "merged", "{}", task["reason"]);
    }

    fn prompt(&self, key: &str, run: u32) -> String {
        self.scratch.read(&format!("scripts/prompt-{key}-{run}"))
    }

    fn task_folder(&self, key: &str) -> PathBuf {
        let folders = self.worker.data_dir.join("work").read_dir().unwrap();
        let prefix = format!("{key}-");
        let is_task =
            |entry: &std::fs::DirEntry| entry.file_name().to_string_lossy().starts_with(&prefix);
        folders.flatten().find(is_task).unwrap().path()
    }
}

fn in_shop() -> Value {
    json!({ "project": "shop" })
}
