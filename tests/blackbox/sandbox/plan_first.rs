//! In a sandbox, the folder of a task whose plan is not approved is mounted read-only.

use super::*;

#[tokio::test]
async fn a_sandboxed_run_cannot_write_its_folder_until_its_plan_is_approved() {
    let fixture = SandboxFixture::start("required").await;
    fixture.create_project(json!({})).await;
    let plan = "for file in notes.txt new.txt .git/config; do
                    (echo early >> $file) 2>&1 | grep -q 'Read-only file system'
                done
                git status --short
                echo \"Follow $(cat notes.txt)\"";
    let fields = json!({ "project": "shop", "plan_first": true });
    let key = fixture
        .start_task(fields, &[plan, "echo second >> notes.txt"])
        .await;

    let approval = &fixture.wait_for_inbox_item("approval").await["approval"];
    assert_eq!(approval["detail"], "Follow first");
    fixture.cli(&["approval", "allow", &key]).await.ok();
    assert_eq!(fixture.completed(&key).await["diff"]["additions"], 1);
}
