//! The real agent CLIs, driven by a scripted model.

/// Defines three tests for each case, one for each CLI.
macro_rules! test_with_every_cli {
    ($($case:ident),* $(,)?) => {$(
        mod $case {
            use crate::support::Cli;

            #[tokio::test]
            async fn claude() {
                super::$case(Cli::Claude).await;
            }

            #[tokio::test]
            async fn codex() {
                super::$case(Cli::Codex).await;
            }

            #[tokio::test]
            async fn opencode() {
                super::$case(Cli::Opencode).await;
            }
        }
    )*};
}

mod approvals_and_interrupts;
mod bridge;
mod claude;
mod claude_providers;
mod codex;
mod failures;
mod gemini_and_qwen;
mod guidance;
mod models;
mod opencode;
mod plan_first;
mod plans;
mod prompt_cache;
mod recording;
mod repository_settings;
mod tasks;
mod tool_search;
mod unknown_cost;
mod versions;

use std::path::PathBuf;

use crate::support::*;

/// A server, and the agent `coder` on a real CLI.
struct Fixture {
    cli: Cli,
    belay: Belay,
    model: Model,
    worker: Worker,
}

impl Fixture {
    async fn start(cli: Cli) -> Fixture {
        Fixture::start_with(cli, json!({})).await
    }

    async fn start_with(cli: Cli, agent: Value) -> Fixture {
        let belay = Belay::start().await;
        let model = Model::start().await;
        let worker = belay.cli_agent_with("coder", cli, &model, agent).await;
        Fixture {
            cli,
            belay,
            model,
            worker,
        }
    }

    /// Assigns a task that the model works on with these steps.
    async fn start_task(&self, steps: impl IntoIterator<Item = Step>) -> String {
        self.model.script("", steps);
        self.belay.create_task("Mend the kettle", "coder").await
    }

    /// A step whose command waits at the gate `name`.
    fn gated_shell_step(&self, name: &str) -> Step {
        Step::shell(
            self.belay
                .scratch
                .script(name, &format!("gate {name}; echo passed {name}"))
                .to_str()
                .unwrap(),
        )
    }

    async fn post(&self, task: &str, body: &str) -> Value {
        self.belay
            .post(&format!("/tasks/{task}/messages"), json!({"body": body}))
            .await
    }

    async fn pending_approval(&self) -> Value {
        self.belay
            .wait_for_item("/approvals", |approval| approval["state"] == "pending")
            .await
    }

    async fn decide(&self, approval: &Value, decision: Value) {
        self.belay
            .post(
                &format!("/approvals/{}/decide", text(&approval["id"])),
                decision,
            )
            .await;
    }

    /// What the agent has written in the task's thread.
    async fn agent_messages(&self, task: &str) -> Vec<String> {
        let thread = self
            .belay
            .list(&format!("/conversations/{task}/messages"))
            .await;
        thread
            .iter()
            .filter(|message| message["author"] == "coder")
            .map(|message| text(&message["body"]))
            .collect()
    }

    /// The CLI's processes: those that a supervisor started.
    fn cli_pids(&self) -> Vec<i32> {
        let supervisors = self.worker.supervisors();
        let supervised = |process: &Process| {
            supervisors
                .iter()
                .any(|supervisor| supervisor.pid == process.parent)
        };
        let program = self.cli.program();
        let is_cli =
            |process: &Process| process.command_line.starts_with(program.to_str().unwrap());
        self.worker
            .processes()
            .into_iter()
            .filter(supervised)
            .filter(is_cli)
            .map(|process| process.pid)
            .collect()
    }

    fn sessions_folder(&self) -> PathBuf {
        self.belay.scratch.path(match self.cli {
            Cli::Claude => "home/.claude/projects",
            Cli::Codex => "home/.codex/sessions",
            Cli::Opencode => "home/.local/share/opencode",
        })
    }

    /// A CLI writes its session a moment after it has acted.
    async fn wait_for_session_to_contain(&self, words: &str) {
        eventually("the CLI to save its session", || {
            any_file_contains(&self.sessions_folder(), words)
        })
        .await;
    }

    /// Asserts that the task's usage equals that of this many model replies.
    fn assert_usage(&self, task: &Value, replies: u64) {
        let usage = &task["usage"];
        let per_reply = Step::TOKENS;
        let tokens = ["input_tokens", "cache_read_tokens", "output_tokens"]
            .map(|name| usage[name].as_u64().unwrap());
        let total =
            [per_reply.input, per_reply.cached, per_reply.output].map(|count| count * replies);
        // opencode reports the cost of every request, but the tokens of only the last request in a
        // turn.
        assert_eq!(usage["partial"], self.cli == Cli::Opencode, "{usage}");
        match self.cli {
            Cli::Claude | Cli::Codex => assert_eq!(tokens, total),
            Cli::Opencode => assert!(
                tokens[0] >= per_reply.input && tokens[0] <= total[0],
                "{usage}"
            ),
        }
        // Claude Code has its own prices, opencode has the configured ones, and Codex knows none.
        let micro_usd = match self.cli {
            Cli::Claude => 6080,
            Cli::Codex => 0,
            Cli::Opencode => 2200,
        };
        assert_eq!(
            (usage["cost_usd"].as_f64().unwrap() * 1e6).round() as u64,
            micro_usd * replies,
            "{usage}"
        );
    }
}

/// Each tool call as `tool: argument`, with whether its result was a success.
fn tool_calls(activity: &[Value]) -> Vec<(String, bool)> {
    let result = |call: &Value| {
        let mut results = activity
            .iter()
            .filter(|entry| entry["kind"] == "tool_result" && entry["call"] == call["call"]);
        let first = results.next();
        let second = results.next();
        assert!(second.is_none(), "two results for {call}");
        first.unwrap_or_else(|| panic!("no result for {call}"))["ok"] == true
    };
    let tool_calls = activity.iter().filter(|entry| entry["kind"] == "tool_call");
    tool_calls
        .map(|call| {
            (
                format!("{}: {}", text(&call["tool"]), text(&call["text"])),
                result(call),
            )
        })
        .collect()
}

fn count_runs(activity: &[Value]) -> usize {
    activity
        .chunk_by(|one, next| one["run"] == next["run"])
        .count()
}
