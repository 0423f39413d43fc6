//! Filtering and paging tasks, issues and the audit trail.

use crate::support::*;

async fn titles(api: &Api, list: &str) -> String {
    api.list(list)
        .await
        .iter()
        .map(|item| text(&item["title"]))
        .collect()
}

#[tokio::test]
async fn tasks_and_issues_are_filtered_and_paged() {
    let belay = Belay::start().await;
    belay.post("/projects", json!({ "name": "shop" })).await;
    for list in ["/tasks", "/issues"] {
        belay
            .post(list, json!({ "title": "1", "labels": ["bug", "ui"] }))
            .await;
        belay
            .post(
                list,
                json!({ "title": "2", "labels": ["bug"], "priority": "high" }),
            )
            .await;
        belay
            .post(
                list,
                json!({ "title": "3", "labels": ["' OR 1 --"], "project": "shop" }),
            )
            .await;
        for (query, expected) in [
            ("limit=1", "321"),
            ("label=bug&limit=1", "21"),
            ("label=%27+OR+1+--", "3"),
            ("priority=high", "2"),
            ("label=bug&priority=high", "2"),
            ("label=ui&priority=high&creator=owner", ""),
            ("label=bug&project=shop", ""),
            ("project=shop", "3"),
            ("creator=owner&state=open", "321"),
        ] {
            assert_eq!(
                titles(&belay, &format!("{list}?{query}")).await,
                expected,
                "{list}?{query}"
            );
        }
    }
    belay.post("/tasks/T2/cancel", json!({})).await;
    assert_eq!(belay.list("/tasks?state=canceled,blocked").await.len(), 1);
}

#[tokio::test]
async fn a_label_finds_its_tasks_as_they_are_edited_and_moved() {
    let belay = Belay::start().await;
    belay.post("/issues", json!({ "title": "Slow" })).await;
    for (title, labels) in [
        ("1", json!(["bug"])),
        ("2", json!(["bug", "ui"])),
        ("3", json!([])),
        ("4", json!(["bug"])),
    ] {
        belay
            .post("/tasks", json!({ "title": title, "labels": labels }))
            .await;
    }
    belay
        .post(
            "/tasks",
            json!({ "title": "5", "labels": ["bug"], "issue": "I1" }),
        )
        .await;
    belay.post("/tasks/T2/cancel", json!({})).await;
    belay
        .patch("/tasks/T3", json!({ "labels": ["ui", "bug"] }))
        .await;
    belay.patch("/tasks/T4", json!({ "labels": [] })).await;
    for (query, expected) in [
        ("label=bug&limit=1", "5321"),
        ("label=bug&order=asc&limit=3", "1235"),
        ("label=bug&state=open", "531"),
        ("label=ui&state=canceled,blocked", "2"),
        ("label=bug&issue=I1", "5"),
        ("label=bu", ""),
    ] {
        assert_eq!(
            titles(&belay, &format!("/tasks?{query}")).await,
            expected,
            "{query}"
        );
    }
}

#[tokio::test]
async fn followed_tasks_are_listed_whether_they_are_few_or_thousands() {
    let belay = Belay::start().await;
    let ada = belay.add_member("ada").await;
    for _ in 0..11 {
        belay
            .post(
                "/plans",
                json!({ "tasks": vec![json!({ "title": "x" }); 190] }),
            )
            .await;
    }
    ada.post(
        "/issues",
        json!({ "title": "Has the number of the first task" }),
    )
    .await;
    ada.post("/tasks", json!({ "title": "Hers" })).await;
    assert_eq!(titles(&ada, "/tasks?following=true").await, "Hers");
    assert_eq!(
        belay.get("/tasks?following=true").await["items"][0]["key"],
        "T2090"
    );
}

