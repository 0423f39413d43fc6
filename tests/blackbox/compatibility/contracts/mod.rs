//! Today's API, tools, command line, settings and protocol contain all of each release's.

mod commands;
mod comparison_tests;
mod contract;
mod protobuf;
mod schemas;

use self::commands::command_contract;
use self::schemas::{openapi_contract, tools_contract};
use super::json_subset::missing_parts;
use super::release::{RELEASES, Release, source_path};
use crate::support::*;

#[track_caller]
fn assert_compatible(release: Release, changes: &[String]) {
    assert!(
        changes.is_empty(),
        "{} changes break {}:\n{:.8000}",
        changes.len(),
        release.name,
        changes.join("\n")
    );
}

#[tokio::test]
async fn the_api_contains_every_released_api() {
    let belay = Belay::start().await;
    let today = openapi_contract(&belay.get("/openapi.json").await);
    for release in RELEASES {
        let released = openapi_contract(&release.read_json("openapi.json"));
        assert_compatible(release, &today.breaking_changes_since(&released));
    }
}

#[tokio::test]
async fn the_tools_contain_every_released_tool() {
    for caller in ["agent", "person"] {
        let today = tools_contract(&describe_mcp_server(caller).await["tools"]);
        for release in RELEASES {
            let released = tools_contract(&release.read_json("mcp-tools.json")[caller]);
            assert_compatible(release, &today.breaking_changes_since(&released));
        }
    }
}

#[tokio::test]
async fn the_command_line_contains_every_released_command() {
    let scratch = Scratch::new();
    for release in RELEASES {
        let mut changes = Vec::new();
        for (command, released_help) in release.read_json("commands.json").as_object().unwrap() {
            let words: Vec<_> = command.split_whitespace().chain(["-h"]).collect();
            let today = command_contract(command, &run(scratch.belay(&words)).await.ok());
            changes.extend(
                today.breaking_changes_since(&command_contract(command, &text(released_help))),
            );
        }
        assert_compatible(release, &changes);
    }
}

#[tokio::test]
async fn released_configuration_keys_keep_their_meaning_and_their_defaults() {
    for release in RELEASES {
        let scratch = Scratch::new();
        scratch.bash(&format!(
            "cp -R '{}' every_key",
            release.path("config").display()
        ));
        let released = release.read_json("config/settings.json");
        for folder in ["defaults", "every_key"] {
            let today = run(scratch.belay(&["config", "--json", "--data-dir", folder]))
                .await
                .json();
            assert_compatible(
                release,
                &missing_parts(folder, &released[folder], &today, &[]),
            );
        }
    }
}

#[test]
fn the_protocol_contains_every_released_field() {
    let today = protobuf::compile(&source_path("protocol/proto"));
    for release in RELEASES {
        let released = protobuf::compile(&release.path("proto"));
        assert_compatible(release, &protobuf::breaking_changes(&released, &today));
    }
}
