//! Dependencies, fallbacks, sub-tasks and plan files.

use crate::support::*;

/// Saves its prompt, and fails if the task's title is "Doomed".
const CODER: &str = r#"
    cat > "$SCRATCH/prompt-$BELAY_TASK"; echo "$BELAY_TASK" >> $SCRATCH/order
    grep -q '^# T[0-9]*: Doomed' "$SCRATCH/prompt-$BELAY_TASK" && exit 1
    echo "result of $BELAY_TASK"
"#;

async fn create_plan(belay: &Belay, tasks: Value) -> Reply {
    belay
        .call(
            "POST",
            "/plans",
            json!({ "assignee": "coder", "tasks": tasks }),
        )
        .await
}

#[tokio::test]
async fn a_task_starts_when_its_dependency_is_verified_and_gets_the_dependencys_summary() {
    let belay = Belay::start().await;
    let _worker = belay.scripted_agent("coder", CODER).await;
    belay
        .post(
            "/tasks",
            json!({ "title": "First", "assignee": "coder", "reviewer": "owner" }),
        )
        .await;
    let second = belay
        .post(
            "/tasks",
            json!({ "title": "Second", "assignee": "coder", "depends_on": ["T1"] }),
        )
        .await;
    assert_eq!(
        (&second["waiting"]["reason"], &second["waiting"]["on"]),
        (&json!("needs"), &json!("T1"))
    );

    belay.wait_for_task_state("T1", "completed").await;
    assert_eq!(belay.get("/tasks/T2").await["waiting"]["reason"], "needs");
    belay.post("/tasks/T1/verify", json!({})).await;
    belay.wait_for_task_state("T2", "completed").await;
    assert!(belay.scratch.read("prompt-T2").contains("result of T1"));
}

#[tokio::test]
async fn a_cycle_is_refused_with_its_path_and_creates_nothing() {
    let belay = Belay::start().await;
    let _worker = belay.scripted_agent("coder", CODER).await;
    let task = |id: &str, more: Value| merge_json(json!({ "id": id, "title": id }), more);
    let needs = |id: &str, on: &str| task(id, json!({ "depends_on": [on] }));
    for (tasks, cycle) in [
        (json!([needs("a", "a")]), "a → a"),
        (
            json!([needs("a", "b"), needs("b", "c"), needs("c", "a")]),
            "c → a → b → c",
        ),
        (
            json!([
                task("p", json!({})),
                task("c", json!({ "parent": "p", "depends_on": ["p"] }))
            ]),
            "p → c → p",
        ),
        (
            json!([
                task("a", json!({ "on_failure": "f" })),
                needs("b", "a"),
                needs("f", "b")
            ]),
            "f → b → f",
        ),
    ] {
        let refusal = create_plan(&belay, tasks).await.expect_error("cycle");
        assert!(refusal.contains(cycle), "{refusal}");
    }
    assert_eq!(belay.list("/tasks").await.len(), 0);

    belay.post("/tasks", json!({ "title": "One" })).await;
    belay
        .post("/tasks", json!({ "title": "Two", "depends_on": ["T1"] }))
        .await;
    let refusal = belay
        .call("PATCH", "/tasks/T1", json!({ "depends_on": ["T2"] }))
        .await
        .expect_error("cycle");
    assert!(refusal.contains("T1 → T2 → T1"), "{refusal}");
}

#[tokio::test]
async fn dependents_of_a_blocked_task_say_why_they_wait_and_an_unneeded_fallback_is_canceled() {
    let belay = Belay::start().await;
    let _worker = belay.scripted_agent("coder", CODER).await;
    let tasks = json!([
        { "id": "a", "title": "Doomed", "max_attempts": 1 },
        { "id": "b", "title": "Held", "depends_on": ["a"], "on_failure": "spare" },
        { "id": "spare", "title": "Spare" },
    ]);
    create_plan(&belay, tasks).await.ok();
    belay.wait_for_task_state("T1", "blocked").await;
    assert_eq!(
        belay.get("/tasks/T2").await["waiting"]["detail"],
        "It needs T1, which is blocked."
    );
    assert_eq!(belay.get("/tasks/T3").await["waiting"]["reason"], "standby");
    assert_eq!(
        belay.wait_for_inbox_item("blocked_task").await["actions"],
        json!(["retry", "reassign", "cancel"])
    );

    belay.patch("/tasks/T2", json!({ "depends_on": [] })).await;
    belay.wait_for_task_state("T3", "canceled").await;
    assert_eq!(belay.scratch.read("order"), "T1\nT2\n");
    belay.post("/tasks/T3/reopen", json!({})).await;
    belay.wait_for_task_state("T3", "completed").await;
}

