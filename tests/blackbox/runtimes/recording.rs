//! Records the journals that the worker's replay tests read, in `worker/src/lane/recordings`.

use belay_protocol::supervisor::record::Payload;
use belay_supervisor::journal::Reader;

use super::Fixture;
use crate::support::*;

/// Replaces the CLI's recording with this fixture's last launch, if `RECORD_JOURNALS` is set.
pub fn save_if_requested(fixture: &Fixture) {
    if std::env::var_os("RECORD_JOURNALS").is_some() {
        let file = format!(
            "{}/worker/src/lane/recordings/{}.jsonl",
            env!("CARGO_MANIFEST_DIR"),
            fixture.cli.name()
        );
        std::fs::write(file, last_launch(fixture)).unwrap();
    }
}

/// One record on each line, with this machine's paths replaced.
fn last_launch(fixture: &Fixture) -> String {
    let lane = std::fs::read_dir(fixture.worker.data_dir.join("lanes"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    let mut reader = Reader::new(&lane, 0);
    let mut records = Vec::new();
    let mut stdout = Vec::new();
    while let Some(entry) = reader.read().unwrap() {
        match entry.record.payload {
            Some(Payload::Launched(launched)) => records = vec![json!({"launched": launched.id})],
            Some(Payload::Note(note)) => {
                records.push(json!({"note": serde_json::from_slice::<Value>(&note).unwrap()}))
            }
            Some(Payload::Stdout(piece)) => {
                stdout.extend(piece);
                while let Some(end) = stdout.iter().position(|byte| *byte == b'\n') {
                    let mut line: Value =
                        serde_json::from_slice(&stdout.drain(..=end).collect::<Vec<_>>()).unwrap();
                    prune(&mut line);
                    records.push(json!({"stdout": line}));
                }
            }
            _ => {}
        }
    }
    let scratch = fixture.belay.scratch.path("").display().to_string();
    let lines: String = records.iter().map(|record| format!("{record}\n")).collect();
    let lines = lines
        .replace(env!("CARGO_MANIFEST_DIR"), "/belay")
        .replace(scratch.trim_matches('/'), "scratch");
    lines.replace(&scratch.trim_matches('/').replace('/', "-"), "scratch")
}

/// Removes the CLIs' catalogues, and what they say about the machine. No adapter reads either.
fn prune(value: &mut Value) {
    const UNUSED_FIELDS: [&str; 8] = [
        "commands",
        "agents",
        "models",
        "availableCommands",
        "serverName",
        "userAgent",
        "installationId",
        "pid",
    ];
    if let Some(fields) = value.as_object_mut() {
        fields.retain(|name, _| {
            !UNUSED_FIELDS.contains(&name.as_str())
                && !name.contains("socket")
                && !name.contains("messaging")
        });
        fields.values_mut().for_each(prune);
    }
}
