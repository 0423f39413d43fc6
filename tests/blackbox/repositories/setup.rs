//! The project's commands: how they are run, and when the set-up runs again.

use super::*;

#[tokio::test]
async fn a_script_runs_under_bash_and_stops_at_its_first_failing_line() {
    let shop = ShopFixture::start().await;
    shop.add_coder().await;
    let cases = [
        ("false\ntrue", false),
        ("false && true\ntrue", false),
        ("false ||\n  true\ntrue", true),
        ("true \\\n  && false\ntrue", false),
        ("# it's a comment\n\nfalse\ntrue", false),
        (
            "cat > text <<END\nfalse\nEND\n[[ $(cat text) == false ]]",
            true,
        ),
        ("cat <<END\ntext\nEND\nfalse\ntrue", false),
        (
            "for n in 1 2\ndo\n  echo $n >> list\ndone\n[ $(wc -l < list) = 2 ]",
            true,
        ),
        (
            "if false\nthen\n  exit 1\nfi\ntext='a\nb'\n[ ${#text} = 3 ]",
            true,
        ),
        (
            "echo 'false; X=1' > env.sh\r\nsource env.sh\r\n[ $X = 1 ]",
            true,
        ),
        ("shopt -s extglob\necho !(a)\nfalse\ntrue", false),
    ];
    let mut wrong = Vec::new();
    for (check, passes) in cases {
        let fields = json!({ "project": "default", "check": check, "max_attempts": 1 });
        let task = shop.settled(&shop.start_task(fields, &[""]).await).await;
        if (task["state"] == "completed") != passes {
            wrong.push((check, task["reason"].clone()));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[tokio::test]
async fn every_command_gets_the_tasks_variables_and_teardown_runs_before_the_folder_goes() {
    let shop = ShopFixture::start().await;
    let worker = shop.add_coder().await;
    let record = |name: &str| {
        format!(
            "cat notes.txt; echo $BELAY_PROJECT $BELAY_TASK $BELAY_AGENT $BELAY_PORT > ~/{name}"
        )
    };
    let teardown = format!("{}; test ! -e ~/busy", record("teardown"));
    shop.create_project(
        json!({ "setup": record("setup"), "check": record("check"), "teardown": teardown }),
    )
    .await;
    let key = shop
        .complete_task(json!({}), &["echo $BELAY_PORT > ~/port"])
        .await;
    assert_eq!(shop.scratch.read("home/teardown"), "");

    shop.scratch.bash("touch ~/busy");
    shop.cli(&["project", "clean", "shop"]).await.ok();
    let has_failed = |message: &Value| text(&message["body"]).contains("teardown command exited");
    shop.wait_for_item(&format!("/conversations/{key}/messages"), has_failed)
        .await;
    assert_eq!(work_folders(&worker).len(), 1);
    shop.scratch.bash("rm ~/busy");
    shop.cli(&["project", "clean", "shop"]).await.ok();
    eventually("the folder to be deleted", || {
        work_folders(&worker).is_empty()
    })
    .await;

    let port: u16 = shop.scratch.read("home/port").trim().parse().unwrap();
    for name in ["setup", "check", "teardown"] {
        assert_eq!(
            shop.scratch.read(&format!("home/{name}")),
            format!("shop T1 coder {port}\n")
        );
    }
}

#[tokio::test]
async fn the_setup_runs_again_when_its_inputs_change() {
    let shop = ShopFixture::start().await;
    shop.push_to_trunk("echo one > package.json");
    shop.add_coder().await;
    let setup = "mkdir -p build; cp package.json build/installed; echo $BELAY_TASK >> ~/setups";
    shop.create_project(json!({ "setup": setup, "check": "cmp package.json build/installed" }))
        .await;
    let setups = || shop.scratch.read("home/setups").lines().count();

    let steps = [
        "echo mine > notes.txt",
        "echo two > package.json",
        "echo both > notes.txt; cmp package.json build/installed",
    ];
    let key = shop
        .complete_task(json!({ "max_attempts": 5 }), &steps)
        .await;
    assert_eq!(setups(), 1);
    shop.redo(&key).await;
    assert_eq!(setups(), 2);

    // The base branch brings a manifest into the folder, together with a conflict.
    shop.patch(
        "/projects/shop",
        json!({ "setup": format!("{setup}; cat *.lock > build/locked || true") }),
    )
    .await;
    shop.push_to_trunk("echo theirs > notes.txt; echo three > deps.lock");
    shop.task_action(&key, "merge").await;
    shop.completed(&key).await;
    shop.land(&key).await;
    assert_eq!(
        shop.scratch
            .bash("cat $(find . -path '*/T1-*/build/locked')"),
        "three"
    );
}

#[tokio::test]
async fn files_that_only_the_setup_made_are_not_published() {
    let setup = "mkdir -p deps; echo lib > deps/lib; echo generated > generated.txt; echo touched > notes.txt";
    let check = "cat deps/lib generated.txt";
    let shop = ShopFixture::with_project(json!({ "setup": setup, "check": check })).await;
    let case = |name, work, expect| Case {
        name,
        work,
        expect,
        ..Case::default()
    };
    shop.check_cases(&[
        case("leftovers", "touch a", "changed a"),
        case(
            "git add",
            "git checkout -q notes.txt; touch a; git add -A; git commit -qm All",
            "changed a",
        ),
        case(
            "the agent's file beside them",
            "touch deps/mine",
            "changed deps/mine",
        ),
        case(
            "the agent's edit to one",
            "echo mine > generated.txt; echo mine > notes.txt",
            "changed 'generated.txt notes.txt'",
        ),
    ])
    .await;
    shop.land("T1").await;
    shop.assert_in_clone("trunk", "has notes.txt first; not test -e deps");
}

#[tokio::test]
async fn a_service_that_the_setup_starts_is_there_for_each_run_and_check() {
    let setup = "mkdir -p build\nsleep 600 &\necho $! > build/pid";
    let is_running = "ps -o stat= -p $(cat build/pid) | grep -qv Z";
    let shop = ShopFixture::with_project(json!({ "setup": setup, "check": is_running })).await;
    let work = format!("{is_running}; echo run >> notes.txt");
    let key = shop.complete_task(json!({}), &[&work, &work]).await;
    shop.redo(&key).await;
    shop.land(&key).await;
    let is_service = |process: &Process| process.command_line.starts_with("sleep 600");
    eventually("the services to stop", || {
        !shop.scratch.processes().iter().any(is_service)
    })
    .await;
}

#[tokio::test]
async fn copy_takes_folders_and_patterns_and_none_of_it_is_published() {
    let shop = ShopFixture::start().await;
    shop.push_to_trunk("echo '*.pem' >> .gitignore");
    shop.sh(&shop.clone, "mkdir -p build/deep certs; echo private | tee .env build/deep/cache certs/a.pem certs/b.pem");
    let copy = json!({ "from": shop.clone, "copy": [".env", "build", "**/*.pem", "missing.txt"] });
    let repositories = json!({ shop.origin.to_str().unwrap(): copy });
    shop.add_coder_on(shop.coder_worker().set("repositories", repositories))
        .await;
    let read = "cat .env build/deep/cache certs/a.pem certs/b.pem > /dev/null";
    shop.create_project(json!({ "check": read })).await;
    let work = format!("{read}; : > .gitignore; git add -A");
    shop.complete_task(json!({}), &[&work]).await;
    shop.assert_in_clone("belay/T1", "changed .gitignore; never_had private");
}

#[tokio::test]
async fn a_check_that_fails_beside_another_runs_again_alone() {
    let shop = ShopFixture::with_project(json!({})).await;
    let check = "mkdir ~/database || { gate collided; exit 1; }; gate holding; rmdir ~/database";
    let fields = json!({ "check": shop.script_command("check", check), "max_attempts": 1 });
    let first = shop.start_task(fields.clone(), &["touch a"]).await;
    shop.gate("holding").reached().await;
    let second = shop.start_task(fields, &["touch b"]).await;
    shop.gate("collided").reached().await;
    shop.gate("collided").open();
    shop.gate("holding").open_for(2);
    shop.completed(&first).await;
    shop.completed(&second).await;
}

#[tokio::test]
async fn a_setup_that_the_agent_broke_goes_back_to_the_agent() {
    let setup = "if grep -s typo package.json; then exit 1; fi";
    let shop = ShopFixture::with_project(json!({ "setup": setup, "check": "true" })).await;
    shop.check_cases(&[Case {
        name: "a broken manifest",
        work: "echo typo > package.json",
        told: &["set-up command exited with code 1"],
        fix: "echo sound > package.json",
        expect: "has package.json sound",
    }])
    .await;
}
