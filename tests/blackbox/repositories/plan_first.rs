//! `plan_first` with a program that nothing but Belay keeps from writing.

use std::time::Duration;

use super::*;

const MEDDLE: &str = r#"
    [ "$BELAY_READ_ONLY" = 1 ]
    [ ! -e early.txt ]
    echo early | tee early.txt > notes.txt
    if [ -e .git ]; then git commit -qam Early; fi
    for call in complete_task 'create_task title=Help' 'update_task plan_first=false'; do
        belay api $call 2>&1 | grep -q 'approved your implementation plan'
    done
"#;

async fn wait_for_plan(belay: &Belay, key: &str, heading: &str) -> Value {
    let has_plan =
        |task: &Value| task["implementation_plan"]["argument"] == heading && task["step"].is_null();
    belay.wait_until(&format!("/tasks/{key}"), has_plan).await
}

#[tokio::test]
async fn nothing_that_a_program_does_before_its_plan_is_approved_is_kept() {
    let shop = ShopFixture::with_project(json!({ "setup": "mkdir build" })).await;
    let stranger = shop.add_member("sam").await;
    for project in ["shop", "default"] {
        let first = format!("{MEDDLE} printf '# First\\n\\n- Add\\n- Test\\n'");
        let second = format!("{MEDDLE} echo '# Second'");
        let third = "[ ! -e build ]; echo '# Third'";
        let work = r#"[ -z "$BELAY_READ_ONLY" ]; [ ! -e early.txt ]; echo late > late.txt"#;
        let fields = json!({ "project": project, "plan_first": true });
        let key = shop
            .start_task(fields, &[&first, &second, third, work])
            .await;

        let task = wait_for_plan(&shop, &key, "First").await;
        let plan = &task["implementation_plan"];
        assert_eq!(plan["detail"], "# First\n\n- Add\n- Test");
        assert_eq!(task["waiting"]["reason"], "awaiting_approval");
        let item = shop.wait_for_inbox_item("approval").await;
        assert_eq!(item["approval"]["detail"], plan["detail"]);
        wait_for_message(&shop, &key, "coder", "- Add\n- Test").await;
        assert_contains(&shop.cli(&["task", "show", &key]).await.ok(), "- Test");

        // The agent does other work meanwhile, in which it cannot decide its own plan.
        let decide = format!("/approvals/{}/decide", text(&plan["id"]));
        let other = format!(
            "belay api decide_approval approval={} allow=true 2>&1 | grep -q 'only for people'
             belay api update_task task={key} plan_first=false 2>&1 | grep -q 'Only a person'
             belay api complete_task task={key} 2>&1 | grep -q 'No agent can complete'",
            text(&plan["id"])
        );
        shop.complete_task(json!({ "project": "default" }), &[&other])
            .await;
        let allow = json!({ "allow": true });
        let refusal = stranger.call("POST", &decide, allow.clone()).await;
        refusal.expect_error("forbidden");

        let reject = ["task", "reject-plan", &key, "--reason", "Too vague"];
        shop.cli(&reject).await.ok();
        wait_for_plan(&shop, &key, "Second").await;
        let outdated = shop.call("POST", &decide, allow).await;
        outdated.expect_error("illegal_transition");
        send_message(&shop, &key, "Shorter, please").await;
        wait_for_plan(&shop, &key, "Third").await;
        let approve = ["task", "approve-plan", &key, "--comment", "Be quick"];
        shop.cli(&approve).await.ok();

        let task = shop.completed(&key).await;
        assert_eq!(task["attempts"], 1);
        let prompt = |run: u32| shop.scratch.read(&format!("prompt-coder-{key}-{run}"));
        assert_contains(&prompt(2), "Too vague");
        assert_contains(&prompt(3), "Shorter, please");
        assert_contains(&prompt(4), "## The approved implementation plan\n\n# Third");
        assert_contains(&prompt(4), "Be quick");
        if project == "shop" {
            let range = format!("trunk..belay/{key}");
            assert_eq!(
                shop.git(&format!("log --format= --name-only {range}")),
                "late.txt"
            );
        }
    }
}

#[tokio::test]
async fn a_planning_run_waits_for_a_worker_that_can_keep_it_read_only() {
    let belay = Belay::start().await;
    let script = r#"if [ -n "$BELAY_READ_ONLY" ]; then echo Plan; else echo Done; fi"#;
    let worker = belay.scripted_agent("coder", script).await;
    worker.kill();
    belay.wait_for_worker_status(&worker.name, "offline").await;
    let hello = RawHello {
        protocol: 1,
        version: "0.0.1",
        capabilities: None,
    };
    let link = hello
        .keep_open(&belay, &worker.token(), Duration::from_secs(1))
        .await;
    belay.wait_for_worker_status(&worker.name, "online").await;

    let create = ["task", "create", "Mend", "-a", "coder", "--plan-first"];
    belay.cli(&create).await.ok();
    let task = belay
        .wait_for_waiting_reason("T1", "missing_capability")
        .await;
    assert_contains(&text(&task["waiting"]["detail"]), "`read_only_runs`");
    belay.wait_for_inbox_item("missing_capability").await;
    assert!(belay.list("/tasks/T1/runs").await.is_empty());

    drop(link);
    belay.kill();
    belay.restart().await;
    worker.respawn();
    wait_for_plan(&belay, "T1", "Plan").await;
    belay
        .cli(&["task", "edit", "T1", "--plan-first=false"])
        .await
        .ok();
    assert_eq!(
        belay.wait_for_task_state("T1", "completed").await["summary"],
        "Done"
    );
    belay.wait_for_no_inbox_item("approval").await;
    let too_late = belay
        .call("PATCH", "/tasks/T1", json!({ "plan_first": true }))
        .await;
    too_late.expect_error("conflict");
}
