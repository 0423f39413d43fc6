//! Checks that a known agent CLI is new enough, before its probe. A CLI that is too old would
//! otherwise fail with an error about one of Belay's options, or only in the middle of a run.

use std::process::Stdio;
use std::time::Duration;

use anyhow::ensure;
use tokio::process::Command;

use crate::config::RuntimeConfig;
use crate::environment::Environment;

const VERSION_TIMEOUT: Duration = Duration::from_secs(30);

/// Passes for a program that is not a known CLI, or that gives no version. The probe tests those.
pub async fn check(runtime: &RuntimeConfig, env: &Environment) -> anyhow::Result<()> {
    let program = &runtime.command[0];
    let Some(cli) = runtime.kind.known_cli(program) else {
        return Ok(());
    };
    let output = Command::new(program)
        .arg("--version")
        .env_clear()
        .envs(env)
        .current_dir("/")
        .stdin(Stdio::null())
        .kill_on_drop(true)
        .output();
    let Ok(Ok(output)) = tokio::time::timeout(VERSION_TIMEOUT, output).await else {
        return Ok(());
    };
    let Some(version) = parse(&String::from_utf8_lossy(&output.stdout)) else {
        return Ok(());
    };
    ensure!(
        version >= cli.minimum_version,
        "{program} is {name} {}, and Belay needs {} or later. Update {name}",
        format_version(version),
        format_version(cli.minimum_version),
        name = cli.display_name,
    );
    Ok(())
}

/// The first word that starts with three numbers. A development build, 0.0.0, has no version.
fn parse(output: &str) -> Option<[u32; 3]> {
    let parse_word = |word: &str| {
        let mut parts = word.trim_start_matches('v').split(['.', '-', '+']);
        let mut next = || parts.next()?.parse::<u32>().ok();
        Some([next()?, next()?, next()?])
    };
    let version = output.split_whitespace().find_map(parse_word)?;
    (version != [0; 3]).then_some(version)
}

fn format_version([major, minor, patch]: [u32; 3]) -> String {
    format!("{major}.{minor}.{patch}")
}
