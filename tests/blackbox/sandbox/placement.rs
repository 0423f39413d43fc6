//! Which work is sandboxed, and that it goes only to workers that have a sandbox.

use super::*;

/// Prints whether the file `canary`, which a sandbox hides, can be read.
const PROBE: &str = r#"if [ -e "$SCRATCH/canary" ]; then echo free; else echo confined; fi"#;

/// `coder` has the permission `all`, and `boxed` has `auto`.
async fn start() -> SandboxFixture {
    let shop = SandboxFixture::start("available").await;
    shop.scratch.bash("touch canary");
    shop.add_agent("boxed", "auto").await;
    shop
}

fn for_agent(name: &str) -> Value {
    merge_json(in_shop(), json!({ "assignee": name }))
}

/// Whether each of a task's runs was sandboxed.
async fn sandboxed_runs(belay: &Belay, key: &str) -> Vec<bool> {
    let runs = belay.list(&format!("/tasks/{key}/runs")).await;
    runs.iter().map(|run| run["sandboxed"] == true).collect()
}

#[tokio::test]
async fn auto_work_waits_with_the_remedy_until_its_worker_has_a_sandbox() {
    let belay = Belay::start().await;
    belay.worker("box").script("probe", PROBE).start().await;
    belay.scratch.bash("touch canary");
    let agent = json!({ "name": "coder", "runtime": "probe", "permission": "auto" });
    let refusal = belay.call("POST", "/agents", agent.clone()).await;
    assert_contains(
        &refusal.expect_error("conflict"),
        "must also have a sandbox",
    );

    belay
        .post("/agents", merge_json(agent, json!({ "worker": "box" })))
        .await;
    let key = belay.create_task("Probe", "coder").await;
    let task = belay
        .wait_for_waiting_reason(&key, "missing_capability")
        .await;
    assert_eq!(
        (&task["waiting"]["on"], &task["attempts"]),
        (&json!("box"), &json!(0))
    );
    let item = belay.wait_for_inbox_item("missing_capability").await;
    let shown = belay.cli(&["worker", "show", "box"]).await.ok();
    for told in [
        text(&task["waiting"]["detail"]),
        text(&item["summary"]),
        shown,
    ] {
        assert_contains(&told, "install bubblewrap");
    }

    let bwrap = find_system_tool("bwrap");
    belay
        .scratch
        .bash(&format!("ln -s {} bin/bwrap", bwrap.display()));
    belay.wait_for_no_inbox_item("missing_capability").await;
    belay
        .wait_for_item(&format!("/tasks/{key}/runs"), |run| {
            run["sandboxed"] == true
        })
        .await;
}

#[tokio::test]
async fn a_teams_task_names_the_missing_sandbox_while_none_of_its_agents_can_take_it() {
    let belay = Belay::start().await;
    belay.worker("plain").script("idle", "true").start().await;
    let agent =
        json!({ "name": "coder", "worker": "plain", "runtime": "idle", "permission": "auto" });
    belay.post("/agents", agent).await;
    belay.wait_for_agent_state("coder", "running").await;
    let team = json!({ "name": "crew", "agents": ["coder"] });
    belay.post("/teams", team).await;

    let key = belay.create_task("Unwanted", "crew").await;
    let task = belay
        .wait_for_waiting_reason(&key, "missing_capability")
        .await;
    assert_eq!(task["waiting"]["on"], "plain");
    assert_contains(&text(&task["waiting"]["detail"]), "install bubblewrap");
    belay.wait_for_inbox_item("missing_capability").await;
    belay.post(&format!("/tasks/{key}/cancel"), json!({})).await;
    assert_eq!(belay.list("/attention").await.len(), 0);

    let key = belay.create_task("Wanted", "crew").await;
    belay.wait_for_inbox_item("missing_capability").await;
    belay.worker("other").script("idle", "true").start().await;
    belay.create_agent("mate", "other", "idle").await;
    let agents = json!({ "agents": ["coder", "mate"] });
    belay.patch("/teams/crew", agents).await;
    assert_eq!(
        belay.wait_for_task_state(&key, "completed").await["assignee"],
        "mate"
    );
    belay.wait_for_no_inbox_item("missing_capability").await;

    belay.post("/agents/mate/stop", json!({})).await;
    belay.wait_for_agent_state("mate", "stopped").await;
    let key = belay.create_task("Later", "crew").await;
    belay.wait_for_waiting_reason(&key, "no_free_agent").await;
    belay.post("/agents/mate/archive", json!({})).await;
    belay.wait_for_inbox_item("missing_capability").await;
    belay.delete("/teams/crew").await;
    belay.wait_for_no_inbox_item("missing_capability").await;
}

