//! Search, and the consumer of the outbox that feeds it.

use crate::support::*;

async fn hits(api: &Api, query: &[(&str, &str)]) -> Vec<Value> {
    Reply::send(api.request("GET", "/search").query(query))
        .await
        .ok()["items"]
        .as_array()
        .unwrap()
        .clone()
}

async fn snippets(api: &Api, q: &str) -> Vec<String> {
    hits(api, &[("q", q)])
        .await
        .iter()
        .map(|hit| text(&hit["snippet"]))
        .collect()
}

#[tokio::test]
async fn words_are_found_in_any_writing_system_and_no_input_is_query_syntax() {
    let belay = Belay::start().await;
    belay.post("/channels", json!({ "name": "talk" })).await;
    let bodies @ [chinese, japanese, korean, latin, code, _] = [
        "用户无法登录系统，请修复OAuth问题",
        "ログイン画面でエラーが出ます",
        "로그인이 안 됩니다",
        "Café ΟΔΟΣ naïve 🚀",
        "foo-bar x parse_header AND NOT",
        "登山记录 bar foo",
    ];
    for body in bodies {
        send_message(&belay, "#talk", body).await;
    }
    for (q, found) in [
        ("登录", Some(chinese)),
        ("统", Some(chinese)),
        ("oauth 修复", Some(chinese)),
        ("エラー", Some(japanese)),
        ("ﾛｸﾞｲﾝ", Some(japanese)),
        ("ロクイン", None),
        ("로그인", Some(korean)),
        ("CAFE οδος", Some(latin)),
        ("ｎａｉｖ", Some(latin)),
        ("🚀", Some(latin)),
        ("foo-bar \"x", Some(code)),
        ("\"foo bar\"", Some(code)),
        ("header NOT", Some(code)),
        ("\"head\"", None),
        ("cafe OR 登录", None),
        ("words:foo NEAR(", None),
        ("* ^ ' \" \\ % \0", None),
        ("", None),
    ] {
        assert_eq!(snippets(&belay, q).await, Vec::from_iter(found), "{q}");
    }
    assert!(snippets(&belay, &"a ".repeat(250)).await.is_empty());
}

#[tokio::test]
async fn hits_are_ranked_and_paged_and_name_their_location() {
    let belay = Belay::start().await;
    belay.post("/projects", json!({ "name": "web" })).await;
    belay
        .post(
            "/tasks",
            json!({ "title": "Fix the login", "description": "Login fails" }),
        )
        .await;
    belay
        .post(
            "/tasks",
            json!({ "title": "Count logins", "project": "web" }),
        )
        .await;
    let long = format!(
        "{} the LOGIN\npage {}",
        "before ".repeat(100),
        "after ".repeat(100)
    );
    belay
        .post("/issues", json!({ "title": "Slow", "description": long }))
        .await;
    let message = send_message(&belay, "T2", "login again").await;

    let all = hits(&belay, &[("q", "login")]).await;
    let locations: Vec<_> = all
        .iter()
        .map(|hit| format!("{} {}", text(&hit["kind"]), text(&hit["name"])))
        .collect();
    assert_eq!(locations, ["task T1", "message T2", "issue I1", "task T2"]);
    assert_eq!(
        (&all[1]["message"], &all[1]["title"]),
        (&message["id"], &json!("Count logins"))
    );
    let snippet = text(&all[2]["snippet"]);
    assert!(
        snippet.len() < 250 && snippet.starts_with('…') && snippet.contains("the LOGIN page"),
        "{snippet}"
    );
    assert_eq!(all[2]["matches"], json!(["LOGIN"]));

    let mut paged = Vec::new();
    let mut cursor = json!("");
    while let Some(next) = cursor.as_str() {
        let page = belay
            .get(&format!("/search?q=login&limit=1&cursor={next}"))
            .await;
        paged.push(page["items"][0].clone());
        cursor = page["next_cursor"].clone();
    }
    assert_eq!(paged, all);
    assert_eq!(
        hits(&belay, &[("q", "login"), ("kind", "issue")]).await,
        all[2..3]
    );
    assert_eq!(
        hits(
            &belay,
            &[("q", "login"), ("project", "web"), ("kind", "task")]
        )
        .await,
        all[3..]
    );
    assert_eq!(
        hits(&belay, &[("q", "login"), ("conversation", "T1")]).await,
        all[..1]
    );
    assert_eq!(hits(&belay, &[("q", "t1")]).await[0]["name"], "T1");
    assert!(
        belay
            .cli(&["search", "login", "fails"])
            .await
            .ok()
            .contains("Fix the login")
    );
}

