//! The folder of a task that has no repository can be listed, downloaded and cleaned.

use super::*;

const WRITE_REPORT: &str = "mkdir -p out; echo findings > out/report.md; ln -sf /etc/passwd link";

async fn wait_until_saved(belay: &Belay, key: &str) -> Value {
    belay.post(&format!("/tasks/{key}/folder"), json!({})).await;
    belay
        .wait_until(&format!("/tasks/{key}/folder"), |folder| {
            folder["state"] != "saving"
        })
        .await
}

async fn complete_task_in_notes(belay: &Belay) -> String {
    let task = json!({ "title": "Research", "project": "notes", "assignee": "writer" });
    let key = text(&belay.post("/tasks", task).await["key"]);
    belay.wait_for_task_state(&key, "completed").await;
    key
}

#[tokio::test]
async fn a_tasks_files_are_listed_and_downloaded_and_a_symlink_is_not_followed() {
    let shop = ShopFixture::start().await;
    let worker = shop.scripted_agent("writer", WRITE_REPORT).await;
    shop.post("/projects", json!({ "name": "notes" })).await;
    let key = complete_task_in_notes(&shop).await;
    assert_eq!(shop.get("/tasks/T1/folder").await["state"], "not_saved");

    let folder = wait_until_saved(&shop, &key).await;
    assert_eq!(
        folder["files"],
        json!([{ "path": "link", "size": 11 }, { "path": "out/report.md", "size": 9 }])
    );
    assert_eq!(
        wait_until_saved(&shop, &key).await["archive"],
        folder["archive"]
    );

    shop.sh(
        &task_folder(&worker, &key).unwrap(),
        "echo more >> out/report.md",
    );
    assert_contains(
        &shop.cli(&["task", "files", "T1"]).await.ok(),
        "out/report.md  14",
    );
    let archive = shop.scratch.path("result.tar");
    shop.cli(&["task", "files", "T1", "--output", archive.to_str().unwrap()])
        .await
        .ok();
    assert_eq!(
        shop.sh(
            &shop.scratch.path(""),
            "tar xf result.tar; cat out/report.md; readlink link"
        ),
        "findings\nmore\n/etc/passwd"
    );
}

#[tokio::test]
async fn a_folder_is_removed_only_once_the_server_has_its_files() {
    let shop = ShopFixture::start().await;
    let script = format!(
        r#"case $BELAY_TASK in
           T1) {WRITE_REPORT};;
           T3) dd of=huge bs=1048576 seek=64 count=0 2>/dev/null;;
           T4) echo "KEY=$SHOP_KEY" > .env;;
           T5) dd of=large bs=1048576 seek=63 count=0 2>/dev/null;;
           esac"#
    );
    let worker = shop.scripted_agent("writer", &script).await;
    shop.call("PUT", "/secrets/shop", json!({ "value": "made-up-value" }))
        .await
        .ok();
    shop.patch(
        "/agents/writer",
        json!({ "env": { "SHOP_KEY": { "secret": "shop" } } }),
    )
    .await;
    shop.post("/projects", json!({ "name": "notes" })).await;
    for _ in 0..5 {
        complete_task_in_notes(&shop).await;
    }
    shop.post("/projects/notes/clean", json!({})).await;

    for (key, reason) in [
        ("T3", "more than 64 MiB"),
        ("T4", ".env holds one of the agent's secrets"),
    ] {
        shop.wait_for_item(&format!("/conversations/{key}/messages"), |message| {
            text(&message["body"]).contains(reason)
        })
        .await;
        assert_contains(
            &text(&wait_until_saved(&shop, key).await["problem"]),
            reason,
        );
    }
    eventually("the other folders to be removed", || {
        work_folders(&worker).len() == 2
    })
    .await;
    assert!(task_folder(&worker, "T3").is_some() && task_folder(&worker, "T4").is_some());
    assert_eq!(
        shop.get("/tasks/T5/folder").await["files"][0]["size"],
        63 * MIB
    );

    let folder = wait_until_saved(&shop, "T1").await;
    assert_eq!(folder["file_count"], 2);
    let archive = shop
        .get(&format!("/files/{}", text(&folder["archive"])))
        .await;
    assert_eq!(archive["name"], "T1-folder.tar");
}

#[tokio::test]
async fn a_task_with_a_repository_or_without_a_run_has_no_folder_to_save() {
    let shop = ShopFixture::start().await;
    shop.create_project(json!({})).await;
    for (project, reason) in [
        (json!("shop"), "its branch and its diff"),
        (Value::Null, "No agent has worked"),
    ] {
        let task = shop
            .post("/tasks", json!({ "title": "Idle", "project": project }))
            .await;
        let route = format!("/tasks/{}/folder", text(&task["key"]));
        assert_contains(
            &shop
                .call("POST", &route, json!({}))
                .await
                .expect_error("conflict"),
            reason,
        );
    }
}
