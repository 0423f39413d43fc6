//! The packages that `scripts/package` builds, installed outside the checkout.

use std::process::Command;

use crate::support::*;

#[tokio::test]
async fn the_tarball_and_the_deb_install_a_belay_that_needs_no_toolchain() {
    let scratch = Scratch::new();
    let mut package = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/package"));
    package
        .args(["--binary", BINARY, "--level", "1", "--out"])
        .arg(scratch.path("dist"));
    let built = run(package).await.ok();
    let mut built = built.lines();
    let shell = async |line: &str| {
        let mut shell = Command::new(find_system_tool("bash"));
        shell.args(["-ec", line]).current_dir(scratch.path(""));
        run(shell).await.ok()
    };
    shell("cd dist; sha256sum -c *.sha256").await;
    shell(&format!(
        "mkdir home/.local; tar -xzf {} -C home/.local",
        built.next().unwrap()
    ))
    .await;
    assert_contains(
        &shell("zcat home/.local/share/man/man1/belay-worker-join.1.gz").await,
        "Enroll this machine",
    );
    assert_contains(
        &shell(". home/.local/share/bash-completion/completions/belay; complete -p belay").await,
        "_belay",
    );
    let deb = built
        .next()
        .expect("dpkg-deb is installed, so a .deb is built");
    assert_contains(
        &shell(&format!("dpkg-deb --field {deb} Depends")).await,
        "libc6 (>= 2.",
    );
    shell(&format!(
        "dpkg-deb -x {deb} root; cmp {{root/usr,home/.local}}/bin/belay"
    ))
    .await;
    shell("test -s root/usr/share/zsh/vendor-completions/_belay -a -s root/usr/share/man/man1/belay.1.gz").await;

    for absent in ["bin/belay", "bin/node"] {
        std::fs::remove_file(scratch.path(absent)).unwrap();
    }
    let installed = |arguments: &[&str]| {
        let mut command = scratch.program(scratch.path("home/.local/bin/belay"));
        command.args(arguments);
        enable_dispatch_check(&mut command);
        command
    };
    let script = scratch.script("agent", "belay api complete_task summary=Installed");
    shell(&format!(
        "mkdir home/.local/share/belay
         printf '[runtimes.job]\\nkind = \"command\"\\ncommand = [{script:?}]' >home/.local/share/belay/worker.toml"
    ))
    .await;
    let mut up = Running::start(installed(&["up", "--listen", "127.0.0.1:0", "--json"]));
    let url = text(
        &serde_json::from_str::<Value>(&up.wait_for_line("fingerprint").await).unwrap()["url"],
    );
    let page = text(&Reply::send(http().get(&url)).await.ok());
    let entry = page
        .split('"')
        .find(|part| part.starts_with("/assets/") && part.ends_with(".js"))
        .unwrap();
    Reply::send(http().get(format!("{url}{entry}"))).await.ok();
    Api::new(
        &url,
        scratch.read("home/.local/share/belay/owner.token").trim(),
    )
    .wait_for_worker_status("local", "online")
    .await;
    run(installed(&["agent", "create", "coder", "--runtime", "job"]))
        .await
        .ok();
    let task = run(installed(&[
        "task",
        "create",
        "Try it",
        "--assignee",
        "coder",
        "--wait",
        "--json",
    ]))
    .await
    .json();
    assert_eq!(task["summary"], "Installed");
}