#[tokio::test]
async fn the_audit_trail_is_filtered_and_paged_by_time() {
    let belay = Belay::start().await;
    let _worker = belay.worker("box").start().await;
    let ada = belay.add_member("ada").await;
    belay.post("/tasks", json!({ "title": "One" })).await;
    ada.post("/issues", json!({ "title": "Two" })).await;
    ada.post("/tasks/T1/cancel", json!({})).await;
    belay.post("/tasks", json!({ "title": "Three" })).await;
    let types = async |query: &str| {
        let events = belay.list(&format!("/audit?limit=1&{query}")).await;
        events
            .iter()
            .map(|event| text(&event["type"]))
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(
        types("type=pm.task").await,
        "pm.task.created pm.task.state_changed pm.task.created"
    );
    assert_eq!(
        types("type=pm&actor=ada").await,
        "pm.task.state_changed pm.issue.created"
    );
    assert_eq!(types("type=pm.task.created.").await, "");
    assert_eq!(types("type=conversation.read").await, "");
    assert_eq!(
        types("worker=box&type=workforce.worker.o").await,
        "workforce.worker.online"
    );
    assert_eq!(
        belay.list("/audit?limit=1").await,
        belay.list("/audit?limit=1000").await
    );

    // As if the clock had been wrong for a moment.
    belay
        .database()
        .execute(
            "UPDATE events SET at = 1000 WHERE type = 'pm.issue.created'",
            [],
        )
        .unwrap();
    assert_eq!(
        types("until=2000-01-01T00:00:00Z").await,
        "pm.issue.created"
    );
    belay
        .call("GET", "/audit?cursor=MTI", Value::Null)
        .await
        .expect_error("invalid_input");
}

#[tokio::test]
async fn filters_combine_and_exclude_hidden_projects() {
    let belay = Belay::start().await;
    let ada = belay.add_member("ada").await;
    belay.post("/projects", json!({ "name": "shop" })).await;
    belay
        .post("/projects", json!({ "name": "vault", "private": true }))
        .await;
    for (title, project) in [
        ("1", "shop"),
        ("2", "vault"),
        ("3", "default"),
        ("4", "shop"),
        ("5", "vault"),
    ] {
        let assignee = if title < "4" { "owner" } else { "" };
        belay
            .post("/tasks", json!({ "title": title, "project": project, "assignee": assignee, "priority": "low" }))
            .await;
    }
    belay.post("/tasks/T3/cancel", json!({})).await;
    for (query, all, visible_to_ada) in [
        ("limit=2", "54321", "431"),
        ("state=open&order=asc&limit=1", "1245", "14"),
        ("assignee=owner", "321", "31"),
        ("assignee=owner&project=shop&priority=low", "1", "1"),
        ("priority=low&state=canceled", "3", "3"),
        ("creator=owner&project=shop", "41", "41"),
        ("creator=ada&assignee=owner", "", ""),
        ("label=none&assignee=owner", "", ""),
        ("priority=normal", "", ""),
        ("creator=owner&state=open,canceled", "54321", "431"),
        ("following=true&state=canceled", "3", ""),
    ] {
        let list = format!("/tasks?{query}");
        assert_eq!(
            (&*titles(&belay, &list).await, &*titles(&ada, &list).await),
            (all, visible_to_ada),
            "{query}"
        );
    }
}

#[tokio::test]
async fn activity_and_the_audit_trail_stay_in_order_across_visible_projects() {
    let belay = Belay::start().await;
    let _worker = belay.scripted_agent("coder", "echo done").await;
    let ada = belay.add_member("ada").await;
    belay.post("/projects", json!({ "name": "shop" })).await;
    belay
        .post("/projects", json!({ "name": "vault", "private": true }))
        .await;
    belay.put("/projects/vault/members/coder", json!({})).await;
    for (n, project) in (1..).zip(["shop", "vault", "default", "shop"]) {
        belay
            .post(
                "/tasks",
                json!({ "title": "x", "project": project, "assignee": "coder" }),
            )
            .await;
        belay
            .wait_for_task_state(&format!("T{n}"), "completed")
            .await;
    }
    for (caller, expected) in [(&*belay, "T4 T3 T2 T1"), (&ada, "T4 T3 T1")] {
        let newest_first = caller.list("/agents/coder/activity?limit=1").await;
        let output = newest_first
            .iter()
            .filter(|entry| entry["kind"] == "output");
        assert_eq!(
            output
                .map(|entry| text(&entry["task"]))
                .collect::<Vec<_>>()
                .join(" "),
            expected
        );
        assert!(
            caller
                .list("/agents/coder/activity?limit=2&order=asc")
                .await
                .iter()
                .rev()
                .eq(&newest_first)
        );

        let trail = caller.list("/audit?limit=2").await;
        let created = trail
            .iter()
            .filter(|event| event["type"] == "pm.task.created");
        assert_eq!(
            created
                .map(|event| text(&event["task"]))
                .collect::<Vec<_>>()
                .join(" "),
            expected
        );
    }
}
