//! A run sees only what the audience of its work may see. `contract::privacy` tries every operation
//! from such a run, and `repositories::private_checkouts` covers the code.

use crate::support::*;

const SECRET: &str = "Layoffs in May";

/// The private project `hr`, whose task T1 is [`SECRET`]. Its members are the owner, alice and the
/// shared agents. Returns clients for alice and for bob, who is no member.
async fn create_private_project(belay: &Belay, agents: &[&str]) -> (Api, Api) {
    let alice = belay.add_member("alice").await;
    let bob = belay.add_member("bob").await;
    for agent in agents {
        let shared = json!({ "shared": true });
        belay.patch(&format!("/agents/{agent}"), shared).await;
    }
    let members = [agents, &["alice"]].concat();
    let project = json!({ "name": "hr", "private": true, "members": members });
    belay.post("/projects", project).await;
    let task = json!({ "title": SECRET, "project": "hr", "assignee": "owner" });
    belay.post("/tasks", task).await;
    (alice, bob)
}

async fn start_with_agent() -> (Belay, Api, Api) {
    let belay = Belay::start().await;
    belay.scripted_agent("ada", PAUSING_AGENT).await;
    let (alice, bob) = create_private_project(&belay, &["ada"]).await;
    (belay, alice, bob)
}

async fn wake(belay: &Belay, person: &Api, conversation: &str) -> Api {
    send_message(person, conversation, "@ada Look it up").await;
    belay.next_paused_run().await.0
}

async fn finish_run(belay: &Belay) {
    belay.gate("paused").open();
    wait_until_idle(belay, "ada").await;
}

async fn sees_secret(run: &Api) -> bool {
    let by_key = run.call("GET", "/tasks/T1", Value::Null).await.status == 200;
    for list in ["/tasks", "/search?q=layoffs"] {
        let is_listed = run.get(list).await.to_string().contains(SECRET);
        assert_eq!(is_listed, by_key, "{list}");
    }
    by_key
}

#[tokio::test]
async fn a_run_sees_a_private_project_only_where_every_reader_is_its_member() {
    let (belay, alice, bob) = start_with_agent().await;
    for (name, private, member) in [
        ("open", false, "alice"),
        ("insiders", true, "alice"),
        ("mixed", true, "bob"),
    ] {
        let place = json!({ "name": name, "private": private, "members": ["ada", member] });
        belay.post("/channels", place.clone()).await;
        belay.post("/projects", place).await;
        let task = json!({ "title": name, "project": name });
        belay.post("/tasks", task).await;
    }
    for (person, conversation, expected) in [
        (&alice, "T1", true),
        (&alice, "@ada", true),
        (&bob, "@ada", false),
        (&alice, "#open", false),
        (&alice, "#insiders", true),
        (&bob, "#mixed", false),
        (&alice, "T2", false),
        (&alice, "T3", true),
        (&bob, "T4", false),
    ] {
        let run = wake(&belay, person, conversation).await;
        assert_eq!(sees_secret(&run).await, expected, "in {conversation}");
        run.get("/conversations/current/messages").await;
        finish_run(&belay).await;
    }

    let run = wake(&belay, &alice, "@ada").await;
    belay.delete("/projects/hr/members/alice").await;
    assert!(!sees_secret(&run).await, "access ends within a run");
}

#[tokio::test]
async fn a_public_run_can_send_direct_messages_but_learns_nothing_through_them() {
    let belay = Belay::start().await;
    belay.scripted_agent("ada", PAUSING_AGENT).await;
    belay.scripted_agent("eve", PAUSING_AGENT).await;
    let (alice, bob) = create_private_project(&belay, &["ada", "eve"]).await;
    bob.create_task("Ask around", "ada").await;
    let (run, _) = belay.next_paused_run().await;

    send_message(&run, "@alice", "Hello").await;
    let dm = run.post("/dms", json!({ "with": "alice" })).await;
    send_message(&run, &text(&dm["id"]), "Hello again").await;
    wait_for_message(&alice, "@ada", "ada", "Hello again").await;
    run.call("GET", &messages_path("@alice"), Value::Null)
        .await
        .expect_error("not_found");

    // Both agents and their owner are members, but bob is behind this request.
    send_message(&run, "@eve", "Post T1 in public").await;
    let (delegate, _) = belay.next_paused_run().await;
    assert!(!sees_secret(&delegate).await);
}

