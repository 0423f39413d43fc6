//! A private project or channel gives a non-member nothing, whether they are an admin or an agent.
//! Neither does it give anything to a member agent whose run a non-member can read.

use super::examples::Examples;
use crate::support::*;

/// Appears in every private name and text.
const CANARY: &str = "zebra";

/// Creates one private resource of each kind, keyed by the name of the field that takes it.
async fn create_private_resources(belay: &Belay) -> Value {
    let script = r#"
        echo zebra output
        [ "$BELAY_TASK" = T2 ] && exec belay api request_input question='A zebra?'
        for _ in $(seq 26); do belay task create 'Zebra errand' --assignee insider; done >/dev/null
        gate running
    "#;
    let model = Model::start().await;
    model.script("", [Step::shell("touch zebra")]);
    belay
        .cli_agent_with(
            "asker",
            Cli::Claude,
            &model,
            json!({ "permission": "ask", "shared": true }),
        )
        .await;
    belay.scripted_agent("insider", script).await;
    belay
        .patch("/agents/insider", json!({ "shared": true }))
        .await;
    belay
        .post(
            "/projects",
            json!({ "name": CANARY, "private": true, "members": ["insider", "asker", "in-public", "in-dm"] }),
        )
        .await;
    let channel = belay
        .post(
            "/channels",
            json!({ "name": CANARY, "private": true, "members": ["in-public", "in-dm"] }),
        )
        .await;
    let file = belay
        .post(
            "/files/text",
            json!({ "name": CANARY, "text": CANARY, "conversation": CANARY }),
        )
        .await;
    let message =
        json!({ "body": "A zebra for @alice and @outsider", "attachments": [file["id"]] });
    belay.post("/conversations/zebra/messages", message).await;
    for assignee in ["insider", "insider", "asker"] {
        belay
            .post(
                "/tasks",
                json!({ "title": "A zebra task", "project": CANARY, "assignee": assignee }),
            )
            .await;
    }
    belay
        .put(
            "/budgets",
            json!({ "scope": "task", "name": "T2", "unit": "usd", "limit": 9 }),
        )
        .await;
    belay.gate("running").reached().await;
    belay.wait_for_output("T3", "zebra output").await;
    for agent in ["in-public", "in-dm"] {
        let task = json!({ "title": "A queued zebra", "project": CANARY, "assignee": agent });
        belay.post("/tasks", task).await;
        send_message(belay, "#zebra", &format!("@{agent} A zebra waits")).await;
        send_message(belay, &format!("@{agent}"), "A zebra between us").await;
    }

    let question = belay.wait_for_inbox_item("question").await;
    let template = json!({ "title": CANARY, "project": CANARY });
    json!({
        "approval": belay.wait_for_inbox_item("approval").await["approval"]["id"],
        "attachment": file["id"],
        "budget": belay.list("/budgets").await[0]["id"],
        "chain": belay.wait_for_inbox_item("spent_chain").await["chain"],
        "conversation": channel["id"],
        "depends_on": "T2",
        "entry": belay.activity("T2").await[0]["id"],
        "file": file["id"],
        "issue": belay.post("/issues", json!({ "title": "A zebra issue", "project": CANARY })).await["key"],
        "message": question["message"],
        "note": belay.post("/notes", json!({ "project": CANARY, "text": CANARY })).await["key"],
        "parent": "T2",
        "project": CANARY,
        "question": question["question"]["id"],
        "rule": belay.post("/projects/zebra/rules", json!({ "pattern": CANARY })).await["id"],
        "task": "T2",
        "schedule": belay.post("/schedules", json!({ "name": CANARY, "at": "2999-01-01T00:00:00Z", "task": template })).await["name"],
        "trigger": belay.post("/triggers", json!({ "name": CANARY, "task": template })).await["name"],
    })
}

