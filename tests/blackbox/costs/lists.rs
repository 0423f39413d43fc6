//! The lists that skip most of what is stored still return everything that matches.

use super::*;

#[tokio::test]
async fn unfollowed_tasks_are_found_among_hundreds_of_followed_ones() {
    let belay = Belay::start().await;
    belay.create_tasks(1100, json!({})).await;
    let follow = async |key: &str, following: bool| {
        let path = format!("/conversations/{key}/follow");
        belay.post(&path, json!({ "following": following })).await
    };
    let unfollowed = async |query: &str| {
        let mut keys = Vec::new();
        let mut cursor = String::new();
        loop {
            let page = belay
                .get(&format!("/tasks?following=false&cursor={cursor}&{query}"))
                .await;
            keys.extend(
                page["items"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|task| text(&task["key"])),
            );
            match page["next_cursor"].as_str() {
                Some(next) => cursor = next.to_owned(),
                None => return keys,
            }
        }
    };
    assert_eq!(unfollowed("limit=50").await, [""; 0]);
    for key in ["T1", "T512", "T1025"] {
        follow(key, false).await;
    }
    assert_eq!(unfollowed("limit=1").await, ["T1025", "T512", "T1"]);
    assert_eq!(
        unfollowed("limit=2&order=asc").await,
        ["T1", "T512", "T1025"]
    );
    follow("T1", true).await;
    follow("T512", true).await;
    follow("T513", false).await;
    assert_eq!(unfollowed("limit=50").await, ["T1025", "T513"]);
}

#[tokio::test]
async fn the_audit_trail_by_type_merges_the_projects_that_the_viewer_can_see() {
    let belay = Belay::start().await;
    let outsider = belay.add_member("outsider").await;
    belay.post("/projects", json!({ "name": "open" })).await;
    belay
        .post("/projects", json!({ "name": "vault", "private": true }))
        .await;
    for project in ["default", "vault", "open"].repeat(3) {
        let task = json!({ "title": "Work", "project": project, "assignee": "owner" });
        belay.post("/tasks", task).await;
    }
    for viewer in [&belay.owner, &outsider] {
        let mut expected = viewer.list("/audit").await;
        expected.retain(|event| text(&event["type"]).starts_with("pm.task"));
        assert!(expected.len() >= 12);
        assert_eq!(viewer.list("/audit?type=pm.task").await, expected);
        assert_eq!(
            viewer.list("/audit?type=pm.task&actor=owner").await,
            expected
        );
        assert_eq!(
            viewer.get("/audit?type=pm.task&limit=5").await["items"],
            json!(expected[..5])
        );
    }
}
