//! A refused host raises one card, and the decision gets the work moving without costing an attempt.

use super::*;

/// A server on 127.0.0.2, which the worker allows and the project does not.
struct Registry {
    host: String,
    /// A command that fails unless it reaches the server.
    fetch: String,
    _proxy: Proxy,
}

impl Registry {
    async fn start(belay: &Belay) -> Self {
        let proxy = Proxy::between("127.0.0.2", belay.url.replace("http://", "")).await;
        let curl = find_system_tool("curl");
        Self {
            host: proxy.url.replace("http://", ""),
            fetch: format!("{} -fsS --noproxy '' {}/healthz", curl.display(), proxy.url),
            _proxy: proxy,
        }
    }
}

fn worker_that_allows_the_registry(belay: &Belay) -> WorkerBuilder {
    let settings = json!({ "mode": "required", "allow_hosts": ["127.0.0.2"] });
    belay.worker("box").sandbox(settings)
}

async fn start() -> (SandboxFixture, Registry) {
    let belay = Belay::start().await;
    let registry = Registry::start(&belay).await;
    let worker = worker_that_allows_the_registry(&belay);
    (SandboxFixture::start_on(belay, worker).await, registry)
}

/// The agent `coder` is Claude Code with the permission `auto`.
async fn start_with_claude() -> (Belay, Model, Registry) {
    let belay = Belay::start().await;
    let registry = Registry::start(&belay).await;
    let model = Model::start().await;
    worker_that_allows_the_registry(&belay)
        .runtime("claude", Cli::Claude.runtime(&belay.scratch, &model))
        .start()
        .await;
    let agent = json!({ "name": "coder", "runtime": "claude", "permission": "auto" });
    belay.post("/agents", agent).await;
    (belay, model, registry)
}

async fn wait_for_card(belay: &Belay) -> Value {
    belay.wait_for_inbox_item("approval").await["approval"].clone()
}

fn decide_path(card: &Value) -> String {
    format!("/approvals/{}/decide", text(&card["id"]))
}

async fn decide(belay: &Belay, decision: Value) {
    let card = wait_for_card(belay).await;
    belay.post(&decide_path(&card), decision).await;
}

#[tokio::test]
async fn a_host_that_is_allowed_once_reaches_the_running_run_and_no_later_work() {
    let (shop, registry) = start().await;
    let Registry { host, fetch, .. } = &registry;
    shop.create_project(json!({ "check": format!("! {fetch}") }))
        .await;
    let step = format!("until {fetch}; do sleep 0.2; done; gate reached; touch new");
    let key = shop.start_task(in_shop(), &[&step]).await;

    let card = wait_for_card(&shop).await;
    assert_eq!(card["host"], **host);
    assert_eq!(card["scopes"], json!(["once", "task", "project"]));
    assert_eq!(
        shop.get(&format!("/tasks/{key}")).await["waiting"],
        Value::Null
    );
    shop.cli(&["approval", "allow", &key]).await.ok();
    shop.gate("reached").reached().await;
    assert_eq!(shop.list("/approvals").await.len(), 1);
    shop.gate("reached").open();

    // The check is refused again. It passes all the same, so nothing waits for its card.
    shop.completed(&key).await;
    assert_eq!(shop.list("/approvals").await.len(), 2);
    assert!(shop.inbox_items("approval").await.is_empty());
}

#[tokio::test]
async fn a_check_that_fails_for_a_host_waits_for_the_decision_and_costs_no_attempt() {
    let (shop, registry) = start().await;
    shop.create_project(json!({ "check": registry.fetch }))
        .await;
    let step = format!("! {}; touch new", registry.fetch);
    let key = shop.start_task(in_shop(), &[&step]).await;

    let task = shop
        .wait_for_waiting_reason(&key, "awaiting_approval")
        .await;
    assert_eq!(task["state"], "checking");
    assert_contains(&text(&task["waiting"]["detail"]), &registry.host);
    assert_eq!(shop.list("/approvals").await.len(), 1);
    shop.restart().await;
    decide(&shop, json!({ "allow": true })).await;
    shop.completed(&key).await;

    // The merge checks again, because the base branch has moved.
    shop.push_to_trunk("touch other");
    shop.post(&format!("/tasks/{key}/merge"), json!({})).await;
    shop.wait_for_waiting_reason(&key, "awaiting_approval")
        .await;
    decide(&shop, json!({ "allow": true })).await;
    let merged = shop
        .wait_until(&format!("/tasks/{key}"), |task| task["landing"] == "merged")
        .await;
    assert_eq!(merged["attempts"], 1);
}

