//! Messages, mentions and unread counts.

use crate::support::*;

#[tokio::test]
async fn a_mention_of_an_unknown_name_suggests_similar_names() {
    let belay = Belay::start().await;
    let _worker = belay.scripted_agent("coder", "echo hello").await;
    belay.post("/channels", json!({ "name": "general" })).await;

    let message = send_message(&belay, "#general", "@codre please look").await;
    assert_eq!(
        (&message["mentions"], &message["deliveries"]),
        (&json!([]), &json!([]))
    );
    let warning = text(&message["warnings"][0]);
    assert!(
        warning.contains("@codre") && warning.contains("are: coder"),
        "{warning}"
    );
}

#[tokio::test]
async fn a_mention_inside_chinese_text_wakes_the_agent() {
    let belay = Belay::start().await;
    let _worker = belay.scripted_agent("coder", "grep -c 看一下").await;
    belay.post("/channels", json!({ "name": "开发" })).await;

    assert_eq!(
        send_message(&belay, "#开发", "请@coder看一下").await["mentions"],
        json!(["coder"])
    );
    wait_for_message(&belay, "#开发", "coder", "1").await;
}

#[tokio::test]
async fn names_in_code_and_addresses_wake_nobody_and_references_are_resolved() {
    let belay = Belay::start().await;
    let _worker = belay.scripted_agent("coder", "echo hello").await;
    belay.post("/channels", json!({ "name": "general" })).await;
    belay.post("/tasks", json!({ "title": "One" })).await;
    belay.post("/issues", json!({ "title": "One" })).await;

    let body = "Mail me@coder.example about `@coder`, T1, #I1, T99 and #general.\n```\n@coder\n```";
    let preview = belay
        .post("/conversations/general/preview", json!({ "body": body }))
        .await;
    assert_eq!(preview, json!({ "wakes": [], "warnings": [] }));
    let message = send_message(&belay, "#general", body).await;
    assert_eq!(
        (&message["body"], &message["deliveries"]),
        (&json!(body), &json!([]))
    );
    let references = json!([
        { "kind": "task", "name": "T1" }, { "kind": "issue", "name": "I1" }, { "kind": "channel", "name": "general" },
    ]);
    assert_eq!(message["references"], references);
}

#[tokio::test]
async fn unread_counts_and_mentions_follow_the_read_cursor() {
    let belay = Belay::start().await;
    let _worker = belay
        .scripted_agent(
            "coder",
            "belay api post_message body=one; belay api post_message body='@owner two'",
        )
        .await;
    belay.post("/channels", json!({ "name": "general" })).await;
    send_message(&belay, "#general", "@coder report").await;
    wait_for_message(&belay, "#general", "coder", "two").await;
    wait_until_idle(&belay, "coder").await;

    let counts = |channel: Value| (channel["unread"].clone(), channel["mentions"].clone());
    assert_eq!(
        counts(belay.get("/conversations/general").await),
        (json!(2), json!(1))
    );
    assert_eq!(belay.list("/attention").await[0]["kind"], "mention");
    assert_eq!(
        counts(
            belay
                .post("/conversations/general/read", json!({ "through": 2 }))
                .await
        ),
        (json!(1), json!(1))
    );
    assert_eq!(
        counts(
            belay
                .post("/conversations/general/read", json!({ "through": 1 }))
                .await
        ),
        (json!(1), json!(1))
    );

    let muted = belay
        .post(
            "/conversations/general/follow",
            json!({ "following": false }),
        )
        .await;
    assert_eq!(
        counts(muted),
        (json!(0), json!(1)),
        "a mention counts even in an unfollowed channel"
    );
    assert_eq!(
        counts(belay.post("/conversations/general/read", json!({})).await),
        (json!(0), json!(0))
    );
    assert_eq!(belay.list("/attention").await, [] as [Value; 0]);
}

#[tokio::test]
async fn a_followed_thread_is_listed_while_it_has_unread_messages() {
    let belay = Belay::start().await;
    let _worker = belay.scripted_agent("coder", "echo finished").await;
    let task = belay.create_task("Do it", "coder").await;
    belay.wait_for_task_state(&task, "completed").await;

    let listed = belay.list("/conversations").await;
    assert_eq!(
        (
            &listed[0]["name"],
            &listed[0]["topic"],
            &listed[0]["unread"]
        ),
        (&json!(task), &json!("Do it"), &json!(1))
    );
    belay
        .post(&format!("/conversations/{task}/read"), json!({}))
        .await;
    assert_eq!(belay.list("/conversations").await.len(), 0);

    assert_eq!(belay.list("/tasks?following=true").await.len(), 1);
    belay
        .post(
            &format!("/conversations/{task}/follow"),
            json!({ "following": false }),
        )
        .await;
    assert_eq!(belay.list("/tasks?following=true").await.len(), 0);
}

#[tokio::test]
async fn unread_threads_and_tasks_in_several_states_are_paged_without_gap_or_repeat() {
    let belay = Belay::start().await;
    let other = belay.add_member("ana").await;
    belay.post("/channels", json!({ "name": "general" })).await;
    for number in 1..=6 {
        belay.post("/tasks", json!({ "title": "Discuss" })).await;
        if number != 4 {
            other
                .post(
                    &format!("/conversations/T{number}/messages"),
                    json!({ "body": "News" }),
                )
                .await;
        }
    }
    belay.post("/tasks/T2/cancel", json!({})).await;

    let cases = [
        ("/conversations?limit=2", "name", "general T6 T5 T3 T2 T1"),
        (
            "/tasks?limit=2&state=canceled,open,open",
            "key",
            "T6 T5 T4 T3 T2 T1",
        ),
    ];
    for (path, field, expected) in cases {
        let mut seen = Vec::new();
        let mut cursor = Some(String::new());
        while let Some(after) = cursor {
            let page = belay.get(&format!("{path}&cursor={after}")).await;
            seen.extend(
                page["items"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|item| text(&item[field])),
            );
            cursor = page["next_cursor"].as_str().map(str::to_owned);
        }
        assert_eq!(seen.join(" "), expected);
    }
}
