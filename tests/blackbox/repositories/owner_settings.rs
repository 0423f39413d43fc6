//! In a project made of a person's checkout, that checkout's settings apply as they do for them.

use super::*;

const ENCRYPT: &str =
    "git-crypt init; echo '*.key filter=git-crypt diff=git-crypt' > .gitattributes
    echo old-password > db.key; git add .; git commit -qm Encrypt";

const SIGN_WITH_SSH: &str = r#"ssh-keygen -q -t ed25519 -N '' -f ~/key
    echo "* $(cat ~/key.pub)" > ~/signers; git config --global gpg.ssh.allowedSignersFile ~/signers
    git config gpg.format ssh; git config user.signingKey ~/key; git config commit.gpgSign true"#;

/// A shop whose project is the person's checkout, after they ran `prepare` in it.
async fn shop_in_checkout(prepare: &str, settings: Value) -> ShopFixture {
    let mut shop = ShopFixture::start().await;
    shop.sh(&shop.clone, prepare);
    shop.add_coder().await;
    shop.create_project_from_checkout(settings).await;
    shop
}

async fn probe_warnings(shop: &ShopFixture) -> String {
    shop.post("/projects/shop/test", json!({})).await;
    let is_probed = |project: &Value| project["access"][0]["state"] != "testing";
    let project = shop.wait_until("/projects/shop", is_probed).await;
    assert_eq!(project["access"][0]["state"], "ok", "{project:#}");
    project["access"][0]["warnings"].to_string()
}

#[tokio::test]
async fn commits_have_the_checkouts_identity_and_signature() {
    let identity = r#"git config --global user.name Robin; git config --global user.email home@example.com
        git config --file ~/work.config user.email work@example.com
        git config --global "includeIf.gitdir:$PWD/.path" ~/work.config"#;
    let shop = shop_in_checkout(&format!("{identity}\n{SIGN_WITH_SSH}"), json!({})).await;
    assert_eq!(probe_warnings(&shop).await, "[]");
    for strategy in ["merge", "squash", "rebase"] {
        shop.patch("/projects/shop", json!({ "merge_strategy": strategy }))
            .await;
        let work = "touch $BELAY_TASK; git add .; git commit -qm Own; touch $BELAY_TASK-left";
        let key = shop.complete_task(json!({}), &[work]).await;
        shop.cli(&["task", "merge", &key, "--message", "Land", "--wait"])
            .await
            .ok();
    }
    assert_eq!(
        shop.git("log --format='%G? %ae %ce' mine..trunk | sort -u"),
        "G work@example.com work@example.com"
    );
}

#[tokio::test]
async fn the_checkouts_ignore_rules_apply_and_its_preferences_break_nothing() {
    let prepare = "echo '*.local' >> .git/info/exclude; echo .idea/ > ~/ignore; git config core.excludesFile ~/ignore
        for setting in color.ui=always diff.noprefix=true diff.external=false merge.ff=only merge.log=true \
            merge.autoStash=true status.showUntrackedFiles=no status.branch=true core.splitIndex=true \
            core.autocrlf=true core.safecrlf=warn commit.verbose=true commit.cleanup=strip grep.lineNumber=true \
            log.decorate=full format.pretty=oneline transfer.fsckObjects=true clean.requireForce=true; do
            git config ${setting%=*} ${setting#*=}
        done";
    let shop = shop_in_checkout(prepare, json!({ "check": "true" })).await;
    let first = shop
        .complete_task(
            json!({}),
            &["mkdir .idea; touch .idea/x a.local; echo a > a"],
        )
        .await;
    let second = shop.complete_task(json!({}), &["echo b > b"]).await;
    shop.assert_in_clone("belay/T1", "changed a");
    assert_contains(&shop.diff(&first).await, "\n+++ b/a\n");
    shop.land(&first).await;
    shop.land(&second).await;
    shop.assert_in_clone("trunk", "has a a; has b b; has notes.txt first");
}

#[tokio::test]
async fn files_under_git_crypt_are_readable_to_the_agent_and_never_published_in_the_clear() {
    let shop = shop_in_checkout(ENCRYPT, json!({ "check": "grep -q password db.key" })).await;
    assert_eq!(probe_warnings(&shop).await, "[]");
    let write = "grep -q old-password db.key; echo new-password | tee db.key > api.key";
    let expect = "changed 'api.key db.key'; never_had new-password";
    let add_again =
        "rm -f .git/info/attributes; git reset -q origin/trunk; git add --renormalize .";
    shop.check_cases(&[
        Case { name: "a leftover file", work: write, expect, ..Case::default() },
        Case {
            name: "committed without the filter",
            work: &format!("{write}; git -c filter.git-crypt.clean=cat add .; git commit -qm Keys"),
            told: &["`git-crypt`", "api.key"],
            fix: add_again,
            expect,
        },
        Case {
            name: "committed with the filter turned off in the folder",
            work: &format!("{write}; echo '*.key -filter' > .git/info/attributes; git add .; git commit -qm Keys"),
            told: &["`git-crypt`", "api.key"],
            fix: add_again,
            expect,
        },
    ])
    .await;
    assert_not_contains(&shop.diff("T1").await, "new-password");
    shop.land("T1").await;
    shop.assert_in_clone("trunk", "never_had new-password");
    assert_eq!(shop.git("cat-file --filters trunk:api.key"), "new-password");
}

#[tokio::test]
async fn saving_a_project_warns_of_settings_that_cannot_apply() {
    let prepare = format!(
        "echo '*.key filter=vault' > .gitattributes; git add .; git commit -qm Vault
         git config filter.vault.clean 'no-such-program clean'; {SIGN_WITH_SSH}; rm ~/key"
    );
    let shop = shop_in_checkout(&prepare, json!({})).await;
    let warnings = probe_warnings(&shop).await;
    assert_contains(&warnings, "`vault`");
    assert_contains(&warnings, "signs its commits");
    assert_contains(
        &shop.cli(&["project", "show", "shop"]).await.ok(),
        "`vault`",
    );

    let unsigned = shop.start_task(json!({}), &["touch a"]).await;
    assert_contains(&shop.wait_for_block_reason(&unsigned).await, "git commit");
    let activity = json!(shop.activity(&unsigned).await).to_string();
    assert_not_contains(&activity, "damaged");
    shop.sh(&shop.clone, "git config commit.gpgSign false");
    shop.task_action(&unsigned, "unblock").await;
    shop.completed(&unsigned).await;
    shop.check_cases(&[Case {
        name: "a file that needs the filter",
        work: "echo plain > a.key; touch a",
        told: &["`vault`", "a.key"],
        fix: "rm a.key",
        expect: "never_had plain",
    }])
    .await;
}

#[tokio::test]
async fn a_file_that_loses_its_filter_rule_is_not_published_in_the_clear() {
    let shop = shop_in_checkout(ENCRYPT, json!({})).await;
    shop.check_cases(&[Case {
        name: "overwritten attributes",
        work: "echo '*.png binary' > .gitattributes; touch db.key",
        told: &["`git-crypt`", "db.key"],
        fix: "git checkout -q origin/trunk .gitattributes; echo '*.png binary' >> .gitattributes",
        expect: "changed .gitattributes; never_had old-password",
    }])
    .await;
}
