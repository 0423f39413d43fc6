//! The commands that come with a join token, and pointing a worker at a server that has moved.

use crate::support::*;

fn command_kinds(join_token: &Value) -> Vec<String> {
    join_token["ways"]
        .as_array()
        .unwrap()
        .iter()
        .map(|way| text(&way["kind"]))
        .collect()
}

#[tokio::test]
async fn another_machine_is_never_offered_a_loopback_address() {
    let belay = Belay::start().await;
    let reached_at = async |url: &str| {
        belay
            .post("/join-tokens", json!({ "reached_at": url }))
            .await
    };
    for unreachable_url in [
        "https://localhost:9",
        "https://127.0.0.2",
        "https://[::1]",
        "http://plain.example",
        "nonsense",
    ] {
        let join_token = reached_at(unreachable_url).await;
        assert_eq!(join_token["url"], Value::Null, "{unreachable_url}");
        assert_eq!(
            command_kinds(&join_token),
            ["local", "listen", "public_url", "tunnel"]
        );
    }
    let advice = belay
        .cli(&["worker", "token"])
        .await
        .expect_exit_code(0)
        .stderr;
    for part in [
        &format!("--listen 0.0.0.0:{}", belay.port.number),
        "--public-url",
        "ssh -R",
    ] {
        assert_contains(&advice, part);
    }

    let join_token = reached_at("https://a;b.example/workers").await;
    assert_eq!(
        command_kinds(&join_token),
        ["download", "installed", "source"]
    );
    assert_contains(
        &text(&join_token["ways"][1]["command"]),
        "join 'https://a;b.example' belay_join_",
    );

    belay
        .server
        .set_env("BELAY_PUBLIC_URL", "https://belay.example");
    belay.restart().await;
    assert_eq!(
        reached_at("https://other.example").await["url"],
        "https://belay.example"
    );
    for command in [&["sign-in"][..], &["member", "invite"]] {
        let mut command = belay.scratch.belay(command);
        command.env("BELAY_DATA_DIR", &belay.data_dir);
        assert!(
            run(command)
                .await
                .ok()
                .starts_with("https://belay.example/")
        );
    }
    let mut command =
        belay
            .scratch
            .belay(&["trigger", "create", "alerts", "--task", "Look into it"]);
    command.env("BELAY_DATA_DIR", &belay.data_dir);
    assert_contains(
        &run(command).await.ok(),
        "https://belay.example/api/v1/hooks/",
    );
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs root: creates network and mount namespaces"]
fn one_command_turns_a_bare_machine_into_an_online_worker() {
    run_in_namespaces(async || {
        let remote = RemoteNetwork::new(0);
        let belay = Belay::start_with(|server, port| {
            let public = format!("https://{}:{port}", remote.gateway);
            server.args([
                "--listen",
                &format!("0.0.0.0:{port}"),
                "--public-url",
                &public,
            ]);
        })
        .await;
        let line = text(&belay.post("/join-tokens", json!({})).await["ways"][0]["command"]);
        let machine = Scratch::new();
        std::fs::remove_file(machine.path("bin/belay")).unwrap();
        std::os::unix::fs::symlink(find_system_tool("curl"), machine.path("bin/curl")).unwrap();
        let run_on_remote = |line: &str| {
            let mut shell = machine.program(find_system_tool("ip"));
            shell.args(&remote.launcher()[1..]).args(["sh", "-c", line]);
            // Nothing listens at this proxy address, so the command works only if it honours
            // NO_PROXY.
            shell
                .env("HTTPS_PROXY", format!("http://{}:9", remote.gateway))
                .env("NO_PROXY", &remote.gateway);
            shell
        };

        let other_file = line.replace("/download/belay", "/healthz");
        assert_contains(
            &run(run_on_remote(&other_file)).await.failed(),
            "did NOT match",
        );
        assert!(!machine.path("home/.local/bin/belay").exists());

        let mut joining = Running::start(run_on_remote(&line));
        joining.wait_for_line("is linked").await;
        belay
            .wait_for_item("/workers", |worker| worker["status"] == "online")
            .await;
    });
}

#[tokio::test]
async fn a_worker_and_its_running_agent_follow_a_server_that_has_moved() {
    let belay = Belay::start().await;
    let old_address = belay.proxy().await;
    let script = "gate midway; belay api complete_task summary=Followed";
    let worker = belay
        .worker("w")
        .script("job", script)
        .via(&old_address)
        .start()
        .await;
    belay.create_agent("coder", "w", "job").await;
    let task = belay.create_task("Follow", "coder").await;
    belay.gate("midway").reached().await;
    old_address.cut();
    belay.wait_for_worker_status("w", "offline").await;
    belay.gate("midway").open();

    let set_url = |url: &str| {
        run(command_on_worker(
            &belay,
            &worker,
            &["worker", "set-url", url],
        ))
    };
    let stranger = Belay::start().await;
    assert_contains(
        &set_url(&stranger.url.replace("http:", "https:"))
            .await
            .failed(),
        "this is another server",
    );
    set_url(&belay.url.replace("http:", "https:")).await.ok();
    let done = belay.wait_for_task_state(&task, "completed").await;
    assert_eq!(
        (&done["summary"], &done["attempts"]),
        (&json!("Followed"), &json!(1))
    );
}