#[tokio::test]
async fn an_agent_that_splits_its_task_is_woken_once_with_all_the_results() {
    let belay = Belay::start().await;
    let planner = r#"
        echo run >> $SCRATCH/planner
        grep '^result of' | xargs | grep . && exit
        belay api create_plan parent=current assignee=coder 'tasks:=[{"id":"a","title":"A"},{"title":"B","depends_on":["a"]},{"title":"C"}]'
        belay api complete_task 2> $SCRATCH/early; gate planned
    "#;
    let _worker = belay
        .worker("w")
        .set("slots", 1)
        .script("planner", planner)
        .script("coder", CODER)
        .start()
        .await;
    belay.create_agent("planner", "w", "planner").await;
    belay.create_agent("coder", "w", "coder").await;
    let parent = belay.create_task("Build it", "planner").await;
    belay.gate("planned").open();

    assert_eq!(
        belay.wait_for_task_state(&parent, "completed").await["summary"],
        "result of T2 result of T3 result of T4"
    );
    assert_eq!(belay.scratch.read("planner"), "run\nrun\n");
    assert!(
        belay.scratch.read("early").contains("T2, T3, T4"),
        "a parent cannot complete before its sub-tasks"
    );
    assert_eq!(
        belay.get("/tasks/T3/graph").await["tasks"]
            .as_array()
            .unwrap()
            .len(),
        4
    );
}

#[tokio::test]
async fn canceling_a_parent_cancels_its_sub_tasks() {
    let belay = Belay::start().await;
    belay.post("/tasks", json!({ "title": "Parent" })).await;
    belay
        .post("/tasks", json!({ "title": "Child", "parent": "T1" }))
        .await;
    assert_eq!(belay.get("/tasks/T1").await["waiting"]["on"], "T2");
    belay.post("/tasks/T1/cancel", json!({})).await;
    assert_eq!(belay.get("/tasks/T2").await["state"], "canceled");
}

#[tokio::test]
async fn a_plan_file_can_be_dry_run_and_applied_and_its_errors_give_the_line() {
    let belay = Belay::start().await;
    let _worker = belay.scripted_agent("coder", CODER).await;
    let file = belay.scratch.path("plan.yaml");
    let apply = async |yaml: &str, flags: &[&str]| {
        std::fs::write(&file, yaml).unwrap();
        belay
            .cli(&[&["plan", "apply", file.to_str().unwrap()], flags].concat())
            .await
    };
    let good = "assignee: coder\ntasks:\n  - id: 1\n    title: 2024\n  - title: Second\n    depends_on: [1]\n";
    for (yaml, line, cause) in [
        (
            good.replace("depends_on", "depend_on"),
            "line 6",
            "depend_on",
        ),
        (good.replace("[1]", "[one]"), "line 5", "`one`"),
        (
            format!("{good}    max_attempts: few\n"),
            "line 7",
            "whole number",
        ),
        (
            good.replace("title: 2024", "title: [2024"),
            "line ",
            "plan.yaml",
        ),
        (
            good.replace("title: 2024", "title: x\n    assignee: codre"),
            "line 3",
            "coder",
        ),
    ] {
        let error = apply(&yaml, &[]).await.failed();
        assert!(error.contains(line) && error.contains(cause), "{error}");
    }
    assert!(apply(good, &["--dry-run"]).await.ok().contains("Second"));
    assert_eq!(belay.list("/tasks").await.len(), 0);

    apply(&format!("\u{feff}{}", good.replace('\n', "\r\n")), &[])
        .await
        .ok();
    assert_eq!(
        belay.wait_for_task_state("T2", "completed").await["depends_on"],
        json!(["T1"])
    );
    assert!(
        belay
            .cli(&["plan", "show", "T2"])
            .await
            .ok()
            .contains("2024")
    );
}