#[tokio::test]
async fn a_host_that_is_allowed_for_a_task_unblocks_it_and_one_for_the_project_serves_the_next() {
    let (shop, registry) = start().await;
    let Registry { host, fetch, .. } = &registry;
    shop.create_project(json!({ "check": fetch })).await;
    for scope in ["task", "project"] {
        let key = shop.start_task(in_shop(), &[fetch, fetch]).await;
        shop.wait_for_task_state(&key, "blocked").await;
        shop.cli(&["approval", "allow", &key, "--for", scope])
            .await
            .ok();
        shop.completed(&key).await;
        assert_contains(
            &shop.prompt(&key, 2),
            &format!("now allows the host {host}"),
        );
    }
    assert_eq!(
        shop.get("/projects/shop").await["allow_hosts"],
        json!([host])
    );
    shop.complete_task(in_shop(), &[fetch]).await;
    assert_eq!(shop.list("/approvals").await.len(), 2);
}

#[tokio::test]
async fn after_a_denial_the_failure_counts_and_nobody_is_asked_again() {
    let (shop, registry) = start().await;
    shop.create_project(json!({ "check": registry.fetch }))
        .await;
    let once = || merge_json(in_shop(), json!({ "max_attempts": 1 }));
    let key = shop.start_task(once(), &["touch new"]).await;
    shop.wait_for_waiting_reason(&key, "awaiting_approval")
        .await;
    decide(&shop, json!({ "allow": false, "scope": "project" })).await;
    shop.wait_for_task_state(&key, "blocked").await;

    let next = shop.start_task(once(), &["touch new"]).await;
    shop.wait_for_task_state(&next, "blocked").await;
    assert_eq!(shop.list("/approvals").await.len(), 1);
}

#[tokio::test]
async fn a_program_that_fails_for_a_host_is_parked_until_the_project_lists_it() {
    let belay = Belay::start().await;
    let registry = Registry::start(&belay).await;
    worker_that_allows_the_registry(&belay)
        .script("fetch", &registry.fetch)
        .start()
        .await;
    belay.create_agent("coder", "box", "fetch").await;
    let key = belay.create_task("Fetch", "coder").await;
    belay
        .wait_for_waiting_reason(&key, "awaiting_approval")
        .await;

    let card = wait_for_card(&belay).await;
    let other = json!({ "allow": true, "scope": "project", "pattern": "example.com" });
    let reply = belay.call("POST", &decide_path(&card), other).await;
    assert_contains(&reply.expect_error("invalid_input"), "does not match");

    belay
        .cli(&["project", "edit", "default", "--allow-hosts", "127.0.0.2"])
        .await
        .ok();
    let task = belay.wait_for_task_state(&key, "completed").await;
    assert_eq!(task["attempts"], 1);
    assert_eq!(belay.list("/approvals").await[0]["state"], "allowed");
}

#[tokio::test]
async fn the_hosts_of_the_setup_command_join_the_projects_list() {
    let (shop, registry) = start().await;
    shop.create_project(json!({ "setup": registry.fetch }))
        .await;
    shop.complete_task(in_shop(), &["true"]).await;
    assert_contains(
        &shop.cli(&["project", "show", "shop"]).await.ok(),
        &registry.host,
    );
    shop.complete_task(in_shop(), &[&registry.fetch]).await;
    assert_eq!(
        shop.get("/projects/shop").await["allow_hosts"],
        json!([registry.host])
    );
    assert!(shop.list("/approvals").await.is_empty());
}

