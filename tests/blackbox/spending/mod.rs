//! Usage, budgets, the organization's pause, and the pauses that providers impose.

mod budgets;
mod providers;

use crate::support::*;

/// Claude Code as a subscriber has it: with a token in place of a key.
fn subscription(belay: &Belay, model: &Model) -> Value {
    let mut runtime = Cli::Claude.runtime(&belay.scratch, model);
    runtime["env"]
        .as_object_mut()
        .unwrap()
        .remove("ANTHROPIC_API_KEY");
    runtime["env"]["CLAUDE_CODE_OAUTH_TOKEN"] = json!("dummy");
    // A subscriber's CLI also asks its vendor about the account. That must not leave this machine.
    runtime["env"]["HTTPS_PROXY"] = json!(model.url);
    runtime["env"]["NO_PROXY"] = json!("127.0.0.1");
    runtime
}

/// Waits until the task's run is gone, and it waits for `reason`.
async fn halted(belay: &Belay, key: &str, reason: &str) -> Value {
    belay
        .wait_until(&format!("/tasks/{key}"), |task| {
            task["waiting"]["reason"] == reason && task["step"].is_null()
        })
        .await
}