#[tokio::test]
async fn a_workers_cap_lowers_auto_to_edits_and_all_to_auto() {
    let belay = Belay::start().await;
    for (cap, permission, sandboxed) in [("edits", "auto", false), ("auto", "all", true)] {
        let worker = belay.worker(cap).sandbox(json!({}));
        worker
            .set("max_permission", cap)
            .script("idle", "true")
            .start()
            .await;
        let name = format!("{cap}-agent");
        let agent =
            json!({ "name": name, "worker": cap, "runtime": "idle", "permission": permission });
        belay.post("/agents", agent).await;
        let key = belay.create_task("Work", &name).await;
        belay.wait_for_task_state(&key, "completed").await;
        assert_eq!(sandboxed_runs(&belay, &key).await, [sandboxed], "{cap}");
    }
}

#[tokio::test]
async fn an_auto_run_that_is_already_logged_is_not_sent_to_a_released_worker() {
    let belay = Belay::start().await;
    let link = belay.proxy().await;
    let worker = belay.worker("box").sandbox(json!({})).via(&link);
    let worker = worker.script("idle", "true").start().await;
    let agent = json!({ "name": "coder", "runtime": "idle", "permission": "auto" });
    belay.post("/agents", agent).await;
    belay.wait_for_agent_state("coder", "running").await;
    link.silence();
    let key = belay.create_task("Only in a sandbox", "coder").await;
    assert_eq!(sandboxed_runs(&belay, &key).await, [true]);
    worker.kill();
    link.cut();

    let hello = RawHello {
        protocol: 1,
        version: "0.0.1",
        capabilities: None,
    };
    let frames = hello.send(&belay, &worker.token()).await;
    assert_not_contains(&frames, "Only in a sandbox");
    let run = belay
        .wait_for_item(&format!("/tasks/{key}/runs"), |run| {
            run["outcome"] == "queued"
        })
        .await;
    assert_contains(&text(&run["reason"]), "lacks the capability `sandbox`");
    let item = belay.wait_for_inbox_item("missing_capability").await;
    assert_contains(&text(&item["summary"]), "`belay worker upgrade`");
}

#[tokio::test]
async fn code_from_a_sandbox_stays_confined_until_it_is_merged() {
    let shop = start().await;
    let check = shop.script_command("check", PROBE);
    shop.create_project(json!({ "check": check })).await;
    let edit = |file: &str| format!("{PROBE}; touch {file}");
    let after = |key: &str| merge_json(in_shop(), json!({ "depends_on": [key] }));

    let reviewed = merge_json(for_agent("boxed"), json!({ "reviewer": "coder" }));
    let first = shop.start_task(reviewed, &[&edit("a"), PROBE]).await;
    shop.wait_for_task_state(&first, "verified").await;
    let stacked = shop.complete_task(after(&first), &[&edit("b")]).await;
    let continued = merge_json(in_shop(), json!({ "base": "belay/T1" }));
    let continued = shop.complete_task(continued, &[&edit("c")]).await;
    shop.push_to_trunk("touch other");
    shop.land(&first).await;
    for (key, probes) in [(&first, 4), (&stacked, 2), (&continued, 2)] {
        let activity = shop.activity_text(key).await;
        let lines: Vec<_> = activity
            .lines()
            .filter(|line| ["free", "confined"].contains(line))
            .collect();
        assert_eq!(lines, vec!["confined"; probes], "{key}");
    }

    let later = shop.complete_task(after(&first), &[&edit("d")]).await;
    shop.push_to_trunk("touch another");
    shop.land(&later).await;
    let activity = shop.activity_text(&later).await;
    assert_eq!(
        activity.lines().filter(|line| *line == "free").count(),
        3,
        "{activity}"
    );

    let runs = shop.list(&format!("/tasks/{first}/runs")).await;
    let agents: Vec<_> = runs.iter().map(|run| text(&run["agent"])).collect();
    assert_eq!(agents, ["boxed", "coder"]);
    for run in runs {
        assert!(run["peak_memory_bytes"].as_u64() > Some(0), "{run}");
        assert!(run["cpu_ms"].is_u64(), "{run}");
    }
}