#[tokio::test]
async fn an_agent_that_ends_its_turn_for_a_host_is_woken_with_the_decision() {
    let (belay, model, registry) = start_with_claude().await;
    let fetch = || Step::shell(&format!("{} && echo $((6*7000))", registry.fetch));
    model.script("", [fetch(), Step::say("I need the registry.")]);
    let key = belay.create_task("Install", "coder").await;
    belay
        .wait_for_waiting_reason(&key, "awaiting_approval")
        .await;
    assert_contains(&model.request(0).await.text, "`[sandbox]` in worker.toml");

    model.script("", [fetch(), Step::complete("Installed")]);
    decide(&belay, json!({ "allow": true })).await;
    model.request_with("now allows the host").await;
    model.request_with("42000").await;
    let task = belay.wait_for_task_state(&key, "completed").await;
    assert_eq!(task["attempts"], 1);
}

#[tokio::test]
async fn an_agent_in_the_middle_of_its_turn_is_told_of_a_denial() {
    let (belay, model, registry) = start_with_claude().await;
    let decided = ResponseGate::new();
    let steps = [
        Step::shell(&registry.fetch),
        Step::say("Hm.").delayed_until(&decided),
        Step::complete("Done without it"),
    ];
    model.script("", steps);
    let key = belay.create_task("Install", "coder").await;
    decide(
        &belay,
        json!({ "allow": false, "reason": "Use the vendored copy" }),
    )
    .await;
    decided.release();
    model.request_with("Use the vendored copy").await;
    belay.wait_for_task_state(&key, "completed").await;
}

#[tokio::test]
async fn allowing_a_host_starts_another_turn_in_a_conversation() {
    let (belay, model, registry) = start_with_claude().await;
    let fetch = || Step::shell(&format!("{} && echo $((6*7000))", registry.fetch));
    model.script("", [fetch(), Step::say("I need the registry.")]);
    belay
        .cli(&["message", "send", "@coder", "Look it up"])
        .await
        .ok();
    let card = wait_for_card(&belay).await;
    assert_eq!(card["scopes"], json!(["once", "task"]));
    belay
        .wait_until("/agents/coder", |agent| {
            agent["availability"] == "available"
        })
        .await;

    model.script("", [fetch(), Step::say("Found it.")]);
    decide(&belay, json!({ "allow": true })).await;
    model.request_with("42000").await;
}

#[tokio::test]
async fn a_projects_hosts_are_validated_and_added_only_by_those_who_direct_its_agents() {
    let belay = Belay::start().await;
    let ann = belay.add_member("ann").await;
    let hosts = [
        "Example.COM.",
        "example.com",
        "*.example.org:8443",
        "10.0.0.0/8",
    ];
    let project = json!({ "name": "shop", "members": ["ann"], "allow_hosts": hosts });
    assert_eq!(
        belay.post("/projects", project).await["allow_hosts"],
        json!(["example.com", "*.example.org:8443", "10.0.0.0/8"])
    );
    let set = async |caller: &Api, hosts: Value| {
        let changes = json!({ "allow_hosts": hosts });
        caller.call("PATCH", "/projects/shop", changes).await
    };
    let refusal = set(&belay, json!(["https://example.com/a"])).await;
    assert_contains(&refusal.expect_error("invalid_input"), "is not a host");
    let too_many: Vec<_> = (0..201).map(|index| format!("h{index}.example")).collect();
    set(&belay, json!(too_many))
        .await
        .expect_error("limit_exceeded");

    belay.scripted_agent("coder", "gate working").await;
    let task = json!({ "title": "Work", "project": "shop", "assignee": "coder" });
    belay.post("/tasks", task).await;
    set(&ann, json!(["example.net"]))
        .await
        .expect_error("forbidden");
    set(&ann, json!(["example.com"])).await.ok();
    belay
        .cli(&["project", "edit", "shop", "--allow-hosts", ""])
        .await
        .ok();
    assert_eq!(belay.get("/projects/shop").await["allow_hosts"], json!([]));
}
