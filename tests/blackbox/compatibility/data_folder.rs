//! Today's server opens a release's data folder and restores its backup.

use super::json_subset::missing_parts;
use super::release::{RELEASES, Release, count_rows, query_strings, table_names};
use crate::support::*;

/// Fields of replies that are not read from the data folder.
const UNSTORED_FIELDS: &[&str] = &[
    // The server words these anew for each reply.
    ".waiting.detail",
    "/provider-pauses.items[].summary",
    // These depend on the server's version.
    "/me.version",
    ".skew",
    // An event's id begins with an id that the server picks at each start.
    "/audit.items[].id",
    "/audit?limit=1000.items[].id",
    // The texts of the built-in roles are part of the binary.
    "/roles.items[].description",
    "/roles.items[].instructions",
    "/roles/coder.description",
    "/roles/coder.instructions",
    "/roles/planner.description",
    "/roles/planner.instructions",
    "/roles/reviewer.description",
    "/roles/reviewer.instructions",
];

/// Tables whose rows a server updates as it starts. Only their number of rows is compared.
const TABLES_UPDATED_AT_START: [&str; 3] = ["cursors", "epochs", "timers"];

async fn restore_backup(release: Release) -> FakeClockServer {
    let scratch = Scratch::new();
    release.decompress("backup.tar", &scratch);
    run(scratch.belay(&["restore", "--check", "backup.tar", "--data-dir", "server"]))
        .await
        .ok();
    run(scratch.belay(&["restore", "backup.tar", "--data-dir", "server"]))
        .await
        .ok();
    FakeClockServer::start_in(scratch, release.time()).await
}

#[tokio::test]
async fn a_released_data_folder_opens_with_all_its_data() {
    for release in RELEASES {
        let belay = release.open_data_folder().await;
        assert_same_replies(&belay, release).await;
        assert_no_row_lost(&belay, release);
        assert_credentials_work(&belay, &release.manifest()).await;
        assert_blobs_and_secrets_work(&belay, &release.manifest()).await;
        // An unfinished upload is not part of a backup, so only this test goes on with it.
        let transfer = format!(
            "/transfers/{}",
            text(&release.manifest()["half_done_transfer"])
        );
        Reply::send(
            belay
                .request("PUT", &format!("{transfer}/content?offset=5"))
                .body("56789"),
        )
        .await
        .ok();
        assert_eq!(
            belay.content(&belay.get(&transfer).await["file"]).await,
            b"0123456789"
        );
    }
}

#[tokio::test]
async fn a_released_backup_restores_with_all_its_data() {
    for release in RELEASES {
        let belay = restore_backup(release).await;
        assert_same_replies(&belay, release).await;
        assert_no_row_lost(&belay, release);
        assert_credentials_work(&belay, &release.manifest()).await;
        assert_blobs_and_secrets_work(&belay, &release.manifest()).await;
    }
}

#[tokio::test]
async fn a_commit_that_a_release_published_is_its_tasks_first_revision() {
    for release in RELEASES {
        let belay = release.open_data_folder().await;
        let mut published = 0;
        for card in belay.list("/tasks").await {
            let path = format!("/tasks/{}", text(&card["key"]));
            let task = belay.get(&path).await;
            let revisions = belay.list(&format!("{path}/revisions")).await;
            if task["commit"].is_null() {
                assert!(revisions.is_empty(), "{path}");
                continue;
            }
            published += 1;
            let [revision] = &revisions[..] else {
                panic!("{path} has the revisions {revisions:?}");
            };
            assert_eq!(
                json!([revision["number"], revision["published"]]),
                json!([1, true])
            );
            for field in ["commit", "branch", "base"] {
                assert_eq!(revision[field], task[field], "{path}");
            }
            if task["state"] == "completed" || task["state"] == "verified" {
                assert_eq!(
                    belay.get(&format!("{path}/diff?revision=1")).await,
                    belay.get(&format!("{path}/diff")).await
                );
            }
        }
        assert_ne!(published, 0, "{} has no published task", release.name);
    }
}

