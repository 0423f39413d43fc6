//! A message about a completed task gets an answer. Only changed files make a new result.

use super::*;

/// Posts in the thread, and returns the task once its agent has finished with the message.
async fn follow_up(belay: &Belay, key: &str, body: &str) -> Value {
    send_message(belay, key, body).await;
    let is_settled =
        |task: &Value| task["follow_up_pending"] == false && task["state"] != "checking";
    belay.wait_until(&format!("/tasks/{key}"), is_settled).await
}

#[tokio::test]
async fn a_question_leaves_a_completed_task_as_it_is_and_a_change_is_checked_again() {
    let shop = ShopFixture::with_project(json!({})).await;
    for project in ["shop", "default"] {
        let check = format!(
            "echo checked >> {}",
            shop.scratch.path(project).with_extension("log").display()
        );
        let steps = [
            "echo one > result.txt; echo 'Wrote one'",
            "if [ -e .git ]; then mkdir -p build; touch build/ignored; fi; echo \"It is $(cat result.txt)\"",
            "exit 1",
            "echo two > result.txt; echo 'Wrote two'",
            "belay api complete_task summary='Two is written'",
        ];
        let fields = json!({ "project": project, "check": check, "max_attempts": 1 });
        let key = shop.start_task(fields, &steps).await;
        let first = shop.completed(&key).await;
        let checks = || shop.scratch.read(&format!("{project}.log")).lines().count();

        for question in ["What is in it?", "Does this make you fail?"] {
            let task = follow_up(&shop, &key, question).await;
            for field in ["state", "summary", "commit", "landing", "updated_at"] {
                assert_eq!(task[field], first[field], "{field} after `{question}`");
            }
        }
        wait_for_message(&shop, &key, "coder", "It is one").await;
        wait_for_message(&shop, &key, "belay", "could not answer").await;
        assert_eq!(checks(), 1);

        let task = follow_up(&shop, &key, "Make it two").await;
        assert_eq!(
            (
                &task["state"],
                &task["summary"],
                &task["attempts"],
                checks()
            ),
            (&json!("completed"), &json!("Wrote two"), &json!(1), 2)
        );
        if project == "shop" {
            assert_eq!(
                shop.git(&format!("show {}:result.txt", text(&task["commit"]))),
                "two"
            );
        }

        let task = follow_up(&shop, &key, "Reword the summary").await;
        assert_eq!(task["summary"], "Two is written");
        assert_eq!(shop.list(&format!("/tasks/{key}/runs")).await.len(), 5);
    }
}

#[tokio::test]
async fn changes_made_while_a_task_is_verified_need_a_new_review_unless_it_is_merged() {
    let shop = ShopFixture::with_project(json!({ "auto_merge": false })).await;
    let change = shop.script_command("change", "gate changing; echo more >> result.txt");
    let steps = ["echo one > result.txt", &change, &change];
    let key = shop.complete_task(json!({}), &steps).await;
    let gate = shop.gate("changing");

    send_message(&shop, &key, "Add more").await;
    gate.reached().await;
    assert_eq!(shop.task_action(&key, "verify").await["state"], "verified");
    gate.open();
    let task = shop.wait_for_task_state(&key, "completed").await;
    assert!(task["verified_by"].is_null());

    send_message(&shop, &key, "Add even more").await;
    gate.reached().await;
    shop.task_action(&key, "merge").await;
    shop.wait_for_merge_state(&key, "merged").await;
    gate.open();
    wait_for_message(&shop, &key, "belay", "merged meanwhile").await;
    assert_eq!(shop.git("show trunk:result.txt"), "one\nmore");
}
