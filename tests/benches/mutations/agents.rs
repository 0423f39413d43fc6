//! Agents, their runs and their workers, and what pauses them.

use super::*;
use crate::fake_worker::{ASKING_AGENT_PREFIX, LIMITED_AGENT_PREFIX};

pub async fn measure(bench: &Bench) {
    runs(bench).await;
    wake_budgets(bench).await;
    spending(bench).await;
    lifecycle(bench).await;
    workers(bench).await;
}

async fn runs(bench: &Bench) {
    let run = bench.start_run("curious", json!({})).await;
    let reminder = json!({ "text": text_of(4 * KIB), "in_seconds": DAY });
    let reminder = bench.measure_as(&run, "set_reminder", reminder).await;
    bench
        .measure("cancel_reminder", json!({ "reminder": reminder["id"] }))
        .await;
    let question = json!({ "question": long_text(), "choices": vec![title(); 10] });
    bench.measure_as(&run, "request_input", question).await;
    let question = bench.wait_for_inbox_item_of("question").await["question"]["id"].clone();
    bench
        .measure(
            "answer_question",
            json!({ "question": question, "answer": long_text() }),
        )
        .await;

    bench
        .start_run(&format!("{ASKING_AGENT_PREFIX}agent"), json!({}))
        .await;
    let approval = bench.wait_for_inbox_item_of("approval").await["approval"]["id"].clone();
    bench
        .measure(
            "decide_approval",
            json!({ "approval": approval, "allow": true }),
        )
        .await;

    let stuck = bench.create_task("Stuck", "offline").await;
    bench
        .post(&format!("/tasks/{stuck}/block"), json!({ "reason": "Why" }))
        .await;
    let item = bench.wait_for_inbox_item_of("blocked_task").await;
    bench
        .measure(
            "resolve_attention",
            json!({ "item": item["id"], "action": "retry" }),
        )
        .await;
}

async fn wake_budgets(bench: &Bench) {
    for operation in ["continue_chain", "end_chain"] {
        let run = bench
            .start_run(&operation.replace('_', "-"), json!({}))
            .await;
        run.create_tasks(bench.size + 25, json!({ "assignee": "offline" }))
            .await;
        let chain = bench.wait_for_inbox_item_of("spent_chain").await["chain"].clone();
        bench
            .measure(
                &format!("{operation}: holding many tasks"),
                json!({ "chain": chain }),
            )
            .await;
    }
}

async fn spending(bench: &Bench) {
    let budget = bench
        .measure(
            "set_budget",
            json!({ "scope": "task", "unit": "wakes", "limit": 1000 }),
        )
        .await;
    bench
        .measure("delete_budget", json!({ "budget": budget["id"] }))
        .await;
    bench
        .measure(
            "pause_organization: with 200 runs",
            json!({ "reason": title() }),
        )
        .await;
    bench
        .wait_for_metric("belay_runs", |runs| runs == 0.0)
        .await;
    bench
        .measure("resume_organization: with 200 runs", json!({}))
        .await;
    bench
        .measure("update_deadlines", json!({ "offline_seconds": 600 }))
        .await;

    bench.add_worker("limited").await;
    let name = format!("{LIMITED_AGENT_PREFIX}agent");
    bench.create_agent(&name, "limited", "job").await;
    bench.create_task("Refused", &name).await;
    let pause = bench.wait_for_item("/provider-pauses", |_| true).await;
    bench
        .measure("retry_provider", json!({ "pause": pause["id"] }))
        .await;
}

async fn lifecycle(bench: &Bench) {
    let fields = json!({ "instructions": long_text(), "env": { "LARGE": text_of(31 * KIB) }, "skills": names("skill", 50) });
    let agent = json!({ "name": "large", "worker": "main", "runtime": "job" });
    bench
        .measure("create_agent", merge_json(agent, fields.clone()))
        .await;
    let busy = json!({ "agent": "busy" });
    bench
        .measure("update_agent", merge_json(busy.clone(), fields))
        .await;
    bench
        .measure(
            "update_reflection",
            json!({ "agent": "busy", "enabled": true }),
        )
        .await;
    bench.measure("interrupt_agent", busy.clone()).await;
    bench.measure("stop_agent", busy.clone()).await;
    bench.wait_for_agent_state("busy", "stopped").await;
    bench.measure("start_agent", busy.clone()).await;
    bench.add_worker("spare").await;
    bench
        .measure(
            "move_agent",
            json!({ "agent": "offline", "worker": "spare" }),
        )
        .await;
    for agent in ["busy", "offline"] {
        bench
            .post(&format!("/agents/{agent}/stop"), json!({}))
            .await;
        bench.wait_for_agent_state(agent, "stopped").await;
    }
    bench
        .measure("archive_agent: with tasks and messages", busy)
        .await;
    bench
        .measure("delete_agent: with tasks", json!({ "agent": "offline" }))
        .await;
}

async fn workers(bench: &Bench) {
    bench.measure("create_join_token", json!({})).await;
    bench.add_busy_agent("last").await;
    bench
        .measure(
            "update_worker: with 200 agents",
            json!({ "worker": "main", "shared": true }),
        )
        .await;
    for operation in [
        "drain_worker",
        "undrain_worker",
        "rotate_worker",
        "revoke_worker",
    ] {
        bench
            .measure(
                &format!("{operation}: with 200 agents"),
                json!({ "worker": "main" }),
            )
            .await;
    }
}

impl Bench {
    /// The inbox is too long to search without a filter.
    async fn wait_for_inbox_item_of(&self, kind: &str) -> Value {
        self.wait_for_item(&format!("/attention?kind={kind}"), |_| true)
            .await
    }
}
