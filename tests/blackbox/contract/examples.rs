//! One real resource of each kind that a path can name, and a well-formed request for any
//! operation.

use crate::support::*;

/// Appears in every name and text of the examples, so that a leak is easy to detect.
pub const CANARY: &str = "canary";

pub struct Examples {
    /// Keyed by the name of the field that takes the resource.
    resources: Value,
    schemas: Value,
    pub run_token: String,
    pub worker_token: String,
}

impl Examples {
    pub async fn create(belay: &Belay) -> Self {
        // T1 is a key that another organization has too. T2 asks a question. T3 exhausts a wake
        // budget, and stays running.
        let script = r#"
            echo canary output
            [ "$BELAY_TASK" = T2 ] && belay api set_reminder text=canary in_seconds=86400 >/dev/null
            [ "$BELAY_TASK" = T2 ] && exec belay api request_input question='A canary?'
            for _ in $(seq 26); do belay task create 'Canary errand' --assignee canary; done >/dev/null
            gate running "$BELAY_TOKEN"
        "#;
        let worker = belay.scripted_agent(CANARY, script).await;
        belay.post("/projects", json!({ "name": CANARY })).await;
        belay
            .post("/tasks", json!({ "title": "A first canary" }))
            .await;
        let task = belay.create_task("A canary task", CANARY).await;
        belay
            .wait_for_waiting_reason(&task, "awaiting_answer")
            .await;
        let running = belay.create_task("Another canary task", CANARY).await;
        let run_token = belay.gate("running").reached().await;
        belay.wait_for_output(&running, "canary output").await;

        let question = belay.wait_for_inbox_item("question").await;
        let chain = belay.wait_for_inbox_item("spent_chain").await;
        let channel = belay
            .post("/channels", json!({ "name": CANARY, "members": [CANARY] }))
            .await;
        let model = Model::start().await;
        model.script("", [Step::shell("touch canary")]);
        belay
            .cli_agent_with("asker", Cli::Claude, &model, json!({ "permission": "ask" }))
            .await;
        belay.create_task("A canary to approve", "asker").await;
        // The server is not permitted to reach this address, so nothing is ever sent.
        let destination = json!({ "name": CANARY, "kind": "slack", "url": belay.url.replace("127.0.0.1", "localhost"), "kinds": ["paused"] });
        belay.post("/destinations", destination).await;
        let test = belay
            .post(&format!("/destinations/{CANARY}/test"), json!({}))
            .await;
        belay
            .wait_for_item("/notifications", |entry| entry["state"] == "failed")
            .await;
        let resources = json!({
            "agent": CANARY,
            "approval": belay.wait_for_inbox_item("approval").await["approval"]["id"],
            "assignee": CANARY,
            "budget": belay.put("/budgets", json!({ "scope": "agent", "name": CANARY, "unit": "usd", "limit": 9 })).await["id"],
            "chain": chain["chain"],
            "conversation": channel["id"],
            "destination": CANARY,
            "entry": belay.activity(&task).await[0]["id"],
            "file": belay.post("/files/text", json!({ "name": CANARY, "text": CANARY, "conversation": CANARY })).await["id"],
            "invitation": belay.post("/invitations", json!({ "note": CANARY })).await["id"],
            "issue": belay.post("/issues", json!({ "title": "A canary issue" })).await["key"],
            "item": chain["id"],
            "member": CANARY,
            "message": question["message"],
            "note": belay.post("/notes", json!({ "agent": CANARY, "text": CANARY })).await["key"],
            "notification": test["id"],
            // Only a real CLI can cause a provider pause, so this id names none.
            "pause": uuid::Uuid::nil(),
            "project": CANARY,
            "q": CANARY,
            "question": question["question"]["id"],
            "reminder": belay.list("/reminders").await[0]["id"],
            "role": belay.post("/roles", json!({ "name": CANARY })).await["name"],
            "rule": belay.post("/projects/canary/rules", json!({ "pattern": CANARY })).await["id"],
            "secret": belay.put("/secrets/canary", json!({ "value": "unseen" })).await["name"],
            "skill": belay.create_skill(CANARY, "A canary skill", CANARY).await["name"],
            "schedule": belay.post("/schedules", json!({ "name": CANARY, "at": "2999-01-01T00:00:00Z", "task": { "title": CANARY } })).await["name"],
            "task": task,
            "team": belay.post("/teams", json!({ "name": "canaries", "agents": [CANARY] })).await["name"],
            "transfer": belay.post("/transfers", json!({ "name": CANARY, "size": 6 })).await["id"],
            "token": belay.post("/tokens", json!({ "name": CANARY })).await["id"],
            "trigger": belay.post("/triggers", json!({ "name": CANARY, "task": { "title": CANARY } })).await["name"],
            "with": CANARY,
            "worker": worker.name,
        });
        let worker_token = worker.token();
        Self {
            run_token,
            worker_token,
            ..Self::with_resources(belay, resources).await
        }
    }

