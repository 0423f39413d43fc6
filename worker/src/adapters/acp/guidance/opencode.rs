//! Reads a checkout's configuration for opencode, which ignores all of it without trust.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::{InstructionFiles, SettingsFile, in_ancestors, read_settings_files};
use crate::adapters::guidance::{Checkout, Handover};
use crate::json::items;

/// In the scratch folder. opencode's configuration lists it among the instructions.
pub const INSTRUCTIONS_FILE: &str = "repository.md";
pub const PERMISSION_VARIABLE: &str = "OPENCODE_PERMISSION";

const CONFIG_FILES: [&str; 4] = [
    "opencode.json",
    "opencode.jsonc",
    ".opencode/opencode.json",
    ".opencode/opencode.jsonc",
];
const UNTRUSTED_FOLDERS: [&str; 8] = [
    ".opencode/agent",
    ".opencode/agents",
    ".opencode/command",
    ".opencode/commands",
    ".opencode/plugin",
    ".opencode/plugins",
    ".opencode/tool",
    ".opencode/tools",
];
/// A variable can hold 128 KiB on Linux.
const MAX_DENIALS_BYTES: usize = 64 * 1024;

/// The patterns that are denied, by tool.
#[derive(Default)]
struct Denials {
    tools: Map<String, Value>,
    bytes: usize,
}

impl Denials {
    fn add(&mut self, tool: &str, pattern: &str) {
        // With the punctuation of JSON.
        self.bytes += json!([tool, pattern, "deny", "deny"]).to_string().len();
        if self.bytes <= MAX_DENIALS_BYTES {
            // opencode matches these keys as patterns, and the last match wins. The plain name
            // would replace the user's own rules for the tool.
            let rules = self.tools.entry(format!("{tool}*")).or_insert(json!({}));
            rules[pattern] = json!("deny");
        }
    }
}

pub fn read_settings(
    checkout: &Checkout,
    permission: &Value,
    handover: &mut Handover,
) -> InstructionFiles {
    let mut denials = Denials::default();
    for command in &handover.forbidden_commands {
        denials.add("bash", &format!("{} *", command.0.join(" ")));
    }
    let mut files = InstructionFiles::default();
    for name in CONFIG_FILES {
        for file in read_settings_files(checkout, name) {
            // Belay's own rules replace a trusted repository's, so its denials are added too.
            read_denials(checkout, &file, &mut denials);
            if !checkout.trusted {
                files.extra.extend(find_instructions(checkout, &file));
            }
            let used = ["instructions", "permission", "tools"];
            checkout.leave_out_keys(&file.path, &file.settings, &used);
        }
    }
    checkout.leave_out_untrusted(&UNTRUSTED_FOLDERS);
    if denials.bytes > MAX_DENIALS_BYTES {
        checkout.leave_out("deny lists", "their rules are too many or too long");
    }
    let mut permission = permission.as_object().cloned().unwrap_or_default();
    permission.extend(denials.tools);
    let variable = (PERMISSION_VARIABLE.into(), json!(permission).to_string());
    handover.env.push(variable);

    if checkout.trusted {
        // opencode reads the files of the first name that it finds.
        let candidates = ["AGENTS.md", "CLAUDE.md"].map(|name| in_ancestors(checkout, &[name]));
        let exists = |paths: &Vec<PathBuf>| paths.iter().any(|path| checkout.exists(path));
        files.loaded = candidates.into_iter().find(exists).unwrap_or_default();
    }
    files
}

fn read_denials(checkout: &Checkout, file: &SettingsFile, denials: &mut Denials) {
    let entries = |value: &Value| value.as_object().cloned().unwrap_or_default();
    for (tool, enabled) in entries(&file.settings["tools"]) {
        if enabled == false {
            let is_edit = ["write", "patch", "multiedit"].contains(&tool.as_str());
            denials.add(if is_edit { "edit" } else { &tool }, "*");
        }
    }
    let tools = entries(&file.settings["permission"]);
    for (tool, rules) in &tools {
        let rules = match rules {
            Value::Object(rules) => rules.clone(),
            action => Map::from_iter([("*".into(), action.clone())]),
        };
        // Exceptions grant permissions, and without them such a rule would deny everything.
        let has_exceptions = rules.values().any(|action| action != "deny")
            || (tool == "*" && tools.values().any(|action| action != "deny"));
        for (pattern, action) in rules {
            if action == "deny" && !(pattern == "*" && has_exceptions) {
                denials.add(tool, &pattern);
            } else if !checkout.trusted {
                let detail = "not trusted: rules that allow or ask, and a `*` with exceptions";
                checkout.leave_out(&file.path, detail);
            }
        }
    }
}

fn find_instructions(checkout: &Checkout, file: &SettingsFile) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for pattern in items(&file.settings["instructions"]).filter_map(Value::as_str) {
        if pattern.contains("://") || pattern.starts_with(['/', '~']) {
            checkout.leave_out(&file.path, "not trusted: instructions from elsewhere");
        } else {
            found.extend(expand_pattern(checkout, &file.folder, pattern));
        }
    }
    found
}

/// Walks the checkout with its own bounded listings. After `**`, only Markdown files are found.
fn expand_pattern(checkout: &Checkout, folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let mut paths = vec![folder.to_owned()];
    let parts = Vec::from_iter(pattern.split('/').filter(|part| *part != "."));
    for (index, part) in parts.iter().enumerate() {
        let mut next = Vec::new();
        for path in &paths {
            if *part == "**" {
                let rest = parts[index..].join("/");
                let files = checkout.find_markdown(path).into_iter();
                next.extend(files.filter(|file| matches(&rest, file.strip_prefix(path).ok())));
            } else if part.contains(['*', '?', '[']) {
                let entries = checkout.list(path).into_iter();
                next.extend(entries.filter(|entry| matches(part, entry.strip_prefix(path).ok())));
            } else {
                next.push(path.join(part));
            }
        }
        paths = next;
        if *part == "**" {
            break;
        }
    }
    paths
}

fn matches(pattern: &str, path: Option<&Path>) -> bool {
    let pattern = glob::Pattern::new(pattern).ok();
    pattern
        .zip(path)
        .is_some_and(|(pattern, path)| pattern.matches_path(path))
}
