//! A private project or channel gives a non-member nothing, whether they are an admin or an agent.

use super::examples::Examples;
use crate::support::*;

/// Stands in every private name and text.
const MARK: &str = "zebra";

/// One private thing of each kind, by the name of the field that takes it.
async fn private_things(belay: &Belay) -> Value {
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
            json!({ "name": MARK, "private": true, "members": ["insider", "asker"] }),
        )
        .await;
    let channel = belay
        .post("/channels", json!({ "name": MARK, "private": true }))
        .await;
    let file = belay
        .post(
            "/files/text",
            json!({ "name": MARK, "text": MARK, "conversation": MARK }),
        )
        .await;
    let said = json!({ "body": "A zebra for @alice and @outsider", "attachments": [file["id"]] });
    belay.post("/conversations/zebra/messages", said).await;
    for assignee in ["insider", "insider", "asker"] {
        belay
            .post(
                "/tasks",
                json!({ "title": "A zebra task", "project": MARK, "assignee": assignee }),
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

    let question = belay.wait_for_inbox_item("question").await;
    let template = json!({ "title": MARK, "project": MARK });
    json!({
        "approval": belay.wait_for_inbox_item("approval").await["approval"]["id"],
        "attachment": file["id"],
        "budget": belay.list("/budgets").await[0]["id"],
        "chain": belay.wait_for_inbox_item("spent_chain").await["chain"],
        "conversation": channel["id"],
        "depends_on": "T2",
        "entry": belay.activity("T2").await[0]["id"],
        "file": file["id"],
        "issue": belay.post("/issues", json!({ "title": "A zebra issue", "project": MARK })).await["key"],
        "message": question["message"],
        "note": belay.post("/notes", json!({ "project": MARK, "text": MARK })).await["key"],
        "parent": "T2",
        "project": MARK,
        "question": question["question"]["id"],
        "rule": belay.post("/projects/zebra/rules", json!({ "pattern": MARK })).await["id"],
        "task": "T2",
        "schedule": belay.post("/schedules", json!({ "name": MARK, "at": "2999-01-01T00:00:00Z", "task": template })).await["name"],
        "trigger": belay.post("/triggers", json!({ "name": MARK, "task": template })).await["name"],
    })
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
    let mut streams = [alice.events().await, her_run.events().await];
    let beginning = streams[0].last_id.clone().unwrap();

    let private = private_things(&belay).await;
    let mut signs = vec![MARK.to_owned(), "\"i1\"".to_owned()];
    for task in belay.list("/tasks?project=zebra").await {
        signs.extend([
            task["key"].to_string().to_lowercase(),
            text(&task["conversation"]),
        ]);
    }
    signs.extend(
        private
            .as_object()
            .unwrap()
            .values()
            .filter_map(Value::as_str)
            .filter(|it| it.len() > 9)
            .map(Into::into),
    );
    let sign_in = |reply: &Value| {
        let reply = reply.to_string().to_lowercase();
        signs.iter().find(|sign| reply.contains(*sign))
    };
    let mut things = private.clone();
    for (field, name) in [
        ("agent", "insider"),
        ("assignee", "outsider"),
        ("member", "alice"),
        ("q", MARK),
    ] {
        things[field] = name.into();
    }
    let examples = Examples::of(&belay, things).await;
    belay
        .wait_for_item("/search?q=zebra&kind=issue", |_| true)
        .await;

    let (mut tried, mut leaks) = (0, Vec::new());
    for operation in belay.operations().await {
        let callers = match operation["x-callers"].as_str().unwrap() {
            "anyone" => continue,
            _ if operation["path"] == "/events" || !examples.can_call(&operation) => continue,
            "members" => vec![&alice, &her_run],
            "agents" => vec![&her_run],
            _ => vec![&alice],
        };
        let (name, path) = (&operation["operationId"], text(&operation["path"]));
        let is_private = |field: &str| !private[field.trim_end_matches('s')].is_null();
        let in_path = path.split(['{', '}']).skip(1).step_by(2).any(is_private);
        let body = &operation["requestBody"]["content"]["application/json"]["schema"]["properties"];
        let mut fields: Vec<_> = operation["parameters"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| text(&it["name"]))
            .collect();
        fields.extend(
            body.as_object()
                .into_iter()
                .flat_map(|body| body.keys().cloned()),
        );
        // There these are free text.
        fields.retain(|field| {
            is_private(field) && !["question", "message", "note"].contains(&&**field)
        });
        // There they are tasks to be made, and name none.
        fields.retain(|field| {
            body[field]["$ref"].is_null() && body[field]["items"]["$ref"].is_null()
        });
        for caller in callers {
            if in_path {
                let reply = examples.call(caller, &operation).await;
                leaks.extend(
                    (reply.body["code"] != "not_found")
                        .then(|| format!("{name} answered {}", reply.body)),
                );
                tried += 1;
                continue;
            }
            if operation["method"] == "GET" {
                let reply = examples.call(caller, &operation).await.body;
                leaks
                    .extend(sign_in(&reply).map(|sign| format!("{name} showed {sign} in {reply}")));
            }
            for field in &fields {
                let reply = examples.call_with(caller, &operation, field).await;
                let refused = (400..500).contains(&reply.status);
                leaks.extend(
                    (!refused).then(|| format!("{name} took a private `{field}`: {}", reply.body)),
                );
            }
        }
    }
    assert!(leaks.is_empty(), "{}", leaks.join("\n"));
    assert!(tried > 50, "only {tried} calls named a private thing");

    let search = json!({ "name": "search", "arguments": { "q": MARK } });
    let search = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": search });
    let over_mcp = async |caller: &Api| {
        let post = http()
            .post(format!("{}/mcp", belay.url))
            .header("Accept", "application/json, text/event-stream");
        Reply::to(post.bearer_auth(&caller.token).json(&search))
            .await
            .ok()
    };
    assert!(
        sign_in(&over_mcp(&belay).await).is_some() && sign_in(&over_mcp(&alice).await).is_none()
    );
    let guess = alice
        .post("/conversations/T1/preview", json!({ "body": "T2" }))
        .await;
    let named = alice.post("/channels", json!({ "name": "open" })).await;
    let said = alice
        .post(
            "/conversations/open/messages",
            json!({ "body": "#zebra T2 I1" }),
        )
        .await;
    assert_eq!((sign_in(&guess), &said["references"]), (None, &json!([])));
    for path in [
        "/usage?by=task",
        "/usage?by=project",
        "/agents/asker/activity",
        "/agents/asker",
        "/audit?limit=1000",
    ] {
        assert!(
            sign_in(&belay.get(path).await).is_some(),
            "{path} has nothing to hide"
        );
        assert_eq!(sign_in(&alice.get(path).await), None, "{path}");
    }
    assert_eq!(
        sign_in(&alice.get(&format!("/events/poll?cursor={beginning}")).await),
        None
    );
    let is_last = |event: &Value| event["conversation"] == named["id"];
    for stream in streams
        .iter_mut()
        .chain([&mut alice.events_after(Some(&beginning)).await])
    {
        let seen = Value::from(stream.read_until(is_last).await);
        assert_eq!(sign_in(&seen), None, "{seen}");
    }

    // Membership opens all of it, on a stream that is open already, and its end closes it again.
    let (stream, say) = (&mut streams[0], json!({ "body": "Another zebra" }));
    belay.put("/projects/zebra/members/alice", json!({})).await;
    let said = belay.post("/conversations/I1/messages", say.clone()).await;
    stream
        .read_until(|event| event["message"] == said["id"])
        .await;
    assert!(sign_in(&alice.get("/search?q=zebra").await).is_some());
    belay.delete("/projects/zebra/members/alice").await;
    let unseen = belay.post("/conversations/I1/messages", say.clone()).await;
    let said = belay
        .post("/conversations/open/messages", json!({ "body": "The end" }))
        .await;
    let seen = stream
        .read_until(|event| event["message"] == said["id"])
        .await;
    assert!(seen.iter().all(|event| event["message"] != unseen["id"]));
    assert_eq!(sign_in(&alice.get("/search?q=another").await), None);
}