#[tokio::test]
async fn the_index_follows_edits_and_deletions_and_survives_a_kill() {
    let belay = Belay::start().await;
    belay
        .post("/tasks", json!({ "title": "Paint the fence" }))
        .await;
    assert_eq!(snippets(&belay, "fence").await, ["Paint the fence"]);
    belay
        .patch("/tasks/T1", json!({ "title": "Paint the gate" }))
        .await;
    let file = text(&belay.upload("swatch.png", None, "x").await.ok()["id"]);
    belay
        .post(
            &format!("/files/{file}/attach"),
            json!({ "conversation": "T1" }),
        )
        .await;

    belay.restart().await;
    assert!(snippets(&belay, "fence").await.is_empty());
    assert_eq!(snippets(&belay, "paint").await, ["Paint the gate"]);
    assert_eq!(snippets(&belay, "swatch").await, ["swatch.png"]);
    belay.delete(&format!("/files/{file}")).await;
    assert!(snippets(&belay, "swatch").await.is_empty());
}

#[tokio::test]
async fn nobody_finds_what_they_cannot_open() {
    let belay = Belay::start().await;
    let alice = belay.add_member("alice").await;
    let _bob = belay.add_member("bob").await;
    let outsider = belay.create_organization("acme").await;
    belay
        .post("/projects", json!({ "name": "inner", "private": true }))
        .await;
    belay
        .post("/channels", json!({ "name": "inner", "private": true }))
        .await;
    for kind in ["/tasks", "/issues"] {
        belay
            .post(kind, json!({ "title": "A canary", "project": "inner" }))
            .await;
    }
    for place in ["T1", "inner", "@bob"] {
        send_message(&belay, place, "canary").await;
    }
    belay
        .post("/tasks", json!({ "title": "An open canary" }))
        .await;

    assert_eq!(snippets(&belay, "canary").await.len(), 6);
    assert_eq!(snippets(&alice, "canary").await, ["An open canary"]);
    assert!(snippets(&outsider, "canary").await.is_empty());
    belay.cli(&["project", "add", "inner", "alice"]).await.ok();
    assert_eq!(snippets(&alice, "canary").await.len(), 4);
}

#[tokio::test]
async fn ranking_and_paging_work_across_a_long_history() {
    let belay = Belay::start().await;
    let gap = "INSERT INTO search_documents SELECT max(id) + 100000, org, kind, randomblob(16), conversation
               FROM search_documents";
    for (title, description) in [
        ("Red kite", ""),
        ("Old", "red kites"),
        ("Red kitten", ""),
        ("New", "red kite"),
    ] {
        belay
            .post(
                "/tasks",
                json!({ "title": title, "description": description }),
            )
            .await;
        assert!(!hits(&belay, &[("q", title)]).await.is_empty());
        belay.database().execute_batch(gap).unwrap();
    }
    belay.patch("/tasks/T2", json!({ "title": "Older" })).await;
    for (q, expected) in [
        ("red+kite", "T1 T4 T2"),
        ("red+kit", "T3 T1 T4 T2"),
        ("older+kit", "T2"),
        ("blue+kit", ""),
    ] {
        let found = belay.list(&format!("/search?limit=1&q={q}")).await;
        assert_eq!(
            found
                .iter()
                .map(|hit| text(&hit["name"]))
                .collect::<Vec<_>>()
                .join(" "),
            expected,
            "{q}"
        );
    }
}

#[tokio::test]
async fn a_failing_index_shows_its_lag_blocks_no_write_and_misses_nothing() {
    let belay = Belay::start().await;
    let status = async |predicate: fn(&Value) -> bool| {
        belay
            .wait_for_item("/consumers", |consumer| {
                consumer["name"] == "search" && predicate(consumer)
            })
            .await
    };
    belay
        .post("/tasks", json!({ "title": "An early kite" }))
        .await;
    status(|consumer| consumer["lag"] == 0).await;
    let fault = "CREATE TRIGGER fault BEFORE INSERT ON search_documents BEGIN SELECT RAISE(ABORT, 'broken'); END";
    belay.database().execute_batch(fault).unwrap();

    belay
        .post("/tasks", json!({ "title": "A late kite" }))
        .await;
    let failing = status(|consumer| consumer["retry_at"].is_string()).await;
    assert!(
        text(&failing["error"]).contains("broken") && failing["lag"] != 0,
        "{failing}"
    );
    belay
        .post("/tasks", json!({ "title": "Work goes on" }))
        .await;
    assert_eq!(snippets(&belay, "kite").await, ["An early kite"]);

    // Every event is now old enough to be pruned, but only those that the index has passed may go.
    belay
        .database()
        .execute("UPDATE events SET at = 0", [])
        .unwrap();
    belay.restart().await;
    belay
        .wait_until("/audit?type=pm.task.created", |page| {
            page["items"].as_array().unwrap().len() < 3
        })
        .await;
    belay
        .database()
        .execute_batch("DROP TRIGGER fault")
        .unwrap();
    status(|consumer| consumer["lag"] == 0 && consumer["error"].is_null()).await;
    assert_eq!(
        snippets(&belay, "kite").await,
        ["A late kite", "An early kite"]
    );
}
