//! A change to a protected path lands only when a person merges it.

use super::*;

/// A project in which `critic` accepts everything, and accepted work is merged at once.
async fn shop_with_lax_reviewer() -> ShopFixture {
    let shop = ShopFixture::start().await;
    shop.push_to_trunk("mkdir ci; echo lint > ci/lint");
    shop.add_coder().await;
    shop.add_agent("critic", "belay api merge_task || true")
        .await;
    let settings = json!({ "reviewer": "critic", "auto_merge": true, "protected_paths": ["./test.sh", "ci/", "!*.md"] });
    shop.create_project(settings).await;
    shop
}

#[tokio::test]
async fn an_agent_cannot_wave_through_a_change_to_a_protected_path() {
    let shop = shop_with_lax_reviewer().await;
    let trunk = shop.git("rev-parse trunk");
    let cases = [
        ("echo true > test.sh", json!(["test.sh"])),
        ("git mv test.sh old.sh", json!(["test.sh"])),
        ("chmod +x test.sh", json!(["test.sh"])),
        ("mv ci other; ln -s other ci", json!(["ci/lint"])),
        (
            "echo true > ci/new; echo '!ci/' > .gitignore",
            json!(["ci/new"]),
        ),
    ];
    for (work, files) in cases {
        let key = shop.start_task(json!({}), &[work]).await;
        let task = shop.wait_for_task_state(&key, "verified").await;
        assert_eq!(
            json!([task["landing"], task["protected_files"]]),
            json!(["unmerged", files]),
            "{work}"
        );
        assert_contains(&shop.prompt("critic", &key, 1), "only a person can merge");
        shop.wait_for_item("/attention", |item| item["task"] == key)
            .await;
    }
    // Turning the setting off and on again releases nothing.
    for auto_merge in [false, true] {
        shop.patch("/projects/shop", json!({ "auto_merge": auto_merge }))
            .await;
    }
    let harmless = shop
        .start_task(json!({}), &["mkdir docs; touch docs/test.sh"])
        .await;
    shop.wait_for_merge_state(&harmless, "merged").await;
    assert_eq!(
        shop.git(&format!("diff --name-only {trunk} trunk")),
        "docs/test.sh"
    );

    shop.land("T1").await;
    shop.assert_in_clone("trunk", "has test.sh true");
}

#[tokio::test]
async fn a_protected_change_does_not_land_through_another_task() {
    let shop = shop_with_lax_reviewer().await;
    let gutted = shop.start_task(json!({}), &["echo true > test.sh"]).await;
    shop.wait_for_task_state(&gutted, "verified").await;
    let cases = [
        (json!({}), "git merge -q origin/belay/T1; touch a"),
        (json!({ "from_branch": "belay/T1" }), "touch a"),
    ];
    for (fields, work) in cases {
        let key = shop.start_task(fields, &[work]).await;
        let task = shop.wait_for_task_state(&key, "verified").await;
        assert_eq!(
            json!([task["landing"], task["protected_files"]]),
            json!(["unmerged", ["test.sh"]]),
            "{work}"
        );
    }
}

#[tokio::test]
async fn the_checks_own_scripts_and_ci_files_are_suggested() {
    let shop = ShopFixture::start().await;
    let project = shop
        .create_project(json!({ "check": "sh test.sh && npm test" }))
        .await;
    assert_eq!(project["protected_paths"], json!([]));
    for pattern in ["/test.sh", "/package.json", "/.github/workflows/"] {
        assert_contains(&project["suggested_protected_paths"].to_string(), pattern);
    }
}

#[tokio::test]
async fn a_protected_change_cannot_pose_as_part_of_the_base_branch() {
    let shop = shop_with_lax_reviewer().await;
    shop.git("branch draft trunk");
    let work =
        "echo true > test.sh; git commit -qam Gut; git update-ref refs/remotes/origin/trunk HEAD
        touch $BELAY_TASK";
    for fields in [json!({}), json!({ "from_branch": "draft" })] {
        let key = shop.start_task(fields, &[work]).await;
        let has_ended = |task: &Value| {
            task["landing"] == "merged"
                || (task["state"] == "verified" && task["landing"] == "unmerged")
        };
        let task = shop.wait_until(&format!("/tasks/{key}"), has_ended).await;
        shop.assert_in_clone("trunk", "grep -q expected test.sh");
        if task["protected_files"] == json!([]) {
            shop.assert_in_clone(&text(&task["branch"]), "grep -q expected test.sh");
        }
    }
}

#[tokio::test]
async fn a_revision_that_is_older_than_a_pattern_is_not_merged_automatically() {
    let shop = ShopFixture::with_project(json!({})).await;
    let key = shop
        .complete_task(json!({}), &["echo true > test.sh"])
        .await;
    shop.patch("/projects/shop", json!({ "protected_paths": ["test.sh"] }))
        .await;
    shop.patch("/projects/shop", json!({ "auto_merge": true }))
        .await;
    assert_eq!(
        shop.task_action(&key, "verify").await["landing"],
        "unmerged"
    );
    shop.wait_for_inbox_item("review").await;
}
