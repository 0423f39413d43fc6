//! A command runs with no approval, so only those who could run code there anyway may set one.

use super::*;

#[tokio::test]
async fn what_could_become_a_git_option_or_leak_a_password_is_refused() {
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
            .call("POST", "/projects", with(json!({ "name": "shop" }), case))
            .await
            .refused("invalid_input");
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
async fn an_agent_neither_loosens_a_check_nor_gains_a_shell_by_one() {
    let shop = Shop::open().await;
    shop.hire("coder", "gate working $BELAY_TOKEN").await;
    shop.project(json!({ "check": "sh test.sh", "reviewer": "owner" }))
        .await;
    shop.order(json!({})).await;
    let agent = shop.with_token(&shop.gate("working").reached().await);
    let create = async |fields: Value| {
        agent
            .call("POST", "/tasks", with(json!({ "title": "More" }), fields))
            .await
    };

    agent
        .call("PATCH", "/tasks/T1", json!({ "check": "true" }))
        .await
        .refused("forbidden");
    agent
        .call("PATCH", "/projects/shop", json!({ "check": "true" }))
        .await
        .refused("wrong_caller");
    agent
        .call("POST", "/tasks/T1/merge", json!({}))
        .await
        .refused("wrong_caller");
    assert_has(
        &create(json!({ "project": "default", "check": "id" }))
            .await
            .refused("forbidden"),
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
        .refused("forbidden");
    create(json!({ "reviewer": "coder" }))
        .await
        .refused("forbidden");
    assert_eq!(create(json!({})).await.ok()["check"], "sh test.sh");
}

#[tokio::test]
async fn a_machines_owner_can_refuse_project_commands() {
    let shop = Shop::open().await;
    shop.worker("strict")
        .set("project_commands", false)
        .script("coder", FIX)
        .start()
        .await;
    shop.agent("coder", "strict", "coder").await;
    shop.project(json!({ "check": "echo ran" })).await;
    let key = shop.order(json!({})).await;
    assert_has(&shop.blocked(&key).await, "project_commands = false");
    assert!(shop.output(&key).await.is_empty());
}

#[tokio::test]
async fn nothing_that_an_agent_writes_in_its_folder_is_run_by_belays_git() {
    let shop = Shop::open().await;
    let script = r#"git init -q --bare build/fake; git --git-dir build/fake config core.bare false
        git --git-dir build/fake config filter.mark.clean "touch $SCRATCH/ran"; echo '* filter=mark' > .gitattributes
        echo "gitdir: $PWD/build/fake" > .git"#;
    shop.hire("coder", script).await;
    shop.project(json!({})).await;
    shop.completed().await;
    assert_eq!(
        shop.git("diff --name-only trunk belay/T1"),
        ".gitattributes"
    );
    assert!(!shop.scratch.path("ran").exists());
}
