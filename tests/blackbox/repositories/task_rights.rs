//! Who may do what to a task, compared with the table in the manual.

use super::*;

const MANUAL: &str = include_str!("../../../docs/guides/identity.md");

/// One person for each column of the manual's table, in order.
const PEOPLE: [&str; 5] = ["director", "reviewer", "creator", "chief", "bystander"];

/// Asserts that `actions` and the handler agree with one row of the table, for each person.
async fn check_row(people: &[Api], row: &str) {
    let line = MANUAL
        .lines()
        .find(|line| line.starts_with(&format!("| {row} |")));
    let cells = line.unwrap().split('|').skip(2).map(str::trim);
    let action = row.split('`').nth(1).unwrap();
    for ((person, name), cell) in people.iter().zip(PEOPLE).zip(cells) {
        let task = person.get("/tasks/T1").await;
        let is_offered = task["actions"].as_array().unwrap().contains(&json!(action));
        assert_eq!(is_offered, cell == "yes", "{name} and {row}");
        if is_offered {
            continue;
        }
        let path = format!("/tasks/T1/{action}");
        let reply = match action {
            "edit" => person.call("PATCH", "/tasks/T1", json!({ "title": "Mine" })),
            "assign" => person.call("POST", &path, json!({ "assignee": "" })),
            "reject" => person.call("POST", &path, json!({ "reason": "No" })),
            _ => person.call("POST", &path, json!({})),
        };
        let code = text(&reply.await.body["code"]);
        let is_refused = ["forbidden", "self_verification"].contains(&code.as_str());
        assert!(is_refused, "{name} and {row}: {code}");
    }
}

async fn wait_for_merge_request(shop: &ShopFixture) {
    let asks_for_merge = |inbox: &Value| inbox.to_string().contains("ready for a person to merge");
    shop.wait_until("/attention", asks_for_merge).await;
}

#[tokio::test]
async fn handlers_and_offered_actions_follow_the_table_in_the_manual() {
    let shop = ShopFixture::start().await;
    let script = format!("{FIX_THE_BUG}; [ $n != 1 ] || gate working");
    shop.add_agent("coder", &script).await;
    shop.create_project(json!({ "auto_merge": true })).await;
    let mut people = Vec::new();
    for name in PEOPLE {
        let role = if name == "chief" { "admin" } else { "member" };
        people.push(shop.add_member_as(name, role).await);
    }
    let shared = json!({ "shared_with": ["director"] });
    shop.patch("/agents/coder", shared).await;
    let task = json!({ "title": "Fix the total", "project": "shop", "reviewer": "reviewer" });
    people[2].post("/tasks", task).await;
    shop.post("/tasks/T1/assign", json!({ "assignee": "coder" }))
        .await;

    shop.gate("working").reached().await;
    for row in ["`edit`", "`assign`", "`complete`", "`block`", "`cancel`"] {
        check_row(&people, row).await;
    }
    shop.post("/tasks/T1/block", json!({ "reason": "Wait" }))
        .await;
    check_row(&people, "`unblock`").await;
    shop.task_action("T1", "cancel").await;
    check_row(&people, "`reopen`").await;

    shop.task_action("T1", "reopen").await;
    shop.wait_for_merge_state("T1", "pending").await;
    for row in ["`verify`, if its merge is `pending`", "`reject`", "`merge`"] {
        check_row(&people, row).await;
    }
    shop.patch("/projects/shop", json!({ "auto_merge": false }))
        .await;
    check_row(&people, "`verify`, otherwise").await;

    shop.patch("/projects/shop", json!({ "auto_merge": true }))
        .await;
    let verified = people[1].post("/tasks/T1/verify", json!({})).await;
    assert_eq!(
        verified["landing"], "unmerged",
        "the reviewer may not merge"
    );
    // The creator may not merge either, so the agent's owner is asked.
    wait_for_merge_request(&shop).await;
    people[0].post("/tasks/T1/merge", json!({})).await;
    shop.landed("T1").await;
    check_row(&people, "`revert`").await;
    wait_for_message(&shop, "T1", "reviewer", "Verified.").await;
}

