//! The adapters. Each line of the input is one step: `>` and an intent, `!` and a line of stderr, or a line of stdout.

use std::path::Path;

use belay_protocol::worker::run_event::What;
use belay_protocol::worker::{Input, Launch};
use belay_worker::adapters::{Adapter, Effect, Exit, Intent, Kind, Setting, Step};
use fastrand::Rng;
use serde_json::{Value, json};

const BRIEF: &str = "Mend the kettle";

/// What a real CLI said. The ids that an adapter makes up, and which the CLI repeats, come of the run's.
fn recording(kind: Kind) -> &'static str {
    match kind {
        Kind::Claude => include_str!("../../../worker/src/lane/recordings/claude.jsonl"),
        Kind::Codex => include_str!("../../../worker/src/lane/recordings/codex.jsonl"),
        Kind::Acp => include_str!("../../../worker/src/lane/recordings/opencode.jsonl"),
        Kind::Command => "{\"launched\":\"run\"}\n{\"stdout\":\"Working\"}\n{\"stdout\":\"Done\"}\n{\"note\":\"Stop\"}",
    }
}

fn records(kind: Kind) -> impl Iterator<Item = Value> {
    recording(kind).lines().map(|line| serde_json::from_str(line).unwrap())
}

fn lines(input: &[u8]) -> Vec<&[u8]> {
    input.split(|byte| *byte == b'\n').collect()
}

pub fn check(kind: Kind, input: &[u8]) {
    // How the run was launched and how it ends go by the input's length, which any change can reach.
    let exit = [Exit::Code(0), Exit::Code(1), Exit::Signal(9), Exit::Lost("lost".into())][input.len() % 4].clone();
    let launch = Launch {
        run: records(kind).next().unwrap()["launched"].as_str().unwrap().into(),
        prompt: Some(Input { id: "brief".into(), text: BRIEF.into() }),
        session: (input.len() % 5 == 1).then(|| "earlier".into()),
        compact: input.len() % 15 == 1,
        ..Launch::default()
    };
    let lines = lines(input);
    let whole = effects(kind, &launch, &lines, &exit, |_| false);

    let ending = whole.iter().position(|effect| matches!(effect, Effect::Event(What::Ended(_))));
    assert_eq!(ending, Some(whole.len() - 1), "a run ends once, and last");
    the_brief_is_written_before_it_counts_as_delivered(&whole);
    let restart = crc32fast::hash(input) as usize;
    let restarted = effects(kind, &launch, &lines, &exit, |step| (step + restart).is_multiple_of(lines.len().min(8)));
    assert!(
        restarted == whole,
        "a checkpoint changes nothing: {:?}",
        whole.iter().zip(&restarted).find(|(a, b)| a != b)
    );
}

fn the_brief_is_written_before_it_counts_as_delivered(effects: &[Effect]) {
    let of_brief =
        |effect: &Effect| matches!(effect, Effect::Event(What::Input(progress)) if progress.input == "brief");
    let writes =
        |effect: &Effect| matches!(effect, Effect::Write(data) if String::from_utf8_lossy(data).contains(BRIEF));
    if let Some(progress) = effects.iter().position(of_brief) {
        assert!(effects[..progress].iter().any(writes), "the brief was never written");
    }
}

/// All the effects of a run, whose adapter goes through a checkpoint after the steps that `restarts` picks.
fn effects(kind: Kind, launch: &Launch, lines: &[&[u8]], exit: &Exit, restarts: impl Fn(usize) -> bool) -> Vec<Effect> {
    let nowhere = Path::new("/nowhere");
    let setting = Setting { command: &[], belay: nowhere, folder: nowhere, scratch: nowhere, env: &Default::default() };
    let (mut adapter, mut effects) = (kind.plan(launch, &setting).adapter, Vec::new());
    adapter.step(Step::Started, &mut effects);
    for (number, line) in lines.iter().enumerate() {
        match line {
            [b'>', intent @ ..] => {
                if let Ok(intent) = serde_json::from_slice::<Intent>(intent) {
                    adapter.step(Step::Intent(&intent), &mut effects);
                }
            }
            [b'!', bytes @ ..] => adapter.step(Step::Line { bytes, stderr: true, cut: false }, &mut effects),
            bytes => adapter.step(Step::Line { bytes, stderr: false, cut: false }, &mut effects),
        }
        if restarts(number) {
            let checkpoint = serde_json::to_vec(&adapter).unwrap();
            adapter = serde_json::from_slice::<Adapter>(&checkpoint).expect("a checkpoint can be read");
        }
    }
    adapter.step(Step::Exited(exit.clone()), &mut effects);
    effects
}

