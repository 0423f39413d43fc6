//! Folders that are set up in advance: taking one, keeping them current, and removing them.

use super::*;

const STILL_CURRENT: &str = "none of its inputs has changed";

/// Builds a tool with its own absolute path in it, from a file that the command does not name.
const SETUP: &str = r#"
    echo "$PWD" >> "$SCRATCH/set-ups"
    mkdir -p build
    echo "cat '$PWD/build/$(cat schema.txt)'" > build/tool
    cat schema.txt > "build/$(cat schema.txt)"
"#;

impl ShopFixture {
    pub(super) fn count_lines(&self, file: &str) -> usize {
        self.scratch.read(file).lines().count()
    }

    fn teardown_command(&self) -> String {
        self.script_command("teardown", r#"echo "$PWD" >> "$SCRATCH/teardowns""#)
    }
}

fn warm_folders(worker: &Worker) -> Vec<PathBuf> {
    let mut folders = work_folders(worker);
    folders.retain(|folder| folder.to_string_lossy().contains("/work/warm-"));
    folders
}

#[tokio::test]
async fn a_task_takes_a_warm_folder_and_sets_it_up_again_only_if_an_input_has_changed() {
    let shop = ShopFixture::start().await;
    shop.push_to_trunk("echo one > schema.txt");
    let worker = shop.add_coder_on(shop.coder_worker().set("slots", 1)).await;
    let setup = shop.script_command("setup", SETUP);
    let teardown = shop.teardown_command();
    shop.create_project(json!({ "warm": 2, "setup": setup, "teardown": teardown }))
        .await;
    shop.wait_for_warm_folders("shop", 2).await;
    let prepared = warm_folders(&worker);

    shop.push_to_trunk("echo second > notes.txt; touch new.txt");
    let work =
        r#"sh build/tool > a; cat notes.txt >> a; echo "$PWD" > "$SCRATCH/ran-in"; gate busy"#;
    let first = shop
        .start_task(json!({}), &[work, "sh build/tool > b"])
        .await;
    shop.gate("busy").reached().await;
    let ran_in = PathBuf::from(shop.scratch.read("ran-in").trim());
    assert!(prepared.contains(&ran_in), "{ran_in:?} was not warm");
    // The task holds the only slot.
    shop.wait_for_warm_folders("shop", 2).await;
    shop.gate("busy").open();
    shop.completed(&first).await;
    worker.restart().await;
    shop.redo(&first).await;
    shop.assert_in_clone(
        "belay/T1",
        r"has a $'one\nsecond'; has b one; changed 'a b'",
    );
    let activity = shop.activity_text(&first).await;
    assert_contains(&activity, "in a warm folder");
    assert_contains(&activity, STILL_CURRENT);
    assert_not_contains(&activity, "Running the set-up");
    assert_eq!(shop.count_lines("set-ups"), 3);

    shop.push_to_trunk("echo two > schema.txt");
    let second = shop
        .complete_task(json!({}), &["sh build/tool > a; ls build > b"])
        .await;
    shop.assert_in_clone("belay/T2", r"has a two; has b $'tool\ntwo'");
    assert_contains(
        &shop.activity_text(&second).await,
        "The set-up runs again, because its input schema.txt has changed.",
    );

    // The folder that is left from before that push is replaced.
    shop.wait_for_warm_folders("shop", 2).await;
    shop.post("/projects/shop/test", json!({})).await;
    eventually("the outdated folder's teardown", || {
        shop.count_lines("teardowns") == 1
    })
    .await;
    shop.wait_for_warm_folders("shop", 2).await;
    let shown = shop.cli(&["project", "show", "shop"]).await.ok();
    assert_contains(&shown, "coder-worker has 2 of 2 ready");

    for key in [&first, &second] {
        shop.task_action(key, "cancel").await;
    }
    shop.post("/projects/shop/clean", json!({})).await;
    shop.cli(&["project", "edit", "shop", "--warm", "0"])
        .await
        .ok();
    eventually("every folder to go", || work_folders(&worker).is_empty()).await;
    assert_eq!(shop.count_lines("teardowns"), 5);
    shop.wait_until("/projects/shop", |project| {
        project["warm_folders"].is_null()
    })
    .await;
}

#[tokio::test]
async fn a_warm_folder_follows_the_tasks_branches_submodules_lfs_and_copied_files() {
    let shop = ShopFixture::start().await;
    shop.scratch.bash(
        "git config --global protocol.file.allow always
         git init -q -b main lib; cd lib; echo 1 > version; git add .; git commit -qm Start
         echo OLD > ../shop/.env",
    );
    shop.push_to_trunk(
        "git lfs install; git lfs track '*.bin'; echo old > model.bin
         git submodule -q add ../lib lib; mkdir app; touch app/main",
    );
    let copy = json!({ shop.origin.to_str().unwrap(): { "from": shop.clone, "copy": [".env"] } });
    shop.add_coder_on(shop.coder_worker().set("repositories", copy))
        .await;
    let setup = "cat ../lib/version ../.env > generated";
    shop.create_project(json!({ "warm": 3, "setup": setup, "directory": "app" }))
        .await;
    shop.wait_for_warm_folders("shop", 3).await;
    shop.scratch.bash(
        "cd shop; git switch -qc release; echo new > model.bin; git commit -qam Model; git push -q origin release
         git switch -qc pat trunk; echo 2 > ../lib/version; git -C ../lib commit -qam Two
         git -C lib pull -q; git commit -qam Lib; git push -q origin pat",
    );

    let work = "cat generated ../model.bin > seen; git rev-parse --abbrev-ref origin/HEAD > base";
    let on_release = shop
        .complete_task(json!({ "base": "release" }), &[work])
        .await;
    shop.assert_in_clone(
        "belay/T1",
        r"has app/seen $'1\nOLD\nnew'; has app/base origin/release; not test -e app/generated",
    );
    assert_contains(&shop.activity_text(&on_release).await, STILL_CURRENT);

    let continued = shop
        .complete_task(json!({ "from_branch": "pat" }), &[work])
        .await;
    shop.assert_in_clone(
        "pat",
        r"has app/seen $'2\nOLD\nold'; has app/base origin/trunk",
    );
    assert_contains(
        &shop.activity_text(&continued).await,
        "its input lib has changed",
    );

    shop.scratch.bash("echo NEWER > shop/.env");
    let last = shop.complete_task(json!({}), &[work]).await;
    shop.assert_in_clone("belay/T3", r"has app/seen $'1\nNEWER\nold'");
    assert_contains(&shop.activity_text(&last).await, "in a warm folder");
}

#[tokio::test]
async fn warming_survives_a_crash_shows_a_failure_and_stops_for_a_full_disk() {
    let shop = ShopFixture::start().await;
    let worker = shop.add_coder_on(shop.coder_worker().set("slots", 1)).await;
    let setup = shop.script_command("setup", "mkdir build || exit 9; gate setup");
    shop.create_project(json!({ "warm": 1, "setup": setup }))
        .await;
    shop.gate("setup").reached().await;
    crash(&worker).await;
    shop.gate("setup").reached().await;
    worker.restart().await;
    let elsewhere = shop
        .complete_task(json!({ "project": null }), &["true"])
        .await;
    assert_not_contains(&shop.activity_text(&elsewhere).await, "warm");
    shop.gate("setup").open();
    assert!(shop.wait_for_warm_folders("shop", 1).await["problem"].is_null());

    let failing = shop.script_command(
        "failing",
        r#"[ -e "$SCRATCH/fixed" ] || { echo no registry; exit 3; }"#,
    );
    shop.patch("/projects/shop", json!({ "setup": failing }))
        .await;
    let wait_for = async |is_met: fn(&Value) -> bool| {
        let project = shop
            .wait_until("/projects/shop", |project| {
                is_met(&project["warm_folders"][0])
            })
            .await;
        project["warm_folders"][0].clone()
    };
    let failed = wait_for(|folders| folders["problem"].is_string()).await;
    assert_contains(&text(&failed["problem"]), "exited with code 3");
    assert_contains(&text(&failed["problem"]), "no registry");
    assert!(failed["retry_at"].is_string());
    eventually("both folders to go", || work_folders(&worker).len() == 1).await;
    shop.scratch.bash("touch fixed");
    shop.post("/projects/shop/test", json!({})).await;
    wait_for(|folders| folders["ready"] == 1 && folders["problem"].is_null()).await;

    let config = worker.data_dir.join("worker.toml");
    let settings = std::fs::read_to_string(&config).unwrap();
    std::fs::write(&config, format!("min_free_mib = 4000000000\n{settings}")).unwrap();
    let removed = wait_for(|folders| folders["ready"] == 0).await;
    assert_contains(&text(&removed["problem"]), "nearly full");
    shop.post("/projects/shop/test", json!({})).await;
    let waiting = wait_for(|folders| folders["waiting"].is_string()).await;
    assert_contains(&text(&waiting["waiting"]), "nearly full");
    eventually("the space to be freed", || warm_folders(&worker).is_empty()).await;
    std::fs::write(&config, settings).unwrap();
    shop.wait_for_warm_folders("shop", 1).await;

    let too_many = shop
        .call("PATCH", "/projects/shop", json!({ "warm": 33 }))
        .await;
    assert_contains(&too_many.expect_error("invalid_input"), "from 0 to 32");
    shop.patch("/projects/shop", json!({ "repo": "", "setup": "" }))
        .await;
    eventually("the folder to go", || warm_folders(&worker).is_empty()).await;
}

#[tokio::test]
async fn commands_run_in_advance_only_on_workers_that_their_author_may_use() {
    let shop = ShopFixture::start().await;
    let worker = shop.add_coder().await;
    shop.patch("/workers/coder-worker", json!({ "shared": false }))
        .await;
    let sam = shop.add_member("sam").await;
    shop.create_project(json!({ "warm": 1, "setup": "true", "members": ["sam"] }))
        .await;
    shop.wait_for_warm_folders("shop", 1).await;

    let command = shop.script_command("sams", r#"echo ran >> "$SCRATCH/sams""#);
    let changes = json!({ "setup": command, "teardown": command, "warm": 1 });
    sam.patch("/projects/shop", changes).await;
    let folders = shop.wait_for_warm_folders("shop", 0).await;
    assert_contains(&text(&folders["waiting"]), "may not place agents");
    eventually("the folder to go", || work_folders(&worker).is_empty()).await;
    assert_eq!(shop.count_lines("sams"), 0);

    shop.patch("/projects/shop", json!({ "warm": 1 })).await;
    shop.wait_for_warm_folders("shop", 1).await;
    assert_eq!(shop.count_lines("sams"), 1);
}

#[tokio::test]
async fn what_someone_does_to_a_waiting_folder_does_not_become_a_tasks_work() {
    let shop = ShopFixture::start().await;
    let worker = shop.add_coder().await;
    shop.create_project(json!({ "warm": 1, "setup": "mkdir build; touch build/tool" }))
        .await;
    for damage in ["echo stray >> notes.txt", r#"rm -rf "$PWD""#] {
        shop.wait_for_warm_folders("shop", 1).await;
        let links: Vec<_> = work_folders(&worker)
            .iter()
            .flat_map(std::fs::read_link)
            .collect();
        let mut folders = warm_folders(&worker);
        folders.retain(|folder| !links.iter().any(|link| folder.ends_with(link)));
        shop.sh(&folders[0], damage);
        let key = shop
            .complete_task(json!({}), &["test -e build/tool; touch a"])
            .await;
        shop.assert_in_clone(&format!("belay/{key}"), "changed a");
    }
}
