//! Submodules are checked out, and a change to one is published only if a fresh clone can get it.

use super::*;

/// The shop has the submodule `lib`, which has the submodule `inner` and a newer commit, `next`.
async fn shop_with_submodules() -> ShopFixture {
    let shop = ShopFixture::start().await;
    shop.scratch.bash(
        "git config --global protocol.file.allow always
         for name in inner lib; do
             git init -q -b main $name; echo 1 > $name/version; git -C $name add .; git -C $name commit -qm Start
         done
         git -C lib submodule -q add ../inner inner; git -C lib commit -qm Inner",
    );
    shop.push_to_trunk("git submodule -q add ../lib lib");
    shop.scratch
        .bash("cd lib; git switch -qc next; echo 2 > version; git commit -qam Next");
    shop.add_coder().await;
    shop.create_project(json!({ "check": "cat lib/version lib/inner/version" }))
        .await;
    shop
}

#[tokio::test]
async fn work_in_a_submodule_is_published_or_refused_with_the_remedy() {
    let shop = shop_with_submodules().await;
    let only_a = "changed a; has lib/version 1";
    let commit_inside = "touch a; echo 3 > lib/version; git -C lib commit -qam Mine";
    shop.check_cases(&[
        Case {
            name: "reading",
            work: "cat lib/version lib/inner/version > a",
            expect: r"has a $'1\n1'",
            ..Case::default()
        },
        Case {
            name: "an uncommitted change",
            work: "touch a; echo 3 > lib/version",
            told: &["lib/version", "does not push"],
            fix: "git -C lib checkout -q version",
            expect: only_a,
        },
        Case {
            name: "a new file in a nested submodule",
            work: "touch a lib/inner/new",
            told: &["lib/inner/new"],
            fix: "rm lib/inner/new",
            expect: only_a,
        },
        Case {
            name: "a commit that only the folder has",
            work: commit_inside,
            told: &["lib", "does not push"],
            fix: "git -C lib checkout -q HEAD~",
            expect: only_a,
        },
        Case {
            name: "a stash",
            work: "touch a; echo 3 > lib/version; git -C lib stash -q",
            told: &["lib", "stash"],
            fix: "git -C lib stash drop -q",
            expect: only_a,
        },
        Case {
            name: "a commit that the agent pushed",
            work: &format!("{commit_inside}; git -C lib push -q origin HEAD:refs/heads/mine"),
            expect: "has lib/version 3",
            ..Case::default()
        },
        Case {
            name: "git's own update",
            work: "git submodule -q update --init --recursive; touch a",
            expect: only_a,
            ..Case::default()
        },
        Case {
            name: "a new submodule",
            work: "git submodule -q add ../inner second",
            expect: "has second/version 1",
            ..Case::default()
        },
        Case {
            name: "a removed submodule",
            work: "git rm -qf lib; mkdir -p lib/inner; echo own | tee lib/version > lib/inner/version",
            expect: "has lib/version own",
            ..Case::default()
        },
    ])
    .await;
}

#[tokio::test]
async fn an_updated_submodule_lands_and_a_task_that_began_earlier_does_not_undo_it() {
    let shop = shop_with_submodules().await;
    let update = shop
        .complete_task(json!({}), &["git -C lib checkout -q origin/next"])
        .await;
    let catch_up = "git fetch -q; git merge -q --no-edit origin/trunk";
    let earlier = shop.complete_task(json!({}), &["touch a", catch_up]).await;
    shop.land(&update).await;
    shop.redo(&earlier).await;
    shop.land(&earlier).await;
    shop.assert_in_clone("trunk", "has lib/version 2; ls a");
}
