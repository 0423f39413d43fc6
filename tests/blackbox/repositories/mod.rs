//! Projects with a real git repository: worktrees, checks, review, merging, pull requests and
//! cleanup.

mod agent_clis;
mod attachments;
mod capabilities;
mod checks;
mod cleanup;
mod cli;
mod command_permissions;
mod conflicts;
mod diffs;
mod failures;
mod follow_ups;
mod history;
mod hooks;
mod inspection;
mod isolation;
mod landing;
mod leftover_states;
mod lfs;
mod merge_queue;
mod merging;
mod model;
mod owner_settings;
mod plain_folders;
mod plan_first;
mod planner_workflow;
mod private_checkouts;
mod protected_paths;
mod pull_requests;
mod pull_requests_feedback;
mod pull_requests_gitea;
mod pull_requests_revisions;
mod pushed_by_hand;
mod report;
mod repository_kinds;
mod revert;
mod review;
mod revisions;
mod scenario;
mod setup;
mod stacks;
mod submodules;
mod task_rights;
mod warm_folders;
mod warm_merges;
mod worktrees;

use std::path::{Path, PathBuf};

use self::scenario::{Case, crash};
use crate::support::*;

/// The start of every agent's script. It saves each prompt, and sets `$n` to the number of the
/// agent's run on the task.
const PRELUDE: &str = r#"
    n=1; while [ -e "$SCRATCH/prompt-$BELAY_AGENT-$BELAY_TASK-$n" ]; do n=$((n + 1)); done
    cat > "$SCRATCH/prompt-$BELAY_AGENT-$BELAY_TASK-$n"
    set -e
"#;

/// A server, a bare repository with a small shell program and its test, and a person's clone of it.
struct ShopFixture {
    belay: Belay,
    origin: PathBuf,
    clone: PathBuf,
}

impl std::ops::Deref for ShopFixture {
    type Target = Belay;

    fn deref(&self) -> &Belay {
        &self.belay
    }
}

impl ShopFixture {
    async fn start() -> Self {
        Self::with_server(Belay::start().await)
    }

    fn with_server(belay: Belay) -> Self {
        let origin = belay.scratch.path("shop.git");
        let clone = belay.scratch.path("shop");
        let shop = Self {
            belay,
            origin,
            clone,
        };
        shop.sh(
            &shop.scratch.path(""),
            r#"git init -q --bare -b trunk shop.git && git init -q -b trunk shop && cd shop
               echo 'echo $(($1 - $2))' > total.sh
               echo 'got=$(sh total.sh 2 3); [ "$got" = 5 ] || { echo "expected 5, got $got"; exit 1; }' > test.sh
               printf 'build/\n.env\n' > .gitignore && echo first > notes.txt
               git add . && git commit -qm 'Open the shop' && git remote add origin ../shop.git && git push -qu origin trunk"#,
        );
        shop
    }

    /// Runs a shell script as a person would, and returns what it printed. The workers have no git
    /// identity.
    #[track_caller]
    fn sh(&self, folder: &Path, script: &str) -> String {
        let mut command = self.scratch.program("bash");
        for role in ["AUTHOR", "COMMITTER"] {
            command
                .env(format!("GIT_{role}_NAME"), "Pat")
                .env(format!("GIT_{role}_EMAIL"), "pat@example.com");
        }
        let output = command
            .args(["-ec", script])
            .current_dir(folder)
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "`{script}` failed: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8_lossy(&output.stdout).trim().to_owned()
    }

    #[track_caller]
    fn git(&self, arguments: &str) -> String {
        self.sh(&self.origin, &format!("git {arguments}"))
    }

    /// Pushes another person's change to the base branch.
    fn push_to_trunk(&self, change: &str) {
        self.sh(
            &self.clone,
            &format!(
                "git pull -q --ff-only; {change}; git add .; git commit -qm Other; git push -q"
            ),
        );
    }

    fn refuse_pushes_to(&self, reference: &str) {
        let hook =
            format!("if grep -q ' {reference}'; then echo 'protected by policy' >&2; exit 1; fi");
        std::fs::copy(
            self.scratch.script("hook", &hook),
            self.origin.join("hooks/pre-receive"),
        )
        .unwrap();
    }

    fn accept_pushes(&self) {
        std::fs::remove_file(self.origin.join("hooks/pre-receive")).unwrap();
    }

    /// Creates the project `shop` on the bare repository, unless `settings` names another.
    async fn create_project(&self, settings: Value) -> Value {
        self.post(
            "/projects",
            merge_json(json!({ "name": "shop", "repo": self.origin }), settings),
        )
        .await
    }

    /// Creates an agent that runs [`PRELUDE`] and then this script, on its own worker.
    async fn add_agent(&self, name: &str, script: &str) -> Worker {
        self.scripted_agent(name, &format!("{PRELUDE}{script}"))
            .await
    }

    /// A shell command that runs this script, which can use `gate` and `$SCRATCH`.
    fn script_command(&self, name: &str, script: &str) -> String {
        format!("bash {}", self.scratch.script(name, script).display())
    }

    /// Creates a task of the project for `coder`.
    async fn create_coder_task(&self, fields: Value) -> String {
        let task = merge_json(
            json!({ "title": "Fix the total", "project": "shop", "assignee": "coder" }),
            fields,
        );
        text(&self.post("/tasks", task).await["key"])
    }

    async fn complete_new_task(&self) -> String {
        let key = self.create_coder_task(json!({})).await;
        self.wait_for_task_state(&key, "completed").await;
        key
    }

    async fn task_action(&self, key: &str, action: &str) -> Value {
        self.post(&format!("/tasks/{key}/{action}"), json!({}))
            .await
    }

    async fn wait_for_merge_state(&self, key: &str, landing: &str) -> Value {
        self.wait_until(&format!("/tasks/{key}"), |task| task["landing"] == landing)
            .await
    }

    /// Waits until the task is blocked, and returns the reason.
    async fn wait_for_block_reason(&self, key: &str) -> String {
        text(&self.wait_for_task_state(key, "blocked").await["reason"])
    }

    async fn diff(&self, key: &str) -> String {
        text(&self.get(&format!("/tasks/{key}/diff")).await)
    }

    fn prompt(&self, agent: &str, key: &str, run: u32) -> String {
        self.scratch.read(&format!("prompt-{agent}-{key}-{run}"))
    }
}

/// The folders in which a worker's agents work, sorted by name.
fn work_folders(worker: &Worker) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(worker.data_dir.join("work"))
        .into_iter()
        .flatten()
        .flatten();
    let mut folders: Vec<_> = entries.map(|entry| entry.path()).collect();
    folders.sort();
    folders
}

fn task_folder(worker: &Worker, key: &str) -> Option<PathBuf> {
    work_folders(worker).into_iter().find(|folder| {
        folder
            .file_name()
            .unwrap()
            .to_string_lossy()
            .starts_with(&format!("{key}-"))
    })
}

const FIX_THE_BUG: &str = "echo 'echo $(($1 + $2))' > total.sh";
