//! Tasks, plans, issues and teams.

use super::bench::TEAM_SIZE;
use super::*;

pub async fn measure(bench: &Bench) {
    plans(bench).await;
    one_task(bench).await;
    fan_outs(bench).await;
    elastic_teams(bench).await;
    teams(bench).await;
}

/// 200 tasks that each need all of the 100 before them, which is the most links that a plan can have.
pub fn dense_plan() -> Vec<Value> {
    let task = |number: usize| {
        let needs: Vec<_> = (number.saturating_sub(100)..number)
            .map(|need| need.to_string())
            .collect();
        json!({ "id": number.to_string(), "title": "Step", "depends_on": needs })
    };
    (0..200).map(task).collect()
}

async fn plans(bench: &Bench) {
    let phased = |number: usize| {
        let start = number / 25 * 25;
        let needs: Vec<_> = (start.saturating_sub(25)..start)
            .map(|need| need.to_string())
            .collect();
        json!({ "id": number.to_string(), "title": "Step", "depends_on": needs })
    };
    let tasks: Vec<_> = (0..100).map(phased).collect();
    bench
        .measure(
            "create_plan: 4 phases of 25",
            json!({ "tasks": tasks, "assignee": "busy" }),
        )
        .await;
    let plan = json!({ "tasks": dense_plan(), "assignee": "busy" });
    bench
        .measure("create_plan: 200 tasks, 14,950 links", plan)
        .await;

    let tasks =
        vec![json!({ "title": title(), "description": text_of(4 * KIB), "labels": labels() }); 200];
    let plan = json!({ "tasks": tasks, "assignee": "offline", "reviewer": "owner" });
    bench
        .measure("create_plan: 1 MiB, for an offline worker", plan)
        .await;
    let plan = json!({ "tasks": vec![json!({ "title": "Step" }); 200], "assignee": "full" });
    bench
        .measure("create_plan: for a team with a backlog", plan)
        .await;
}

async fn one_task(bench: &Bench) {
    let needs = bench.create_tasks(100, json!({})).await;
    let fields = json!({ "title": title(), "description": long_text(), "labels": labels(), "depends_on": needs });
    let task = bench
        .measure(
            "create_task",
            merge_json(fields.clone(), json!({ "assignee": "busy" })),
        )
        .await["key"]
        .clone();
    bench
        .measure("update_task", merge_json(fields, json!({ "task": task })))
        .await;
    for assignee in ["offline", "full"] {
        let entry = format!("create_task: for `{assignee}`");
        bench
            .measure(&entry, json!({ "title": "More", "assignee": assignee }))
            .await;
    }
    bench
        .measure(
            "assign_task",
            json!({ "task": task, "assignee": "offline" }),
        )
        .await;
    bench
        .measure(
            "post_task_message",
            json!({ "task": task, "body": long_text() }),
        )
        .await;
    for operation in ["block_task", "unblock_task", "cancel_task", "reopen_task"] {
        bench
            .measure(operation, json!({ "task": task, "reason": long_text() }))
            .await;
    }

    let planner = bench.start_run("planner", json!({})).await;
    let plan = bench
        .post(
            "/plans",
            json!({ "tasks": dense_plan(), "assignee": "busy" }),
        )
        .await;
    let awaited: Vec<_> = plan["tasks"].as_array().unwrap()[100..]
        .iter()
        .map(|task| &task["key"])
        .collect();
    bench
        .measure_as(&planner, "wait_for_tasks", json!({ "tasks": awaited }))
        .await;
}

async fn fan_outs(bench: &Bench) {
    let fields = json!({ "title": title(), "description": long_text(), "labels": labels() });
    let issue = bench.measure("create_issue", fields.clone()).await["key"].clone();
    bench.create_tasks(200, json!({ "issue": issue })).await;
    bench
        .measure(
            "update_issue: with 200 tasks",
            merge_json(fields, json!({ "issue": issue })),
        )
        .await;

    let author = bench
        .start_run("author", json!({ "reviewer": "owner", "issue": issue }))
        .await;
    let first = author.get("/my-work").await["task"]["key"].clone();
    let dependent = json!({ "depends_on": [first] });
    bench
        .create_tasks_like(bench.size, dependent, json!({ "assignee": "busy" }))
        .await;
    let result = json!({ "task": first, "summary": long_text() });
    bench
        .measure_as(
            &author,
            "complete_task: with many dependents",
            result.clone(),
        )
        .await;
    bench
        .measure("verify_task: with many dependents", result)
        .await;
    bench
        .measure(
            "reopen_task: with many dependents",
            json!({ "task": first }),
        )
        .await;
    bench
        .measure(
            "cancel_task: with many dependents",
            json!({ "task": first }),
        )
        .await;

    let parent = bench.create_task("Parent", "").await;
    let subtasks = bench
        .add_backlog(json!({ "parent": parent, "assignee": "busy" }))
        .await;
    let subtask = json!({ "title": "More", "parent": parent });
    bench
        .measure("create_task: one more sub-task", subtask)
        .await;
    bench
        .measure(
            "cancel_task: one of many sub-tasks",
            json!({ "task": subtasks[0] }),
        )
        .await;
    bench
        .measure(
            "cancel_task: with many sub-tasks",
            json!({ "task": parent }),
        )
        .await;
}

async fn elastic_teams(bench: &Bench) {
    let role = json!({ "name": "hand", "runtime": "job", "instructions": text_of(32 * KIB) });
    bench.post("/roles", role).await;
    let team = json!({ "name": "hands", "role": "hand", "size": TEAM_SIZE });
    bench.measure("create_team: elastic, of 200", team).await;
    let edit = json!({ "role": "hand", "model": "other" });
    bench.measure("update_role: of a team of 200", edit).await;
    let half = json!({ "team": "hands", "size": TEAM_SIZE / 2 });
    bench.measure("update_team: from 200 to 100", half).await;
    let team = json!({ "team": "hands" });
    bench.measure("delete_team: elastic, of 100", team).await;
}

async fn teams(bench: &Bench) {
    let crew = names("crew", TEAM_SIZE);
    bench
        .measure("create_team", json!({ "name": "everyone", "agents": crew }))
        .await;
    let plan = json!({ "tasks": vec![json!({ "title": "Step" }); 200], "assignee": "everyone" });
    bench
        .measure("create_plan: for a team of 200 idle agents", plan)
        .await;

    bench.create_agent("newcomer", "main", "job").await;
    let team = json!({ "team": "full", "agents": ["busy", "newcomer"] });
    bench
        .measure("update_team: an idle agent takes the next task", team)
        .await;
    bench
        .measure("delete_team: with a backlog", json!({ "team": "full" }))
        .await;
}
