//! Manual, scheduled and pre-migration backups, and restoring them.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::run_on_data_folder;
use crate::support::*;

fn file_names(folder: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(folder).into_iter().flatten();
    let mut names: Vec<_> = entries
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

#[tokio::test]
async fn a_backup_taken_during_writes_restores_tasks_files_secrets_and_workers() {
    let belay = Belay::start().await;
    let worker = belay
        .worker("box")
        .script("sh", r#"echo "${#KEY}""#)
        .start()
        .await;
    belay
        .put("/secrets/deploy", json!({ "value": "thirteen-long" }))
        .await;
    let env = json!({ "KEY": { "secret": "deploy" } });
    belay
        .post(
            "/agents",
            json!({ "name": "coder", "worker": "box", "runtime": "sh", "env": env }),
        )
        .await;
    let file = belay
        .upload("notes.txt", None, "the file's bytes")
        .await
        .ok();
    belay.post("/tasks", json!({ "title": "Before" })).await;

    let writing = async {
        loop {
            belay.post("/tasks", json!({ "title": "Meanwhile" })).await;
        }
    };
    let taken = tokio::select! {
        taken = run_on_data_folder(&belay, &["backup", "out/all.tar"]) => taken.expect_exit_code(0),
        () = writing => unreachable!(),
    };
    assert_contains(&taken.stderr, "contains secret.key");
    let backup = belay.scratch.path("out/all.tar");
    assert_eq!(
        backup.metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
    assert_eq!(file_names(&belay.scratch.path("out")), ["all.tar"]);
    assert_contains(
        &run_on_data_folder(&belay, &["backup", "out/all.tar"])
            .await
            .failed(),
        "pass --force",
    );
    assert_contains(
        &run_on_data_folder(&belay, &["restore", "out/all.tar", "--force"])
            .await
            .failed(),
        "stop it",
    );

    // Ordinary tools can open and check it.
    let mut extract_and_check = belay.scratch.program("sh");
    extract_and_check.args([
        "-c",
        "cd out && tar xf all.tar && sha256sum --check SHA256SUMS",
    ]);
    assert_contains(&run(extract_and_check).await.ok(), "belay.db: OK");

    belay.kill();
    std::fs::remove_dir_all(&belay.data_dir).unwrap();
    let restored = run_on_data_folder(&belay, &["restore", "out/all.tar", "--json"])
        .await
        .json();
    assert_eq!(
        (&restored["blobs"], &restored["missing_blobs"]),
        (&json!(1), &json!(0))
    );
    belay.restart().await;
    assert_eq!(belay.get("/tasks/T1").await["title"], "Before");
    assert_eq!(belay.content(&file).await, b"the file's bytes");
    let task = belay.create_task("After", "coder").await;
    belay.wait_for_task_state(&task, "completed").await;
    assert_eq!(belay.output(&task).await, ["13"]);
    assert!(worker.exit_status().is_none());
}

#[tokio::test]
async fn a_restore_that_is_refused_says_why_and_changes_nothing() {
    let belay = Belay::start().await;
    belay
        .upload("notes.txt", None, "the file's bytes")
        .await
        .ok();
    belay.post("/tasks", json!({ "title": "A needle" })).await;
    belay.kill();
    run_on_data_folder(&belay, &["backup", "good.tar"])
        .await
        .ok();
    assert_contains(
        &run_on_data_folder(&belay, &["restore", "good.tar", "--check"])
            .await
            .ok(),
        "The backup is valid",
    );
    assert_contains(
        &run_on_data_folder(&belay, &["restore", "good.tar"])
            .await
            .failed(),
        "pass --force",
    );

    let good = std::fs::read(belay.scratch.path("good.tar")).unwrap();
    let replace_bytes = |old: &str, new: &str| {
        let at = good
            .windows(old.len())
            .position(|part| part == old.as_bytes())
            .unwrap();
        [&good[..at], new.as_bytes(), &good[at + new.len()..]].concat()
    };
    let cases = [
        (
            replace_bytes("A needle", "A noodle"),
            "belay.db does not match its checksum",
        ),
        (
            replace_bytes("the file's bytes", "other"),
            "does not match its checksum",
        ),
        (
            replace_bytes("\"format\": 1", "\"format\": 7"),
            "newer release",
        ),
        (good[..good.len() / 2].to_vec(), "damaged"),
        (
            b"a shopping list".to_vec(),
            "the file is not a Belay backup",
        ),
        (Vec::new(), "the file is not a Belay backup"),
    ];
    let state = || {
        (
            file_names(&belay.data_dir),
            std::fs::read(belay.data_dir.join("belay.db")).unwrap(),
        )
    };
    let before = state();
    for (bytes, expected_error) in cases {
        std::fs::write(belay.scratch.path("bad.tar"), bytes).unwrap();
        for flag in ["--check", "--force"] {
            assert_contains(
                &run_on_data_folder(&belay, &["restore", "bad.tar", flag])
                    .await
                    .failed(),
                expected_error,
            );
        }
        assert!(state() == before, "{expected_error}");
    }

    // After a restore was interrupted while swapping files, the server refuses to start.
    std::fs::write(belay.data_dir.join("restore.unfinished"), "").unwrap();
    assert_contains(
        &run_on_data_folder(&belay, &["server", "--listen", "127.0.0.1:0"])
            .await
            .failed(),
        "was interrupted",
    );
    run_on_data_folder(&belay, &["restore", "good.tar", "--force"])
        .await
        .ok();
    belay.restart().await;

    // A backup without keys contains none, and restoring it needs the original keys.
    run_on_data_folder(&belay, &["backup", "keyless.tar", "--without-keys"])
        .await
        .ok();
    for key in ["server/secret.key", "server/owner.token"] {
        assert!(!any_file_contains(
            &belay.scratch.path("keyless.tar"),
            belay.scratch.read(key).trim()
        ));
    }
    std::fs::write(belay.scratch.path("home/secret.key"), "ab".repeat(32)).unwrap();
    let elsewhere = |more: &[&str]| {
        run(belay.scratch.belay(
            &[
                &["restore", "keyless.tar", "--data-dir", "elsewhere"][..],
                more,
            ]
            .concat(),
        ))
    };
    assert_contains(&elsewhere(&[]).await.failed(), "pass --keys");
    assert_contains(
        &elsewhere(&["--keys", "home"]).await.failed(),
        "belongs to another server",
    );
    elsewhere(&["--keys", "server"]).await.ok();
    assert_eq!(
        belay.scratch.read("elsewhere/tls.key"),
        belay.scratch.read("server/tls.key")
    );

    // A corrupt blob is reported, and everything else is still saved.
    let blob_folder = file_names(&belay.data_dir.join("blobs"))
        .into_iter()
        .find(|name| name.len() == 2)
        .unwrap();
    let blob_folder = belay.data_dir.join("blobs").join(blob_folder);
    std::fs::write(blob_folder.join(&file_names(&blob_folder)[0]), "rot").unwrap();
    assert_contains(
        &run_on_data_folder(&belay, &["backup", "partial.tar"])
            .await
            .failed(),
        "lacks 1 blobs",
    );
    assert_eq!(
        run_on_data_folder(&belay, &["restore", "partial.tar", "--check", "--json"])
            .await
            .json()["missing_blobs"],
        1
    );
}

#[tokio::test]
async fn scheduled_backups_keep_the_newest_and_a_failure_reaches_the_owner() {
    let belay = Belay::start().await;
    let folder = belay.data_dir.join("backups");
    std::fs::write(
        belay.data_dir.join("server.toml"),
        "[backups]\nevery_hours = 24\nkeep = 2",
    )
    .unwrap();
    std::fs::write(&folder, "a file in the folder's place").unwrap();
    belay.restart().await;
    let item = belay.wait_for_inbox_item("failed_backup").await;
    assert_contains(&text(&item["summary"]), "cannot back up to");

    std::fs::remove_file(&folder).unwrap();
    std::fs::create_dir_all(folder.join(".belay-20200103T000000Z.tar.killed")).unwrap();
    for name in [
        "belay-20200101T000000Z.tar",
        "belay-20200102T000000Z.tar",
        "mine.tar",
    ] {
        std::fs::write(folder.join(name), "older").unwrap();
    }
    belay.restart().await;
    belay
        .wait_until("/attention", |page| page["items"] == json!([]))
        .await;
    let kept = file_names(&folder);
    let [older, newest, mine] = &kept[..] else {
        panic!("{kept:?}")
    };
    assert_eq!([older, mine], ["belay-20200102T000000Z.tar", "mine.tar"]);

    // A restart does not make the next backup due.
    belay.restart().await;
    run_on_data_folder(
        &belay,
        &["restore", "--check", folder.join(newest).to_str().unwrap()],
    )
    .await
    .ok();
    assert_eq!(file_names(&folder), kept);
}

#[tokio::test]
async fn an_older_database_is_saved_before_it_is_migrated() {
    const OLD_SCHEMA_VERSION: usize = 9;
    let belay = Belay::start().await;
    belay
        .post("/tasks", json!({ "title": "From the last release" }))
        .await;
    belay.kill();

    // The same rows, in the tables and columns that an older release had.
    let path = belay.scratch.path("old.db");
    let migrations = Path::new(env!("CARGO_MANIFEST_DIR")).join("migrations");
    let old = rusqlite::Connection::open(&path).unwrap();
    old.execute_batch("PRAGMA synchronous = OFF; PRAGMA foreign_keys = OFF")
        .unwrap();
    for name in &file_names(&migrations)[..OLD_SCHEMA_VERSION] {
        old.execute_batch(&std::fs::read_to_string(migrations.join(name)).unwrap())
            .unwrap();
    }
    old.execute(
        "ATTACH ? AS live",
        [belay.data_dir.join("belay.db").to_str()],
    )
    .unwrap();
    let copies = "SELECT format('INSERT OR IGNORE INTO main.%s (%s) SELECT %s FROM live.%s;', t, columns, columns, t)
        FROM (SELECT list.name AS t, group_concat(format('\"%w\"', field.name)) AS columns
              FROM pragma_table_list list, pragma_table_info(list.name, 'main') field
              WHERE list.schema = 'main' AND list.type = 'table' AND list.name NOT LIKE 'sqlite%'
              AND field.name IN (SELECT name FROM pragma_table_info(list.name, 'live')) GROUP BY list.name)";
    let copies: String = old
        .prepare(copies)
        .unwrap()
        .query_map([], |row| row.get::<_, String>(0))
        .unwrap()
        .flatten()
        .collect();
    old.execute_batch(&format!(
        "{copies} PRAGMA main.user_version = {OLD_SCHEMA_VERSION}; DETACH live"
    ))
    .unwrap();
    drop(old);
    assert!(!belay.data_dir.join("belay.db-wal").exists());
    std::fs::rename(path, belay.data_dir.join("belay.db")).unwrap();
    let version = || {
        belay
            .database()
            .query_row("PRAGMA user_version", [], |row| row.get::<_, u32>(0))
            .unwrap() as usize
    };

    std::fs::write(
        belay.data_dir.join("backups"),
        "a file in the folder's place",
    )
    .unwrap();
    assert_contains(
        &run_on_data_folder(&belay, &["server", "--listen", "127.0.0.1:0"])
            .await
            .failed(),
        "was not migrated",
    );
    assert_eq!(version(), OLD_SCHEMA_VERSION);

    std::fs::remove_file(belay.data_dir.join("backups")).unwrap();
    belay.restart().await;
    assert_eq!(
        belay.get("/tasks/T1").await["title"],
        "From the last release"
    );
    assert!(version() > OLD_SCHEMA_VERSION);

    belay.kill();
    let saved = belay.data_dir.join(format!(
        "backups/before-upgrade-from-schema-{OLD_SCHEMA_VERSION}.tar"
    ));
    run_on_data_folder(&belay, &["restore", "--force", saved.to_str().unwrap()])
        .await
        .ok();
    assert_eq!(version(), OLD_SCHEMA_VERSION);
}
