//! Which blobs garbage collection deletes, and which it keeps.

use super::*;

/// Restarts the server as if 25 hours had passed. The server collects garbage when it starts.
async fn restart_a_day_later(belay: &Belay) {
    belay.kill();
    for (table, column) in [
        ("blobs", "unused_since"),
        ("files", "expires_at"),
        ("transfers", "expires_at"),
    ] {
        belay
            .database()
            .execute(
                &format!("UPDATE {table} SET {column} = {column} - 25 * 3600 * 1000"),
                [],
            )
            .unwrap();
    }
    belay.restart().await;
}

async fn wait_for_unused_blobs(belay: &Belay, count: u32) {
    let unused = || {
        belay
            .database()
            .query_one("SELECT count(unused_since) FROM blobs", [], |row| {
                row.get(0)
            })
    };
    eventually("blobs to be found unused", || unused() == Ok(count)).await;
}

#[tokio::test]
async fn unreferenced_blobs_are_deleted_after_a_grace_period_and_others_are_kept() {
    let belay = Belay::start().await;
    create_channel(&belay, "here").await;
    let kept = belay.upload("kept", Some("#here"), "shared").await.ok();
    for bytes in ["shared", "deleted"] {
        let file = belay.upload("deleted", Some("#here"), bytes).await.ok();
        belay.delete(&format!("/files/{}", text(&file["id"]))).await;
    }
    let draft = belay.upload("draft", None, "never attached").await.ok();
    let transfer = format!(
        "/transfers/{}",
        text(
            &belay
                .post("/transfers", json!({ "name": "a", "size": 9 }))
                .await["id"]
        )
    );
    Reply::send(
        belay
            .request("PUT", &format!("{transfer}/content?offset=0"))
            .body("half"),
    )
    .await
    .ok();
    let stray = blob_path(&belay, b"left by a crash");
    std::fs::create_dir_all(stray.parent().unwrap()).unwrap();
    std::fs::write(&stray, "left by a crash").unwrap();
    let unused = [
        blob_path(&belay, b"deleted"),
        blob_path(&belay, b"never attached"),
        stray,
    ];

    restart_a_day_later(&belay).await;
    wait_for_unused_blobs(&belay, 3).await;
    assert!(unused.iter().all(|blob| blob.exists()));
    belay
        .call("GET", &content_path(&draft), Value::Null)
        .await
        .expect_error("not_found");
    belay
        .call("GET", &transfer, Value::Null)
        .await
        .expect_error("not_found");
    assert_eq!(
        std::fs::read_dir(belay.data_dir.join("blobs/transfers"))
            .unwrap()
            .count(),
        0
    );

    restart_a_day_later(&belay).await;
    eventually("the unused blobs to be deleted", || {
        !unused.iter().any(|blob| blob.exists())
    })
    .await;
    assert_eq!(belay.content(&kept).await, b"shared");
}

#[tokio::test]
async fn bytes_uploaded_again_while_they_are_being_collected_survive() {
    let belay = Belay::start().await;
    create_channel(&belay, "here").await;
    let contents: Vec<_> = (0..40).map(|number| format!("content {number}")).collect();
    let upload_all = async |to| {
        let uploads = contents
            .iter()
            .map(|bytes| belay.upload("file", to, bytes.clone()));
        futures_util::future::join_all(uploads)
            .await
            .into_iter()
            .map(Reply::ok)
            .collect::<Vec<_>>()
    };
    upload_all(None).await;
    restart_a_day_later(&belay).await;
    wait_for_unused_blobs(&belay, 40).await;

    restart_a_day_later(&belay).await;
    let files = upload_all(Some("#here")).await;
    wait_for_unused_blobs(&belay, 0).await;
    for (file, bytes) in files.iter().zip(&contents) {
        assert_eq!(belay.content(file).await, bytes.as_bytes());
    }
}

#[tokio::test]
async fn a_long_output_line_is_kept_as_long_as_its_activity() {
    let belay = Belay::start().await;
    belay
        .scripted_agent("coder", r"printf 'x%.0s' $(seq 20000); echo; echo done")
        .await;
    belay
        .wait_for_task_state(&belay.create_task("Print", "coder").await, "completed")
        .await;
    let line = blob_path(&belay, &[b'x'; 20000]);
    let marker = blob_path(&belay, b"marker");
    belay.upload("marker", None, "marker").await.ok();
    restart_a_day_later(&belay).await;
    wait_for_unused_blobs(&belay, 1).await;
    restart_a_day_later(&belay).await;
    eventually("the marker to be deleted", || !marker.exists()).await;
    assert!(line.exists());

    belay
        .database()
        .execute("UPDATE activity SET at = 0", [])
        .unwrap();
    belay.restart().await;
    belay
        .wait_until("/tasks/T1/activity", |page| {
            page["items"].as_array().unwrap().len() == 1
        })
        .await;
    belay.restart().await;
    wait_for_unused_blobs(&belay, 1).await;
    restart_a_day_later(&belay).await;
    eventually("the line to be deleted", || !line.exists()).await;
}

#[tokio::test]
async fn the_diff_of_every_revision_is_kept() {
    let belay = Belay::start().await;
    let first = "git init -q shop; git -C shop -c user.name=Pat -c user.email=pat@example.com commit --allow-empty -m First";
    run(belay
        .scratch
        .program(belay.scratch.script("repository", first)))
    .await
    .ok();
    belay
        .scripted_agent("coder", "echo more >> notes.txt")
        .await;
    belay
        .patch(
            "/projects/default",
            json!({ "repo": belay.scratch.path("shop") }),
        )
        .await;
    let diff = async || {
        belay.wait_for_task_state("T1", "completed").await;
        text(&belay.get("/tasks/T1/diff").await)
    };
    belay.create_task("Write", "coder").await;
    let earlier = diff().await;
    belay
        .post("/tasks/T1/messages", json!({ "body": "Once more." }))
        .await;
    belay
        .wait_until("/tasks/T1", |task| task["follow_up_pending"] == false)
        .await;
    let latest = diff().await;
    assert_contains(&latest, "+more\n+more\n");
    belay.upload("draft", None, "never attached").await.ok();
    let unused = blob_path(&belay, b"never attached");

    restart_a_day_later(&belay).await;
    wait_for_unused_blobs(&belay, 1).await;
    restart_a_day_later(&belay).await;
    eventually("the unused blob to be deleted", || !unused.exists()).await;
    assert_eq!(belay.get("/tasks/T1/diff?revision=1").await, earlier);
    assert_eq!(diff().await, latest);
}
