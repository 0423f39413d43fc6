//! Limits on the sizes and ranges of a request's fields.

use super::*;

/// Builds a request body with a field of the given size.
type Body<'a> = &'a dyn Fn(usize) -> Value;

#[tokio::test]
async fn each_request_limit_holds_on_both_sides_and_its_error_names_it() {
    let belay =
        Belay::start_capped_with(|server| _ = server.arg("--allow-internal-destinations")).await;
    let _worker = belay.scripted_agent("coder", PAUSING_AGENT).await;
    let file = belay.upload("a", None, "a").await.ok()["id"].take();
    for title in ["To complete", "To block"] {
        belay.create_task(title, "owner").await;
    }
    let described = |n| json!({ "files": [{ "path": "SKILL.md", "content": format!("---\ndescription: {}\n---\n", filler(n)) }] });
    let mail = |n| {
        let url = format!("smtp://{}?tls=off", belay.port.address());
        json!({ "name": "mail", "kind": "email", "url": url, "from": "a@example.com", "to": vec!["b@example.com"; n], "kinds": ["failed_backup"] })
    };
    let repo = belay.scratch.path("shop.git");
    let comment = json!({ "path": "a", "line": 1, "body": "x" });
    let cases: &[(&str, usize, &str, Body)] = &[
        (
            "POST /projects",
            64,
            "64 characters",
            &|n| json!({ "name": filler(n) }),
        ),
        (
            "POST /tasks",
            500,
            "500 characters",
            &|n| json!({ "title": "字".repeat(n) }),
        ),
        (
            "POST /tasks",
            256 * KIB,
            "256 KiB",
            &|n| json!({ "title": "x", "description": filler(n) }),
        ),
        (
            "POST /tasks/T1/messages",
            256 * KIB,
            "256 KiB",
            &|n| json!({ "body": filler(n) }),
        ),
        (
            "POST /tasks/T1/complete",
            256 * KIB,
            "256 KiB",
            &|n| json!({ "summary": filler(n) }),
        ),
        (
            "POST /tasks/T2/block",
            256 * KIB,
            "256 KiB",
            &|n| json!({ "reason": filler(n) }),
        ),
        (
            "PATCH /agents/coder",
            256 * KIB,
            "256 KiB",
            &|n| json!({ "instructions": filler(n) }),
        ),
        (
            "POST /tasks",
            20,
            "20",
            &|n| json!({ "title": "x", "labels": numbered_names(n) }),
        ),
        (
            "POST /issues",
            20,
            "20",
            &|n| json!({ "title": "x", "labels": numbered_names(n) }),
        ),
        (
            "POST /tasks",
            100,
            "100",
            &|n| json!({ "title": "x", "max_attempts": n }),
        ),
        (
            "POST /tasks",
            20,
            "20",
            &|n| json!({ "title": "x", "attachments": vec![&file; n] }),
        ),
        (
            "POST /tasks",
            16 * KIB,
            "16 KiB",
            &|n| json!({ "title": "x", "check": filler(n) }),
        ),
        (
            "PATCH /projects/default",
            DAY,
            "86400",
            &|n| json!({ "timeout_seconds": n }),
        ),
        (
            "POST /tasks/T2/comments",
            200,
            "200",
            &|n| json!({ "comments": vec![&comment; n] }),
        ),
        (
            "POST /plans",
            200,
            "200",
            &|n| json!({ "tasks": vec![json!({ "title": "x" }); n], "dry_run": true }),
        ),
        (
            "POST /tasks",
            100,
            "100",
            &|n| json!({ "title": "x", "depends_on": vec!["T2"; n] }),
        ),
        (
            "PATCH /agents/coder",
            30 * DAY,
            "2592000",
            &|n| json!({ "failover_seconds": n }),
        ),
        (
            "PATCH /deadlines",
            30 * DAY,
            "2592000",
            &|n| json!({ "task_seconds": n }),
        ),
        (
            "POST /teams",
            200,
            "200",
            &|n| json!({ "name": "crew", "agents": vec!["coder"; n] }),
        ),
        (
            "POST /notes",
            4 * KIB,
            "4 KiB",
            &|n| json!({ "agent": "coder", "text": filler(n) }),
        ),
        (
            "POST /triggers",
            64 * KIB,
            "64 KiB",
            &|n| json!({ "name": "t", "task": { "title": "x", "description": filler(n) } }),
        ),
        ("PUT /skills/one", 500, "500 files", &|n| {
            skill_of_size(KIB, n)
        }),
        ("PUT /skills/one", 8 * MIB, "8 MiB", &|n| {
            skill_of_size(n, 1)
        }),
        ("PUT /skills/one", 8192, "8192", &described),
        (
            "POST /transfers",
            255,
            "255 bytes",
            &|n| json!({ "name": filler(n), "size": 1 }),
        ),
        (
            "POST /transfers",
            2 * KIB * MIB,
            "2 GiB",
            &|n| json!({ "name": "x", "size": n }),
        ),
        (
            "PUT /secrets/key",
            16 * KIB,
            "16 KiB",
            &|n| json!({ "value": filler(n) }),
        ),
        (
            "POST /join-tokens",
            7 * DAY,
            "604800",
            &|n| json!({ "ttl_seconds": n }),
        ),
        (
            "POST /invitations",
            30 * DAY,
            "2592000",
            &|n| json!({ "ttl_seconds": n }),
        ),
        (
            "POST /tokens",
            3660 * DAY,
            "316224000",
            &|n| json!({ "name": "long", "ttl_seconds": n }),
        ),
        (
            "POST /tasks/T2/messages",
            20,
            "20",
            &|n| json!({ "body": "x", "attachments": vec![&file; n] }),
        ),
        (
            "POST /tasks",
            64,
            "64 characters",
            &|n| json!({ "title": "x", "labels": [filler(n)] }),
        ),
        (
            "POST /projects",
            16 * KIB,
            "16 KiB",
            &|n| json!({ "name": "shop", "repo": repo, "setup": filler(n) }),
        ),
        (
            "POST /projects/default/rules",
            16 * KIB,
            "16 KiB",
            &|n| json!({ "pattern": filler(n) }),
        ),
        (
            "POST /channels",
            500,
            "500 characters",
            &|n| json!({ "name": "talk", "topic": filler(n) }),
        ),
        (
            "PATCH /agents/coder",
            200,
            "200 characters",
            &|n| json!({ "model": filler(n) }),
        ),
        (
            "POST /schedule-times",
            500,
            "500 bytes",
            &|n| json!({ "cron": format!("0{}9 * * *", " ".repeat(n - 8)) }),
        ),
        (
            "POST /triggers",
            50,
            "50",
            &|n| json!({ "name": "g", "kind": "github", "events": numbered_names(n), "task": { "title": "x" } }),
        ),
        (
            "PATCH /notification-settings",
            HOUR,
            "3600",
            &|n| json!({ "merge_seconds": n }),
        ),
        (
            "PATCH /notification-settings",
            7 * DAY,
            "604800",
            &|n| json!({ "remind_seconds": n }),
        ),
        ("POST /destinations", 50, "50", &mail),
        (
            "PUT /account/password",
            1024,
            "1024",
            &|n| json!({ "password": "字".repeat(n) }),
        ),
    ];
    for &(route, limit, expected, body) in cases {
        let (method, path) = route.split_once(' ').unwrap();
        assert_limit(limit, expected, async |n| {
            belay.call(method, path, body(n)).await
        })
        .await;
    }

    let padded = |body: &str, n: usize| format!("{body}{}", " ".repeat(n - body.len()));
    let task = || belay.request("POST", "/tasks");
    assert_limit(MIB, "1 MiB", async |n| {
        Reply::send(task().body(padded(r#"{"title":"x"}"#, n))).await
    })
    .await;
    let invitation =
        json!({ "code": belay.post("/invitations", json!({})).await["code"] }).to_string();
    let preview = || belay.with_token("").request("POST", "/invitations/preview");
    assert_limit(32 * KIB, "32 KiB", async |n| {
        Reply::send(preview().body(padded(&invitation, n))).await
    })
    .await;
    let keyed = |n| {
        task()
            .header("Idempotency-Key", filler(n))
            .json(&json!({ "title": "x" }))
    };
    assert_limit(255, "255 bytes", async |n| Reply::send(keyed(n)).await).await;
    assert_limit(1000, "1000", async |n| {
        belay
            .call("GET", &format!("/tasks?limit={n}"), Value::Null)
            .await
    })
    .await;
    assert_limit(500, "500 characters", async |n| {
        belay
            .call("GET", &format!("/search?q={}", filler(n)), Value::Null)
            .await
    })
    .await;
    let until = |hours| jiff::Timestamp::from_second((hours * HOUR) as i64).unwrap();
    let series = |n| format!("/usage?interval=hour&from={}&to={}", until(0), until(n));
    assert_limit(1000, "1000", async |n| {
        belay.call("GET", &series(n), Value::Null).await
    })
    .await;
    for (levels, code, cause) in [
        (64, "invalid_input", "`title`"),
        (65, "limit_exceeded", "64 levels"),
    ] {
        let nested = (1..levels).fold(json!(1), |inner, _| json!([inner]));
        assert!(
            belay
                .call("POST", "/tasks", json!({ "title": nested }))
                .await
                .expect_error(code)
                .contains(cause)
        );
    }
    // The body that takes most memory once it is parsed.
    let ones = format!(r#"{{"title":[{}1]}}"#, "1,".repeat(MIB / 2 - 8));
    Reply::send(task().body(ones))
        .await
        .expect_error("invalid_input");

    let mentions: Vec<_> = (0..51).map(|n| format!("@nobody{n}")).collect();
    let message = belay
        .post("/tasks/T2/messages", json!({ "body": mentions.join(" ") }))
        .await;
    assert_eq!(message["warnings"].as_array().unwrap().len(), 50);

    belay.create_task("Ask", "coder").await;
    let (run, _) = belay.next_paused_run().await;
    let reminder = |n| json!({ "text": filler(n), "in_seconds": DAY });
    assert_limit(4 * KIB, "4 KiB", async |n| {
        run.call("POST", "/reminders", reminder(n)).await
    })
    .await;
    assert_limit(100, "100", async |n| {
        run.call("POST", "/my-work/wait", json!({ "tasks": vec!["T2"; n] }))
            .await
    })
    .await;
    let question = |n| json!({ "question": "Which?", "choices": numbered_names(n) });
    assert_limit(10, "10", async |n| {
        run.call("POST", "/my-work/request-input", question(n))
            .await
    })
    .await;
}

#[tokio::test]
async fn a_password_or_a_secret_that_is_too_short_is_refused() {
    let belay = Belay::start_capped().await;
    for (path, field, minimum) in [
        ("/account/password", "password", 8),
        ("/secrets/key", "value", 4),
    ] {
        assert_limit_error(
            belay
                .call("PUT", path, json!({ field: filler(minimum - 1) }))
                .await,
            &minimum.to_string(),
        );
        belay.put(path, json!({ field: filler(minimum) })).await;
    }
}

#[tokio::test]
async fn an_unauthenticated_worker_call_is_limited_to_32_kib() {
    let belay = Belay::start_capped().await;
    // A gRPC frame of `bytes` bytes, whose first field is one string.
    let frame = |bytes: usize| {
        let message = bytes as u32 - 5;
        let string = bytes - 9;
        let length = [
            string as u8 | 0x80,
            (string >> 7) as u8 | 0x80,
            (string >> 14) as u8,
        ];
        [
            &[0][..],
            &message.to_be_bytes(),
            &[0x0a],
            &length,
            filler(string).as_bytes(),
        ]
        .concat()
    };
    for method in ["Join", "Check"] {
        let refusal = async |n| {
            grpc_message(
                &belay
                    .grpc(&http2(), method)
                    .body(frame(n))
                    .send()
                    .await
                    .unwrap(),
            )
        };
        assert_not_contains(&refusal(32 * KIB).await, "32 KiB");
        assert_contains(&refusal(32 * KIB + 1).await, "32 KiB");
    }
}

#[tokio::test]
async fn omitted_fields_have_their_documented_defaults() {
    let belay = Belay::start_capped().await;
    assert_eq!(
        belay.post("/tasks", json!({ "title": "x" })).await["max_attempts"],
        5
    );
    assert_eq!(
        belay.get("/projects/default").await["timeout_seconds"],
        30 * 60
    );
}

#[tokio::test]
async fn a_webhooks_key_has_24_to_64_bytes() {
    let belay =
        Belay::start_capped_with(|server| _ = server.arg("--allow-internal-destinations")).await;
    let add = async |bytes: usize| {
        // `bytes` zero bytes, in base64.
        let secret = format!(
            "whsec_{}{}",
            "AAAA".repeat(bytes / 3),
            ["", "AA==", "AAA="][bytes % 3]
        );
        let new = json!({ "name": bytes.to_string(), "kind": "webhook", "url": belay.url, "secret": secret });
        belay.call("POST", "/destinations", new).await
    };
    assert_limit_error(add(23).await, "24");
    add(24).await.ok();
    assert_limit(64, "64", add).await;
}

#[tokio::test]
async fn a_request_id_is_kept_up_to_128_characters() {
    let belay = Belay::start_capped().await;
    for (length, kept) in [(128, true), (129, false)] {
        let reply = Reply::send(
            belay
                .request("GET", "/me")
                .header("X-Request-Id", filler(length)),
        )
        .await;
        assert_eq!(reply.headers["x-request-id"] == *filler(length), kept);
    }
}

#[tokio::test]
async fn headers_may_take_128_kib() {
    let belay = Belay::start_capped().await;
    for (ending, status) in [("\r\n\r\n", b"HTTP/1.1 200"), ("xxxx", b"HTTP/1.1 431")] {
        let beginning = "GET /healthz HTTP/1.1\r\nHost: belay\r\nCookie: ";
        let sent = format!(
            "{beginning}{}{ending}",
            filler(128 * KIB - beginning.len() - ending.len())
        );
        let mut stream = send_and_stall(&belay, sent.as_bytes()).await;
        let mut reply = [0; 12];
        with_timeout("a reply", stream.read_exact(&mut reply))
            .await
            .unwrap();
        assert_eq!(&reply, status);
    }
}
