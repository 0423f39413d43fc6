//! A change to many records holds the writer for a bounded time, and is finished by later writes.

use super::*;

/// Each is more than one write changes.
const SIZES: [usize; 2] = [130, 260];

async fn wait_for_no_task(belay: &Belay, filter: &str) {
    let path = format!("/tasks?limit=1&{filter}");
    belay
        .wait_until(&path, |page| page["items"] == json!([]))
        .await;
}

#[tokio::test]
async fn canceling_a_parent_costs_the_same_with_many_sub_tasks_and_a_restart_loses_none() {
    let belay = Belay::start().await;
    let mut costs = Vec::new();
    for count in SIZES {
        let parent = belay.create_task("Parent", "").await;
        belay.create_tasks(count, json!({ "parent": parent })).await;
        let before = belay.write_steps("cancel_task").await;
        belay
            .post(&format!("/tasks/{parent}/cancel"), json!({}))
            .await;
        costs.push(belay.write_steps("cancel_task").await - before);
        belay.restart().await;
        wait_for_no_task(&belay, "state=open").await;
    }
    assert_no_growth("canceling", costs[0], costs[1]);
    assert_eq!(belay.get("/projects/default").await["unfinished_tasks"], 0);
}

#[tokio::test]
async fn completing_a_task_costs_the_same_with_many_dependents_and_queues_them_all() {
    let belay = Belay::start().await;
    let _worker = stopped_agent(&belay).await;
    let mut costs = Vec::new();
    let mut queued = 0;
    for count in SIZES {
        let first = belay.create_task("First", "owner").await;
        belay
            .create_tasks_like(
                count,
                json!({ "depends_on": [first] }),
                json!({ "assignee": "coder" }),
            )
            .await;
        let path = format!("/tasks/{first}/complete");
        costs.push(steps_of(&belay, "complete_task", belay.post(&path, json!({}))).await);
        queued += count;
        belay
            .wait_until("/agents/coder", |agent| agent["queued"] == queued)
            .await;
    }
    assert_no_growth("completing", costs[0], costs[1]);
}

#[tokio::test]
async fn archiving_an_agent_costs_the_same_with_a_long_queue_and_frees_every_task() {
    let belay = Belay::start().await;
    let worker = belay.scripted_agent("coder", "").await;
    let mut costs = Vec::new();
    for count in SIZES {
        let name = format!("agent-{count}");
        belay.create_agent(&name, &worker.name, "coder").await;
        belay.post(&format!("/agents/{name}/stop"), json!({})).await;
        belay.wait_for_agent_state(&name, "stopped").await;
        belay.create_tasks(count, json!({ "assignee": name })).await;
        let path = format!("/agents/{name}/archive");
        costs.push(steps_of(&belay, "archive_agent", belay.post(&path, json!({}))).await);
        wait_for_no_task(&belay, &format!("assignee={name}")).await;
        assert_eq!(belay.get(&format!("/agents/{name}")).await["queued"], 0);
    }
    assert_no_growth("archiving", costs[0], costs[1]);
}

#[tokio::test]
async fn deleting_a_team_costs_the_same_with_a_long_queue_and_frees_its_name_at_once() {
    let belay = Belay::start().await;
    let _worker = stopped_agent(&belay).await;
    let mut costs = Vec::new();
    let mut last_tasks = Vec::new();
    for count in SIZES {
        belay
            .post("/teams", json!({ "name": "crew", "agents": ["coder"] }))
            .await;
        last_tasks.extend(
            belay
                .create_tasks(count, json!({ "assignee": "crew" }))
                .await
                .pop(),
        );
        costs.push(steps_of(&belay, "delete_team", belay.delete("/teams/crew")).await);
        assert_eq!(belay.list("/teams").await.len(), 0);
    }
    assert_no_growth("deleting", costs[0], costs[1]);
    for key in last_tasks {
        belay.wait_for_waiting_reason(&key, "no_assignee").await;
    }
}

#[tokio::test]
async fn an_agent_that_leaves_a_project_starts_none_of_the_tasks_that_it_still_has_there() {
    let belay = Belay::start().await;
    let _worker = belay.scripted_agent("coder", PAUSING_AGENT).await;
    let project = json!({ "name": "vault", "private": true, "members": ["coder"] });
    belay.post("/projects", project).await;
    belay
        .create_tasks(SIZES[1], json!({ "project": "vault", "assignee": "coder" }))
        .await;
    let (run, _) = belay.next_paused_run().await;
    let elsewhere = belay.create_task("Elsewhere", "coder").await;

    belay.delete("/projects/vault/members/coder").await;
    assert_eq!(run.call("GET", "/me", Value::Null).await.status, 401);
    belay.wait_for_task_state(&elsewhere, "running").await;
    wait_for_no_task(&belay, "project=vault&assignee=coder").await;
    let runs = "SELECT count(*) FROM runs";
    assert_eq!(
        belay.database().query_row(runs, [], |row| row.get(0)),
        Ok(2)
    );
}
