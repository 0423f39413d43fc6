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
    let shop = ShopFixture::with_project(json!({ "check": "true" })).await;
    let mark = shop.scratch.script("mark", "touch $SCRATCH/ran; cat");
    let prepare = format!("mark={}; echo mine > notes.txt", mark.display());
    let settings =
        "for name in filter.mark.clean filter.mark.smudge diff.mark.textconv core.fsmonitor \
        diff.external gpg.program; do git config --file $config $name $mark; done
        git config --file $config commit.gpgSign true";
    let local_rules = "echo '* filter=mark diff=mark' > .git/info/attributes";
    let scripts = [
        ("its configuration", format!("config=.git/config; {settings}; {local_rules}")),
        ("an included file", format!("config=.git/belay.config; {settings}; {local_rules}")),
        (
            "hooks",
            "mkdir -p .git/hooks; for name in pre-commit post-checkout post-index-change reference-transaction; do
                cp $mark .git/hooks/$name; done".to_owned(),
        ),
        (
            "another git directory",
            format!("git init -q --bare build/fake; config=build/fake/config; {settings}
                rm -rf .git; echo \"gitdir: $PWD/build/fake\" > .git"),
        ),
    ];
    for (name, script) in scripts {
        let key = shop
            .complete_task(json!({}), &[&format!("{prepare}; {script}")])
            .await;
        shop.assert_in_clone(&format!("belay/{key}"), "has notes.txt mine");
        assert!(!shop.scratch.path("ran").exists(), "{name}");
    }

    // A filter that only the agent has defined is one that the worker lacks.
    shop.check_cases(&[Case {
        name: "a filter in .gitattributes",
        work: &format!(
            "{prepare}; config=.git/config; {settings}; echo '* filter=mark' > .gitattributes"
        ),
        told: &["`mark`"],
        fix: "rm .gitattributes",
        expect: "changed notes.txt",
    }])
    .await;
    assert!(!shop.scratch.path("ran").exists());
}