#[tokio::test]
async fn a_sandboxed_task_waits_on_a_worker_without_a_sandbox_while_other_work_goes_on() {
    let shop = start().await;
    shop.create_project(json!({})).await;
    shop.worker("plain").script("coder", RUN_STEP).start().await;
    shop.create_agent("outsider", "plain", "coder").await;
    let first = shop.complete_task(for_agent("boxed"), &["touch a"]).await;

    let dependent = merge_json(for_agent("outsider"), json!({ "depends_on": [first] }));
    let dependent = shop.start_task(dependent, &["touch b"]).await;
    shop.wait_for_waiting_reason(&dependent, "missing_capability")
        .await;
    shop.complete_task(for_agent("outsider"), &["touch c"])
        .await;
    shop.wait_for_inbox_item("missing_capability").await;

    // In a team, the agent that has a sandbox takes it, although the other is free first.
    shop.post(
        "/teams",
        json!({ "name": "both", "agents": ["outsider", "coder"] }),
    )
    .await;
    shop.start_task(in_shop(), &["gate busy"]).await;
    shop.gate("busy").reached().await;
    shop.post(
        &format!("/tasks/{dependent}/assign"),
        json!({ "assignee": "both" }),
    )
    .await;
    shop.wait_for_waiting_reason(&dependent, "no_free_agent")
        .await;
    shop.gate("busy").open();
    assert_eq!(shop.completed(&dependent).await["assignee"], "coder");
    shop.wait_for_no_inbox_item("missing_capability").await;
}

#[tokio::test]
async fn a_check_that_an_auto_agent_sets_is_confined_whoever_does_the_task() {
    let shop = start().await;
    let check = shop.script_command("check", PROBE);
    shop.scratch.script("T2-1", "true");
    let step = format!("belay task create Other --assignee coder --check '{check}'");
    shop.complete_task(json!({ "assignee": "boxed" }), &[&step])
        .await;
    shop.completed("T2").await;
    assert_contains(&shop.activity_text("T2").await, "confined");
}

#[tokio::test]
async fn untrusted_work_is_confined_and_has_auto_unless_its_agent_has_secrets() {
    let belay = Belay::start().await;
    let model = Model::start().await;
    let runtime = Cli::Claude.runtime(&belay.scratch, &model);
    belay
        .worker("box")
        .sandbox(json!({}))
        .runtime("claude", runtime)
        .start()
        .await;
    let agent = json!({ "name": "coder", "runtime": "claude", "permission": "all" });
    belay.post("/agents", agent).await;
    let trigger = json!({ "name": "inbound", "task": { "title": "Triage", "assignee": "coder" } });
    let trigger = belay.post("/triggers", trigger).await;
    let fire = async || {
        model.script(
            "",
            [
                Step::shell("bash -c 'echo $((6*7000))'"),
                Step::complete("Done"),
            ],
        );
        let sender = belay.with_token(&text(&trigger["secret"]));
        let path = text(&trigger["path"]).replace("/api/v1", "");
        text(&sender.post(&path, json!({})).await["task"])
    };

    let key = fire().await;
    model.request_with("42000").await;
    belay.wait_for_task_state(&key, "completed").await;
    assert_eq!(sandboxed_runs(&belay, &key).await, [true]);

    belay
        .put("/secrets/deploy", json!({ "value": "made-up-value" }))
        .await;
    let env = json!({ "env": { "DEPLOY_TOKEN": { "secret": "deploy" } } });
    belay.patch("/agents/coder", env).await;
    let key = fire().await;
    belay
        .wait_for_waiting_reason(&key, "awaiting_approval")
        .await;
    assert_eq!(sandboxed_runs(&belay, &key).await, [true]);
}
