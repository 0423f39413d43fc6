use crate::support::*;

fn x(count: usize) -> String {
    "x".repeat(count)
}

fn numbered(count: usize) -> Vec<String> {
    (0..count).map(|number| number.to_string()).collect()
}

/// What is at the limit is taken, and one more is refused in words that hold `named`.
async fn check(limit: usize, named: &str, send: impl AsyncFn(usize) -> Reply) {
    let over = send(limit + 1).await;
    assert!(matches!(over.status, 400 | 413) && text(&over.body["detail"]).contains(named), "{named}: {over:.300?}");
    send(limit).await.ok();
}

/// A body that has a given size.
type Body<'a> = &'a dyn Fn(usize) -> Value;

#[tokio::test]
async fn each_limit_of_a_request_holds_on_both_sides_and_its_refusal_names_it() {
    let belay = Belay::start_capped().await;
    let _worker = belay.scripted_agent("coder", r#"gate working "$BELAY_TOKEN""#).await;
    let file = belay.upload("a", None, "a").await.ok()["id"].take();
    for title in ["To complete", "To block"] {
        belay.task(title, "owner").await;
    }
    let manifest = |about: usize| format!("---\ndescription: {}\n---\n", x(about));
    let skill = |manifest: String, more: usize| {
        let others = (0..more).map(|n| json!({ "path": format!("{n}.md"), "content": "" }));
        json!({ "files": others.chain([json!({ "path": "SKILL.md", "content": manifest })]).collect::<Value>() })
    };
    let comment = json!({ "path": "a", "line": 1, "body": "x" });
    let cases: &[(&str, usize, &str, Body)] = &[
        ("POST /projects", 64, "64 characters", &|n| json!({ "name": x(n) })),
        ("POST /tasks", 500, "500 characters", &|n| json!({ "title": "字".repeat(n) })),
        ("POST /tasks", 256 * KIB, "256 KiB", &|n| json!({ "title": "x", "description": x(n) })),
        ("POST /tasks/T1/messages", 256 * KIB, "256 KiB", &|n| json!({ "body": x(n) })),
        ("POST /tasks/T1/complete", 256 * KIB, "256 KiB", &|n| json!({ "summary": x(n) })),
        ("POST /tasks/T2/block", 256 * KIB, "256 KiB", &|n| json!({ "reason": x(n) })),
        ("PATCH /agents/coder", 256 * KIB, "256 KiB", &|n| json!({ "instructions": x(n) })),
        ("POST /tasks", 20, "20", &|n| json!({ "title": "x", "labels": numbered(n) })),
        ("POST /issues", 20, "20", &|n| json!({ "title": "x", "labels": numbered(n) })),
        ("POST /tasks", 100, "100", &|n| json!({ "title": "x", "max_attempts": n })),
        ("POST /tasks", 20, "20", &|n| json!({ "title": "x", "attachments": vec![&file; n] })),
        ("POST /tasks", 16 * KIB, "16 KiB", &|n| json!({ "title": "x", "check": x(n) })),
        ("PATCH /projects/default", 86_400, "86400", &|n| json!({ "timeout_seconds": n })),
        ("POST /tasks/T2/comments", 200, "200", &|n| json!({ "comments": vec![&comment; n] })),
        ("POST /plans", 200, "200", &|n| json!({ "tasks": vec![json!({ "title": "x" }); n], "dry_run": true })),
        ("POST /tasks", 100, "100", &|n| json!({ "title": "x", "depends_on": vec!["T2"; n] })),
        ("PATCH /agents/coder", 30 * 86_400, "2592000", &|n| json!({ "failover_seconds": n })),
        ("PATCH /deadlines", 30 * 86_400, "2592000", &|n| json!({ "task_seconds": n })),
        ("POST /teams", 200, "200", &|n| json!({ "name": "crew", "agents": vec!["coder"; n] })),
        ("POST /notes", 4 * KIB, "4 KiB", &|n| json!({ "agent": "coder", "text": x(n) })),
        (
            "POST /triggers",
            64 * KIB,
            "64 KiB",
            &|n| json!({ "name": "t", "task": { "title": "x", "description": x(n) } }),
        ),
        ("PUT /skills/one", 100, "100 files", &|n| skill(manifest(1), n - 1)),
        ("PUT /skills/one", 512 * KIB, "512 KiB", &|n| skill(manifest(1) + &x(n - manifest(1).len()), 0)),
        ("PUT /skills/one", 1024, "1024", &|n| skill(manifest(n), 0)),
        ("POST /transfers", 255, "255 bytes", &|n| json!({ "name": x(n), "size": 1 })),
        ("POST /transfers", 2 * KIB * KIB * KIB, "2 GiB", &|n| json!({ "name": "x", "size": n })),
        ("PUT /secrets/key", 16 * KIB, "16 KiB", &|n| json!({ "value": x(n) })),
        ("POST /join-tokens", 7 * 86_400, "604800", &|n| json!({ "ttl_seconds": n })),
        ("POST /invitations", 30 * 86_400, "2592000", &|n| json!({ "ttl_seconds": n })),
    ];
    for &(route, limit, named, body) in cases {
        let (method, path) = route.split_once(' ').unwrap();
        check(limit, named, async |n| belay.call(method, path, body(n)).await).await;
    }

    let padded = |body: &str, n: usize| format!("{body}{}", " ".repeat(n - body.len()));
    let task = || belay.request("POST", "/tasks");
    check(KIB * KIB, "1 MiB", async |n| Reply::to(task().body(padded(r#"{"title":"x"}"#, n))).await).await;
    let invitation = json!({ "code": belay.post("/invitations", json!({})).await["code"] }).to_string();
    let preview = || belay.with_token("").request("POST", "/invitations/preview");
    check(32 * KIB, "32 KiB", async |n| Reply::to(preview().body(padded(&invitation, n))).await).await;
    let keyed = |n| task().header("Idempotency-Key", x(n)).json(&json!({ "title": "x" }));
    check(255, "255 bytes", async |n| Reply::to(keyed(n)).await).await;
    check(1000, "1000", async |n| belay.call("GET", &format!("/tasks?limit={n}"), Value::Null).await).await;
    for (levels, code, cause) in [(64, "invalid_input", "`title`"), (65, "limit_exceeded", "64 levels")] {
        let nested = (1..levels).fold(json!(1), |inner, _| json!([inner]));
        assert!(belay.call("POST", "/tasks", json!({ "title": nested })).await.refused(code).contains(cause));
    }
    // The body that takes most memory once it is parsed.
    let ones = format!(r#"{{"title":[{}1]}}"#, "1,".repeat(KIB * KIB / 2 - 8));
    Reply::to(task().body(ones)).await.refused("invalid_input");

    let mentions: Vec<_> = (0..51).map(|n| format!("@nobody{n}")).collect();
    let said = belay.post("/tasks/T2/messages", json!({ "body": mentions.join(" ") })).await;
    assert_eq!(said["warnings"].as_array().unwrap().len(), 50);

    belay.task("Ask", "coder").await;
    let run = belay.with_token(&belay.gate("working").reached().await);
    let reminder = |n| json!({ "text": x(n), "in_seconds": 86_400 });
    check(4 * KIB, "4 KiB", async |n| run.call("POST", "/reminders", reminder(n)).await).await;
    check(100, "100", async |n| run.call("POST", "/my-work/wait", json!({ "tasks": vec!["T2"; n] })).await).await;
    let question = |n| json!({ "question": "Which?", "choices": numbered(n) });
    check(10, "10", async |n| run.call("POST", "/my-work/request-input", question(n)).await).await;
}

#[tokio::test]
async fn a_page_of_large_items_ends_early_and_the_next_goes_on() {
    let belay = Belay::start_capped().await;
    for number in 0..34 {
        belay.post("/projects", json!({ "name": format!("p{number:02}"), "description": x(256 * KIB) })).await;
    }
    let first = belay.get("/projects?limit=1000").await;
    let rest = belay.get(&format!("/projects?limit=1000&cursor={}", text(&first["next_cursor"]))).await;
    let names = |page: &Value| page["items"].as_array().unwrap().iter().map(|it| text(&it["name"])).collect::<Vec<_>>();
    assert_eq!(
        (names(&first).len(), names(&rest), &rest["next_cursor"]),
        (33, vec!["p32".into(), "p33".into()], &Value::Null)
    );
}
