//! What an operator does: configuring, deploying, upgrading and watching.

mod backups;
mod configuration;
#[cfg(target_os = "linux")]
mod disks;
#[cfg(target_os = "linux")]
mod doctor;
mod enrolling;
mod networks;
#[cfg(target_os = "linux")]
mod packages;
mod recovery;
#[cfg(target_os = "linux")]
mod services;
mod upgrades;
mod watching;

use std::path::PathBuf;

use crate::support::*;

/// A program of the machine's that a test's own PATH leaves out.
fn tool(name: &str) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let places = std::env::split_paths(&path).chain(["/usr/sbin".into()]);
    let found = places
        .map(|place| place.join(name))
        .find(|file| file.is_file());
    found.unwrap_or_else(|| panic!("{name} is missing: run scripts/setup --tests"))
}

/// Puts a bash script at `place`, in the scratch folder.
fn plant(scratch: &Scratch, place: &str, body: &str) {
    std::fs::create_dir_all(scratch.path(place).parent().unwrap()).unwrap();
    std::fs::rename(scratch.script("planted", body), scratch.path(place)).unwrap();
}

/// The finding of `belay doctor --json` for one check.
#[track_caller]
fn finding(doctor: &Finished, check: &str) -> Value {
    let report: Value =
        serde_json::from_str(&doctor.stdout).unwrap_or_else(|_| panic!("no report: {doctor:?}"));
    let found = report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["check"] == check);
    found
        .unwrap_or_else(|| panic!("no check `{check}` in {report:#}"))
        .clone()
}

/// Asserts that a check failed for this cause, with this remedy.
#[track_caller]
fn assert_diagnosis(doctor: &Finished, check: &str, cause: &str, remedy: &str) {
    let finding = finding(doctor, check);
    assert_eq!(
        (doctor.code, &finding["verdict"]),
        (Some(1), &json!("failed")),
        "{finding:#}"
    );
    assert_has(&text(&finding["detail"]), cause);
    assert_has(&text(&finding["remedy"]), remedy);
}

/// `belay <arguments>` on a worker's folder.
fn on_worker(belay: &Belay, worker: &Worker, arguments: &[&str]) -> std::process::Command {
    let mut command = belay.scratch.belay(arguments);
    command.env("BELAY_DATA_DIR", &worker.data_dir);
    command
}

/// Runs a command on the server's data folder, with no token.
async fn local(belay: &Belay, arguments: &[&str]) -> Finished {
    let mut command = belay.scratch.belay(arguments);
    command.arg("--data-dir").arg(&belay.data_dir);
    run(command).await
}