pub fn seeds(kind: Kind) -> Vec<Vec<u8>> {
    let step = |record: Value| record.get("note").map_or(record["stdout"].to_string(), |intent| format!(">{intent}"));
    let steps = Vec::from_iter(records(kind).skip(1).map(step));
    // Short inputs are quicker to try, and more of each change tells.
    let short = steps.chunks(6).map(|stretch| [&steps[..2], stretch].concat().join("\n"));
    [steps.join("\n")].into_iter().chain(short).chain(once_failed(kind)).map(Vec::from).collect()
}

fn once_failed(kind: Kind) -> Vec<String> {
    let most = i64::MAX;
    let nested = format!("{}{}", "[".repeat(124), "]".repeat(124));
    match kind {
        Kind::Claude => vec![
            json!({"type": "result", "user_message_uuids": [null]}).to_string(),
            json!({"type": "result", "model_usage_since_last_result": {"a": {"costUSD": 1e300}, "b": {"costUSD": 1}}})
                .to_string(),
            format!(r#"{{"type":"control_request","request_id":{nested},"request":{{"subtype":"can_use_tool"}}}}"#),
        ],
        Kind::Codex => {
            let total = json!({"cachedInputTokens": most, "cacheWriteInputTokens": most});
            vec![json!({"method": "thread/tokenUsage/updated", "params": {"tokenUsage": {"total": total}}}).to_string()]
        }
        Kind::Acp | Kind::Command => Vec::new(),
    }
}

pub fn spoil(input: &mut Vec<u8>, rng: &mut Rng) {
    let mut lines = Vec::from_iter(lines(input).into_iter().map(<[u8]>::to_vec));
    let (at, other) = (rng.usize(..lines.len()), rng.usize(..lines.len()));
    match rng.u8(..12) {
        0 => drop(lines.remove(at)),
        1 => lines.insert(at, lines[other].clone()),
        2 => lines[at].truncate(rng.usize(..200)),
        3 => crate::spoil::bytes(&mut lines[at], &["!"], rng),
        4 => {
            let deliver = json!({"Deliver": {"id": rng.u8(..3).to_string(), "text": "/more"}});
            let intent = rng.choice([json!("Interrupt"), json!("Finish"), json!("Stop"), deliver]).unwrap();
            lines.insert(at, format!(">{intent}").into());
        }
        _ => {
            if let Ok(mut said) = serde_json::from_slice(&lines[at]) {
                replace_a_part(&mut said, rng);
                lines[at] = said.to_string().into();
            }
        }
    }
    *input = lines.join(&b'\n');
}

fn replace_a_part(said: &mut Value, rng: &mut Rng) {
    let extremes = json!([null, true, -1, i64::MIN, i64::MAX, u64::MAX, 1e308, -1e308, "", "é", [], {}, [null], [{}]]);
    let mut pointers = Vec::new();
    parts(said, String::new(), &mut pointers);
    if let Some(part) = said.pointer_mut(&rng.choice(pointers).unwrap()) {
        *part = rng.choice(extremes.as_array().unwrap()).unwrap().clone();
    }
}

/// The JSON pointer of every part of a value.
fn parts(value: &Value, at: String, found: &mut Vec<String>) {
    match value {
        Value::Object(fields) => fields.iter().for_each(|(name, part)| parts(part, format!("{at}/{name}"), found)),
        Value::Array(items) => items.iter().enumerate().for_each(|(n, part)| parts(part, format!("{at}/{n}"), found)),
        _ => {}
    }
    found.push(at);
}
