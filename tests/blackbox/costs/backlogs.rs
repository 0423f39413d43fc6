//! One more task or message costs the same, however many are waiting.

use super::*;

#[tokio::test]
async fn a_plan_costs_in_proportion_to_its_links() {
    let belay = Belay::start().await;
    let steps_for_width = async |width: usize| {
        let id = |phase: usize, number: usize| format!("{phase}-{number}");
        let mut tasks = Vec::new();
        for phase in 0..4 {
            let earlier = if phase == 0 { 0 } else { width };
            let needs: Vec<_> = (0..earlier).map(|number| id(phase - 1, number)).collect();
            tasks.extend((0..width).map(
                |number| json!({ "id": id(phase, number), "title": "Work", "depends_on": needs }),
            ));
        }
        steps_of(
            &belay,
            "create_plan",
            belay.post("/plans", json!({ "tasks": tasks })),
        )
        .await
    };
    let narrow = steps_for_width(25).await;
    let wide = steps_for_width(50).await;
    assert_no_growth("the cost of a link", narrow, wide / 4.0);
    assert_eq!(
        belay.get("/tasks/T300").await["depends_on"]
            .as_array()
            .unwrap()
            .len(),
        50
    );
}

#[tokio::test]
async fn a_link_at_either_end_of_a_long_chain_costs_the_same_and_a_long_cycle_is_found() {
    let belay = Belay::start().await;
    let mut costs = Vec::new();
    let first = belay.create_task("First", "").await;
    let spare = belay.create_task("Spare", "").await;
    let mut last = first.clone();
    let first = format!("/tasks/{first}");
    for _ in 0..2 {
        let mut tasks = Vec::new();
        for number in 0..200 {
            let id = format!("link-{number}");
            tasks.push(json!({ "id": id, "title": "Link", "depends_on": [last] }));
            last = id;
        }
        last = text(&belay.post("/plans", json!({ "tasks": tasks })).await["tasks"][199]["key"]);
        let append = belay.post("/tasks", json!({ "title": "Next", "depends_on": [last] }));
        let prepend = belay.patch(&first, json!({ "depends_on": [spare] }));
        costs.push(
            steps_of(&belay, "create_task", append).await
                + steps_of(&belay, "update_task", prepend).await,
        );
    }
    assert_no_growth("a link", costs[0], costs[1]);
    let reply = belay
        .call("PATCH", &first, json!({ "depends_on": [last] }))
        .await;
    assert_contains(&reply.expect_error("cycle"), &format!(": T1 → {last} → "));
}

#[tokio::test]
async fn a_task_costs_the_same_in_a_long_queue_of_an_offline_worker() {
    let belay = Belay::start().await;
    let worker = belay.scripted_agent("coder", "").await;
    worker.kill();
    belay.wait_for_worker_status(&worker.name, "offline").await;
    let mut costs = Vec::new();
    for count in [10, 300] {
        belay
            .create_tasks(count, json!({ "assignee": "coder" }))
            .await;
        let create = steps_of(&belay, "create_task", belay.create_task("More", "coder")).await;
        let edit = belay.patch("/agents/coder", json!({ "model": "other" }));
        costs.push((create, steps_of(&belay, "update_agent", edit).await));
    }
    assert_no_growth("a task", costs[0].0, costs[1].0);
    assert_no_growth("an edit of the agent", costs[0].1, costs[1].1);
    assert_eq!(belay.get("/agents/coder").await["queued"], 312);
    assert_eq!(
        belay.get("/projects/default").await["unfinished_tasks"],
        312
    );
}

#[tokio::test]
async fn a_task_costs_the_same_behind_many_that_wait_for_their_repository() {
    let belay = Belay::start().await;
    let _worker = belay.scripted_agent("coder", PAUSING_AGENT).await;
    belay.post("/projects", json!({ "name": "shop" })).await;
    let pause = "INSERT INTO repository_pauses
        SELECT randomblob(16), p.id, w.id, 'checkout', 1, 0, 32503680000000, 'It is down.'
        FROM projects p, workers w WHERE p.name = 'shop'";
    belay.database().execute(pause, []).unwrap();
    let fields = json!({ "title": "More", "project": "shop", "assignee": "coder" });
    let mut costs = Vec::new();
    for count in [10, 300] {
        belay
            .create_tasks(count, json!({ "project": "shop", "assignee": "coder" }))
            .await;
        costs.push(steps_of(&belay, "create_task", belay.post("/tasks", fields.clone())).await);
    }
    assert_no_growth("a task", costs[0], costs[1]);
    let elsewhere = belay.create_task("Elsewhere", "coder").await;
    belay.wait_for_task_state(&elsewhere, "running").await;
}

#[tokio::test]
async fn a_teams_next_task_costs_the_same_behind_many_that_its_agent_may_not_take() {
    let belay = Belay::start().await;
    let _worker = belay.scripted_agent("coder", PAUSING_AGENT).await;
    belay
        .post("/teams", json!({ "name": "crew", "agents": ["coder"] }))
        .await;
    let mut costs = Vec::new();
    for count in [10, 300] {
        belay
            .create_tasks(count, json!({ "assignee": "crew", "reviewer": "coder" }))
            .await;
        wait_until_idle(&belay, "coder").await;
        let take = async {
            let task = belay
                .post("/tasks", json!({ "title": "Next", "assignee": "crew" }))
                .await;
            assert_eq!(task["assignee"], "coder");
        };
        costs.push(steps_of(&belay, "create_task", take).await);
        belay.next_paused_run().await;
        belay.gate("paused").open();
    }
    assert_no_growth("a team's next task", costs[0], costs[1]);
    assert_eq!(belay.list("/teams").await[0]["queued"], 310);
}

#[tokio::test]
async fn a_message_costs_the_same_behind_many_unread_ones_and_each_arrives_once_in_order() {
    let belay = Belay::start().await;
    let script = r#"sed -n '/^## New for you/,$ s/^alert-\([0-9]*\) .*/\1/p' >> "$SCRATCH/seen""#;
    let _worker = belay.scripted_agent("coder", script).await;
    belay.post("/agents/coder/stop", json!({})).await;
    belay.post("/dms", json!({ "with": "coder" })).await;
    let send = async |number: usize| {
        send_message(
            &belay,
            "@coder",
            &format!("alert-{number} {}", "x".repeat(5 * KIB)),
        )
        .await
    };
    send(0).await;
    let early = steps_of(&belay, "post_message", send(1)).await;
    for number in 2..99 {
        send(number).await;
    }
    assert_no_growth(
        "a message",
        early,
        steps_of(&belay, "post_message", send(99)).await,
    );

    belay.post("/agents/coder/start", json!({})).await;
    wait_until_idle(&belay, "coder").await;
    let expected: String = (0..100).map(|number| format!("{number}\n")).collect();
    assert_eq!(belay.scratch.read("seen"), expected);
}
