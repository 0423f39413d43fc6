//! Limits on the settings of a project's repository.

use super::*;

#[tokio::test]
async fn each_repository_setting_holds_its_limit_on_both_sides() {
    let belay = Belay::start_capped().await;
    let repo = belay.scratch.path("shop.git");
    belay
        .post("/projects", json!({ "name": "shop", "repo": repo }))
        .await;
    let edit = async |settings: Value| belay.call("PATCH", "/projects/shop", settings).await;

    for (field, limit, expected) in [
        ("branch_prefix", 100, "100 characters"),
        ("directory", 1000, "1000 characters"),
        ("teardown", 16 * KIB, "16 KiB"),
    ] {
        assert_limit(limit, expected, async |n| {
            edit(json!({ field: filler(n) })).await
        })
        .await;
    }
    let protect = async |patterns: Vec<String>| edit(json!({ "protected_paths": patterns })).await;
    assert_limit(200, "200", async |n| protect(numbered_names(n)).await).await;
    assert_limit(1000, "1000 characters", async |n| {
        protect(vec![filler(n)]).await
    })
    .await;
    assert_limit_error(edit(json!({ "max_file_mib": 0 })).await, "max_file_mib");
    edit(json!({ "max_file_mib": 1 })).await.ok();

    for field in ["base", "from_branch"] {
        assert_limit(250, "250 characters", async |n| {
            let task = json!({ "title": "x", "project": "shop", field: filler(n) });
            belay.call("POST", "/tasks", task).await
        })
        .await;
    }
    for (field, value) in [
        ("branch_prefix", "-x"),
        ("branch_prefix", "a..b/"),
        ("directory", "../other"),
        ("directory", "/apps"),
        ("directory", ".git/hooks"),
    ] {
        assert_eq!(edit(json!({ field: value })).await.status, 400, "{value}");
    }
}
