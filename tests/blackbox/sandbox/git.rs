//! Git in a sandbox: the user's settings apply, and their credentials stay outside.

use super::*;

#[tokio::test]
async fn commits_have_the_users_identity_and_the_landing_commit_their_signature() {
    let shop = SandboxFixture::start("required").await;
    shop.scratch.bash(
        r#"ssh-keygen -q -t ed25519 -N '' -f ~/signing-key; echo '*.log' > ~/ignored
           echo "sam@example.com $(cat ~/signing-key.pub)" > ~/signers
           for setting in 'user.name Sam' 'user.email sam@example.com' 'gpg.format ssh' 'commit.gpgsign true' \
               "user.signingkey $HOME/signing-key" "gpg.ssh.allowedSignersFile $HOME/signers" \
               "core.excludesFile $HOME/ignored" 'http.extraHeader canary-text'; do
               git config --global $setting
           done"#,
    );
    shop.create_project(json!({ "merge_strategy": "rebase", "check": "test -e two.txt" }))
        .await;
    let work = "echo one > one.txt; touch debug.log; git add .; git commit -qm One
        if git config --list | grep canary-text; then exit 1; fi
        echo two > two.txt";
    let key = shop.complete_task(in_shop(), &[work]).await;
    shop.land(&key).await;

    let log = shop
        .scratch
        .bash("cd shop.git; git log -2 --format='%an %G?' trunk; git ls-tree --name-only trunk");
    assert_eq!(log, "Sam G\nSam G\nnotes.txt\none.txt\ntwo.txt");
}

#[tokio::test]
async fn the_base_branchs_submodules_are_there_and_no_other_repository_is_fetched() {
    let shop = SandboxFixture::start("required").await;
    shop.scratch.bash(
        "git config --global protocol.file.allow always
         for name in library private; do
             git init -q $name; (cd $name; echo $name-text > text; git add .; git commit -qm First)
         done",
    );
    shop.push_to_trunk("git submodule add -q ../library vendor");
    shop.create_project(json!({ "check": "grep library-text vendor/text" }))
        .await;
    let commit = shop.scratch.bash("git -C private rev-parse HEAD");
    let add_private = format!(
        "git -C vendor log -1; mkdir stolen; git update-index --add --cacheinfo 160000,{commit},stolen
         git config -f .gitmodules submodule.stolen.path stolen
         git config -f .gitmodules submodule.stolen.url ../private"
    );
    let undo = "test ! -e stolen/text; git reset -q --hard origin/trunk; echo new > notes.txt";
    let key = shop.complete_task(in_shop(), &[&add_private, undo]).await;

    assert_contains(
        &shop.prompt(&key, 2),
        "Belay fetches no URL that sandboxed work has chosen",
    );
    let mirrors = shop
        .worker
        .data_dir
        .join("mirrors")
        .read_dir()
        .unwrap()
        .flatten();
    assert!(
        !mirrors
            .into_iter()
            .any(|mirror| mirror.file_name().to_string_lossy().starts_with("private"))
    );
    shop.land(&key).await;
}

#[tokio::test]
async fn a_damaged_repository_is_rebuilt_in_the_sandbox() {
    let shop = SandboxFixture::start("required").await;
    shop.create_project(json!({})).await;
    let wreck = "echo one > one.txt; git add .; git commit -qm One; echo two > two.txt; echo junk > .git/index";
    let key = shop.complete_task(in_shop(), &[wreck]).await;
    let files = shop
        .scratch
        .bash(&format!("git -C shop.git ls-tree --name-only belay/{key}"));
    assert_eq!(files, "notes.txt\none.txt\ntwo.txt");
}

#[tokio::test]
async fn the_ignore_rules_of_a_local_checkout_apply() {
    let shop = SandboxFixture::start("required").await;
    shop.scratch.bash("cd shop; echo .idea/ > ~/ignored; git config core.excludesFile ~/ignored; git switch -qc mine");
    shop.create_project(json!({ "repo": shop.scratch.path("shop"), "base": "trunk" }))
        .await;
    let key = shop
        .complete_task(in_shop(), &["mkdir .idea; touch .idea/x one.txt"])
        .await;
    let files = shop
        .scratch
        .bash(&format!("git -C shop ls-tree --name-only belay/{key}"));
    assert_eq!(files, "notes.txt\none.txt");
}
