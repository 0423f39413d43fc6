//! The main job on real input: Claude Code, with default permissions, fixes a bug in minimist. The
//! package and its test runner are pinned in `tests/real-project`.

use std::path::{Path, PathBuf};

use crate::support::*;

pub const RUN_TESTS: &str = "node node_modules/tape/bin/tape 'test/*.js'";
pub const CORRECT_PATTERN: &str = "/^0x[0-9a-f]+$/i";
const BROKEN_PATTERN: &str = "/^0x[0-9]+$/i";

pub fn installed_packages() -> PathBuf {
    let packages = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/real-project/node_modules");
    assert!(
        packages.join("minimist").exists(),
        "run `npm ci` in tests/real-project, or scripts/test"
    );
    packages
}

/// Makes the repository `minimist.git`, whose last commit breaks hexadecimal numbers.
pub fn create_repository(scratch: &Scratch) {
    scratch.bash(&format!(
        "cp -R '{}/minimist' checkout && cd checkout && git init -q -b main
         echo node_modules > .gitignore
         git add .gitignore index.js package.json LICENSE && git commit -qm 'Add the parser'
         git add test && git commit -qm 'Add the tests'
         git add . && git commit -qm 'Add the documentation'",
        installed_packages().display()
    ));
    let source = scratch.read("checkout/index.js");
    assert_contains(&source, CORRECT_PATTERN);
    std::fs::write(
        scratch.path("checkout/index.js"),
        source.replace(CORRECT_PATTERN, BROKEN_PATTERN),
    )
    .unwrap();
    scratch.bash(
        "git -C checkout commit -qam 'Simplify the number patterns' && git clone -q --bare checkout minimist.git",
    );
}

#[tokio::test]
async fn claude_code_with_default_permissions_fixes_a_real_project_without_an_approval() {
    let belay = Belay::start().await;
    let model = Model::start().await;
    create_repository(&belay.scratch);
    let setup = format!("ln -sfn '{}' node_modules", installed_packages().display());
    let repository = belay.scratch.path("minimist.git");
    belay
        .post(
            "/projects",
            json!({ "name": "minimist", "repo": repository, "setup": setup, "check": RUN_TESTS }),
        )
        .await;
    let worker = belay.cli_worker("box", Cli::Claude, &model).await;
    let agent = belay.create_agent("coder", &worker.name, "claude").await;
    assert_eq!(agent["permission"], "edits");

    let edit = json!({ "file_path": "index.js", "old_string": BROKEN_PATTERN, "new_string": CORRECT_PATTERN });
    model.script(
        "",
        [
            Step::shell(RUN_TESTS),
            Step::shell("git log --oneline -5"),
            Step::shell("git diff HEAD~1 HEAD"),
            Step::tool("Read", json!({ "file_path": "index.js" })),
            Step::tool("Edit", edit),
            Step::shell("git diff"),
            Step::complete("Hexadecimal numbers may have letters again"),
            Step::say("Done."),
        ],
    );
    let task = json!({ "title": "0xdeadbeef is parsed as a string", "project": "minimist", "assignee": "coder" });
    let key = text(&belay.post("/tasks", task).await["key"]);
    let path = format!("/tasks/{key}");
    belay
        .wait_until(&path, |task| {
            task["state"] == "completed" || task["waiting"]["reason"] == "awaiting_approval"
        })
        .await;
    assert_eq!(belay.list("/approvals").await, [Value::Null; 0]);
    assert_eq!(
        belay.wait_for_task_state(&key, "completed").await["attempts"],
        1
    );

    let activity = belay.activity(&key).await;
    let results: Vec<_> = activity
        .iter()
        .filter(|entry| entry["kind"] == "tool_result")
        .collect();
    let [
        failing_tests,
        log,
        culprit,
        _read,
        _edit,
        own_change,
        _completion,
    ] = results[..]
    else {
        panic!("expected seven tool results: {results:#?}");
    };
    assert_eq!(failing_tests["ok"], false);
    assert_contains(&text(&log["text"]), "Simplify the number patterns");
    assert_contains(
        &text(&culprit["text"]),
        &format!("+\tif (({BROKEN_PATTERN})"),
    );
    assert_contains(
        &text(&own_change["text"]),
        &format!("+\tif (({CORRECT_PATTERN})"),
    );
    // The agent never ran the tests after its edit, so this line comes from Belay's check.
    assert!(
        belay.output(&key).await.iter().any(|line| line == "# ok"),
        "{activity:#?}"
    );

    belay.post(&format!("{path}/verify"), json!({})).await;
    belay.post(&format!("{path}/merge"), json!({})).await;
    belay
        .wait_until(&path, |task| task["landing"] == "merged")
        .await;
    let report = belay.scratch.bash(&format!(
        "git clone -q minimist.git fresh && cd fresh && {setup} && {RUN_TESTS}"
    ));
    assert_contains(&report, "# ok");
    assert_contains(&belay.scratch.read("fresh/index.js"), CORRECT_PATTERN);
}
