//! Limits on the history, notes and external text in a prompt.

use super::*;

/// The numbers of the markers, such as `<7>`, in a text.
fn markers(text: &str) -> Vec<usize> {
    text.split('<')
        .filter_map(|rest| rest.split_once('>')?.0.parse().ok())
        .collect()
}

/// A text of `bytes` bytes that begins with a marker and ends with `$`.
fn marked(number: usize, bytes: usize) -> String {
    format!("{:x<1$}$", format!("<{number}>"), bytes - 1)
}

#[tokio::test]
async fn a_reflection_reads_1500_bytes_of_each_of_the_latest_50_records() {
    let belay = Belay::start_capped().await;
    let _worker = belay
        .scripted_agent(
            "coder",
            &format!(r#"[ -n "$BELAY_TASK" ] && exit; {PAUSING_AGENT}"#),
        )
        .await;
    belay.post("/agents/coder/stop", json!({})).await;
    let task = belay.create_task("Listen", "coder").await;
    for number in 0..51 {
        send_message(
            &belay,
            &task,
            &marked(number, if number == 50 { 1501 } else { 1500 }),
        )
        .await;
    }
    belay
        .post(&format!("/tasks/{task}/cancel"), json!({}))
        .await;
    belay.post("/agents/coder/start", json!({})).await;
    belay.post("/agents/coder/reflect", json!({})).await;

    let (_, prompt) = belay.next_paused_run().await;
    assert_eq!(markers(&prompt), Vec::from_iter(1..=50));
    assert_contains(&prompt, &marked(49, 1500));
    assert_contains(&prompt, &format!("{}\n", &marked(50, 1501)[..1500]));
}

#[tokio::test]
async fn a_prompt_carries_10_kib_of_pinned_notes_and_eight_others_in_16_kib() {
    let belay = Belay::start_capped().await;
    let _worker = belay.scripted_agent("coder", PAUSING_AGENT).await;
    let note = async |text: String, pinned: bool| {
        belay
            .post(
                "/notes",
                json!({ "agent": "coder", "text": text, "pinned": pinned }),
            )
            .await
    };
    let notes_for = async |title: &str| {
        belay.create_task(title, "coder").await;
        let (_, prompt) = belay.next_paused_run().await;
        belay.gate("paused").open();
        markers(&prompt)
    };
    for number in 0..9 {
        note(format!("<{number}> kettle"), false).await;
    }
    assert_eq!(notes_for("Kettle").await.len(), 8);

    // Each note's tag counts too, so these sizes are slightly above and below the limit.
    note(marked(10, 2 * KIB + 1), true).await;
    for number in [11, 12] {
        note(marked(number, 4 * KIB), true).await;
    }
    assert_eq!(notes_for("Anything").await, [12, 11]);
    belay
        .patch("/notes/N10", json!({ "text": marked(10, 2 * KIB - 200) }))
        .await;
    assert_eq!(notes_for("Anything").await, [10, 12, 11]);

    note(format!("teapot {}", marked(13, 4000)), false).await;
    note(format!("teapot {}", marked(14, 2350)), false).await;
    assert_eq!(notes_for("Teapot").await.len(), 4);
    belay
        .patch(
            "/notes/N14",
            json!({ "text": format!("teapot {}", marked(14, 1900)) }),
        )
        .await;
    assert_eq!(notes_for("Teapot").await.len(), 5);
}

#[tokio::test]
async fn the_history_has_the_latest_40_messages_in_32_kib_and_the_beginnings_of_30_older_ones() {
    let belay = Belay::start_capped().await;
    let _worker = belay.scripted_agent("coder", PAUSING_AGENT).await;
    let prompt_with_history = async |channel: &str, count: usize, bytes: usize| {
        belay.post("/channels", json!({ "name": channel })).await;
        for number in 0..count {
            send_message(&belay, &format!("#{channel}"), &marked(number, bytes)).await;
        }
        send_message(&belay, &format!("#{channel}"), "@coder Catch up").await;
        let (_, prompt) = belay.next_paused_run().await;
        belay.gate("paused").open();
        wait_until_idle(&belay, "coder").await;
        prompt
    };

    // The message that wakes the agent is the fortieth.
    let prompt = prompt_with_history("many", 70, 401).await;
    assert_eq!(markers(&prompt), Vec::from_iter((0..5).chain(6..70)));
    assert_contains(&prompt, &format!("{} […]", &marked(30, 401)[..400]));
    assert_contains(&prompt, &marked(31, 401));

    let tags = "<message from=\"owner\">\n\n</message>".len();
    for (channel, bytes, whole) in [("full", 8 * KIB - tags, 4), ("over", 8 * KIB - tags + 1, 3)] {
        assert_eq!(
            prompt_with_history(channel, 4, bytes)
                .await
                .matches("x$")
                .count(),
            whole
        );
    }
}

#[tokio::test]
async fn a_trigger_takes_a_payload_of_1_mib_and_its_task_gets_64_kib() {
    let belay = Belay::start_capped().await;
    let (hook, sender) = create_trigger(&belay, "alerts").await;
    let fire =
        async |payload: String| Reply::send(sender.request("POST", &hook).body(payload)).await;
    let description = async |payload: String| {
        let task = text(&fire(payload).await.ok()["task"]);
        text(&belay.get(&format!("/tasks/{task}")).await["description"])
    };
    assert_limit(MIB, "1 MiB", async |n| fire(filler(n)).await).await;

    // The payload is indented, and its line is ended.
    let max_payload = 64 * KIB - "    \n".len();
    assert_contains(
        &description(marked(0, max_payload)).await,
        "x$\n\n</outside-text>",
    );
    assert_contains(&description(marked(0, max_payload + 1)).await, "x$ […]");
    assert_contains(&description(marked(0, max_payload + 2)).await, "xx […]");

    // The payload that grows most when pretty-printed. Four are sent, which is as many as the
    // server accepts at once.
    let deep = format!(
        "{}{}1{}",
        "[".repeat(126),
        "1,".repeat(MIB / 2 - 127),
        "]".repeat(126)
    );
    for description in
        futures_util::future::join_all((0..4).map(|_| description(deep.clone()))).await
    {
        assert!(description.len() < 65 * KIB);
    }
}

#[tokio::test]
async fn the_fields_that_a_template_names_get_64_kib_together() {
    let belay = Belay::start_capped().await;
    let (hook, sender) = create_trigger(&belay, "alerts").await;
    let filled = async |template: String, payload: Value| {
        belay
            .patch(
                "/triggers/alerts",
                json!({ "task": { "title": "Fired", "description": template } }),
            )
            .await;
        let task = text(&sender.post(&hook, payload).await["task"]);
        text(&belay.get(&format!("/tasks/{task}")).await["description"])
    };
    for second in ["$", "$$"] {
        assert_contains(
            &filled(
                "{{a}}{{b}}".into(),
                json!({ "a": filler(64 * KIB - 1), "b": second }),
            )
            .await,
            ">$<",
        );
    }
    // The longest template, which names the largest field over and over.
    let description = filled(
        "{{a}}".repeat(64 * KIB / 5),
        json!({ "a": [filler(MIB - 10)] }),
    )
    .await;
    assert!(description.len() < 129 * KIB);
}
