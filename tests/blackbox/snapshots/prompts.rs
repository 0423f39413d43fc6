//! The prompts that agents get, as their programs receive them.

use super::{assert_snapshot, redact, section};
use crate::support::*;

/// Waits for the next run of a [`PAUSING_AGENT`], and returns its prompt. The run then ends in
/// success.
async fn next_prompt(belay: &Belay) -> String {
    let (_, prompt) = belay.next_paused_run().await;
    belay.gate("paused").open();
    redact(belay, &prompt)
}

async fn start_with_coder() -> Belay {
    let belay = Belay::start().await;
    belay
        .scripted_agent(
            "coder",
            &format!("{PAUSING_AGENT}; echo 'The summary of the work'"),
        )
        .await;
    belay
}

#[tokio::test]
async fn prompts_of_a_repository_task_and_its_review() {
    let belay = Belay::start().await;
    let script =
        format!("{PAUSING_AGENT}; echo attempt >> attempts.txt; echo 'The summary of the work'");
    belay.scripted_agent("coder", &script).await;
    belay
        .scripted_agent("critic", r#"cat > "$SCRATCH/review"; gate review"#)
        .await;
    belay.scratch.bash(
        r#"git init -q -b main shop && cd shop
           echo '[ $(wc -l < attempts.txt) -gt 1 ] || { echo "expected 5, got 7"; exit 1; }' > test.sh
           git add . && git commit -qm 'Open the shop' && git clone -q --bare . ../shop.git"#,
    );
    let repository = belay.scratch.path("shop.git");
    belay
        .post(
            "/projects",
            json!({ "name": "shop", "repo": repository, "check": "sh test.sh" }),
        )
        .await;
    belay
        .post(
            "/notes",
            json!({ "project": "shop", "text": "Prices are in cents.", "pinned": true }),
        )
        .await;
    belay
        .post(
            "/issues",
            json!({ "project": "shop", "title": "Totals are wrong" }),
        )
        .await;
    let task = json!({
        "title": "Fix the total",
        "description": "Two and three should make five.",
        "project": "shop",
        "issue": "I1",
        "reviewer": "critic",
    });
    belay.post("/tasks", task).await;
    let file = belay
        .upload("receipt.txt", Some("T1"), "2 + 3 = 7")
        .await
        .ok();
    belay
        .post(
            "/tasks/T1/messages",
            json!({ "body": "See the receipt.", "attachments": [file["id"]] }),
        )
        .await;
    belay
        .post("/tasks/T1/assign", json!({ "assignee": "coder" }))
        .await;

    let mut snapshot = section("a new task", &next_prompt(&belay).await);
    snapshot += &section("after a failed check", &next_prompt(&belay).await);
    belay.gate("review").reached().await;
    snapshot += &section("a review", &redact(&belay, &belay.scratch.read("review")));
    belay
        .post("/tasks/T1/reject", json!({ "reason": "Add a test." }))
        .await;
    snapshot += &section("after a rejection", &next_prompt(&belay).await);
    assert_snapshot("prompts_repository_task", &snapshot);
}

#[tokio::test]
async fn prompt_of_a_task_that_depends_on_another() {
    let belay = start_with_coder().await;
    belay
        .post(
            "/tasks",
            json!({ "title": "Measure the room", "assignee": "owner" }),
        )
        .await;
    belay
        .post(
            "/tasks",
            json!({ "title": "Order the carpet", "assignee": "coder", "depends_on": ["T1"] }),
        )
        .await;
    belay
        .post(
            "/tasks/T1/complete",
            json!({ "summary": "Four metres by five" }),
        )
        .await;
    assert_snapshot("prompts_dependent_task", &next_prompt(&belay).await);
}

#[tokio::test]
async fn prompts_of_conversations() {
    let belay = start_with_coder().await;
    belay
        .post(
            "/channels",
            json!({ "name": "dev", "topic": "Development", "members": ["coder"] }),
        )
        .await;
    for body in ["The build is slow.", "@coder can you say why?"] {
        belay
            .post("/conversations/dev/messages", json!({ "body": body }))
            .await;
    }
    let mut snapshot = section("a channel", &next_prompt(&belay).await);
    // A message that came before the reply would join the run that is still ending.
    belay
        .wait_for_item("/conversations/dev/messages", |message| {
            message["author"] == "coder"
        })
        .await;
    belay
        .post(
            "/conversations/@coder/messages",
            json!({ "body": "What are you working on?" }),
        )
        .await;
    snapshot += &section("a direct conversation", &next_prompt(&belay).await);
    assert_snapshot("prompts_conversations", &snapshot);
}

#[tokio::test]
async fn prompt_of_a_task_from_an_untrusted_trigger() {
    let belay = start_with_coder().await;
    let template = json!({ "title": "Look into {{name}}", "description": "It says {{text}}", "assignee": "coder" });
    let trigger = belay
        .post("/triggers", json!({ "name": "alerts", "task": template }))
        .await;
    let path = text(&trigger["path"]).replace("/api/v1", "");
    let payload = json!({ "name": "a full disk", "text": "Only 1% is free." });
    belay
        .with_token(&text(&trigger["secret"]))
        .post(&path, payload)
        .await;
    assert_snapshot("prompts_untrusted_trigger", &next_prompt(&belay).await);
}

#[tokio::test]
async fn prompt_of_a_reflection() {
    let belay = start_with_coder().await;
    belay
        .post(
            "/notes",
            json!({ "agent": "coder", "text": "Descale the kettle first." }),
        )
        .await;
    let key = belay.create_task("Mend the kettle", "coder").await;
    next_prompt(&belay).await;
    belay.wait_for_task_state(&key, "completed").await;
    belay.post("/agents/coder/reflect", json!({})).await;
    assert_snapshot("prompts_reflection", &next_prompt(&belay).await);
}

/// Only an agent CLI has standing instructions and a session to resume.
#[tokio::test]
async fn standing_instructions_and_prompts_of_a_resumed_session() {
    let belay = Belay::start().await;
    let model = Model::start().await;
    let recording_wrapper = format!(
        r#"for argument; do
               case $argument in --append-system-prompt-file=*) cp "${{argument#*=}}" "$SCRATCH/instructions";; esac
           done
           exec '{}' "$@" < <(tee -a "$SCRATCH/input")"#,
        Cli::Claude.program().display()
    );
    let mut runtime = Cli::Claude.runtime(&belay.scratch, &model);
    runtime["command"] = json!([belay.scratch.script("claude", &recording_wrapper)]);
    belay.worker("box").runtime("claude", runtime).start().await;
    let agent = json!({ "name": "coder", "worker": "box", "runtime": "claude", "instructions": "Write British English." });
    belay.post("/agents", agent).await;

    model.script(
        "",
        [
            Step::belay("request_input", json!({ "question": "Which colour?" })),
            Step::say("I have asked."),
            Step::say("I end my turn without finishing."),
            Step::complete("Painted"),
        ],
    );
    let key = belay.create_task("Paint the fence", "coder").await;
    let inbox_item = belay
        .wait_for_item("/attention?kind=question", |_| true)
        .await;
    belay
        .wait_until("/workers/box", |worker| worker["slots_used"] == 0)
        .await;
    belay
        .post(
            &format!("/questions/{}/answer", text(&inbox_item["question"]["id"])),
            json!({ "answer": "Blue" }),
        )
        .await;
    belay.wait_for_task_state(&key, "completed").await;

    let mut prompts = Vec::new();
    for line in belay.scratch.read("input").lines() {
        let input: Value = serde_json::from_str(line).unwrap();
        if input["type"] == "user" {
            let content = &input["message"]["content"];
            prompts.push(text(if content.is_string() {
                content
            } else {
                &content[0]["text"]
            }));
        }
    }
    let [first, resumed, reminder] = prompts.as_slice() else {
        panic!("expected three prompts: {prompts:#?}");
    };
    let sections = [
        section("standing instructions", &belay.scratch.read("instructions")),
        section("a new session", first),
        section("resumed with an answer", resumed),
        section("after a turn that did not finish the task", reminder),
    ];
    assert_snapshot("prompts_session", &redact(&belay, &sections.concat()));
}
