//! Content that must not be published, or that a fresh clone would lack, goes back to the agent.

use super::*;

const SECRET: &str = "made-up-4711";

#[tokio::test]
async fn an_agents_secret_is_published_in_no_commit() {
    let shop = ShopFixture::with_project(json!({})).await;
    shop.put("/secrets/shop", json!({ "value": SECRET })).await;
    let env = json!({ "env": { "SHOP_KEY": { "secret": "shop" } } });
    shop.patch("/agents/coder", env).await;
    let expect = &format!("has kept.txt kept; never_had {SECRET}");
    let start_again = "git reset -q --hard origin/trunk; git clean -qfd; echo kept > kept.txt";
    let case = |name, work, told| Case {
        name,
        work,
        told,
        fix: start_again,
        expect,
    };
    shop.check_cases(&[
        Case { name: "the summary", work: "echo kept > kept.txt; belay api complete_task summary=\"Used $SHOP_KEY\" > /dev/null", expect, ..Case::default() },
        Case {
            fix: "rm key.txt",
            ..case("a leftover file", "echo KEY=$SHOP_KEY > key.txt; echo kept > kept.txt", &["secret", "key.txt"])
        },
        case(
            "an earlier commit",
            "echo $SHOP_KEY > key.txt; git add .; git commit -qm Add; git rm -q key.txt; git commit -qm Remove",
            &["key.txt", "Rewrite"],
        ),
        case("a commit message", "touch a; git add .; git commit -qm \"Use $SHOP_KEY\"", &["the message of the commit"]),
        case("a binary file", r"printf '\0\1%s\0' $SHOP_KEY > dump.bin", &["dump.bin"]),
        case("a symlink", "ln -s $SHOP_KEY link", &["secret", "link"]),
        case("a file's name", "echo x > cache-$SHOP_KEY.json", &["secret"]),
    ])
    .await;
    for task in shop.list("/tasks").await {
        let key = text(&task["key"]);
        assert_not_contains(&shop.diff(&key).await, SECRET);
        assert_not_contains(&json!(shop.revisions(&key).await).to_string(), SECRET);
    }
}

#[tokio::test]
async fn conflict_markers_and_nested_repositories_go_back_to_the_agent() {
    let shop = ShopFixture::start().await;
    let markers = r"printf '<<<<<<< ours\na\n=======\nb\n>>>>>>> theirs\n'";
    shop.push_to_trunk(&format!("{markers} > about-conflicts.txt"));
    shop.add_coder().await;
    shop.create_project(json!({})).await;
    let generate =
        "git init -q app; echo x > app/main; git -C app add .; git -C app commit -qm Start";
    shop.check_cases(&[
        Case {
            name: "committed markers",
            work: &format!("{markers} > notes.txt; git commit -qam Merged"),
            told: &["Conflict markers", "notes.txt"],
            fix: "echo a > notes.txt",
            expect: "has notes.txt a",
        },
        Case {
            name: "markers that were there, and a heading",
            work: r"echo more >> about-conflicts.txt; printf 'Title\n=======\n' > README",
            expect: "changed 'README about-conflicts.txt'",
            ..Case::default()
        },
        Case {
            name: "a leftover repository",
            work: generate,
            told: &["app/", "`.git`"],
            fix: "rm -rf app/.git",
            expect: "has app/main x",
        },
        Case {
            name: "a committed repository",
            work: &format!("{generate}; git add .; git commit -qm App"),
            told: &["app", "git rm --cached"],
            fix: "git rm -q --cached app; rm -rf app/.git",
            expect: "has app/main x",
        },
        Case {
            name: "a filter that the worker lacks",
            work: "echo '*.key filter=vault' > .gitattributes; echo plain > a.key",
            told: &["`vault`", "a.key"],
            fix: "rm a.key",
            expect: "never_had plain",
        },
    ])
    .await;
}

#[tokio::test]
async fn belay_commits_no_leftover_file_above_max_file_mib() {
    let shop = ShopFixture::with_project(json!({ "max_file_mib": 1 })).await;
    let write = |bytes: usize| format!("echo kept > kept.txt; head -c {bytes} /dev/zero > dump");
    shop.check_cases(&[
        Case {
            name: "at the limit",
            work: &write(MIB),
            expect: "changed 'dump kept.txt'",
            ..Case::default()
        },
        Case {
            name: "above the limit",
            work: &write(MIB + 1),
            told: &["larger than 1 MiB", "dump"],
            fix: "rm dump",
            expect: "changed kept.txt; never_had dump",
        },
        Case {
            name: "staged",
            work: &format!("{}; git add -A", write(MIB + 1)),
            told: &["larger than 1 MiB", "dump"],
            fix: "git rm -qf dump",
            expect: "changed kept.txt; never_had dump",
        },
        Case {
            name: "committed by the agent",
            work: &format!("{}; git add -A; git commit -qm Data", write(MIB + 1)),
            expect: "changed 'dump kept.txt'",
            ..Case::default()
        },
    ])
    .await;
}
