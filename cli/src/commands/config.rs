//! `belay config`: validates and prints the effective settings of the server and the worker.

use anyhow::Result;
use serde_json::{Value, json};

use crate::args::config::ServerConfigArgs;
use crate::context::Context;

pub fn run(ctx: &Context, args: ServerConfigArgs) -> Result<()> {
    let server = args.load(&ctx.data_dir)?;
    let worker = belay_worker::configuration(&server.data_dir)?;
    let mut settings = json!({ "server": server, "worker": worker });
    // People paste this output into bug reports.
    redact_secrets(&mut settings);
    ctx.print(&settings, |settings| {
        let mut lines = Vec::new();
        collect_lines("", settings, &mut lines);
        lines.join("\n")
    });
    Ok(())
}

fn redact_secrets(value: &mut Value) {
    let Value::Object(fields) = value else { return };
    for (key, value) in fields {
        if is_secret_key(key) {
            redact_strings(value);
        } else {
            redact_secrets(value);
        }
    }
}

fn is_secret_key(key: &str) -> bool {
    key == "env"
        || ["token", "secret", "password"]
            .iter()
            .any(|suffix| key.ends_with(suffix))
}

fn redact_strings(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            for value in fields.values_mut() {
                redact_strings(value);
            }
        }
        Value::String(text) => *text = "(hidden)".to_owned(),
        _ => {}
    }
}

/// Adds a `dotted.path = value` line for each setting that has a value.
fn collect_lines(path: &str, value: &Value, lines: &mut Vec<String>) {
    match value {
        Value::Object(fields) => {
            for (key, value) in fields {
                collect_lines(&format!("{path}.{key}"), value, lines);
            }
        }
        Value::Null => {}
        _ => lines.push(format!("{} = {value}", path.trim_start_matches('.'))),
    }
}
