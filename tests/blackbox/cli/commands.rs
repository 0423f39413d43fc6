//! The common commands: their text output, JSON output and exit codes.

use futures_util::StreamExt;

use crate::support::*;

/// Runs each command, and asserts that its output contains the expected text. `_` stands for a
/// space within an argument.
async fn assert_commands_print(belay: &Belay, steps: &[(&str, &str)]) {
    for (line, expected) in steps {
        let words: Vec<_> = line.split(' ').map(|word| word.replace('_', " ")).collect();
        let Finished { stdout, stderr, .. } = belay
            .cli(&words.iter().map(String::as_str).collect::<Vec<_>>())
            .await
            .expect_exit_code(0);
        assert!(
            (stdout.clone() + &stderr).contains(expected),
            "`belay {line}` lacks `{expected}`:\n{stdout}{stderr}"
        );
    }
}

#[tokio::test]
async fn projects_issues_and_tasks_can_be_managed() {
    let steps = [
        ("task list", "No tasks"),
        ("project create shop --private", "members"),
        (
            "project edit shop --private=false -d The_web_shop",
            "everyone",
        ),
        ("project list", "The web shop"),
        (
            "issue create Totals_are_wrong -p shop -l bug,money",
            "I1 is open",
        ),
        ("issue comment I1 Seen_twice", "Posted"),
        ("issue edit I1 --priority high", "high"),
        (
            "task create Fix_totals --issue I1 -d -_Use_cents",
            "T1 is open",
        ),
        ("issue show I1", "T1"),
        ("task assign T1 owner", "(owner)"),
        ("task edit T1 -t Fix_the_totals -l urgent-ish", "urgent-ish"),
        ("task block T1 -r No_access", "T1 is blocked"),
        ("task list --state blocked,running", "Fix the totals"),
        ("task unblock T1", "T1 is open"),
        ("task complete T1 -s Done_by_hand", "T1 is completed"),
        ("task show T1", "Done by hand"),
        ("task cancel T1", "T1 is canceled"),
        ("task reopen T1", "T1 is open"),
        ("task unassign T1", "T1 is open."),
        ("issue move I1 resolved", "I1 is resolved"),
        ("issue list --state open", "No issues"),
        ("events --type pm.issue", "pm.issue.state_changed"),
    ];
    assert_commands_print(&Belay::start().await, &steps).await;
}

#[tokio::test]
async fn agents_workers_and_conversations_can_be_managed() {
    let belay = Belay::start().await;
    belay
        .worker("laptop")
        .script("script", "echo Hello back")
        .start()
        .await;
    let setup_steps = [
        ("worker list", "script"),
        ("worker edit laptop --shared", "everyone"),
        ("worker token --ttl 10m", "belay_join_"),
        ("agent create coder -r script -i Be_brief", "coder is"),
        ("agent show coder", "Be brief"),
        ("people --kind agent", "coder"),
        ("channel create dev -t Daily_work", "Daily work"),
        ("channel add dev coder", "coder"),
        ("message send #dev Hi_@coder --dry-run", "would wake coder"),
        ("message send #dev Hi_@codr", "coder"),
        ("message send @coder Hello", "Posted"),
    ];
    assert_commands_print(&belay, &setup_steps).await;
    Running::start(belay.command(&["message", "list", "@coder", "-f"]))
        .wait_for_line("Hello back")
        .await;

    let stop_steps = [
        ("message conversations", "@coder"),
        ("message mark-read @coder", "Marked @coder as read"),
        ("message unfollow #dev", "no longer follow #dev"),
        ("channel remove dev coder", "coder has left #dev"),
        ("channel list", "#dev"),
        ("agent stop coder", "coder is stop"),
    ];
    assert_commands_print(&belay, &stop_steps).await;
    belay.wait_for_agent_state("coder", "stopped").await;
    let removal_steps = [
        ("task create Later -a coder", "T1 is open"),
        ("agent queue coder", "Later"),
        ("agent archive coder", "coder is archived"),
        ("agent list", "No agents"),
        ("agent delete coder", "Deleted coder"),
    ];
    assert_commands_print(&belay, &removal_steps).await;
}

#[tokio::test]
async fn a_question_is_found_in_the_inbox_and_answered_by_its_tasks_key() {
    let belay = Belay::start().await;
    let script = "grep -q Teal && exit; belay api request_input question='Which colour?' choices=Red choices=Blue";
    belay.scripted_agent("coder", script).await;
    let task = belay.create_task("Paint", "coder").await;
    belay
        .wait_for_waiting_reason(&task, "awaiting_answer")
        .await;

    assert_commands_print(
        &belay,
        &[
            ("inbox", "Which colour?"),
            ("question list", "- Blue"),
            ("question answer T1 Teal", "Answered"),
        ],
    )
    .await;

    belay.wait_for_task_state(&task, "completed").await;
    assert_commands_print(
        &belay,
        &[
            ("inbox", "belay task verify T1"),
            ("task verify T1", "T1 is verified"),
            ("inbox", "Nothing"),
        ],
    )
    .await;
}

