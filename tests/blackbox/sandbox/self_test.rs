//! A worker offers its sandbox only if the self-test passes, and never runs confined work without it.

use super::*;

async fn sandbox_finding(belay: &Belay, worker: &Worker) -> Value {
    let mut doctor = command_on_worker(belay, worker, &["doctor", "--json"]);
    let path = ["bin", "sandbox-bin"].map(|folder| belay.scratch.path(folder));
    doctor.env("PATH", std::env::join_paths(path).unwrap());
    let report: Value = serde_json::from_str(&run(doctor).await.stdout).unwrap();
    let findings = report.as_array().or(report["findings"].as_array()).unwrap();
    findings
        .iter()
        .find(|finding| finding["check"] == "sandbox")
        .unwrap()
        .clone()
}

fn has_sandbox(worker: &Value) -> bool {
    worker["capabilities"]
        .as_array()
        .unwrap()
        .contains(&json!("sandbox"))
}

#[tokio::test]
async fn doctor_gives_the_remedy_for_each_way_in_which_the_sandbox_fails() {
    let belay = Belay::start().await;
    let worker = belay.worker("box").sandbox(json!({})).start().await;
    assert_eq!(sandbox_finding(&belay, &worker).await["verdict"], "ok");
    assert!(has_sandbox(&belay.get("/workers/box").await));

    belay.scratch.bash("rm sandbox-bin/bwrap");
    belay
        .wait_until("/workers/box", |worker| !has_sandbox(worker))
        .await;
    let finding = sandbox_finding(&belay, &worker).await;
    assert_contains(&text(&finding["remedy"]), "apt-get install bubblewrap");

    let refuses = "echo 'bwrap: No permissions to create a new namespace' >&2; exit 1";
    let confines_nothing = r#"while [ "$1" != -- ]; do shift; done; shift; exec "$@""#;
    for (script, cause) in [
        (refuses, "No permissions to create a new namespace"),
        (confines_nothing, "the probe could read a hidden file"),
    ] {
        install_script(&belay.scratch, "sandbox-bin/bwrap", script);
        let finding = sandbox_finding(&belay, &worker).await;
        assert_eq!(finding["verdict"], "warning");
        assert_contains(&text(&finding["detail"]), cause);
        assert_contains(&text(&finding["remedy"]), "user namespaces");
        worker.restart().await;
        assert!(!has_sandbox(&belay.get("/workers/box").await));
    }
}

#[tokio::test]
#[ignore = "needs root: it creates a mount namespace"]
async fn under_apparmors_restriction_doctor_gives_the_profile_to_load() {
    let belay = Belay::start().await;
    let worker = belay.worker("box").start().await;
    install_script(
        &belay.scratch,
        "bin/bwrap",
        "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1",
    );
    let script = format!(
        "{} -t tmpfs settings /proc/sys/kernel
         echo 1 > /proc/sys/kernel/apparmor_restrict_unprivileged_userns
         belay doctor --data-dir {}",
        find_system_tool("mount").display(),
        worker.data_dir.display()
    );
    let mut doctor = belay.scratch.program(find_system_tool("unshare"));
    doctor.args(["--mount", "bash", "-ec", &script]);
    let report = run(doctor).await.stdout;
    assert_contains(&report, "userns,");
    assert_contains(&report, "apparmor_parser -r");
}

#[tokio::test]
async fn a_worker_that_requires_a_sandbox_and_has_none_runs_nothing() {
    let belay = Belay::start().await;
    let builder = belay
        .worker("box")
        .set("sandbox", json!({ "mode": "required" }));
    builder.script("coder", "touch $SCRATCH/ran").start().await;
    belay.create_agent("coder", "box", "coder").await;
    let key = belay.create_task("Work", "coder").await;
    let gives_remedy = |task: &Value| task.to_string().contains("install bubblewrap");
    belay
        .wait_until(&format!("/tasks/{key}"), gives_remedy)
        .await;
    assert!(!belay.scratch.path("ran").exists());
}

#[tokio::test]
async fn a_wrong_sandbox_setting_is_refused_by_name() {
    let belay = Belay::start().await;
    let folder = belay.scratch.path("box");
    std::fs::create_dir(&folder).unwrap();
    std::os::unix::fs::symlink(find_system_tool("bwrap"), belay.scratch.path("bin/bwrap")).unwrap();
    for (setting, message) in [
        ("mode = 'on'", "`available`"),
        ("read = ['sdk']", "`sdk` must start with / or ~/"),
        ("allow_hosts = ['https://example.com']", "is not a host"),
        ("memory_mib = 0", "nonzero"),
        ("cgroup = '/nowhere'", "cannot create a cgroup in /nowhere"),
    ] {
        std::fs::write(folder.join("worker.toml"), format!("[sandbox]\n{setting}")).unwrap();
        let doctor = belay
            .scratch
            .belay(&["doctor", "--data-dir", folder.to_str().unwrap()]);
        let report = run(doctor).await;
        assert_contains(&(report.stdout + &report.stderr), message);
    }
}
