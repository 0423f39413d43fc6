//! Replays the journals and checkpoints that version 1 wrote. The fixtures must never be
//! regenerated: see `fixtures/v1/README.md`.

use std::path::{Path, PathBuf};

use belay_protocol::supervisor::{Launched, Write, exited, record};
use belay_protocol::worker::run_event::Payload;
use belay_protocol::worker::{RunEvent, ended::Outcome};
use belay_supervisor::journal::Reader;
use prost::Message;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::active_launch::AdapterState;
use super::checkpoint::Checkpoint;
use super::replay_tests::{Effects, replay, write_journal};
use crate::data_dir::Durability;
use crate::saved_state::assert_round_trips;

const JOURNALS: [&str; 10] = [
    "acp",
    "acp-queued",
    "claude",
    "claude-interrupted",
    "claude-session-lost",
    "codex",
    "codex-checkout",
    "command",
    "command-stopped",
    "job",
];

/// The version of Belay that the recorded handshakes name.
const RECORDED_VERSION: &str = "0.1.0";

/// What version 1 derived from one journal.
#[derive(Clone, PartialEq, Message)]
struct Expected {
    #[prost(message, repeated, tag = "1")]
    events: Vec<RunEvent>,
    #[prost(message, repeated, tag = "2")]
    writes: Vec<Write>,
    #[prost(message, repeated, tag = "3")]
    cut_points: Vec<CutPoint>,
}

#[derive(Clone, PartialEq, Message)]
struct CutPoint {
    /// The contents of the checkpoint file.
    #[prost(bytes = "vec", tag = "1")]
    checkpoint: Vec<u8>,
    #[prost(uint32, tag = "2")]
    events_before: u32,
    #[prost(uint32, tag = "3")]
    writes_before: u32,
}

fn fixture_path(name: &str, extension: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("src/fixtures/v1/{name}.{extension}"))
}

fn load_expected(name: &str) -> Expected {
    let bytes = std::fs::read(fixture_path(name, "expected")).unwrap();
    let mut expected = Expected::decode(bytes.as_slice()).unwrap();
    let [recorded, current] = [RECORDED_VERSION, belay_protocol::VERSION]
        .map(|version| format!(r#""name":"belay","version":"{version}""#));
    for write in &mut expected.writes {
        write.data = str::from_utf8(&write.data)
            .unwrap()
            .replace(&recorded, &current)
            .into_bytes();
    }
    expected
}

/// Creates a lane folder with the named journal, and returns the folder and the journal's id.
fn create_lane(name: &str) -> (TempDir, String) {
    let lane = tempfile::tempdir().unwrap();
    std::fs::create_dir(lane.path().join("journal")).unwrap();
    std::fs::copy(
        fixture_path(name, "journal"),
        lane.path().join("journal/0000000001"),
    )
    .unwrap();
    let id = Reader::journal_id(lane.path()).unwrap().unwrap();
    (lane, id)
}

/// The state that version 1 saved at the launch of a command.
fn command_launch_state() -> Value {
    let (lane, _) = create_lane("command");
    let mut reader = Reader::new(lane.path(), 0);
    loop {
        if let Some(record::Payload::Launched(launched)) =
            reader.read().unwrap().unwrap().record.payload
        {
            return serde_json::from_slice(&launched.note).unwrap();
        }
    }
}

/// How a launch with this saved state ends if it exits with code 0, after a checkpoint in between.
async fn outcome_with_state(state: &Value) -> Outcome {
    let lane = tempfile::tempdir().unwrap();
    let launched = Launched {
        id: "run".into(),
        note: state.to_string().into_bytes(),
    };
    let id = write_journal(
        lane.path(),
        &[record::Payload::Launched(launched)],
        exited::Outcome::Code(0),
    );
    let mut reader = Reader::new(lane.path(), 0);
    for _header_then_launch in 0..2 {
        reader.read().unwrap();
    }

    let mut effects = Effects::default();
    let launched = replay(lane.path(), &id, reader.offset(), &mut effects).await;
    launched
        .checkpoint()
        .save(lane.path(), Durability::Crash)
        .unwrap();
    replay(lane.path(), &id, u64::MAX, &mut effects).await;
    match effects.events.pop().unwrap().payload {
        Some(Payload::Ended(ended)) => ended.outcome.unwrap(),
        other => panic!("the last event is {other:?}"),
    }
}

#[tokio::test]
async fn journals_of_version_1_replay_to_the_same_events_and_writes() {
    for name in JOURNALS {
        let expected = load_expected(name);
        let (lane, id) = create_lane(name);
        let mut effects = Effects::default();
        replay(lane.path(), &id, u64::MAX, &mut effects).await;
        assert_eq!(effects.events, expected.events, "{name}");
        assert_eq!(effects.writes, expected.writes, "{name}");
    }
}

#[tokio::test]
async fn checkpoints_of_version_1_resume_with_the_same_events_and_writes() {
    for name in JOURNALS {
        let expected = load_expected(name);
        let (lane, id) = create_lane(name);
        assert!(!expected.cut_points.is_empty(), "{name}");
        for (index, cut) in expected.cut_points.iter().enumerate() {
            std::fs::write(lane.path().join("checkpoint"), &cut.checkpoint).unwrap();
            let mut effects = Effects::default();
            replay(lane.path(), &id, u64::MAX, &mut effects).await;
            assert_eq!(
                effects.events,
                expected.events[cut.events_before as usize..],
                "{name}, {index}"
            );
            assert_eq!(
                effects.writes,
                expected.writes[cut.writes_before as usize..],
                "{name}, {index}"
            );
        }
    }
}

#[test]
fn every_field_that_version_1_saved_keeps_its_name_and_value() {
    for cut in JOURNALS
        .into_iter()
        .flat_map(|name| load_expected(name).cut_points)
    {
        if let Some(launch) = Checkpoint::decode(cut.checkpoint.as_slice())
            .unwrap()
            .launch
        {
            assert_round_trips::<AdapterState>(&launch.adapter_state);
        }
    }
}

#[tokio::test]
async fn a_missing_or_unknown_field_does_not_stop_a_run() {
    let mut state = command_launch_state();
    let fields = state["adapter"]["command"].as_object_mut().unwrap();
    fields.remove("stopping").unwrap();
    fields.insert("added_later".into(), json!(true));
    assert!(matches!(
        outcome_with_state(&state).await,
        Outcome::Succeeded(_)
    ));
}

#[tokio::test]
async fn state_of_a_newer_version_fails_the_run_and_says_why() {
    let mut state = command_launch_state();
    state["version"] = json!(1000);
    let Outcome::Failed(failure) = outcome_with_state(&state).await else {
        panic!("the run did not fail")
    };
    assert!(
        failure
            .message
            .contains("newer version of Belay (state version 1000"),
        "{failure:?}"
    );
}
