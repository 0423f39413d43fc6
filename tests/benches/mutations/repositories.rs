//! Reviews and merges, on a real worker with a real repository.

use super::*;

const CREATE_ORIGIN: &str =
    "git init -q --bare -b main origin.git && git init -q -b main clone && cd clone
    git -c user.name=Pat -c user.email=pat@example.com commit -q --allow-empty -m Start
    git push -q ../origin.git main";

pub async fn measure(bench: &Bench) {
    let mut git = bench.scratch.program("bash");
    git.args(["-ec", CREATE_ORIGIN])
        .current_dir(bench.scratch.path(""));
    run(git).await.ok();
    let worker = bench.scripted_agent("coder", "seq 200 >> lines.txt").await;
    let project =
        json!({ "name": "shop", "repo": bench.scratch.path("origin.git"), "worker": worker.name });
    bench.post("/projects", project).await;
    bench
        .measure("test_repository", json!({ "project": "shop" }))
        .await;

    let fields =
        json!({ "title": "Count", "project": "shop", "assignee": "coder", "reviewer": "owner" });
    let task = text(&bench.post("/tasks", fields).await["key"]);
    let comment = |line: usize| json!({ "path": "lines.txt", "line": line, "body": text_of(KIB) });
    let comments: Vec<_> = (1..=200).map(comment).collect();
    bench.wait_for_task_state(&task, "completed").await;
    bench
        .measure(
            "reject_task",
            json!({ "task": task, "reason": "Again", "comments": comments }),
        )
        .await;
    bench.wait_for_task_state(&task, "completed").await;
    bench
        .measure(
            "comment_on_diff",
            json!({ "task": task, "comments": comments }),
        )
        .await;
    bench.wait_for_task_state(&task, "completed").await;
    bench.measure("merge_task", json!({ "task": task })).await;
    bench
        .wait_until(&format!("/tasks/{task}"), |task| {
            task["landing"] == "merged"
        })
        .await;
    bench.measure("revert_task", json!({ "task": task })).await;
    bench
        .measure("clean_project", json!({ "project": "shop" }))
        .await;

    let plain = bench.create_task("Plain", "coder").await;
    bench.wait_for_task_state(&plain, "completed").await;
    let command = json!({ "task": plain, "command": ["echo", text_of(100 * KIB)] });
    bench.measure("open_tunnel", command).await;
    bench
        .measure("save_task_folder", json!({ "task": plain }))
        .await;
    bench
        .post(&format!("/workers/{}/revoke", worker.name), json!({}))
        .await;
}
