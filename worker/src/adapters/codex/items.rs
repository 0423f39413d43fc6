//! Reads Codex's items and errors.

use std::path::Path;

use belay_protocol::worker::failure::Class;
use serde_json::Value;

use crate::adapters::outcome::{class_of_status, class_of_words};
use crate::adapters::tools::{Call, content_text};
use crate::json::{items, text};

/// The call that an item stands for, if it is a tool's.
pub fn call(item: &Value, folder: &str) -> Option<Call> {
    match text(&item["type"]) {
        "commandExecution" => Some(shell(text(&item["command"]))),
        "fileChange" => Some(patch(&item["changes"], folder)),
        "mcpToolCall" => Some(Call::mcp(text(&item["server"]), text(&item["tool"]), &item["arguments"])),
        "webSearch" => Some(Call::named("WebSearch", text(&item["query"]))),
        "imageView" => Some(Call::on_file("Read", folder, text(&item["path"]))),
        "collabAgentToolCall" => Some(Call::named("Agent", item["prompt"].as_str().unwrap_or(text(&item["tool"])))),
        _ => None,
    }
}

/// Whether a tool's item went well, and what it returned.
pub fn result(item: &Value) -> (bool, String) {
    let ok = item["status"].as_str().is_none_or(|status| status == "completed");
    let returned = [&item["aggregatedOutput"], &item["result"]["content"], &item["error"]["message"]];
    let returned = returned.into_iter().map(content_text).find(|text| !text.is_empty());
    (ok, returned.unwrap_or_else(|| if ok { String::new() } else { text(&item["status"]).into() }))
}

/// Takes the model's command out of Codex's `bash -lc '…'`. The model may name any program as its
/// shell, so only the system's own are left unsaid.
pub fn shell(command: &str) -> Call {
    let is_system_shell = |program: &str| {
        let (folder, name) = program.rsplit_once('/').unwrap_or_default();
        ["/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin"].contains(&folder)
            && ["bash", "zsh", "sh"].contains(&name)
    };
    match shlex::split(command).as_deref() {
        Some([program, flag, script]) if is_system_shell(program) && (flag == "-lc" || flag == "-c") => {
            Call::shell(script)
        }
        _ => Call::shell(command),
    }
}

fn patch(changes: &Value, folder: &str) -> Call {
    let (mut paths, mut diff) = (Vec::new(), String::new());
    for change in items(changes) {
        let file = Call::on_file("Edit", folder, text(&change["path"]));
        let (path, body) = (file.argument.clone(), text(&change["diff"]));
        // For a new or deleted file, `diff` is its plain content.
        diff += &match text(&change["kind"]["type"]) {
            "add" => file.changing("", body).detail.unwrap_or_default().0,
            "delete" => file.changing(body, "").detail.unwrap_or_default().0,
            _ => {
                let moved = change["kind"]["move_path"].as_str().map(Path::new);
                let to = moved.map_or(Path::new(&path), |moved| moved.strip_prefix(folder).unwrap_or(moved));
                format!("--- {path}\n+++ {}\n{body}", to.display())
            }
        };
        paths.push(path);
    }
    Call::named("Edit", &paths.join(", ")).with_diff(diff)
}

/// `codexErrorInfo` is a word, or an object with one key under which the HTTP status lies.
pub fn classify(error: &Value) -> Class {
    let info = &error["codexErrorInfo"];
    if let Some(inner) = info.as_object().and_then(|info| info.values().next()) {
        return inner["httpStatusCode"]
            .as_i64()
            .map_or(Class::Provider, |status| class_of_status(status).unwrap_or(Class::Work));
    }
    match text(info) {
        "unauthorized" => Class::Login,
        word if word.ends_with("LimitExceeded") => Class::Limit,
        "serverOverloaded" | "internalServerError" | "flexUnavailable" | "policyCapacityUnavailable" => Class::Provider,
        "other" | "" => class_of_words(text(&error["message"])).unwrap_or(Class::Provider),
        _ => Class::Work,
    }
}
