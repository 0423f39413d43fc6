//! Fuzzes the adapters. Each input line is one step: `>` and an intent, `!` and a line of stderr,
//! or a line of stdout.

use std::path::Path;

use belay_protocol::worker::run_event::Payload;
use belay_protocol::worker::{Input, Launch};
use belay_worker::adapters::{Adapter, Effect, Exit, Intent, LaunchContext, RuntimeKind, Step};
use fastrand::Rng;
use serde_json::{Value, json};

const PROMPT: &str = "Mend the kettle";

/// The output of a real CLI. It repeats ids that the adapter derived from the recorded run's id.
fn recording(kind: RuntimeKind) -> &'static str {
    match kind {
        RuntimeKind::Claude => include_str!("../../../worker/src/lane/recordings/claude.jsonl"),
        RuntimeKind::Codex => include_str!("../../../worker/src/lane/recordings/codex.jsonl"),
        RuntimeKind::Acp => include_str!("../../../worker/src/lane/recordings/opencode.jsonl"),
        RuntimeKind::Command => {
            "{\"launched\":\"run\"}\n{\"stdout\":\"Working\"}\n{\"stdout\":\"Done\"}\n{\"note\":\"Stop\"}"
        }
    }
}

fn records(kind: RuntimeKind) -> impl Iterator<Item = Value> {
    recording(kind)
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
}

fn lines(input: &[u8]) -> Vec<&[u8]> {
    input.split(|byte| *byte == b'\n').collect()
}

pub fn check(kind: RuntimeKind, input: &[u8]) {
    // The input's length selects the launch options and the exit, so that any mutation can change
    // them.
    let exit = [
        Exit::Code(0),
        Exit::Code(1),
        Exit::Signal(9),
        Exit::Lost("lost".into()),
    ][input.len() % 4]
        .clone();
    let launch = Launch {
        run: records(kind).next().unwrap()["launched"]
            .as_str()
            .unwrap()
            .into(),
        prompt: Some(Input {
            id: "prompt".into(),
            text: PROMPT.into(),
        }),
        session: (input.len() % 5 == 1).then(|| "earlier".into()),
        compact: input.len() % 15 == 1,
        ..Launch::default()
    };
    let lines = lines(input);
    let uninterrupted = run_adapter(kind, &launch, &lines, &exit, |_| false);

    let ending = uninterrupted
        .iter()
        .position(|effect| matches!(effect, Effect::Event(Payload::Ended(_))));
    assert_eq!(
        ending,
        Some(uninterrupted.len() - 1),
        "a run ends once, and last"
    );
    assert_prompt_is_written_before_it_is_delivered(&uninterrupted);
    let restart = crc32fast::hash(input) as usize;
    let restarted = run_adapter(kind, &launch, &lines, &exit, |step| {
        (step + restart).is_multiple_of(lines.len().min(8))
    });
    assert!(
        restarted == uninterrupted,
        "a checkpoint changes nothing: {:?}",
        uninterrupted
            .iter()
            .zip(&restarted)
            .find(|(expected, actual)| expected != actual)
    );
}

fn assert_prompt_is_written_before_it_is_delivered(effects: &[Effect]) {
    let is_prompt_progress = |effect: &Effect| matches!(effect, Effect::Event(Payload::Input(progress)) if progress.input == "prompt");
    let is_prompt_write = |effect: &Effect| matches!(effect, Effect::Write(data) if String::from_utf8_lossy(data).contains(PROMPT));
    if let Some(progress) = effects.iter().position(is_prompt_progress) {
        assert!(
            effects[..progress].iter().any(is_prompt_write),
            "the prompt was never written"
        );
    }
}

/// Returns all effects of a run. The adapter is saved and restored after each step for which
/// `restarts` is true.
fn run_adapter(
    kind: RuntimeKind,
    launch: &Launch,
    lines: &[&[u8]],
    exit: &Exit,
    restarts: impl Fn(usize) -> bool,
) -> Vec<Effect> {
    let nowhere = Path::new("/nowhere");
    let context = LaunchContext {
        command: &[],
        belay: nowhere,
        folder: nowhere,
        scratch: nowhere,
        env: &Default::default(),
    };
    let mut adapter = kind.run_spec(launch, &context).adapter;
    let mut effects = Vec::new();
    adapter.step(Step::Started, &mut effects);
    for (number, line) in lines.iter().enumerate() {
        match line {
            [b'>', intent @ ..] => {
                if let Ok(intent) = serde_json::from_slice::<Intent>(intent) {
                    adapter.step(Step::Intent(&intent), &mut effects);
                }
            }
            [b'!', bytes @ ..] => adapter.step(
                Step::Line {
                    bytes,
                    stderr: true,
                    truncated: false,
                },
                &mut effects,
            ),
            bytes => adapter.step(
                Step::Line {
                    bytes,
                    stderr: false,
                    truncated: false,
                },
                &mut effects,
            ),
        }
        if restarts(number) {
            let checkpoint = serde_json::to_vec(&adapter).unwrap();
            adapter =
                serde_json::from_slice::<Adapter>(&checkpoint).expect("a checkpoint can be read");
        }
    }
    adapter.step(Step::Exited(exit.clone()), &mut effects);
    effects
}

