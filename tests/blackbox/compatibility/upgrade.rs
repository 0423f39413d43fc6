//! Upgrades from a released binary to today's. `scripts/test-upgrade` builds the release and starts
//! these tests.

use crate::support::*;

const FIX: &str = "echo 'echo $(($1 + $2))' > total.sh";

fn released_binary() -> String {
    std::env::var("BELAY_RELEASE_BINARY").expect("scripts/test-upgrade sets BELAY_RELEASE_BINARY")
}

/// Puts `binary` at the one path that the test runs, as a package manager does, and returns that
/// path. Processes of the previous binary keep running.
fn install(scratch: &Scratch, binary: &str) -> String {
    scratch.bash(&format!(
        "mkdir -p installed && cp '{binary}' installed/next && mv installed/next installed/belay"
    ));
    scratch.path("installed/belay").display().to_string()
}

/// Creates the project `shop`, whose check fails until an agent applies [`FIX`].
async fn create_project(belay: &Belay) {
    belay.scratch.bash(
        r#"git init -q --bare -b trunk shop.git && git init -q -b trunk shop && cd shop
           echo 'echo $(($1 - $2))' > total.sh
           echo '[ "$(sh total.sh 2 3)" = 5 ] || { echo "The total is wrong"; exit 1; }' > test.sh
           git add . && git commit -qm 'Open the shop' && git push -q ../shop.git trunk"#,
    );
    let repository = belay.scratch.path("shop.git");
    belay
        .post(
            "/projects",
            json!({ "name": "shop", "repo": repository, "setup": "true", "check": "sh test.sh" }),
        )
        .await;
}

async fn create_task(belay: &Belay) -> String {
    let task = json!({ "title": "Fix the total", "project": "shop", "assignee": "coder" });
    text(&belay.post("/tasks", task).await["key"])
}

async fn verify_and_merge(belay: &Belay, key: &str) {
    assert_contains(
        &text(&belay.get(&format!("/tasks/{key}/diff")).await),
        "+echo $(($1 + $2))",
    );
    belay.post(&format!("/tasks/{key}/verify"), json!({})).await;
    belay.post(&format!("/tasks/{key}/merge"), json!({})).await;
    belay
        .wait_until(&format!("/tasks/{key}"), |task| task["landing"] == "merged")
        .await;
    belay
        .scratch
        .bash("git clone -q shop.git fresh && cd fresh && sh test.sh");
}

#[tokio::test]
#[ignore = "needs a released binary: run scripts/test-upgrade"]
async fn a_released_worker_takes_a_task_from_todays_server_up_to_its_merge() {
    let belay = Belay::start().await;
    // The first attempt fails its check. The second reports through the released command line.
    let script = format!(
        "if grep -q 'The total is wrong'; then
             {FIX}
             belay api complete_task summary='It adds now' > /dev/null
         else
             echo 'echo 7' > total.sh
         fi"
    );
    let worker = belay
        .worker("old")
        .program(&released_binary())
        .script("script", &script)
        .start()
        .await;
    belay.create_agent("coder", &worker.name, "script").await;
    create_project(&belay).await;

    let key = create_task(&belay).await;
    let task = belay.wait_for_task_state(&key, "completed").await;
    assert_eq!(task["attempts"], 2);
    assert_eq!(task["summary"], "It adds now");
    verify_and_merge(&belay, &key).await;
}

#[tokio::test]
#[ignore = "needs a released binary: run scripts/test-upgrade"]
async fn a_squash_waits_for_a_released_worker_to_be_upgraded_and_then_lands_its_commit() {
    let belay = Belay::start().await;
    let program = install(&belay.scratch, &released_binary());
    let worker = belay
        .worker("old")
        .program(&program)
        .script("script", FIX)
        .start()
        .await;
    belay.create_agent("coder", &worker.name, "script").await;
    create_project(&belay).await;
    belay
        .patch("/projects/shop", json!({ "merge_strategy": "squash" }))
        .await;
    let key = create_task(&belay).await;
    belay.wait_for_task_state(&key, "completed").await;

    let queued = belay.post(&format!("/tasks/{key}/merge"), json!({})).await;
    assert_contains(
        &text(&queued["waiting"]["detail"]),
        "lacks the capability `revisions`",
    );
    belay.wait_for_inbox_item("missing_capability").await;

    install(&belay.scratch, &binary());
    worker.restart().await;
    belay
        .wait_until(&format!("/tasks/{key}"), |task| task["landing"] == "merged")
        .await;
    belay.scratch.bash(
        "git clone -q shop.git fresh && cd fresh && sh test.sh && git log -1 | grep -q Belay-Revision",
    );
}