#[tokio::test]
async fn json_output_equals_the_api_reply_and_lists_can_fetch_every_page() {
    let belay = Belay::start().await;
    let mut create =
        Running::start(belay.command(&["task", "create", "First", "-d", "-", "--json"]));
    create.write("Two\nlines\n").await;
    let created = create.finish().await.json();
    assert_eq!(created["description"], "Two\nlines");
    assert_eq!(created, belay.get("/tasks/T1").await);

    let more =
        (0..1001).map(|number| belay.post("/tasks", json!({ "title": format!("Task {number}") })));
    futures_util::stream::iter(more).buffered(50).count().await;

    let all = belay.cli(&["task", "list", "--all", "--json"]).await.json();
    assert_eq!(
        (all["items"].as_array().unwrap().len(), &all["next_cursor"]),
        (1002, &Value::Null)
    );
    let few = belay
        .cli(&["task", "list", "-n", "2"])
        .await
        .expect_exit_code(0);
    assert_eq!(few.stdout.lines().count(), 3, "{}", few.stdout);
    assert!(few.stderr.contains("--all"));
}

#[tokio::test]
async fn a_failed_request_exits_with_1_and_a_usage_error_with_2() {
    let belay = Belay::start().await;

    assert!(
        belay
            .cli(&["task", "show", "T404"])
            .await
            .failed()
            .contains("T404")
    );
    let problem = belay
        .cli(&["task", "show", "T404", "--json"])
        .await
        .failed();
    assert_eq!(
        serde_json::from_str::<Value>(&problem).unwrap()["code"],
        "not_found"
    );
    belay.cli(&["project", "show", ".."]).await.failed();
    belay.cli(&["project", "show", "../me"]).await.failed();

    let mistakes: [(&[&str], &str); 6] = [
        (&["task", "frobnicate"], "frobnicate"),
        (&["task", "create", "Work", "--wait"], "--assignee"),
        (&["task", "list", "--state", "finished"], "completed"),
        (&["api", "create_tsak"], "`create_task`"),
        (&["api", "create_task", "titel=Work"], "title"),
        (
            &["api", "create_task", "title=Work", "max_attempts=many"],
            "max_attempts",
        ),
    ];
    for (command, help) in mistakes {
        let stderr = belay.cli(command).await.expect_exit_code(2).stderr;
        assert!(stderr.contains(help), "{command:?} printed: {stderr}");
    }
}

#[tokio::test]
async fn the_api_command_reaches_every_operation_and_types_fields_by_their_schema() {
    let belay = Belay::start().await;

    let listed = belay.cli(&["api", "--json"]).await.json();
    let mut listed: Vec<_> = listed["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|operation| text(&operation["name"]))
        .collect();
    let mut served: Vec<_> = belay
        .operations()
        .await
        .iter()
        .map(|operation| text(&operation["operationId"]))
        .collect();
    listed.sort();
    served.sort();
    assert_eq!(listed, served);

    let task = belay
        .cli(&[
            "api",
            "create_task",
            "title=42",
            "labels=a=b",
            "labels=true",
            "max_attempts=2",
        ])
        .await
        .json();
    assert_eq!(
        json!([task["title"], task["labels"], task["max_attempts"]]),
        json!(["42", ["a=b", "true"], 2])
    );
    let task = belay
        .cli(&[
            "api",
            "update_task",
            "labels:=[]",
            "--input",
            r#"{"task":"T1"}"#,
        ])
        .await
        .json();
    assert_eq!(task["labels"], json!([]));
    let page = belay
        .cli(&[
            "api",
            "list_tasks",
            "state=blocked",
            "state=open",
            "limit=1",
        ])
        .await
        .json();
    assert_eq!(page["items"][0]["key"], "T1");
}

#[tokio::test]
async fn bash_completes_commands_and_states() {
    let scratch = Scratch::new();
    let script = r#"
        eval "$(belay completions bash)"
        COMP_WORDS=(belay task list --state bl) COMP_CWORD=4
        _belay belay bl --state
        echo "${COMPREPLY[@]}"
    "#;
    let mut bash = scratch.program("bash");
    bash.args(["-c", script]);

    assert_eq!(run(bash).await.ok(), "blocked\n");
}
