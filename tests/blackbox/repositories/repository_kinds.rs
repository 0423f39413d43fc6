//! Every kind of repository goes from a task to a merge.

use super::*;

/// Makes the repository at `$SCRATCH/NAME` the project's, and lands a task in it.
async fn land_in(shop: &mut ShopFixture, name: &str) {
    shop.origin = shop.scratch.path(name);
    let project = json!({ "name": name, "base": "trunk", "check": "sh test.sh" });
    shop.create_project(project).await;
    let work = format!("git log --oneline; {FIX_THE_BUG}");
    let key = shop
        .complete_task(json!({ "project": name }), &[&work])
        .await;
    shop.sh(
        &shop.origin,
        "git update-ref refs/heads/trunk $(git commit-tree -p trunk -m Other trunk^{tree})",
    );
    shop.land(&key).await;
    assert_eq!(
        shop.git("show trunk:total.sh"),
        "echo $(($1 + $2))",
        "{name}"
    );
}

#[tokio::test]
async fn every_kind_of_clone_and_object_format_lands() {
    let mut shop = ShopFixture::start().await;
    shop.push_to_trunk("echo second > notes.txt");
    shop.add_coder().await;
    shop.scratch.bash(
        "git -C shop.git config uploadpack.allowFilter true; url=file://$PWD/shop.git
         git clone -q --depth 1 $url shallow
         git clone -q --filter=blob:none $url partial
         git clone -q --sparse --shared shop.git borrowing
         git clone -q $url primary; git -C primary worktree add -q --detach ../linked
         git init -q --object-format=sha256 -b trunk sha256; cp shop/*.sh sha256
         git -C sha256 add .; git -C sha256 commit -qm Start
         for name in shallow partial borrowing primary sha256; do git -C $name switch -qc mine; done",
    );
    for name in ["shallow", "partial", "borrowing", "linked", "sha256"] {
        land_in(&mut shop, name).await;
    }
}

#[tokio::test]
async fn line_ending_rules_apply_and_add_no_change_of_their_own() {
    let shop = ShopFixture::start().await;
    // The rule comes after a file that breaks it, so that file looks changed in every checkout.
    shop.push_to_trunk(r"printf 'old\r\n' > old.txt");
    shop.sh(
        &shop.clone,
        r"printf '*.txt text\n*.bat text eol=crlf\n' > .gitattributes; git add .gitattributes; git commit -qm Rules; git push -q",
    );
    shop.add_coder().await;
    shop.create_project(json!({ "check": "true" })).await;
    let work = r"touch old.txt; printf 'a\r\n' > new.txt; printf 'b\n' > run.bat";
    let key = shop.complete_task(json!({}), &[work]).await;
    shop.assert_in_clone("belay/T1", "changed 'new.txt run.bat'");
    shop.land(&key).await;
    shop.assert_in_clone(
        "trunk",
        r"has new.txt a; has run.bat $'b\r'; has old.txt $'old\r'",
    );
}

#[tokio::test]
async fn a_tasks_branch_fits_beside_any_existing_names() {
    let shop = ShopFixture::with_project(json!({})).await;
    let cases = [
        (
            "git branch belay/T1/x trunk; git tag trunk trunk",
            "belay/T1-2",
        ),
        (
            "git branch -D belay/T1/x belay/T1-2; git branch belay refs/heads/trunk",
            "belay-T2",
        ),
        (
            "git branch -D belay; git branch belay/t3 refs/heads/trunk; git tag origin/trunk refs/tags/trunk",
            "belay/T3-2",
        ),
    ];
    for (branches, expected) in cases {
        shop.sh(&shop.origin, branches);
        let key = shop.complete_task(json!({}), &["touch $BELAY_TASK"]).await;
        assert_eq!(shop.land(&key).await["branch"], expected);
    }
    shop.assert_in_clone("trunk", "ls T1 T2 T3");
}

#[tokio::test]
async fn branch_prefix_names_the_branches_of_new_tasks() {
    let shop = ShopFixture::with_project(json!({})).await;
    let earlier = shop.complete_task(json!({}), &["touch a", "touch b"]).await;
    shop.cli(&["project", "edit", "shop", "--branch-prefix", "feature/bot-"])
        .await
        .ok();
    assert_eq!(shop.redo(&earlier).await["branch"], "belay/T1");
    shop.refuse_pushes_to("refs/heads/belay/");
    shop.complete_task(json!({}), &["touch c"]).await;
    shop.assert_in_clone("feature/bot-T2", "changed c");
}

#[tokio::test]
async fn a_project_created_in_a_subfolder_works_there() {
    let mut shop = ShopFixture::start().await;
    shop.push_to_trunk("mkdir -p apps/web; echo web > apps/web/name");
    shop.add_coder().await;
    let in_web = "grep -q web name";
    let mut create = shop.command(&[
        "project", "create", "shop", "--repo", ".", "--setup", in_web, "--check", in_web,
    ]);
    create.current_dir(shop.clone.join("apps/web"));
    run(create).await.ok();
    let project = shop.get("/projects/shop").await;
    assert_eq!(
        json!([project["repo"], project["directory"]]),
        json!([shop.clone, "apps/web"])
    );

    shop.origin = shop.clone.clone();
    shop.complete_task(json!({}), &["cp name copy; echo shared > ../../notes.txt"])
        .await;
    shop.assert_in_clone("belay/T1", "changed 'apps/web/copy notes.txt'");

    shop.patch("/projects/shop", json!({ "directory": "apps/gone" }))
        .await;
    let key = shop.start_task(json!({}), &[""]).await;
    assert_contains(&shop.wait_for_block_reason(&key).await, "apps/gone");
}
