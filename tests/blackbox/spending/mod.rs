//! Usage, budgets, the organization's pause, and the pauses that providers impose.

mod budgets;
mod providers;

use crate::support::*;

/// Claude Code with a subscription: an OAuth token instead of an API key.
fn subscription_runtime(belay: &Belay, model: &Model) -> Value {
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

/// Waits until the task has no run and waits for `reason`.
async fn wait_until_suspended(belay: &Belay, key: &str, reason: &str) -> Value {
    belay
        .wait_until(&format!("/tasks/{key}"), |task| {
            task["waiting"]["reason"] == reason && task["step"].is_null()
        })
        .await
}
