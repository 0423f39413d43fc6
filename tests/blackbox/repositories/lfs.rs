//! Files in Git LFS reach the agent, the check and every fresh clone with their real content.

use super::*;

async fn shop_with_lfs() -> ShopFixture {
    let shop = ShopFixture::start().await;
    shop.push_to_trunk("git lfs install; git lfs track '*.bin'; echo old-model > old.bin");
    shop
}

#[tokio::test]
async fn lfs_content_is_checked_out_published_and_merged() {
    let shop = shop_with_lfs().await;
    shop.add_coder().await;
    let check = "grep -q old-model old.bin";
    shop.create_project(json!({ "check": check, "max_file_mib": 1, "merge_strategy": "squash" }))
        .await;
    let expect = "has new.bin new-model; never_had new-model; git lfs fetch --all";
    let add_again = "git reset -q origin/trunk; echo new-model > new.bin";
    shop.check_cases(&[
        Case {
            name: "leftover files, one above the size limit",
            work: "echo new-model > new.bin; head -c 2000000 /dev/zero > large.bin",
            expect: &format!("{expect}; is $(wc -c < large.bin) 2000000"),
            ..Case::default()
        },
        Case {
            name: "a version in an earlier commit",
            work: "echo draft > new.bin; git add .; git commit -qm Draft; echo new-model > new.bin",
            expect: &format!("{expect}; git checkout -q HEAD~; has new.bin draft"),
            ..Case::default()
        },
        Case { name: "a rename", work: "cp old.bin moved.bin", expect: "has moved.bin old-model", ..Case::default() },
        Case {
            name: "committed without the filter",
            work: "echo new-model > new.bin; git update-index --add --cacheinfo 100644,$(git hash-object -w --no-filters new.bin),new.bin; git commit -qm Raw",
            told: &["`lfs`", "new.bin"],
            fix: add_again,
            expect,
        },
        Case {
            name: "a pointer without its object",
            work: "echo lost > $SCRATCH/lost; git lfs pointer --file $SCRATCH/lost > new.bin",
            told: &["LFS objects", "new.bin"],
            fix: add_again,
            expect,
        },
    ])
    .await;

    // Another worker has none of the objects.
    shop.add_agent("critic", "grep -q new-model new.bin; touch $SCRATCH/read")
        .await;
    let fields = json!({ "depends_on": ["T1"], "assignee": "critic" });
    shop.completed(&shop.create_coder_task(fields).await).await;
    shop.push_to_trunk("echo other-model > other.bin");
    shop.land("T1").await;
    shop.assert_in_clone("trunk", &format!("{expect}; has other.bin other-model"));
}

#[tokio::test]
async fn a_worker_without_git_lfs_publishes_no_file_that_needs_it() {
    let shop = shop_with_lfs().await;
    shop.scratch.bash(
        "mv bin/git-lfs .; git config --global filter.lfs.required false
         for setting in process clean smudge; do git config --global filter.lfs.$setting ''; done",
    );
    shop.add_coder().await;
    shop.create_project(json!({})).await;
    shop.check_cases(&[Case {
        name: "a new file",
        work: "echo new-model > new.bin; touch a",
        told: &["`lfs`", "new.bin"],
        fix: "rm new.bin",
        expect: "changed a; never_had new-model",
    }])
    .await;
}
