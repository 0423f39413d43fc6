//! In a project with warm folders, merge checks share a set-up and nothing else.

use super::*;

/// It installs one file for each migration, and rewrites a tracked file, as `npm install` may.
const SETUP: &str = r#"
    case "$PWD" in *merging-*) echo ran >> "$SCRATCH/set-ups" ;; esac
    mkdir -p build/packages generated
    cp migrations/* build/packages
    echo intact > build/library; echo made > generated/file; ln -sf library build/link
    echo pinned >> versions.txt
"#;

/// It fails on anything that an earlier check has left, and then leaves as much as it can.
const CHECK: &str = r#"
    set -ex
    [ "$(ls migrations)" = "$(ls build/packages)" ]
    case "$PWD" in *merging-*) ;; *) exit 0 ;; esac
    [ "$(cat build/link generated/file versions.txt | xargs)" = 'intact made listed pinned' ]
    [ ! -e build/cache ]; [ ! -e .env ]; [ -z "$(git tag)" ]
    git update-index --no-assume-unchanged notes.txt; git diff --quiet notes.txt
    [ -z "$(find build -type f -links +1)" ]
    echo broken >> build/library; rm generated/file; ln -sf nowhere build/link
    mkdir build/cache; touch build/cache/result .env; git tag left
    git update-index --assume-unchanged notes.txt; echo hidden > notes.txt
"#;

#[tokio::test]
async fn merge_checks_share_a_set_up_until_its_inputs_change_and_see_no_leftovers() {
    let shop = ShopFixture::start().await;
    shop.push_to_trunk("mkdir migrations; touch migrations/1; echo listed > versions.txt");
    shop.add_coder().await;
    let (setup, check) = (
        shop.script_command("setup", SETUP),
        shop.script_command("check", CHECK),
    );
    shop.create_project(json!({ "warm": 1, "setup": setup, "check": check }))
        .await;

    for (work, set_ups) in [
        ("touch a", 1),
        ("echo second > notes.txt", 1),
        ("touch b", 1),
        ("touch migrations/2", 2),
    ] {
        let key = shop.complete_task(json!({}), &[work]).await;
        shop.land(&key).await;
        assert_eq!(shop.count_lines("set-ups"), set_ups, "after `{work}`");
    }

    // The earlier set-up's file for this migration must not stay.
    let key = shop.complete_task(json!({}), &["touch c"]).await;
    shop.push_to_trunk("git rm -q migrations/1");
    shop.land(&key).await;
    let reason = "The set-up runs again, because its input migrations/1 has changed.";
    assert_contains(&shop.activity_text(&key).await, reason);
}

#[tokio::test]
async fn a_set_up_that_reads_sources_or_the_tasks_key_is_never_stale() {
    let shop = ShopFixture::start().await;
    shop.push_to_trunk(
        "echo 'mkdir -p build; cp total.sh build; echo $BELAY_TASK > build/task' > make.sh",
    );
    shop.add_coder().await;
    let check = r#"[ "$(sh build/total.sh 2 3) $(cat build/task)" = "5 $BELAY_TASK" ]"#;
    shop.create_project(json!({ "warm": 1, "setup": "sh make.sh", "check": check }))
        .await;
    shop.wait_for_warm_folders("shop", 1).await;

    let key = shop.complete_task(json!({}), &[FIX_THE_BUG]).await;
    let activity = shop.activity_text(&key).await;
    assert_contains(&activity, "because it uses BELAY_TASK");
    assert_contains(&activity, "because its input total.sh has changed");
    shop.land(&key).await;
}

#[tokio::test]
async fn a_set_up_runs_again_when_a_path_that_it_only_looks_for_comes_or_goes() {
    let shop = ShopFixture::start().await;
    shop.push_to_trunk("mkdir -p plugins/a plugins/b lib; touch plugins/a/x plugins/b/x lib/x");
    shop.add_coder().await;
    let survey = "(ls plugins; echo plugins/*/plugin.json; if [ -d lib ]; then echo lib; fi)";
    let setup = format!("{survey} > found");
    let check = format!("{survey} | cmp - found");
    shop.create_project(json!({ "warm": 1, "setup": setup, "check": check }))
        .await;

    for (work, input) in [
        ("touch plugins/a/plugin.json", "plugins/a/plugin.json"),
        ("rm -r plugins/b", "plugins/b"),
        ("rm -r lib", "lib"),
    ] {
        let key = shop.complete_task(json!({}), &[work]).await;
        shop.land(&key).await;
        let reason = format!("because its input {input} has changed");
        assert_contains(&shop.activity_text(&key).await, &reason);
    }
}