/// Creates a shared agent, and has `person` wake it in a conversation. Returns the paused run.
async fn wake_shared_agent(belay: &Belay, person: &Api, agent: &str, conversation: &str) -> Api {
    let script = format!(r#"gate {agent} "$BELAY_TOKEN""#);
    belay.scripted_agent(agent, &script).await;
    let shared = json!({ "shared": true });
    belay.patch(&format!("/agents/{agent}"), shared).await;
    send_message(person, conversation, &format!("@{agent} Look around")).await;
    belay.with_token(&belay.gate(agent).reached().await)
}

#[tokio::test]
async fn a_non_member_gets_nothing_of_a_private_project_or_channel_by_any_route() {
    let belay = Belay::start().await;
    let alice = belay.add_member_as("alice", "owner").await;
    let _worker = belay
        .worker("hers")
        .owner(&alice)
        .script("sh", r#"gate hers "$BELAY_TOKEN""#)
        .start()
        .await;
    alice.create_agent("outsider", "hers", "sh").await;
    alice.create_task("Her own", "outsider").await;
    let her_run = belay.with_token(&belay.gate("hers").reached().await);
    let public_run = wake_shared_agent(&belay, &alice, "in-public", "T1").await;
    let dm_run = wake_shared_agent(&belay, &alice, "in-dm", "@in-dm").await;
    let runs = [&her_run, &public_run, &dm_run];
    let mut streams = vec![alice.events().await];
    for run in runs {
        streams.push(run.events().await);
    }
    let beginning = streams[0].last_id.clone().unwrap();

    let private = create_private_resources(&belay).await;
    let mut private_strings = vec![CANARY.to_owned(), "\"i1\"".to_owned()];
    for task in belay.list("/tasks?project=zebra").await {
        private_strings.extend([
            task["key"].to_string().to_lowercase(),
            text(&task["conversation"]),
        ]);
    }
    private_strings.extend(
        private
            .as_object()
            .unwrap()
            .values()
            .filter_map(Value::as_str)
            .filter(|entry| entry.len() > 9)
            .map(Into::into),
    );
    let find_leak = |reply: &Value| {
        let reply = reply.to_string().to_lowercase();
        private_strings.iter().find(|leak| reply.contains(*leak))
    };
    let mut resources = private.clone();
    for (field, name) in [
        ("agent", "insider"),
        ("assignee", "outsider"),
        ("member", "alice"),
        ("q", CANARY),
    ] {
        resources[field] = name.into();
    }
    let examples = Examples::with_resources(&belay, resources).await;
    belay
        .wait_for_item("/search?q=zebra&kind=issue", |_| true)
        .await;

    let mut tried = 0;
    let mut leaks = Vec::new();
    for operation in belay.operations().await {
        let callers = match operation["x-callers"].as_str().unwrap() {
            "anyone" => continue,
            _ if operation["path"] == "/events" || !examples.can_call(&operation) => continue,
            "members" => [&[&alice], &runs[..]].concat(),
            "agents" => runs.to_vec(),
            _ => vec![&alice],
        };
        let name = &operation["operationId"];
        let path = text(&operation["path"]);
        let is_private = |field: &str| !private[field.trim_end_matches('s')].is_null();
        let in_path = path.split(['{', '}']).skip(1).step_by(2).any(is_private);
        let body = &operation["requestBody"]["content"]["application/json"]["schema"]["properties"];
        let mut fields: Vec<_> = operation["parameters"]
            .as_array()
            .unwrap()
            .iter()
            .map(|entry| text(&entry["name"]))
            .collect();
        fields.extend(
            body.as_object()
                .into_iter()
                .flat_map(|body| body.keys().cloned()),
        );
        // Outside a path, these fields are free text.
        fields.retain(|field| {
            is_private(field) && !["question", "message", "note"].contains(&&**field)
        });
        // These fields describe tasks to create, and refer to no existing task.
        fields.retain(|field| {
            body[field]["$ref"].is_null() && body[field]["items"]["$ref"].is_null()
        });
        for caller in callers {
            if in_path {
                let reply = examples.call(caller, &operation).await;
                if reply.body["code"] != "not_found" {
                    leaks.push(format!("{name} answered {}", reply.body));
                }
                tried += 1;
                continue;
            }
            if operation["method"] == "GET" {
                let reply = examples.call(caller, &operation).await.body;
                if let Some(leak) = find_leak(&reply) {
                    leaks.push(format!("{name} showed {leak} in {reply}"));
                }
            }
            for field in &fields {
                let reply = examples.call_with(caller, &operation, field).await;
                let refused = (400..500).contains(&reply.status);
                if !refused {
                    leaks.push(format!("{name} took a private `{field}`: {}", reply.body));
                }
            }
        }
    }
    assert!(leaks.is_empty(), "{}", leaks.join("\n"));
    assert!(tried > 50, "only {tried} calls named a private resource");

    let search = json!({ "name": "search", "arguments": { "q": CANARY } });
    let search = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": search });
    let over_mcp = async |caller: &Api| {
        let post = http()
            .post(format!("{}/mcp", belay.url))
            .header("Accept", "application/json, text/event-stream");
        Reply::send(post.bearer_auth(&caller.token).json(&search))
            .await
            .ok()
    };
    assert!(
        find_leak(&over_mcp(&belay).await).is_some()
            && find_leak(&over_mcp(&alice).await).is_none()
    );
    for run in runs {
        assert_eq!(find_leak(&over_mcp(run).await), None);
        for path in [
            "/agents/asker/activity",
            "/agents/asker",
            "/agents/in-dm/work",
        ] {
            assert_eq!(find_leak(&run.get(path).await), None, "{path}");
        }
    }
    let guess = alice
        .post("/conversations/T1/preview", json!({ "body": "T2" }))
        .await;
    let named = alice.post("/channels", json!({ "name": "open" })).await;
    let message = alice
        .post(
            "/conversations/open/messages",
            json!({ "body": "#zebra T2 I1" }),
        )
        .await;
    assert_eq!(
        (find_leak(&guess), &message["references"]),
        (None, &json!([]))
    );
    for path in [
        "/usage?by=task",
        "/usage?by=project",
        "/agents/asker/activity",
        "/agents/asker",
        "/audit?limit=1000",
    ] {
        assert!(
            find_leak(&belay.get(path).await).is_some(),
            "{path} has nothing to hide"
        );
        assert_eq!(find_leak(&alice.get(path).await), None, "{path}");
    }
    assert_eq!(
        find_leak(&alice.get(&format!("/events/poll?cursor={beginning}")).await),
        None
    );
    let is_last = |event: &Value| event["conversation"] == named["id"];
    for stream in streams
        .iter_mut()
        .chain([&mut alice.events_after(Some(&beginning)).await])
    {
        let seen = Value::from(stream.read_until(is_last).await);
        assert_eq!(find_leak(&seen), None, "{seen}");
    }

    // A new member sees everything, even on a stream that is already open, until the membership
    // ends.
    let stream = &mut streams[0];
    let new_message = json!({ "body": "Another zebra" });
    belay.put("/projects/zebra/members/alice", json!({})).await;
    let message = belay
        .post("/conversations/I1/messages", new_message.clone())
        .await;
    stream
        .read_until(|event| event["message"] == message["id"])
        .await;
    assert!(find_leak(&alice.get("/search?q=zebra").await).is_some());
    belay.delete("/projects/zebra/members/alice").await;
    let unseen = belay
        .post("/conversations/I1/messages", new_message.clone())
        .await;
    let message = belay
        .post("/conversations/open/messages", json!({ "body": "The end" }))
        .await;
    let seen = stream
        .read_until(|event| event["message"] == message["id"])
        .await;
    assert!(seen.iter().all(|event| event["message"] != unseen["id"]));
    assert_eq!(find_leak(&alice.get("/search?q=another").await), None);
}
