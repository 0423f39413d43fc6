//! What people see of the cost of a CLI that reports none.

use super::Fixture;
use crate::support::*;

#[tokio::test]
async fn a_cost_that_was_not_reported_is_unknown_and_a_money_budget_says_so() {
    let fixture = Fixture::start(Cli::Codex).await;
    let Fixture { belay, model, .. } = &fixture;
    let _worker = belay.cli_agent("priced", Cli::Claude, model).await;
    for (scope, name, unit, expected) in [
        ("organization", None, "usd", json!(["coder"])),
        ("organization", None, "tokens", json!([])),
        ("agent", Some("coder"), "usd", json!(["coder"])),
        ("agent", Some("priced"), "usd", json!([])),
    ] {
        let budget = json!({"scope": scope, "name": name, "unit": unit, "limit": 1_000_000});
        let budget = belay.put("/budgets", budget).await;
        assert_eq!(budget["unpriced_agents"], expected, "{budget}");
    }
    let budgets = belay.cli(&["budget", "list"]).await.stdout;
    assert!(
        budgets.contains("no cost is reported for coder"),
        "{budgets}"
    );

    for (agent, unpriced_tokens) in [("coder", 3000), ("priced", 0)] {
        model.script("", [Step::complete("Mended"), Step::say("Done.")]);
        let key = belay.create_task("Mend the kettle", agent).await;
        let task = belay.wait_for_task_state(&key, "completed").await;
        let agent = belay.get(&format!("/agents/{agent}")).await;
        assert_eq!(task["usage"]["unpriced_tokens"], unpriced_tokens);
        assert_eq!(agent["usage"]["unpriced_tokens"], unpriced_tokens);
    }
    let report = belay.cli(&["usage"]).await.stdout;
    for (name, cost) in [
        ("coder", "unknown"),
        ("priced", "$0.01"),
        ("(total)", "$0.01 or more"),
    ] {
        let is_row = |line: &str| line.starts_with(name) && line.trim_end().ends_with(cost);
        assert!(report.lines().any(is_row), "{report}");
    }
    let report = belay.cli(&["report"]).await.stdout;
    assert_contains(&report, "Cost: $0.01 or more.");
    let is_unknown = |line: &str| line.starts_with("coder") && line.contains("unknown");
    assert!(report.lines().any(is_unknown), "{report}");
    let task = belay.cli(&["task", "show", "T1"]).await.stdout;
    assert!(task.contains("cost unknown"), "{task}");
}
