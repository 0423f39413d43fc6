//! Teams that Belay keeps at a size, from a role.

use std::collections::BTreeMap;

use crate::support::*;

/// Waits at a gate that is named after its task, and then says which settings it had.
const AGENT: &str = r#"gate "$BELAY_TASK"; echo "${0##*.} ${BELAY_MODEL-none}""#;

fn worker(belay: &Belay, name: &str, slots: u32) -> WorkerBuilder {
    belay.worker(name).set("slots", slots).script("old", AGENT)
}

/// The team `crew`, made from the role `hand`.
async fn create_crew(owner: &Api, fields: Value) -> Value {
    owner
        .post("/roles", json!({"name": "hand", "runtime": "old"}))
        .await;
    let team = json!({"name": "crew", "role": "hand"});
    owner.post("/teams", merge_json(team, fields)).await
}

/// Waits until exactly this many agents are running on each worker, and there is no other agent.
async fn wait_for_spread(belay: &Api, expected: Value) {
    let is_spread = |page: &Value| {
        let mut counts = BTreeMap::<String, u32>::new();
        for agent in page["items"].as_array().unwrap() {
            if agent["lifecycle"] != "running" {
                return false;
            }
            *counts.entry(text(&agent["worker"])).or_default() += 1;
        }
        json!(counts) == expected
    };
    belay.wait_until("/agents", is_spread).await;
}

async fn start_task(belay: &Belay) -> (String, String) {
    let key = belay.create_task("Work", "crew").await;
    belay.gate(&key).reached().await;
    let agent = text(&belay.get(&format!("/tasks/{key}")).await["assignee"]);
    (key, agent)
}

async fn finish_task(belay: &Belay, key: &str) -> Vec<String> {
    belay.gate(key).open();
    let task = belay.wait_for_task_state(key, "completed").await;
    assert_eq!(task["attempts"], 1);
    belay.output(key).await
}

#[tokio::test]
async fn a_team_follows_its_workers_as_they_arrive_drain_and_leave() {
    let belay = Belay::start().await;
    let team = create_crew(&belay, json!({"size": 3, "worker_labels": ["pool"]})).await;
    assert_contains(&text(&team["problem"]), "0 of 3 agents can work");
    let pool = |name, slots| worker(&belay, name, slots).set("labels", json!(["pool"]));
    let _unlabelled = worker(&belay, "desk", 2).start().await;
    let _capped = pool("strict", 2).set("max_permission", "ask").start().await;
    let names_both = |item: &Value| {
        let summary = text(&item["summary"]);
        summary.contains("desk lacks the label pool")
            && summary.contains("strict allows at most the permission `ask`")
    };
    belay
        .wait_for_item("/attention?kind=team_problem", names_both)
        .await;
    let first = belay.create_task("Work", "crew").await;
    let waiting = belay.wait_for_waiting_reason(&first, "no_free_agent").await;
    assert_contains(&text(&waiting["waiting"]["detail"]), "lacks the label");

    let big = pool("big", 2).start().await;
    wait_for_spread(&belay, json!({"big": 3})).await;
    belay.wait_for_no_inbox_item("team_problem").await;
    assert_contains(
        &text(&belay.get("/teams/crew").await["problem"]),
        "Only 2 of 3",
    );
    finish_task(&belay, &first).await;

    // It has many slots, but memory for one agent.
    let small = pool("small", 8).set("placement_memory_mib", 600);
    let _small = small.start().await;
    assert_eq!(belay.get("/workers/small").await["memory_bytes"], 600 * MIB);
    wait_for_spread(&belay, json!({"big": 2, "small": 1})).await;

    belay.post("/workers/small/drain", json!({})).await;
    wait_for_spread(&belay, json!({"big": 3})).await;
    let (held, holder) = start_task(&belay).await;

    // The idle agents move. The one with a run stays to finish it, and another takes its place.
    belay
        .patch("/deadlines", json!({"offline_seconds": 1}))
        .await;
    big.kill();
    belay.wait_for_worker_status("big", "offline").await;
    belay.post("/workers/small/undrain", json!({})).await;
    wait_for_spread(&belay, json!({"big": 1, "small": 3})).await;
    assert_eq!(
        belay.get("/teams/crew").await["elastic"]["leaving"],
        json!([holder])
    );
    big.restart().await;
    finish_task(&belay, &held).await;
    belay.wait_for_agent_state(&holder, "archived").await;
    wait_for_spread(&belay, json!({"big": 2, "small": 1})).await;

    belay.post("/workers/big/revoke", json!({})).await;
    wait_for_spread(&belay, json!({"small": 3})).await;
    belay.wait_for_no_inbox_item("failed_agent").await;
}

