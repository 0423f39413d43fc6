//! Rules that deny, and rules for all projects.

use super::*;

#[tokio::test]
async fn a_rule_for_all_projects_allows_in_each_and_one_that_denies_wins() {
    let (belay, model, _worker) = start_agent_that_needs_approvals().await;
    belay
        .cli(&["rule", "add", "--all-projects", "bash -c *"])
        .await
        .ok();
    belay.post("/projects", json!({ "name": "shop" })).await;
    let reason = "Files are kept here";
    belay
        .cli(&[
            "rule", "add", "shop", "touch *", "--deny", "--reason", reason,
        ])
        .await
        .ok();
    assert_contains(&belay.cli(&["rule", "list"]).await.ok(), "bash -c *");

    let marker = belay.scratch.path("marker");
    let touch = format!("true && touch {}", marker.display());
    for project in ["shop", "default"] {
        model.script("", [bash_step(&touch), Step::complete("Done")]);
        let task = json!({ "title": "Touch", "assignee": "coder", "project": project });
        let task = text(&belay.post("/tasks", task).await["key"]);
        belay.wait_for_task_state(&task, "completed").await;
        assert_eq!(marker.exists(), project == "default");
    }
    let told = model.request_with(reason).await;
    assert_contains(&told.text, "denies `touch *`");
    assert!(belay.list("/approvals").await.is_empty());
}

#[tokio::test]
async fn a_denial_can_be_remembered_as_a_rule() {
    let (belay, model, _worker) = start_agent_that_needs_approvals().await;
    model.script("", [bash_step("1"), bash_step("2"), Step::complete("Done")]);
    let task = belay.create_task("Compute", "coder").await;
    wait_for_approval(&belay).await;
    belay
        .cli(&[
            "approval",
            "deny",
            &task,
            "--for",
            "project",
            "--pattern",
            "bash *",
        ])
        .await
        .ok();
    model.request_with("denies `bash *`").await;
    belay.wait_for_task_state(&task, "completed").await;
    assert_eq!(belay.list("/approvals").await.len(), 1);
    let rules = belay.list("/projects/default/rules").await;
    assert_eq!(rules[0]["effect"], "deny");
}

#[tokio::test]
async fn only_its_author_or_an_admin_removes_a_rule_that_denies() {
    let belay = Belay::start().await;
    let ann = belay.add_member("ann").await;
    let bob = belay.add_member("bob").await;
    let rule = json!({ "pattern": "git push *", "effect": "deny" });
    let path = format!("/rules/{}", text(&ann.post("/rules", rule).await["id"]));
    for (method, body) in [
        ("DELETE", Value::Null),
        ("PATCH", json!({ "pattern": "x" })),
    ] {
        bob.call(method, &path, body)
            .await
            .expect_error("forbidden");
    }
    belay.delete(&path).await;
    assert!(bob.list("/rules").await.is_empty());
}

#[tokio::test]
async fn a_rule_that_could_have_no_effect_is_refused() {
    let belay = Belay::start().await;
    for (rule, cause) in [
        (
            json!({ "tool": "Network", "pattern": "example.com" }),
            "`allow_hosts`",
        ),
        (
            json!({ "tool": "Network", "pattern": "https://example.com", "effect": "deny" }),
            "is not a host",
        ),
        (
            json!({ "pattern": "make", "reason": "Because" }),
            "`reason`",
        ),
    ] {
        let reply = belay.call("POST", "/rules", rule).await;
        assert_contains(&reply.expect_error("invalid_input"), cause);
    }
}
