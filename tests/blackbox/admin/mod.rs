//! Operating a server: configuration, deployment, backups, upgrades and monitoring.

mod backups;
#[cfg(target_os = "linux")]
mod clock_jumps;
mod configuration;
mod damaged_blobs;
mod damaged_database;
mod disaster_recovery;
#[cfg(target_os = "linux")]
mod disk_guards;
#[cfg(target_os = "linux")]
mod doctor;
mod monitoring;
mod output_limits;
#[cfg(target_os = "linux")]
mod packages;
mod proxies_and_tls;
#[cfg(target_os = "linux")]
mod system_services;
mod upgrades;

use crate::support::*;

/// The finding of `belay doctor --json` for one check.
#[track_caller]
fn finding(doctor: &Finished, check: &str) -> Value {
    let report: Value =
        serde_json::from_str(&doctor.stdout).unwrap_or_else(|_| panic!("no report: {doctor:?}"));
    let found = report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .find(|finding| finding["check"] == check);
    found
        .unwrap_or_else(|| panic!("no check `{check}` in {report:#}"))
        .clone()
}

/// Asserts that a check failed with this cause and this remedy.
#[track_caller]
fn assert_diagnosis(doctor: &Finished, check: &str, cause: &str, remedy: &str) {
    let finding = finding(doctor, check);
    assert_eq!(
        (doctor.code, &finding["verdict"]),
        (Some(1), &json!("failed")),
        "{finding:#}"
    );
    assert_contains(&text(&finding["detail"]), cause);
    assert_contains(&text(&finding["remedy"]), remedy);
}

/// Runs a command on the server's data folder, with no token.
async fn run_on_data_folder(belay: &Belay, arguments: &[&str]) -> Finished {
    let mut command = belay.scratch.belay(arguments);
    command.arg("--data-dir").arg(&belay.data_dir);
    run(command).await
}