#[tokio::test]
async fn idle_agents_leave_a_worker_that_other_work_has_filled() {
    let belay = Belay::start().await;
    let _full = worker(&belay, "full", 1).start().await;
    create_crew(&belay, json!({"size": 1})).await;
    let _free = worker(&belay, "free", 1).start().await;
    belay.create_agent("other", "full", "old").await;
    let filler = belay.create_task("Fill the worker", "other").await;
    belay.gate(&filler).reached().await;

    let (_, agent) = start_task(&belay).await;
    assert_eq!(
        belay.get(&format!("/agents/{agent}")).await["worker"],
        "free"
    );
}

#[tokio::test]
async fn edits_apply_between_runs_and_shrinking_loses_no_work() {
    let belay = Belay::start().await;
    let worker = worker(&belay, "w", 4).script("new", AGENT).start().await;
    belay.create_agent("crew-2", "w", "old").await;
    let team = create_crew(&belay, json!({"size": 3})).await;
    assert_eq!(team["agents"], json!(["crew-1", "crew-3", "crew-4"]));
    let (first, _) = start_task(&belay).await;
    let (second, _) = start_task(&belay).await;

    belay
        .cli(&["role", "edit", "hand", "-r", "new", "-m", "large"])
        .await
        .ok();
    belay
        .cli(&["team", "edit", "crew", "--size", "0"])
        .await
        .ok();
    let team = belay.get("/teams/crew").await;
    assert_eq!(team["elastic"]["leaving"].as_array().unwrap().len(), 2);
    let third = belay.create_task("Work", "crew").await;
    belay.wait_for_inbox_item("team_problem").await;

    // A result that awaits its review may still come back, so its agent stays.
    let reviewer = belay.add_member("rita").await;
    belay
        .patch(&format!("/tasks/{second}"), json!({"reviewer": "rita"}))
        .await;
    assert_eq!(finish_task(&belay, &second).await, ["old none"]);
    assert_eq!(finish_task(&belay, &first).await, ["old none"]);
    let author = belay.get(&format!("/tasks/{second}")).await["assignee"].take();
    let only_author = |team: &Value| team["elastic"]["leaving"] == json!([author]);
    belay.wait_until("/teams/crew", only_author).await;

    let team = belay.patch("/teams/crew", json!({"size": 1})).await;
    assert_eq!(team["agents"], json!([author]));
    assert_eq!(finish_task(&belay, &third).await, ["new large"]);
    reviewer
        .post(&format!("/tasks/{second}/verify"), json!({}))
        .await;

    // An agent cannot be edited alone. One that is stopped stays so, and one that is archived is replaced.
    let path = format!("/agents/{}", text(&author));
    let edit = belay.call("PATCH", &path, json!({"model": "own"})).await;
    assert_contains(&edit.expect_error("conflict"), "the role hand");
    belay.post(&format!("{path}/stop"), json!({})).await;
    belay.wait_for_agent_state(&text(&author), "stopped").await;
    assert_contains(
        &text(&belay.get("/teams/crew").await["problem"]),
        "Stopped: crew-",
    );
    belay.post(&format!("{path}/archive"), json!({})).await;
    let (last, agent) = start_task(&belay).await;
    assert_eq!(agent, "crew-5");

    let deletion = belay.call("DELETE", "/roles/hand", Value::Null).await;
    assert_contains(&deletion.expect_error("conflict"), "The team crew");
    belay.delete("/teams/crew").await;
    assert_eq!(finish_task(&belay, &last).await, ["new large"]);
    belay.wait_for_agent_state(&agent, "archived").await;
    eventually("only crew-2 to have a supervisor", || {
        worker.supervisors().len() == 1
    })
    .await;
    belay.delete("/roles/hand").await;
}

