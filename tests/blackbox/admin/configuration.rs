//! `server.toml`, the variables and flags that override it, and the effects of its settings.

use crate::support::*;

#[tokio::test]
async fn a_flag_overrides_a_variable_which_overrides_the_file() {
    let scratch = Scratch::new();
    let file = "\u{feff}listen = '127.0.0.1:1'\r\npublic_url = 'https://file.example'\r\nbehind_proxy = true\r\n\
                [retention]\r\nactivity_days = 7\r\n";
    std::fs::write(scratch.path("server.toml"), file).unwrap();
    std::fs::write(
        scratch.path("worker.toml"),
        "[runtimes.c]\nkind = 'claude'\nenv = { KEY = 'hush' }",
    )
    .unwrap();
    let mut command = scratch.belay(&[
        "config",
        "--json",
        "--data-dir",
        ".",
        "--listen",
        "127.0.0.1:3",
        "--behind-proxy=false",
    ]);
    command
        .env("BELAY_LISTEN", "127.0.0.1:2")
        .env("BELAY_PUBLIC_URL", "https://variable.example");

    let shown = run(command).await.json();
    let server = &shown["server"];
    assert_eq!(server["listen"], "127.0.0.1:3");
    assert_eq!(server["behind_proxy"], false);
    assert_eq!(server["public_url"], "https://variable.example/");
    assert_eq!(
        server["retention"],
        json!({ "activity_days": 7, "events_days": 90 })
    );
    assert_eq!(shown["worker"]["runtimes"]["c"]["env"]["KEY"], "(hidden)");
}

#[tokio::test]
async fn an_invalid_file_stops_the_server_from_starting_and_the_error_names_the_line() {
    let scratch = Scratch::new();
    let cases = [
        (
            "# Ours\nlisen = '127.0.0.1:0'",
            "line 2: unknown field `lisen`",
        ),
        (
            "listen\u{a0}= '127.0.0.1:0'",
            "the line contains a no-break",
        ),
        (
            "listen = \u{201c}127.0.0.1:0\u{201d}",
            "the line contains a curly quote",
        ),
        ("listen = '7420'", "line 1: `7420` is not a host and a port"),
        ("\n\nbehind_proxy = 'yes'", "line 3: invalid type"),
        (
            "public_url = 'belay.example'",
            "line 1: `belay.example` is not a URL",
        ),
        (
            "public_url = 'https://example.com/belay'",
            "write only https://example.com",
        ),
        (
            "[tls]\ncertificate = 'ours.pem'",
            "`tls.certificate` and `tls.key` are needed together",
        ),
        (
            "[tls]\ncertificate = 'ours.toml'\nkey = 'ours.toml'",
            "ours.toml contains no PEM certificate",
        ),
        (
            "[retention]\nevents_days = 0",
            "line 2: expected a whole number of days",
        ),
        (
            "[retention]\nlisten = '127.0.0.1:0'",
            "line 2: unknown field `listen`",
        ),
    ];
    let start = |file| run(scratch.belay(&["server", "--listen", "127.0.0.1:0", "--config", file]));
    for (file, expected_error) in cases {
        std::fs::write(scratch.path("ours.toml"), file).unwrap();
        assert_contains(&start("ours.toml").await.failed(), expected_error);
    }
    assert_contains(
        &start("absent.toml").await.failed(),
        "absent.toml does not exist",
    );
}

#[tokio::test]
async fn activity_and_events_are_each_pruned_at_their_configured_age() {
    let belay = Belay::start().await;
    belay.scripted_agent("coder", "echo old; echo last").await;
    let task = belay.create_task("Long ago", "coder").await;
    belay.wait_for_task_state(&task, "completed").await;
    belay.kill();
    let database = rusqlite::Connection::open(belay.data_dir.join("belay.db")).unwrap();
    database
        .execute_batch("UPDATE activity SET at = at - 864e6; UPDATE events SET at = at - 864e6")
        .unwrap();
    let events = || {
        database
            .query_row("SELECT count(*) FROM events", [], |row| {
                row.get::<_, i64>(0)
            })
            .unwrap()
    };
    let before = events();

    std::fs::write(
        belay.data_dir.join("server.toml"),
        "[retention]\nactivity_days = 9\nevents_days = 11",
    )
    .unwrap();
    belay.restart().await;
    // The newest entry is kept, so that its id is not reused.
    belay
        .wait_until(&format!("/tasks/{task}/activity"), |page| {
            page["items"].as_array().unwrap().len() == 1
        })
        .await;
    assert!(events() >= before);
}

#[tokio::test]
async fn a_run_never_gets_the_default_data_folder() {
    let scratch = Scratch::new();
    let lines = [
        "backup copy",
        "restore copy",
        "config",
        "sign-in",
        "down",
        "worker run",
        "server",
        "up",
    ];
    for line in lines {
        let mut command = scratch.belay(&Vec::from_iter(line.split(' ')));
        command.env("BELAY_RUN", "any");
        assert_contains(
            &run(command).await.expect_exit_code(1).stderr,
            "needs its own --data-dir",
        );
    }
}
