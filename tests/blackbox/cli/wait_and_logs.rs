//! `task create --wait` and the `logs` commands.

use crate::support::*;

const CREATE_AND_WAIT: [&str; 6] = ["task", "create", "Work", "--assignee", "coder", "--wait"];

#[tokio::test]
async fn waiting_streams_the_work_and_succeeds_when_the_task_is_completed() {
    let belay = Belay::start().await;
    belay
        .scripted_agent(
            "coder",
            "echo one; gate midway; belay task complete -s 'All good.' >/dev/null; echo two",
        )
        .await;

    let mut waiting = Running::start(belay.command(&CREATE_AND_WAIT));
    waiting.wait_for_line("one").await;
    belay.gate("midway").open();

    let printed = waiting.finish().await.ok();
    assert_eq!(
        program_lines(&printed),
        ["one", "two", "T1 is completed. All good."]
    );
}

#[tokio::test]
async fn waiting_fails_when_the_task_is_blocked_and_json_output_is_only_the_task() {
    let belay = Belay::start().await;
    belay
        .scripted_agent(
            "coder",
            "echo trying; belay task block --reason 'No database.' >/dev/null",
        )
        .await;

    let waited = belay
        .cli(&[&CREATE_AND_WAIT[..], &["--json"]].concat())
        .await
        .expect_exit_code(1);

    let task: Value = serde_json::from_str(&waited.stdout).unwrap();
    assert_eq!(task["state"], "blocked");
    assert!(
        waited.stderr.contains("trying") && waited.stderr.contains("T1 is blocked. No database."),
        "{waited:?}"
    );
}

#[tokio::test]
async fn waiting_prints_the_waiting_reason_and_fails_when_the_task_is_canceled() {
    let belay = Belay::start().await;
    belay.scripted_agent("coder", "true").await;
    belay.cli(&["agent", "stop", "coder"]).await.ok();

    let mut waiting = Running::start(belay.command(&CREATE_AND_WAIT));
    assert!(
        waiting
            .wait_for_line("T1 is waiting")
            .await
            .contains("coder")
    );
    belay
        .cli(&["task", "cancel", "T1", "--reason", "Not needed."])
        .await
        .ok();

    assert!(
        waiting
            .finish()
            .await
            .failed()
            .contains("T1 is canceled. Not needed.")
    );
}

#[tokio::test]
async fn waiting_continues_through_an_agents_review() {
    let belay = Belay::start().await;
    belay.scripted_agent("coder", "echo coded").await;
    belay.scripted_agent("critic", "belay task verify").await;

    let task = belay
        .cli(&[&CREATE_AND_WAIT[..], &["--reviewer", "critic", "--json"]].concat())
        .await
        .json();

    assert_eq!(
        (&task["state"], &task["verified_by"]),
        (&json!("verified"), &json!("critic"))
    );
}

#[tokio::test]
async fn following_logs_loses_and_repeats_nothing_across_a_server_restart() {
    let belay = Belay::start().await;
    belay
        .scripted_agent(
            "coder",
            "seq 1 700; gate first; seq 701 1500; gate second; seq 1501 1600",
        )
        .await;
    let task = belay.create_task("Count", "coder").await;
    let mut following = Running::start(belay.command(&["task", "logs", "-f", &task]));
    following.wait_for_line("700").await;

    belay.kill();
    belay.gate("first").open();
    belay.gate("second").reached().await;
    belay.restart().await;
    belay.gate("second").open();

    let expected: Vec<_> = (1..=1600).map(|number| number.to_string()).collect();
    assert_eq!(program_lines(&following.finish().await.ok()), expected);
    assert_eq!(
        program_lines(&belay.cli(&["task", "logs", &task]).await.ok()),
        expected
    );
    assert_eq!(
        belay
            .cli(&["task", "logs", &task, "--tail", "3"])
            .await
            .ok()
            .lines()
            .count(),
        3
    );
    assert!(
        belay
            .cli(&["agent", "logs", "coder"])
            .await
            .ok()
            .contains("1600\n")
    );
}

#[tokio::test]
async fn an_agents_control_characters_never_reach_the_terminal() {
    let belay = Belay::start().await;
    let script = r#"
        trick=$(printf 'a\033]0;title\007b\033[2Jc\rd\302\233e\342\200\256f \033[31mred\033[0m')
        echo "$trick"
        belay task comment "$BELAY_TASK" "$trick" >/dev/null
        belay task block --reason "$trick" >/dev/null
    "#;
    belay.scripted_agent("coder", script).await;

    let commands: [&[&str]; 7] = [
        &CREATE_AND_WAIT,
        &["task", "logs", "T1"],
        &["task", "show", "T1"],
        &["message", "list", "T1"],
        &["inbox"],
        &["task", "logs", "T1", "--json"],
        &["api", "get_task", "task=T1"],
    ];
    for command in commands {
        let Finished { stdout, stderr, .. } = belay.cli(command).await;
        let printed = stdout + &stderr;
        assert!(printed.contains("red"), "{command:?} printed {printed:?}");
        let raw = printed.chars().find(|character| {
            (character.is_control() && *character != '\n') || *character == '\u{202e}'
        });
        assert_eq!(raw, None, "{command:?} printed {printed:?}");
    }
    let exact = belay.cli(&["task", "show", "T1", "--json"]).await.json();
    assert_eq!(exact["reason"], belay.get("/tasks/T1").await["reason"]);
}

/// Leaves out Belay's status lines, which are in brackets.
fn program_lines(printed: &str) -> Vec<&str> {
    printed
        .lines()
        .filter(|line| !line.starts_with('['))
        .collect()
}
