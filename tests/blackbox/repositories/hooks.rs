//! A trusted repository's hooks judge Belay's commits. Otherwise the revision says that they did not.

use super::*;

const INSTALL_HOOKS: &str = "git config core.hooksPath .githooks";

/// Writes a pre-commit hook that refuses the word TODO, and tidies `format-me` without staging it.
fn write_hook(folder: &str) -> String {
    format!(
        r#"mkdir -p {folder}; cat > {folder}/pre-commit <<'HOOK'
#!/bin/sh
touch ~/hook-ran
if git diff --cached | grep -q '^+TODO'; then echo 'No TODO, please'; exit 1; fi
if [ -e format-me ]; then echo tidy > format-me; fi
HOOK
chmod +x {folder}/pre-commit"#
    )
}

const REFUSED_CONTENT: Case = Case {
    name: "content that the hook refuses",
    work: "echo TODO later > a; git add .; git commit -qm Try || true",
    told: &["No TODO, please"],
    fix: "echo done > a",
    expect: "has a done; never_had 'TODO later'",
};

#[tokio::test]
async fn the_hooks_of_a_trusted_checkout_judge_what_the_agent_left() {
    let mut shop = ShopFixture::start().await;
    shop.sh(&shop.clone, &write_hook(".git/hooks"));
    shop.add_coder().await;
    shop.create_project_from_checkout(json!({ "trust_repository": true }))
        .await;
    shop.check_cases(&[REFUSED_CONTENT]).await;
    assert_eq!(
        shop.revisions("T1").await.pop().unwrap()["notes"],
        json!([])
    );

    // The check must see the commit, and not what the hook left beside it.
    let check = json!({ "check": "grep -q tidy format-me" });
    let steps = ["echo messy > format-me", "echo tidy > format-me"];
    let key = shop.complete_task(check, &steps).await;
    shop.assert_in_clone(&format!("belay/{key}"), "has format-me tidy");
}

#[tokio::test]
async fn hooks_that_the_setup_installs_run_only_if_the_repository_is_trusted() {
    let shop = ShopFixture::start().await;
    shop.push_to_trunk(&write_hook(".githooks"));
    shop.add_coder().await;
    shop.create_project(json!({ "setup": INSTALL_HOOKS })).await;
    let key = shop.complete_task(json!({}), &["echo TODO > a"]).await;
    let notes = shop.revisions(&key).await[0]["notes"].to_string();
    assert_contains(&notes, "without running the repository's hooks");
    assert_contains(&shop.cli(&["task", "revisions", &key]).await.ok(), "hooks");
    assert!(!shop.scratch.path("home/hook-ran").exists());

    shop.patch("/projects/shop", json!({ "trust_repository": true }))
        .await;
    shop.check_cases(&[REFUSED_CONTENT]).await;
}