#[tokio::test]
async fn released_timers_and_schedules_fire() {
    for release in RELEASES {
        let belay = release.open_data_folder().await;
        assert_eq!(belay.list("/reminders").await.len(), 1);
        belay.advance_to(2 * DAY).await;

        let overdue = format!(
            "timers WHERE due_at <= {}",
            belay.at(2 * DAY).as_millisecond()
        );
        eventually("every stored timer to fire", || {
            count_rows(&belay.database(), &overdue) == 0
        })
        .await;
        let tasks = belay.list("/tasks").await;
        let find_task = |title: &str| {
            tasks
                .iter()
                .find(|task| task["title"] == title)
                .expect(title)
        };
        assert_eq!(
            find_task("From the schedule")["labels"],
            json!(["scheduled"])
        );
        assert_eq!(find_task("From the schedule")["priority"], "low");
        assert_eq!(find_task("From the plan")["state"], "open");
        let messages = belay.get("/conversations/@helper/messages").await;
        assert_contains(&messages.to_string(), "Time for the report");
        assert!(belay.list("/reminders").await.is_empty());
        assert_eq!(
            belay.get("/agents/coder/reflection").await["recent"][0]["state"],
            "queued"
        );
        assert!(!belay.list("/attention?kind=lost_worker").await.is_empty());
        // The destination is a loopback address. The server has to decrypt it to refuse it.
        let notification = belay
            .wait_for_item("/notifications", |item| item["state"] == "failed")
            .await;
        assert_contains(&text(&notification["error"]), "127.0.0.1");
        // A timer that fails is logged and set again, so it would pass the check above.
        assert_not_contains(&belay.server.log(), "ERROR");
    }
}

#[tokio::test]
async fn a_released_trigger_fires_and_remembers_its_deliveries() {
    for release in RELEASES {
        let belay = release.open_data_folder().await;
        let trigger = &release.manifest()["trigger"];
        let deliver = async |delivery: &str| {
            let sender = belay.with_token(&text(&trigger["secret"]));
            let request = sender
                .request("POST", &text(&trigger["path"]))
                .header("Idempotency-Key", delivery);
            Reply::send(request.json(&json!({ "alert": "a slow page" })))
                .await
                .ok()
        };
        assert_eq!(deliver("first").await["repeated"], true);
        let task = belay
            .get(&format!(
                "/tasks/{}",
                text(&deliver("second").await["task"])
            ))
            .await;
        assert_eq!(task["title"], "Look into a slow page");
        assert_eq!(task["labels"], json!(["alert"]));
        assert_eq!(task["untrusted_trigger"], "alerts");
    }
}

#[tokio::test]
async fn background_consumers_read_every_released_event() {
    for release in RELEASES {
        let scratch = Scratch::new();
        release.unpack("data-folder.tar.gz", &scratch, "server");
        let database = rusqlite::Connection::open(scratch.path("server/belay.db")).unwrap();
        let last_event: i64 = database
            .query_row("SELECT max(id) FROM events", [], |row| row.get(0))
            .unwrap();
        database
            .execute("UPDATE cursors SET position = 0", [])
            .unwrap();
        drop(database);

        let belay = FakeClockServer::start_in(scratch, release.time()).await;
        let behind = format!("cursors WHERE position < {last_event} OR error IS NOT NULL");
        eventually("the consumers to catch up", || {
            count_rows(&belay.database(), &behind) == 0
        })
        .await;
        assert_eq!(belay.list("/search?q=zeppelin").await.len(), 1);
        assert_not_contains(&belay.server.log(), "ERROR");
    }
}

/// Repeats each request that the release answered on this same data.
async fn assert_same_replies(belay: &Belay, release: Release) {
    let recorded = std::fs::read(release.decompress("replies.json", &belay.scratch)).unwrap();
    let recorded: serde_json::Map<String, Value> = serde_json::from_slice(&recorded).unwrap();
    assert!(
        recorded.len() > 200,
        "only {} replies were recorded",
        recorded.len()
    );
    let mut missing = Vec::new();
    for (path, released) in &recorded {
        missing.extend(missing_parts(
            path,
            released,
            &belay.get(path).await,
            UNSTORED_FIELDS,
        ));
    }
    assert!(
        missing.is_empty(),
        "replies differ from {}'s:\n{:.8000}",
        release.name,
        missing.join("\n")
    );
}