#[tokio::test]
async fn only_its_owner_decides_what_a_teams_agents_run() {
    let belay = Belay::start().await;
    let ann = belay.add_member("ann").await;
    let _worker = worker(&belay, "w", 2).start().await;
    let team = create_crew(&ann, json!({"size": 1})).await;
    assert_contains(&text(&team["problem"]), "may use no worker");
    // With no agents yet, the team is private all the same.
    let task = json!({"title": "Work", "assignee": "crew"});
    let assignment = belay.call("POST", "/tasks", task).await;
    assert_contains(&assignment.expect_error("forbidden"), "private to ann");
    for change in [json!({"size": 2}), json!({"shared": true})] {
        belay
            .call("PATCH", "/teams/crew", change)
            .await
            .expect_error("forbidden");
    }

    let project = json!({"name": "secret", "private": true, "members": ["crew"]});
    ann.post("/projects", project).await;
    let task = json!({"title": "Work", "assignee": "crew", "project": "secret"});
    ann.post("/tasks", task).await;
    belay.patch("/workers/w", json!({"shared": true})).await;
    belay.gate("T1").open();
    ann.wait_for_task_state("T1", "completed").await;

    belay
        .patch("/roles/hand", json!({"permission": "all"}))
        .await;
    let item = ann.wait_for_inbox_item("team_problem").await;
    assert_contains(&text(&item["summary"]), "has changed the role hand");
    assert_eq!(ann.get("/agents/crew-1").await["permission"], "edits");
    ann.patch("/teams/crew", json!({"role": "hand"})).await;
    assert_eq!(ann.get("/agents/crew-1").await["permission"], "all");
    ann.wait_for_no_inbox_item("team_problem").await;

    belay.delete("/members/ann").await;
    belay.wait_for_agent_state("crew-1", "stopped").await;
    let team = belay.patch("/teams/crew", json!({"size": 2})).await;
    wait_for_spread(&belay, json!({"w": 2})).await;
    assert_eq!(
        belay.get("/agents/crew-1").await["owner"],
        team["elastic"]["owner"]
    );

    let instructions = "a".repeat(32 * 1024 + 1);
    let role = json!({"name": "wordy", "runtime": "job", "instructions": instructions});
    belay.post("/roles", role).await;
    for (team, cause) in [
        (json!({"role": "hand"}), "a `role` and a `size`"),
        (
            json!({"role": "hand", "size": 1, "agents": ["crew-1"]}),
            "either `agents`",
        ),
        (json!({"role": "hand", "size": 201}), "from 0 to 200"),
        (json!({"role": "coder", "size": 1}), "has no runtime"),
        (json!({"role": "wordy", "size": 1}), "limit of 32 KiB"),
    ] {
        let reply = belay
            .call("POST", "/teams", merge_json(team, json!({"name": "bad"})))
            .await;
        assert_contains(&reply.expect_error("invalid_input"), cause);
    }
}

#[tokio::test]
async fn a_teams_secrets_outlast_its_agents_and_never_become_the_next_owners() {
    let belay = Belay::start().await;
    let ann = belay.add_member("ann").await;
    for person in [&*belay, &ann] {
        let value = json!({"value": "a-long-dummy-value"});
        person.put("/secrets/key", value).await;
    }
    let secret = json!({"KEY": {"secret": "key"}});
    create_crew(&ann, json!({"size": 0, "env": secret})).await;
    let servers = json!({"tracker": {"command": ["true"], "env": secret}});
    ann.patch("/roles/hand", json!({"mcp_servers": servers}))
        .await;
    let deletion = ann.call("DELETE", "/secrets/key", Value::Null).await;
    assert_contains(&deletion.expect_error("conflict"), "the team crew");

    belay.delete("/members/ann").await;
    let _worker = worker(&belay, "w", 1).start().await;
    belay.patch("/teams/crew", json!({"size": 1})).await;
    let agent = belay.get("/agents/crew-1").await;
    assert_eq!(agent["env"], json!({}));
    assert_eq!(agent["mcp_servers"]["tracker"]["env"], json!({}));
}

#[tokio::test]
async fn a_teammate_continues_the_rejected_result_of_an_archived_agent() {
    let belay = Belay::start().await;
    let script = r#"echo "$BELAY_AGENT" >> authors; echo $(cat authors) $(grep -o "Also this")"#;
    let _worker = belay.worker("w").script("old", script).start().await;
    belay.scratch.bash(
        "git init -q -b main shop; cd shop; git commit -q --allow-empty -m First
         git clone -q --bare . ../shop.git",
    );
    let repo = format!("file://{}", belay.scratch.path("shop.git").display());
    belay
        .post("/projects", json!({"name": "shop", "repo": repo}))
        .await;
    create_crew(&belay, json!({"size": 1})).await;
    let task = json!({"title": "Work", "assignee": "crew", "project": "shop"});
    belay.post("/tasks", task).await;
    belay.wait_for_task_state("T1", "completed").await;

    belay.patch("/teams/crew", json!({"size": 0})).await;
    belay.wait_for_agent_state("crew-1", "archived").await;
    belay.patch("/teams/crew", json!({"size": 1})).await;
    belay
        .post("/tasks/T1/reject", json!({"reason": "Also this"}))
        .await;
    let task = belay.wait_for_task_state("T1", "completed").await;
    assert_contains(&text(&task["summary"]), "crew-1 crew-2 Also this");
}

#[tokio::test]
async fn a_large_team_is_made_and_archived_over_several_writes() {
    let belay = Belay::start().await;
    let worker = worker(&belay, "w", 1).start().await;
    belay
        .post("/roles", json!({"name": "hand", "runtime": "old"}))
        .await;
    // A frozen worker is online, and starts no supervisors.
    signal(worker.pid(), Signal::SIGSTOP);
    let team = json!({"name": "crew", "role": "hand", "size": 200});
    let count = |team: &Value| team["agents"].as_array().unwrap().len();
    assert!(count(&belay.post("/teams", team).await) < 200);
    belay
        .wait_until("/teams/crew", |team| count(team) == 200)
        .await;

    worker.kill();
    belay.delete("/teams/crew").await;
    belay
        .wait_until("/agents", |page| page["items"] == json!([]))
        .await;
}
