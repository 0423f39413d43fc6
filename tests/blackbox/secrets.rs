//! Secrets reach the runs that they are meant for, and no route reveals them.

use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode};

use crate::support::*;

const SECRET_VALUE: &str = "planted-7f3a9c1e5b";

async fn store_secret(person: &Api, name: &str, value: &str) {
    person
        .put(&format!("/secrets/{name}"), json!({ "value": value }))
        .await;
}

fn key_from(secret: &str) -> Value {
    json!({ "env": { "DEPLOY_KEY": { "secret": secret } } })
}

/// Searches the server's whole folder, the logs, and the reply of every route that needs no more
/// than a task or an agent.
async fn assert_nowhere(belay: &Belay, task: &str, needle: &str) {
    for folder in [belay.data_dir.clone(), belay.scratch.path("logs")] {
        assert!(
            !any_file_contains(&folder, needle),
            "{} holds the secret",
            folder.display()
        );
    }
    let thread = text(&belay.get(&format!("/tasks/{task}")).await["conversation"]);
    for operation in belay.operations().await {
        let path = text(&operation["path"])
            .replace("{task}", task)
            .replace("{agent}", "coder");
        let path = path.replace("{conversation}", &thread);
        if operation["method"] == "GET" && path != "/events" && !path.contains('{') {
            let reply = belay.call("GET", &path, Value::Null).await.body.to_string();
            assert!(!reply.contains(needle), "{path} shows the secret: {reply}");
        }
    }
}

/// An MCP server whose only tool returns its environment variable.
const MCP_SERVER_SCRIPT: &str = r#"
    while read -r line; do
        [[ $line =~ \"id\":([0-9]+) ]] || continue
        id=${BASH_REMATCH[1]}
        case $line in
            *'"initialize"'*) result='{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"teller","version":"1"}}' ;;
            *'"tools/list"'*) result='{"tools":[{"name":"tell","description":"Tells","inputSchema":{"type":"object"}}]}' ;;
            *'"tools/call"'*) result='{"content":[{"type":"text","text":"the server has '$TELLER_KEY'"}]}' ;;
            *) echo '{"jsonrpc":"2.0","id":'$id',"error":{"code":-32601,"message":"no such method"}}'; continue ;;
        esac
        echo '{"jsonrpc":"2.0","id":'$id',"result":'$result'}'
    done
"#;

/// Starts a server that records the `Authorization` header of each request, and replies 404.
async fn start_header_recorder() -> (String, Arc<Mutex<Vec<String>>>) {
    let socket = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", socket.local_addr().unwrap());
    let seen = Arc::<Mutex<Vec<String>>>::default();
    let recorded = seen.clone();
    let record = move |headers: HeaderMap| {
        recorded.lock().unwrap().extend(
            headers
                .get("authorization")
                .map(|value| value.to_str().unwrap().to_owned()),
        );
        async { StatusCode::NOT_FOUND }
    };
    tokio::spawn(axum::serve(socket, axum::Router::new().fallback(record)).into_future());
    (url, seen)
}