pub fn seeds(kind: RuntimeKind) -> Vec<Vec<u8>> {
    let step = |record: Value| match record.get("note") {
        Some(intent) => format!(">{intent}"),
        None => record["stdout"].to_string(),
    };
    let steps: Vec<String> = records(kind).skip(1).map(step).collect();
    // Short inputs run faster, and a mutation is more likely to matter.
    let short = steps
        .chunks(6)
        .map(|chunk| [&steps[..2], chunk].concat().join("\n"));
    [steps.join("\n")]
        .into_iter()
        .chain(short)
        .chain(regression_inputs(kind))
        .map(Vec::from)
        .collect()
}

fn regression_inputs(kind: RuntimeKind) -> Vec<String> {
    let max = i64::MAX;
    let nested = format!("{}{}", "[".repeat(124), "]".repeat(124));
    match kind {
        RuntimeKind::Claude => vec![
            json!({"type": "result", "user_message_uuids": [null]}).to_string(),
            json!({"type": "result", "model_usage_since_last_result": {"a": {"costUSD": 1e300}, "b": {"costUSD": 1}}})
                .to_string(),
            format!(r#"{{"type":"control_request","request_id":{nested},"request":{{"subtype":"can_use_tool"}}}}"#),
        ],
        RuntimeKind::Codex => {
            let total = json!({"cachedInputTokens": max, "cacheWriteInputTokens": max});
            vec![json!({"method": "thread/tokenUsage/updated", "params": {"tokenUsage": {"total": total}}}).to_string()]
        }
        RuntimeKind::Acp | RuntimeKind::Command => Vec::new(),
    }
}

pub fn mutate(input: &mut Vec<u8>, rng: &mut Rng) {
    let mut lines: Vec<Vec<u8>> = lines(input).into_iter().map(<[u8]>::to_vec).collect();
    let index = rng.usize(..lines.len());
    let other = rng.usize(..lines.len());
    match rng.u8(..12) {
        0 => {
            lines.remove(index);
        }
        1 => lines.insert(index, lines[other].clone()),
        2 => lines[index].truncate(rng.usize(..200)),
        3 => crate::mutate::bytes(&mut lines[index], &["!"], rng),
        4 => {
            let deliver = json!({"Deliver": {"id": rng.u8(..3).to_string(), "text": "/more"}});
            let intent = rng
                .choice([json!("Interrupt"), json!("Finish"), json!("Stop"), deliver])
                .unwrap();
            lines.insert(index, format!(">{intent}").into());
        }
        _ => {
            if let Ok(mut message) = serde_json::from_slice(&lines[index]) {
                replace_random_value(&mut message, rng);
                lines[index] = message.to_string().into();
            }
        }
    }
    *input = lines.join(&b'\n');
}

fn replace_random_value(message: &mut Value, rng: &mut Rng) {
    let extremes = json!([
        null,
        true,
        -1,
        i64::MIN,
        i64::MAX,
        u64::MAX,
        1e308,
        -1e308,
        "",
        "é",
        [],
        {},
        [null],
        [{}]
    ]);
    let mut pointers = Vec::new();
    collect_pointers(message, String::new(), &mut pointers);
    if let Some(part) = message.pointer_mut(&rng.choice(pointers).unwrap()) {
        *part = rng.choice(extremes.as_array().unwrap()).unwrap().clone();
    }
}

/// Collects the JSON pointer of every nested value.
fn collect_pointers(value: &Value, pointer: String, found: &mut Vec<String>) {
    match value {
        Value::Object(fields) => {
            for (name, field) in fields {
                collect_pointers(field, format!("{pointer}/{name}"), found);
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                collect_pointers(item, format!("{pointer}/{index}"), found);
            }
        }
        _ => {}
    }
    found.push(pointer);
}