#[tokio::test]
async fn a_reviewing_agent_merges_only_the_work_of_agents_that_its_owner_may_direct() {
    let shop = ShopFixture::start().await;
    shop.add_agent("coder", "echo work > $BELAY_TASK.txt").await;
    let _worker = shop.worker("pool").script("sh", "echo Fine").start().await;
    shop.patch("/workers/pool", json!({ "shared": true })).await;
    let rita = shop.add_member("rita").await;
    let agent = json!({ "name": "critic", "worker": "pool", "runtime": "sh" });
    rita.post("/agents", agent).await;
    shop.create_project(json!({ "members": ["rita"] })).await;
    let settings = json!({ "reviewer": "critic", "auto_merge": true });
    rita.patch("/projects/shop", settings).await;

    let key = shop.create_coder_task(json!({})).await;
    let task = shop.wait_for_task_state(&key, "verified").await;
    assert_eq!(task["landing"], "unmerged");
    wait_for_merge_request(&shop).await;
    wait_for_message(&shop, &key, "belay", "critic may not direct the agent").await;

    shop.patch("/agents/coder", json!({ "shared_with": ["rita"] }))
        .await;
    let key = shop.create_coder_task(json!({})).await;
    shop.landed(&key).await;
}

#[tokio::test]
async fn a_member_cannot_take_over_the_review_of_an_agent_that_they_may_not_direct() {
    let shop = ShopFixture::start().await;
    shop.add_agent("coder", "gate working").await;
    let rita = shop.add_member("rita").await;
    shop.create_project(json!({ "members": ["rita"], "reviewer": "owner" }))
        .await;
    shop.create_coder_task(json!({})).await;
    shop.gate("working").reached().await;

    for change in [
        json!({ "reviewer": "rita" }),
        json!({ "reviewer": "" }),
        json!({ "auto_merge": true }),
    ] {
        let reply = rita.call("PATCH", "/projects/shop", change).await;
        assert_contains(&reply.expect_error("forbidden"), "the review of T1");
    }
    let unchanged = json!({ "reviewer": "owner", "description": "The shop" });
    rita.patch("/projects/shop", unchanged).await;
}

#[tokio::test]
async fn a_task_that_waits_for_a_team_is_protected_like_the_task_of_its_agents() {
    let shop = ShopFixture::start().await;
    shop.add_agent("coder", "gate working").await;
    shop.post("/teams", json!({ "name": "crew", "agents": ["coder"] }))
        .await;
    shop.create_task("First", "coder").await;
    shop.gate("working").reached().await;
    let queued = shop.create_task("Second", "crew").await;

    let bystander = shop.add_member("bystander").await;
    let changes = json!({ "description": "Do this instead" });
    let path = format!("/tasks/{queued}");
    let reply = bystander.call("PATCH", &path, changes).await;
    assert_contains(&reply.expect_error("forbidden"), "coder is private");
}

#[tokio::test]
async fn going_around_the_reviewer_is_recorded_in_the_thread() {
    let shop = ShopFixture::start().await;
    shop.add_agent("coder", FIX_THE_BUG).await;
    let rita = shop.add_member("rita").await;
    shop.add_member("sam").await;
    shop.create_project(json!({ "reviewer": "rita" })).await;
    let key = shop.complete_new_task().await;

    let path = format!("/tasks/{key}");
    for reviewer in ["sam", "", "rita"] {
        shop.patch(&path, json!({ "reviewer": reviewer })).await;
    }
    shop.land(&key).await;
    for notice in [
        "owner replaced the reviewer rita with sam.",
        "owner removed the reviewer sam.",
        "Verified by owner in place of the reviewer rita.",
    ] {
        wait_for_message(&rita, &key, "owner", notice).await;
    }
}