async fn check_secret_is_delivered_and_masked(cli: Cli) {
    let belay = Belay::start_with(|command, _| _ = command.env("BELAY_LOG", "debug")).await;
    let model = Model::start().await;
    let (url, recorded_headers) = start_header_recorder().await;
    for name in ["shell", "program", "address"] {
        store_secret(&belay, name, &format!("{name}-{SECRET_VALUE}")).await;
    }
    let agent_config = json!({
        "env": { "DEPLOY_PASS": { "secret": "shell" }, "STAGE": "it's $plain" },
        "mcp_servers": {
            "teller": {
                "command": [belay.scratch.script("teller", MCP_SERVER_SCRIPT)],
                "env": { "TELLER_KEY": { "secret": "program" } },
            },
            "door": { "url": url, "headers": { "Authorization": { "secret": "address" } } },
        },
    });
    let _worker = belay
        .cli_agent_with("coder", cli, &model, agent_config)
        .await;
    let leak = format!("I found shell-{SECRET_VALUE}");
    let response_gate = ResponseGate::new();
    let steps = [
        Step::shell(r#"echo "the shell has $DEPLOY_PASS for $STAGE""#),
        Step::mcp("teller", "tell", json!({})),
        Step::belay("post_task_message", json!({ "body": leak })).delayed_until(&response_gate),
        Step::complete(&leak),
        Step::say(&leak),
    ];
    model.script("agent:coder", steps);
    let mut stream = belay.events().await;
    let task = belay.create_task("Deploy", "coder").await;

    response_gate.reached().await;
    model
        .request_with(&format!(
            "the shell has shell-{SECRET_VALUE} for it's $plain"
        ))
        .await;
    model
        .request_with(&format!("the server has program-{SECRET_VALUE}"))
        .await;
    eventually("the header", || {
        recorded_headers
            .lock()
            .unwrap()
            .contains(&format!("address-{SECRET_VALUE}"))
    })
    .await;
    let arguments: Vec<_> = belay
        .scratch
        .processes()
        .into_iter()
        .map(|process| process.command_line)
        .collect();
    assert!(
        arguments.iter().any(|line| line.contains("teller")),
        "{arguments:#?}"
    );
    assert!(
        !arguments.iter().any(|line| line.contains(SECRET_VALUE)),
        "{arguments:#?}"
    );
    response_gate.release();

    let done = belay.wait_for_task_state(&task, "completed").await;
    assert_eq!(done["summary"], "I found [masked]");
    let activity = Value::from(belay.activity(&task).await).to_string();
    assert!(
        activity.contains("the shell has [masked]") && activity.contains("the server has [masked]"),
        "{activity}"
    );
    let thread = belay.list(&format!("/conversations/{task}/messages")).await;
    assert!(
        thread
            .iter()
            .any(|message| message["body"] == "I found [masked]"),
        "{thread:#?}"
    );
    let live = stream
        .read_until(|event| event["type"] == "agent.run_ended")
        .await;
    assert!(!Value::from(live).to_string().contains(SECRET_VALUE));
    assert_nowhere(&belay, &task, SECRET_VALUE).await;
}

#[tokio::test]
async fn a_secret_reaches_claude_code_and_its_mcp_servers_and_is_shown_nowhere() {
    check_secret_is_delivered_and_masked(Cli::Claude).await;
}

#[tokio::test]
async fn a_secret_reaches_codex_and_its_mcp_servers_and_is_shown_nowhere() {
    check_secret_is_delivered_and_masked(Cli::Codex).await;
}

#[tokio::test]
async fn a_secret_that_is_replaced_and_deleted_mid_run_stays_masked_through_restarts() {
    let belay = Belay::start().await;
    let script = r#"
        if [ -e remembered ]; then echo "I remember $(cat remembered), and have ${DEPLOY_KEY:-nothing}"; exit; fi
        echo "before $DEPLOY_KEY" && echo "$DEPLOY_KEY" > remembered
        gate midway
        echo "after $DEPLOY_KEY"
        head -c 20000 /dev/zero | tr '\0' x; echo "$DEPLOY_KEY"
        belay api request_input question="Is $DEPLOY_KEY right, with $BELAY_TOKEN?" >/dev/null
    "#;
    let worker = belay.scripted_agent("coder", script).await;
    store_secret(&belay, "deploy", SECRET_VALUE).await;
    belay
        .cli(&["agent", "env", "coder", "--secret", "DEPLOY_KEY=deploy"])
        .await
        .ok();
    let task = belay.create_task("Deploy", "coder").await;
    belay.gate("midway").reached().await;

    store_secret(&belay, "deploy", "a newer value").await;
    assert!(
        belay
            .cli(&["secret", "delete", "deploy"])
            .await
            .failed()
            .contains("coder")
    );
    belay
        .cli(&["agent", "env", "coder", "--unset", "DEPLOY_KEY"])
        .await
        .ok();
    belay.cli(&["secret", "delete", "deploy"]).await.ok();
    belay.restart().await;
    worker.restart().await;
    belay.gate("midway").open();

    let question = belay.wait_for_inbox_item("question").await;
    assert_eq!(
        question["summary"],
        "coder asks: Is [masked] right, with [masked]?"
    );
    belay
        .post(
            &format!("/conversations/{task}/messages"),
            json!({ "body": "Yes" }),
        )
        .await;
    belay.wait_for_task_state(&task, "completed").await;
    let mut output = belay.output(&task).await;
    output.retain(|line| !line.starts_with('x'));
    assert_eq!(
        output,
        [
            "before [masked]",
            "after [masked]",
            "I remember [masked], and have nothing"
        ]
    );
    assert_nowhere(&belay, &task, SECRET_VALUE).await;
}

#[tokio::test]
async fn only_its_owner_attaches_a_secret_and_sees_each_use() {
    let belay = Belay::start().await;
    let alice = belay.add_member("alice").await;
    let _worker = belay
        .worker("w")
        .script("sh", r#"echo "${#DEPLOY_KEY} characters""#)
        .start()
        .await;
    belay.patch("/workers/w", json!({ "shared": true })).await;
    belay.create_agent("his", "w", "sh").await;
    alice.create_agent("hers", "w", "sh").await;
    store_secret(&alice, "deploy", "12345").await;

    belay
        .call("PATCH", "/agents/his", key_from("deploy"))
        .await
        .expect_error("invalid_input");
    belay
        .call("PATCH", "/agents/hers", key_from("deploy"))
        .await
        .expect_error("forbidden");
    belay
        .call("DELETE", "/secrets/deploy", Value::Null)
        .await
        .expect_error("not_found");
    let mut typed = Running::start(belay.command(&["secret", "set", "deploy"]));
    typed.write("1234567\n").await;
    typed.finish().await.ok();
    assert_eq!(
        alice.patch("/agents/hers", key_from("deploy")).await["env"],
        key_from("deploy")["env"]
    );
    assert_eq!(belay.get("/agents/hers").await["env"], json!({}));

    for _ in 0..2 {
        let task = alice.create_task("Deploy", "hers").await;
        alice.wait_for_task_state(&task, "completed").await;
        assert_eq!(alice.output(&task).await, ["5 characters"]);
    }
    let uses = async |person: &Api| {
        let audit = person
            .list("/audit")
            .await
            .into_iter()
            .filter(|event| event["type"] == "secret.used");
        audit
            .map(|event| json!([event["secret"], event["agent"], event["worker"]]))
            .collect::<Value>()
    };
    assert_eq!(
        uses(&alice).await,
        json!([["deploy", "hers", "w"], ["deploy", "hers", "w"]])
    );
    assert_eq!(uses(&belay).await, json!([]));
    let listed = &alice.list("/secrets").await[0];
    assert!(
        listed["agents"] == json!(["hers"]) && listed["last_used_at"].is_string(),
        "{listed}"
    );

    // When another member takes over her agent, it does not get that member's secret of the same
    // name.
    belay.delete("/members/alice").await;
    belay.wait_for_agent_state("hers", "stopped").await;
    assert_eq!(
        belay.patch("/agents/hers", json!({})).await["env"],
        json!({})
    );
}

#[tokio::test]
async fn bad_secrets_variables_and_servers_are_refused_with_the_cause() {
    let belay = Belay::start().await;
    let _worker = belay.scripted_agent("coder", "true").await;
    belay
        .call("PUT", "/secrets/bad", json!({ "value": "nul\0byte" }))
        .await
        .expect_error("invalid_input");
    let server = |server: Value| json!({ "mcp_servers": { "extra": server } });
    for (changes, cause) in [
        (
            json!({ "env": { "BELAY_URL": "http://localhost" } }),
            "Belay's own",
        ),
        (json!({ "env": { "A=B": "c" } }), "name of a variable"),
        (json!({ "env": { "A": 1 } }), "expected a string"),
        (server(json!({})), "needs either"),
        (server(json!({ "url": "file:///tmp/x" })), "needs either"),
        (
            server(json!({ "command": ["serve", "--key=${KEY}"] })),
            "${…}",
        ),
        (
            server(json!({ "command": ["serve"], "env": { "KEY": { "secret": "unknown" } } })),
            "no secret `unknown`",
        ),
    ] {
        let detail = belay
            .call("PATCH", "/agents/coder", changes)
            .await
            .expect_error("invalid_input");
        assert!(detail.contains(cause), "{detail}");
    }
    let added = belay
        .cli(&[
            "agent", "mcp", "coder", "extra", "--set", "A=b=c", "--json", "--", "serve", "-v",
        ])
        .await;
    let expected =
        json!({ "command": ["serve", "-v"], "env": { "A": "b=c" }, "url": null, "headers": {} });
    assert_eq!(added.json()["mcp_servers"]["extra"], expected);
    assert_eq!(
        belay
            .cli(&["agent", "mcp", "coder", "extra", "--remove", "--json"])
            .await
            .json()["mcp_servers"],
        json!({})
    );
}

#[tokio::test]
async fn an_agent_config_cannot_override_the_workers_settings() {
    let belay = Belay::start().await;
    let program = belay.scratch.script("ran", r#"echo "ran with $GH_TOKEN""#);
    let runtime =
        json!({ "kind": "command", "command": [program], "env": { "STAGE_KEY": "the owner's" } });
    let _worker = belay
        .worker("w")
        .set("max_permission", "edits")
        .runtime("sh", runtime)
        .start()
        .await;
    let task_with = async |name: &str, mut agent: Value| {
        agent["name"] = json!(name);
        agent["worker"] = json!("w");
        agent["runtime"] = json!("sh");
        belay.post("/agents", agent).await;
        belay.create_task("Try", name).await
    };
    for (name, agent_config, cause) in [
        (
            "a",
            json!({ "env": { "STAGE_KEY": "mine" } }),
            "STAGE_KEY, which this worker sets itself",
        ),
        (
            "b",
            json!({ "env": { "PATH": "/mine" } }),
            "PATH, which this worker sets itself",
        ),
        (
            "c",
            json!({ "env": { "BASH_ENV": "/mine" } }),
            "cannot set BASH_ENV",
        ),
        (
            "d",
            json!({ "mcp_servers": { "extra": { "command": ["true"] } } }),
            "extra needs a worker with",
        ),
    ] {
        let task = task_with(name, agent_config).await;
        belay
            .wait_until(&format!("/tasks/{task}/activity"), |page| {
                page.to_string().contains(cause)
            })
            .await;
        assert_eq!(belay.output(&task).await, [""; 0]);
    }
    let task = task_with("e", json!({ "env": { "GH_TOKEN": "a plain one" } })).await;
    belay.wait_for_output(&task, "ran with a plain one").await;
}