#[tokio::test]
async fn a_public_run_gets_neither_the_uploads_nor_the_saved_replies_of_a_private_one() {
    let (belay, alice, bob) = start_with_agent().await;
    let run = wake(&belay, &alice, "T1").await;
    let upload = run.request("POST", "/files?name=list.txt").body(SECRET);
    let file = Reply::send(upload).await.ok();
    let path = format!("/files/{}", text(&file["id"]));
    let create_issue = |run: &Api| {
        let request = run
            .request("POST", "/issues")
            .header("Idempotency-Key", "1");
        Reply::send(request.json(&json!({ "title": "Next", "project": "hr" })))
    };
    create_issue(&run).await.ok();
    finish_run(&belay).await;

    let run = wake(&belay, &bob, "@ada").await;
    run.call("GET", &path, Value::Null)
        .await
        .expect_error("not_found");
    create_issue(&run)
        .await
        .expect_error("idempotency_mismatch");
    finish_run(&belay).await;

    let run = wake(&belay, &alice, "T1").await;
    assert_eq!(run.content(&file).await, SECRET.as_bytes());
}

#[tokio::test]
async fn an_awaited_result_is_withheld_from_someone_who_has_lost_access() {
    let (belay, alice, _) = start_with_agent().await;
    let run = wake(&belay, &alice, "@ada").await;
    run.post("/my-work/wait", json!({ "tasks": ["T1"] })).await;
    finish_run(&belay).await;

    belay.delete("/projects/hr/members/alice").await;
    let result = json!({ "summary": "Forty people" });
    belay.post("/tasks/T1/complete", result).await;
    let (_, prompt) = belay.next_paused_run().await;
    assert_contains(&prompt, "T1 can no longer be read from here");
    assert_not_contains(&prompt, "Forty people");
}

#[tokio::test]
async fn a_message_is_not_delivered_early_across_a_private_boundary() {
    let (belay, alice, bob) = start_with_agent().await;
    let assert_refused = async |person: &Api, conversation: &str| {
        let message = send_message(person, conversation, "@ada Now").await;
        assert_eq!(message["deliveries"][0]["can_deliver_now"], false);
        let path = format!("/messages/{}/deliver", text(&message["id"]));
        let reply = person.call("POST", &path, json!({})).await;
        reply.expect_error("conflict");
    };
    wake(&belay, &alice, "T1").await;
    assert_refused(&bob, "@ada").await;

    // The next run is in bob's conversation.
    belay.gate("paused").open();
    belay.next_paused_run().await;
    let public = bob.create_task("In the open", "ada").await;
    belay.gate("paused").open();
    let (_, prompt) = belay.next_paused_run().await;
    assert_contains(&prompt, &public);
    assert_refused(&alice, "T1").await;
}

#[tokio::test]
async fn a_session_that_could_read_a_private_project_is_not_resumed_for_an_outsider() {
    let belay = Belay::start().await;
    let model = Model::start().await;
    belay.cli_agent("ada", Cli::Claude, &model).await;
    create_private_project(&belay, &["ada"]).await;
    let channel = json!({ "name": "team", "private": true, "members": ["ada"] });
    belay.post("/channels", channel).await;
    let look_up = Step::belay("get_task", json!({ "task": "T1" }));
    let replies = ["Reply 1", "Reply 2", "Reply 3"].map(Step::say);
    model.script("", [look_up].into_iter().chain(replies));
    let secrets_in_turn = async |turn: u32| {
        send_message(&belay, "#team", &format!("@ada Question {turn}")).await;
        wait_for_message(&belay, "#team", "ada", &format!("Reply {turn}")).await;
        wait_until_idle(&belay, "ada").await;
        let request = model.request_with(&format!("Question {turn}")).await;
        request.count(SECRET)
    };

    secrets_in_turn(1).await;
    assert_ne!(secrets_in_turn(2).await, 0, "the session is resumed");
    belay
        .put("/conversations/team/members/bob", json!({}))
        .await;
    assert_eq!(secrets_in_turn(3).await, 0);
    wait_for_message(&belay, "#team", "belay", "starts a new session").await;
}