/// Compares the server's database with an untouched copy, on the columns that the release had.
fn assert_no_row_lost(belay: &Belay, release: Release) {
    release.unpack("data-folder.tar.gz", &belay.scratch, "untouched");
    let database = belay.database();
    let untouched = belay.scratch.path("untouched/belay.db");
    database
        .execute("ATTACH ? AS released", [untouched.to_str()])
        .unwrap();

    let mut damaged = Vec::new();
    for table in table_names(&database, "released") {
        let lost = if TABLES_UPDATED_AT_START.contains(&table.as_str()) {
            count_rows(&database, &format!("released.{table}"))
                - count_rows(&database, &format!("main.{table}"))
        } else {
            let sql = "SELECT '\"' || name || '\"' FROM pragma_table_info(?, 'released')";
            let columns = query_strings(&database, sql, [&table]).join(", ");
            // A queued merge job becomes an entry of the merge queue.
            let kept = match table.as_str() {
                "jobs" => "WHERE NOT (kind = 'merge' AND state = 'queued')",
                _ => "",
            };
            let difference = format!(
                "(SELECT {columns} FROM released.{table} {kept} EXCEPT SELECT {columns} FROM main.{table})"
            );
            count_rows(&database, &difference)
        };
        if lost > 0 {
            damaged.push(format!("{lost} of {table}"));
        }
    }
    assert!(
        damaged.is_empty(),
        "rows of {} are lost or changed: {damaged:?}",
        release.name
    );
}

async fn assert_credentials_work(belay: &Belay, manifest: &Value) {
    let caller = |token: &str| belay.with_token(&text(&manifest[token]));
    assert_eq!(caller("member_token").get("/me").await["name"], "alice");
    assert_eq!(caller("expiring_token").get("/me").await["name"], "owner");
    assert_eq!(
        caller("paused_organization_token").get("/me").await["organization"],
        "paused"
    );

    let mut browser = Browser::new(belay);
    browser.cookie = text(&manifest["member_cookie"]);
    assert_eq!(browser.get("/me").await.ok()["name"], "alice");
    Browser::new(belay)
        .sign_in("alice", &text(&manifest["password"]))
        .await
        .ok();

    let acceptance = json!({ "code": manifest["invitation"], "name": "bob", "password": PASSWORD, "token_name": "test" });
    let accepted = belay
        .with_token("")
        .post("/invitations/accept", acceptance)
        .await;
    assert_eq!(
        belay.with_token(&text(&accepted["token"])).get("/me").await["role"],
        "admin"
    );

    let join_token = text(&manifest["join_token"]);
    run(belay
        .worker("late")
        .command(&["join", &belay.url, &join_token, "--name", "late"]))
    .await
    .ok();

    let first = &manifest["idempotent_request"];
    let repeat = belay
        .request("POST", "/tasks")
        .header("Idempotency-Key", text(&first["key"]));
    assert_eq!(
        Reply::send(repeat.json(&first["body"])).await.ok()["key"],
        first["task"]
    );
}

async fn assert_blobs_and_secrets_work(belay: &Belay, manifest: &Value) {
    assert_eq!(
        belay.content(&manifest["file"]).await,
        text(&manifest["file"]["content"]).as_bytes()
    );
    let activity = belay.activity(&text(&manifest["merged_task"])).await;
    let long_line = activity
        .iter()
        .find(|entry| text(&entry["text"]).starts_with("xxxx"))
        .unwrap();
    assert_eq!(belay.full_line_content(long_line).await, [b'x'; 40_000]);

    let script = r#"printf %s "$DEPLOY_KEY" > "$SCRATCH/secret""#;
    let worker = belay.worker("new").script("script", script).start().await;
    let environment = json!({ "DEPLOY_KEY": { "secret": "DEPLOY_KEY" } });
    belay
        .post("/agents", json!({ "name": "reader", "worker": worker.name, "runtime": "script", "env": environment }))
        .await;
    belay
        .wait_for_task_state(
            &belay.create_task("Read the secret", "reader").await,
            "completed",
        )
        .await;
    assert_eq!(
        belay.scratch.read("secret"),
        text(&manifest["secret_value"])
    );
}
