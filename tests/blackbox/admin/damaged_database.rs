//! A database that is lost, emptied or corrupt.

use std::os::unix::fs::FileExt;

use super::{assert_diagnosis, finding, run_on_data_folder};
use crate::support::*;

async fn doctor(belay: &Belay) -> Finished {
    run_on_data_folder(belay, &["doctor", "--json"]).await
}

/// Stops the server, and leaves the whole database in `belay.db`.
fn stop_and_checkpoint(belay: &Belay) {
    belay.kill();
    let checkpoint = "PRAGMA wal_checkpoint(TRUNCATE)";
    belay.database().execute_batch(checkpoint).unwrap();
}

/// Overwrites the first page of a table or an index, as a failing disk might.
fn corrupt(belay: &Belay, name: &str) {
    let sql =
        "SELECT (rootpage - 1) * page_size FROM sqlite_schema, pragma_page_size WHERE name = ?";
    let offset: u32 = belay
        .database()
        .query_one(sql, [name], |row| row.get(0))
        .unwrap();
    let path = belay.data_dir.join("belay.db");
    let file = std::fs::File::options().write(true).open(path).unwrap();
    file.write_all_at(&[0xAB; 512], offset.into()).unwrap();
}

#[tokio::test]
async fn the_restore_command_quotes_a_folder_whose_name_has_a_space() {
    let scratch = Scratch::new();
    scratch.bash("mkdir -m 700 'my data'; touch 'my data/server.initialized'");
    let folder = scratch.path("my data").display().to_string();
    let server = scratch.belay(&["server", "--listen", "127.0.0.1:0", "--data-dir", &folder]);
    let refusal = run(server).await.failed();
    assert_contains(&refusal, &format!("--data-dir '{folder}'`"));
}

#[tokio::test]
async fn a_lost_database_is_no_first_start_and_runs_survive_until_it_is_restored() {
    let belay = Belay::start().await;
    let _worker = belay
        .scripted_agent("coder", "gate working; echo Done")
        .await;
    let task = belay.create_task("Long work", "coder").await;
    let program = belay.gate("working").reached_pid().await;
    run_on_data_folder(&belay, &["backup", "good.tar"])
        .await
        .ok();
    stop_and_checkpoint(&belay);
    belay.scratch.bash("cp server/belay.db good.db");

    let assert_refused = async |cause: &str| {
        let refusal = run_on_data_folder(&belay, &["server", "--listen", "127.0.0.1:0"]);
        let refusal = refusal.await.failed();
        assert_contains(&refusal, cause);
        assert_contains(&refusal, "belay restore --force");
        assert_diagnosis(
            &doctor(&belay).await,
            "database",
            cause,
            "belay restore --force",
        );
        belay
            .scratch
            .bash("rm -f server/belay.db*; cp good.db server/belay.db");
    };
    for (damage, cause) in [
        ("rm belay.db", "is missing"),
        (": > belay.db", "is empty"),
        ("head -c 20000 ../good.db > belay.db", "is damaged"),
        ("seq 10000 > belay.db", "is damaged"),
        // A data folder of release 1 has no marker.
        ("rm server.initialized; : > belay.db", "is empty"),
    ] {
        belay.scratch.bash(&format!("cd server; {damage}"));
        assert_refused(cause).await;
    }
    corrupt(&belay, "workers");
    assert_refused("is damaged").await;
    belay.scratch.bash(": > server/belay.db");
    belay
        .database()
        .execute_batch("PRAGMA journal_mode = WAL")
        .unwrap();
    assert_refused("holds no data").await;

    assert!(is_alive(program));
    run_on_data_folder(&belay, &["restore", "--force", "good.tar"])
        .await
        .ok();
    belay.restart().await;
    belay.gate("working").open();
    assert_eq!(
        belay.wait_for_task_state(&task, "completed").await["attempts"],
        1
    );
    assert_eq!(finding(&doctor(&belay).await, "database")["verdict"], "ok");
}

async fn wait_until_unhealthy(belay: &Belay) -> Value {
    let polling = async {
        loop {
            let health = http().get(format!("{}/healthz", belay.url));
            if let Ok(reply) = Reply::try_send(health).await
                && reply.status == 503
            {
                return reply.body;
            }
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        }
    };
    with_timeout("the server to be unhealthy", polling).await
}

#[tokio::test]
async fn corruption_shows_in_the_health_check_the_doctor_and_the_inbox_until_a_restore() {
    let belay = Belay::start().await;
    run_on_data_folder(&belay, &["backup", "good.tar"])
        .await
        .ok();
    stop_and_checkpoint(&belay);
    corrupt(&belay, "triggers");
    belay.server.spawn();

    assert_eq!(wait_until_unhealthy(&belay).await["status"], "damaged");
    let item = belay.wait_for_inbox_item("damaged_database").await;
    assert_contains(&text(&item["summary"]), "belay restore --force");
    assert_diagnosis(
        &doctor(&belay).await,
        "database",
        "is damaged",
        "belay restore --force",
    );
    let backup = run_on_data_folder(&belay, &["backup", "bad.tar"]).await;
    assert_contains(&backup.failed(), "damaged");

    belay.kill();
    run_on_data_folder(&belay, &["restore", "--force", "good.tar"])
        .await
        .ok();
    belay.restart().await;
    assert!(belay.inbox_items("damaged_database").await.is_empty());
}

#[tokio::test]
async fn a_database_that_is_deleted_under_a_running_server_makes_it_unhealthy() {
    let belay = Belay::start().await;
    std::fs::remove_file(belay.data_dir.join("belay.db")).unwrap();
    assert_eq!(wait_until_unhealthy(&belay).await["status"], "damaged");
}