#[tokio::test]
#[ignore = "needs a released binary: run scripts/test-upgrade"]
async fn a_released_worker_is_sent_no_auto_run() {
    let belay = Belay::start().await;
    let program = install(&belay.scratch, &released_binary());
    let worker = belay.worker("old").program(&program);
    worker.script("script", "true").start().await;
    let agent =
        json!({ "name": "coder", "worker": "old", "runtime": "script", "permission": "auto" });
    belay.post("/agents", agent).await;
    let key = belay.create_task("Only in a sandbox", "coder").await;
    let task = belay
        .wait_for_waiting_reason(&key, "missing_capability")
        .await;
    assert_contains(&text(&task["waiting"]["detail"]), "`belay worker upgrade`");
    belay.wait_for_inbox_item("missing_capability").await;
    assert!(belay.list(&format!("/tasks/{key}/runs")).await.is_empty());

    belay
        .patch("/agents/coder", json!({ "permission": "edits" }))
        .await;
    belay.wait_for_task_state(&key, "completed").await;
}

#[tokio::test]
#[ignore = "needs a released binary: run scripts/test-upgrade"]
async fn claude_code_finishes_its_turn_across_an_upgrade_of_the_server_and_the_worker() {
    let scratch = Scratch::new();
    let program = install(&scratch, &released_binary());
    let belay = Belay::start_in(scratch.clone(), &program, |_, _| {}).await;
    let model = Model::start().await;
    let runtime = Cli::Claude.runtime(&scratch, &model);
    let worker = belay
        .worker("box")
        .program(&program)
        .runtime("claude", runtime)
        .start()
        .await;
    let agent =
        json!({ "name": "coder", "worker": "box", "runtime": "claude", "permission": "all" });
    belay.post("/agents", agent).await;
    create_project(&belay).await;

    let gated_command = scratch.script("slow", "gate midway; echo during");
    let steps = [
        Step::shell("echo before"),
        Step::shell(gated_command.to_str().unwrap()),
        // The fix keeps the file's size, and is made in the second in which the index was written.
        // The worktree is converted in a later second.
        Step::shell(&format!(
            "touch total.sh; git update-index -q --refresh; {FIX}; sleep 1; echo after"
        )),
        Step::complete("It adds now"),
        Step::say("All done."),
    ];
    let step_count = steps.len() as u64;
    model.script("", steps);
    let key = create_task(&belay).await;
    let command_pid = belay.gate("midway").reached_pid().await;
    belay
        .wait_for_item(&format!("/tasks/{key}/activity"), |entry| {
            entry["kind"] == "tool_result"
        })
        .await;

    belay.kill();
    worker.kill();
    assert!(is_alive(command_pid));
    // The turn goes on while neither runs, so the new worker has to read what the old one did not.
    belay.gate("midway").open();
    model.request_with("during").await;
    install(&scratch, BINARY);
    belay.restart().await;
    worker.restart().await;

    let task = belay.wait_for_task_state(&key, "completed").await;
    assert_eq!(task["attempts"], 1);
    assert_eq!(task["summary"], "It adds now");
    assert_eq!(
        task["usage"]["output_tokens"],
        step_count * Step::TOKENS.output
    );
    let activity = belay.activity(&key).await;
    let entries = |kind: &str| -> Vec<&Value> {
        activity
            .iter()
            .filter(|entry| entry["kind"] == kind)
            .collect()
    };
    let results = entries("tool_result");
    let outputs: Vec<_> = results.iter().map(|entry| text(&entry["text"])).collect();
    assert_eq!(outputs.len(), 4, "{outputs:?}");
    assert_eq!(outputs[..3], ["before", "during", "after"]);
    assert!(
        results
            .iter()
            .all(|entry| entry["run"] == results[0]["run"]),
        "the run was replaced"
    );
    assert_eq!(entries("tool_call").len(), 4);
    assert_eq!(entries("text").len(), 1);
    assert!(
        entries("gap").is_empty() && entries("error").is_empty(),
        "{activity:#?}"
    );
    verify_and_merge(&belay, &key).await;

    model.script("", [Step::complete("Still working")]);
    belay
        .wait_for_task_state(&belay.create_task("One more", "coder").await, "completed")
        .await;
}

#[tokio::test]
#[ignore = "needs a released binary: run scripts/test-upgrade"]
async fn a_released_worker_is_sent_only_skills_that_fit_in_its_frames() {
    let belay = Belay::start().await;
    let worker = belay
        .worker("old")
        .program(&released_binary())
        .script("script", r#"echo $(wc -c < "$BELAY_SKILLS/fonts/data")"#)
        .start()
        .await;
    belay.create_agent("coder", &worker.name, "script").await;
    let upload = async |bytes: usize| {
        let manifest = json!({ "path": "SKILL.md", "content": "---\ndescription: Fonts\n---\n" });
        let data = json!({ "path": "data", "content": "x".repeat(bytes) });
        let folder = json!({ "files": [manifest, data] });
        belay.put("/skills/fonts", folder).await;
    };
    upload(5_000_000).await;
    let skills = json!({ "skills": ["fonts"] });
    belay.patch("/agents/coder", skills).await;

    let key = belay.create_task("Measure", "coder").await;
    let item = belay.wait_for_inbox_item("missing_capability").await;
    assert_contains(&text(&item["summary"]), "`large_skills`");

    upload(2_000_000).await;
    let task = belay.wait_for_task_state(&key, "completed").await;
    assert_eq!(task["summary"], "2000000");
}
