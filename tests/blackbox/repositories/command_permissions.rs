//! A project's commands run without approval, so only those who could run code on the worker anyway
//! may set one.

use super::*;

#[tokio::test]
async fn values_that_could_become_a_git_option_or_leak_a_password_are_refused() {
    let belay = Belay::start().await;
    let repos = [
        "--upload-pack=touch x",
        "ext::sh -c id",
        "ssh://-oProxyCommand=id/x",
        "-o:x",
        "shop",
        "https://pat:secret@host/x",
    ];
    let mut cases: Vec<_> = repos.map(|repo| json!({ "repo": repo })).into();
    cases.extend(
        ["--force", "a..b", "a b", "main:other", "x.lock"]
            .map(|base| json!({ "repo": "/shop", "base": base })),
    );
    cases.extend([
        json!({ "auto_merge": true }),
        json!({ "check": "a\0b" }),
        json!({ "timeout_seconds": 0 }),
    ]);
    for case in cases {
        belay
            .call(
                "POST",
                "/projects",
                merge_json(json!({ "name": "shop" }), case),
            )
            .await
            .expect_error("invalid_input");
    }
    for (index, repo) in [
        "git@host:team/shop.git",
        "ssh://git@host:22/shop",
        "file:///shop",
    ]
    .iter()
    .enumerate()
    {
        assert_eq!(
            belay
                .post(
                    "/projects",
                    json!({ "name": format!("p{index}"), "repo": repo })
                )
                .await["repo"],
            *repo
        );
    }
}

#[tokio::test]
async fn an_agent_can_neither_weaken_a_check_nor_use_one_to_gain_a_shell() {
    let shop = ShopFixture::start().await;
    shop.add_agent("coder", "gate working $BELAY_TOKEN").await;
    shop.create_project(json!({ "check": "sh test.sh", "reviewer": "owner" }))
        .await;
    shop.create_coder_task(json!({})).await;
    let agent = shop.with_token(&shop.gate("working").reached().await);
    let create = async |fields: Value| {
        agent
            .call(
                "POST",
                "/tasks",
                merge_json(json!({ "title": "More" }), fields),
            )
            .await
    };

    agent
        .call("PATCH", "/tasks/T1", json!({ "check": "true" }))
        .await
        .expect_error("forbidden");
    agent
        .call("PATCH", "/projects/shop", json!({ "check": "true" }))
        .await
        .expect_error("wrong_caller");
    agent
        .call("POST", "/tasks/T1/merge", json!({}))
        .await
        .expect_error("wrong_caller");
    assert_contains(
        &create(json!({ "project": "default", "check": "id" }))
            .await
            .expect_error("forbidden"),
        "permission `all`",
    );

    shop.patch("/agents/coder", json!({ "permission": "all" }))
        .await;
    assert_eq!(
        create(json!({ "project": "default", "check": "id" }))
            .await
            .ok()["check"],
        "id"
    );
    create(json!({ "check": "true" }))
        .await
        .expect_error("forbidden");
    create(json!({ "reviewer": "coder" }))
        .await
        .expect_error("forbidden");
    assert_eq!(create(json!({})).await.ok()["check"], "sh test.sh");
}

#[tokio::test]
async fn a_machines_owner_can_refuse_project_commands() {
    let shop = ShopFixture::start().await;
    shop.worker("strict")
        .set("project_commands", false)
        .script("coder", FIX_THE_BUG)
        .start()
        .await;
    shop.create_agent("coder", "strict", "coder").await;
    shop.create_project(json!({ "check": "echo ran" })).await;
    let key = shop.create_coder_task(json!({})).await;
    assert_contains(
        &shop.wait_for_block_reason(&key).await,
        "project_commands = false",
    );
    assert!(shop.output(&key).await.is_empty());
}

#[tokio::test]
async fn nothing_that_an_agent_writes_in_its_folder_is_run_by_belays_git() {
    let shop = ShopFixture::start().await;
    let script = r#"git init -q --bare build/fake; git --git-dir build/fake config core.bare false
        git --git-dir build/fake config filter.mark.clean "touch $SCRATCH/ran"; echo '* filter=mark' > .gitattributes
        echo "gitdir: $PWD/build/fake" > .git"#;
    shop.add_agent("coder", script).await;
    shop.create_project(json!({})).await;
    shop.complete_new_task().await;
    assert_eq!(
        shop.git("diff --name-only trunk belay/T1"),
        ".gitattributes"
    );
    assert!(!shop.scratch.path("ran").exists());
}