    /// Examples that use the given resources instead of the usual ones.
    pub async fn with_resources(belay: &Belay, resources: Value) -> Self {
        let schemas = belay.get("/openapi.json").await["components"]["schemas"].clone();
        Self {
            resources,
            schemas,
            run_token: String::new(),
            worker_token: String::new(),
        }
    }

    /// Whether there is a resource for each field of the operation's path.
    pub fn can_call(&self, operation: &Value) -> bool {
        text(&operation["path"])
            .split(['{', '}'])
            .skip(1)
            .step_by(2)
            .all(|name| !self.resources[name].is_null())
    }

    /// Calls an operation on the examples, with every field that it requires.
    pub async fn call(&self, caller: &Api, operation: &Value) -> Reply {
        self.call_with(caller, operation, "").await
    }

    /// Like [`Self::call`], with one optional field added.
    pub async fn call_with(&self, caller: &Api, operation: &Value, field: &str) -> Reply {
        let mut path = text(&operation["path"]);
        let mut query = Vec::new();
        let to_plain_string = |value: &Value| {
            value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned)
        };
        for parameter in operation["parameters"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|entry| entry["required"] == true || entry["name"] == field)
        {
            let name = text(&parameter["name"]);
            if parameter["in"] == "path" {
                assert!(
                    !self.resources[&name].is_null(),
                    "{path} needs an example `{name}` in {}",
                    file!()
                );
                path = path.replace(
                    &format!("{{{name}}}"),
                    &to_plain_string(&self.resources[&name]),
                );
            } else {
                query.push((
                    name.clone(),
                    to_plain_string(&self.example_value(&name, &parameter["schema"])),
                ));
            }
        }
        let request = caller
            .request(&text(&operation["method"]), &path)
            .query(&query);
        match &operation["requestBody"]["content"]["application/json"]["schema"] {
            Value::Null => Reply::send(request).await,
            schema => {
                let mut body = self.example_value("", schema);
                if let Some(schema) = schema["properties"].get(field) {
                    body[field] = self.example_value(field, schema);
                }
                Reply::send(request.json(&body)).await
            }
        }
    }

    fn example_value(&self, name: &str, schema: &Value) -> Value {
        if let Some(reference) = schema["$ref"].as_str() {
            return self.example_value(name, &self.schemas[reference.rsplit('/').next().unwrap()]);
        }
        if let Some(choice) = schema["oneOf"].get(0) {
            return self.example_value(name, choice);
        }
        if let Some(word) = schema.get("const").or(schema["enum"].get(0)) {
            return word.clone();
        }
        match schema["type"].as_str() {
            Some("object") => {
                let required = schema["required"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .map(text);
                required
                    .map(|name| {
                        (
                            name.clone(),
                            self.example_value(&name, &schema["properties"][&name]),
                        )
                    })
                    .collect()
            }
            Some("array") => {
                json!([self.example_value(name.trim_end_matches('s'), &schema["items"])])
            }
            Some("boolean") => json!(true),
            Some("integer" | "number") => json!(1),
            _ => self
                .resources
                .get(name)
                .cloned()
                .unwrap_or_else(|| json!("example")),
        }
    }
}
