//! Wake budgets, which keep agents from waking each other forever.

use crate::support::*;

async fn wait_for_exhausted_budget(belay: &Belay) -> String {
    let item = belay.wait_for_inbox_item("spent_chain").await;
    for agent in belay.list("/agents").await {
        belay
            .wait_until(&format!("/agents/{}", text(&agent["name"])), |agent| {
                agent["availability"] == "available"
            })
            .await;
    }
    text(&item["chain"])
}

#[tokio::test]
async fn a_ring_of_agents_stops_at_its_wake_budget_across_a_restart_and_a_person_can_continue_it() {
    let belay = Belay::start().await;
    // Ann writes to Bob directly, Bob mentions Cat in a channel, and Cat gives Ann a task.
    let count = r#"echo hop >> $SCRATCH/hops; [ "$(wc -l < $SCRATCH/hops)" = 10 ] && gate midway;"#;
    let hop = |call: &str| format!("{count} belay api {call} > /dev/null");
    let worker = belay
        .worker("ring")
        .script("ann", &hop("post_message conversation=@bob body=yours"))
        .script(
            "bob",
            &hop("post_message conversation=ring body='@cat yours'"),
        )
        .script("cat", &hop("create_task title=Yours assignee=ann"))
        .start()
        .await;
    for name in ["ann", "bob", "cat"] {
        belay.create_agent(name, &worker.name, name).await;
    }
    belay.post("/channels", json!({ "name": "ring" })).await;
    let hops = || belay.scratch.read("hops").lines().count();

    belay.create_task("Begin", "ann").await;
    belay.gate("midway").reached().await;
    belay.restart().await;
    belay.gate("midway").open();

    let chain = wait_for_exhausted_budget(&belay).await;
    assert_eq!(hops(), 1 + 25, "the person's own wake, and the wake budget");
    wait_for_message(&belay, "#ring", "belay", "wait for a person").await;
    let held = belay
        .wait_for_item(&messages_path("#ring"), |message| {
            message["deliveries"][0]["state"] == "held"
        })
        .await;

    belay
        .post(&format!("/chains/{chain}/continue"), json!({}))
        .await;
    wait_for_delivery(&belay, &held, "delivered").await;
    assert_eq!(wait_for_exhausted_budget(&belay).await, chain);
    assert_eq!(hops(), 2 * (1 + 25));

    belay.post(&format!("/chains/{chain}/end"), json!({})).await;
    assert!(
        belay
            .list("/attention")
            .await
            .iter()
            .all(|item| item["kind"] != "spent_chain")
    );
    assert!(
        belay
            .list("/agents")
            .await
            .iter()
            .all(|agent| agent["queued"] == 0)
    );
    belay
        .call("POST", &format!("/chains/{chain}/continue"), json!({}))
        .await
        .expect_error("conflict");
}

#[tokio::test]
async fn a_task_beyond_the_wake_budget_says_that_it_waits_for_a_person() {
    let belay = Belay::start_capped().await;
    let script = r#"[ "$BELAY_TASK" = T1 ] || exit 0
        for n in $(seq 26); do belay api create_task title="Errand $n" assignee=coder; done > /dev/null"#;
    let _worker = belay.scripted_agent("coder", script).await;
    belay.create_task("Delegate", "coder").await;

    belay.wait_for_task_state("T1", "completed").await;
    belay.wait_for_task_state("T26", "completed").await;
    belay.wait_for_waiting_reason("T27", "chain_spent").await;
    belay
        .post(
            &format!(
                "/chains/{}/continue",
                wait_for_exhausted_budget(&belay).await
            ),
            json!({}),
        )
        .await;
    belay.wait_for_task_state("T27", "completed").await;
}
