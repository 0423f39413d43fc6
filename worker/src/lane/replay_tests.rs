//! Replays recorded output of the real CLIs, cut at every record.
//! `tests/blackbox/runtimes/recording.rs` makes the recordings.

use std::path::Path;

use belay_protocol::supervisor::{Exited, Launched, Write, exited, record};
use belay_protocol::worker::run_event::Payload;
use belay_protocol::worker::{Input, Launch, RunEvent, activity, ended::Outcome};
use belay_supervisor::journal::{Reader, Writer};
use serde_json::Value;

use super::active_launch::AdapterState;
use super::replay::Replay;
use crate::adapters::{LaunchContext, RuntimeKind};
use crate::data_dir::Durability;

const RECORDINGS: [(RuntimeKind, &str); 3] = [
    (RuntimeKind::Claude, include_str!("recordings/claude.jsonl")),
    (RuntimeKind::Codex, include_str!("recordings/codex.jsonl")),
    (RuntimeKind::Acp, include_str!("recordings/opencode.jsonl")),
];

/// The records of a launch, without its exit. Each line of output comes in two pieces.
fn parse_records(kind: RuntimeKind, recording: &str) -> Vec<record::Payload> {
    let record = |line: &str| match serde_json::from_str::<Value>(line)
        .unwrap()
        .as_object()
        .unwrap()
        .iter()
        .next()
    {
        Some((payload, run)) if payload == "launched" => {
            vec![launch_record(kind, run.as_str().unwrap())]
        }
        Some((payload, intent)) if payload == "note" => {
            vec![record::Payload::Note(intent.to_string().into_bytes())]
        }
        Some((_, output)) => {
            let bytes = format!("{output}\n").into_bytes();
            bytes
                .chunks(bytes.len().div_ceil(2))
                .map(|chunk| record::Payload::Stdout(chunk.to_vec()))
                .collect()
        }
        None => panic!("an empty record"),
    };
    recording.lines().flat_map(record).collect()
}

fn launch_record(kind: RuntimeKind, run: &str) -> record::Payload {
    let prompt = Input {
        id: "prompt".into(),
        text: "Mend the kettle".into(),
    };
    let launch = Launch {
        run: run.into(),
        prompt: Some(prompt),
        ..Launch::default()
    };
    let nowhere = Path::new("/nowhere");
    let context = LaunchContext {
        command: &[],
        belay: nowhere,
        folder: nowhere,
        scratch: nowhere,
        env: &Default::default(),
    };
    record::Payload::Launched(Launched {
        id: run.into(),
        note: AdapterState::new(kind, kind.run_spec(&launch, &context).adapter).encode(),
    })
}

/// Writes a journal of these records and this exit, and returns its id.
pub fn write_journal(folder: &Path, records: &[record::Payload], exit: exited::Outcome) -> String {
    let mut writer = Writer::open(folder, |_, _| {}).unwrap();
    for record in records {
        writer.append(record.clone());
    }
    writer.append(record::Payload::Exited(Exited {
        outcome: Some(exit),
        ..Exited::default()
    }));
    writer.flush_pending().unwrap();
    writer.id().to_owned()
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Effects {
    pub events: Vec<RunEvent>,
    pub writes: Vec<Write>,
}

/// Replays from the saved checkpoint, as a new worker would, and adds to `effects`.
pub async fn replay(
    folder: &Path,
    journal: &str,
    until: u64,
    effects: &mut Effects,
) -> Box<Replay> {
    let mut replay = Replay::open(folder, journal);
    while replay.offset() < until {
        let (next, batch) = replay.advance(until).await.unwrap();
        replay = next;
        effects.events.extend(batch.events);
        effects.writes.extend(batch.writes);
        if batch.exhausted {
            break;
        }
    }
    replay
}

fn count(effects: &Effects, matches: impl Fn(&Payload) -> bool) -> usize {
    effects
        .events
        .iter()
        .filter_map(|event| event.payload.as_ref())
        .filter(|payload| matches(payload))
        .count()
}

fn count_activity(effects: &Effects, kind: activity::Kind) -> usize {
    count(
        effects,
        |payload| matches!(payload, Payload::Activity(entry) if entry.kind() == kind),
    )
}

#[tokio::test]
async fn a_worker_that_takes_over_at_any_record_gives_the_same_events_and_input() {
    for (kind, recording) in RECORDINGS {
        let folder = tempfile::tempdir().unwrap();
        let folder = folder.path();
        let mut uninterrupted = Effects::default();
        let id = write_journal(
            folder,
            &parse_records(kind, recording),
            exited::Outcome::Code(0),
        );
        replay(folder, &id, u64::MAX, &mut uninterrupted).await;
        let is_final_reply = |payload: &Payload| matches!(payload, Payload::TurnEnded(turn) if turn.text == "Done — 完了" && turn.failure.is_none());
        assert_eq!(count(&uninterrupted, is_final_reply), 1, "{kind:?}");
        assert_eq!(
            count(&uninterrupted, |payload| matches!(
                payload,
                Payload::ApprovalRequested(_)
            )),
            3,
            "{kind:?}"
        );
        assert_eq!(
            count(&uninterrupted, |payload| matches!(
                payload,
                Payload::ApprovalWithdrawn(_)
            )),
            0,
            "they were decided"
        );
        assert_eq!(
            count(&uninterrupted, |payload| matches!(
                payload,
                Payload::Input(_)
            )),
            2,
            "{kind:?}"
        );
        assert_eq!(
            count(
                &uninterrupted,
                |payload| matches!(payload, Payload::Ended(end) if matches!(end.outcome, Some(Outcome::Closed(_))))
            ),
            1
        );

        // `before` holds the effects so far, each record's from a different replay.
        let mut reader = Reader::new(folder, 0);
        let mut before = Effects::default();
        while reader.read().unwrap().is_some() {
            let cut = replay(folder, &id, reader.offset(), &mut before).await;
            cut.checkpoint().save(folder, Durability::Crash).unwrap();
            let mut rebuilt = before.clone();
            replay(folder, &id, u64::MAX, &mut rebuilt).await;
            assert_eq!(
                rebuilt,
                uninterrupted,
                "{kind:?}, cut at {}",
                reader.offset()
            );
        }
    }
}

#[tokio::test]
async fn a_cli_killed_at_any_record_ends_once_and_leaves_nothing_open() {
    for (kind, recording) in RECORDINGS {
        let records = parse_records(kind, recording);
        for cut in 1..records.len() {
            let folder = tempfile::tempdir().unwrap();
            let mut effects = Effects::default();
            let id = write_journal(folder.path(), &records[..cut], exited::Outcome::Signal(9));
            replay(folder.path(), &id, u64::MAX, &mut effects).await;

            let Some(Payload::Ended(ended)) = &effects.events.last().unwrap().payload else {
                panic!("{kind:?} at {cut}")
            };
            let finished = effects.writes.iter().any(|write| write.close);
            match ended.outcome.as_ref().unwrap() {
                Outcome::Failed(failure) => {
                    assert!(!finished && failure.class().as_str_name() == "CLASS_FAULT")
                }
                outcome => assert!(
                    finished && matches!(outcome, Outcome::Closed(_)),
                    "{kind:?} at {cut}"
                ),
            }
            assert_eq!(
                count(&effects, |payload| matches!(payload, Payload::Ended(_))),
                1
            );
            assert_eq!(
                count_activity(&effects, activity::Kind::ToolCall),
                count_activity(&effects, activity::Kind::ToolResult)
            );
        }
    }
}
