//! Reads a checkout's settings for Gemini CLI and Qwen Code. Without trust, the CLI gets a file with
//! only their deny lists.

use std::path::Path;

use serde_json::Value;

use super::{InstructionFiles, SettingsFile, in_ancestors, read_settings_files};
use crate::adapters::acp::vendor::Vendor;
use crate::adapters::acp::vendor_launch::{CHECKOUT_SETTINGS_FILE, empty_settings};
use crate::adapters::guidance::{Checkout, Handover};
use crate::json::items;

pub fn read_settings(
    vendor: Vendor,
    checkout: &Checkout,
    scratch: &Path,
    handover: &mut Handover,
) -> InstructionFiles {
    let own_folder = vendor.settings_folder();
    let (own_files, deny_lists): (&[&str], &[(&str, &str)]) = match vendor {
        Vendor::Gemini => (&["GEMINI.md"], &[("tools", "exclude")]),
        Vendor::Qwen => (
            &["QWEN.md", "AGENTS.md"],
            &[
                ("tools", "exclude"),
                ("permissions", "deny"),
                ("permissions", "ask"),
            ],
        ),
    };
    let mut files = InstructionFiles {
        loaded: in_ancestors(checkout, own_files),
        ..InstructionFiles::default()
    };
    if checkout.trusted {
        if vendor == Vendor::Qwen {
            files.loaded.push(checkout.directory.join(".qwen/rules"));
        }
        return files;
    }

    let mut kept = empty_settings(vendor);
    for file in read_settings_files(checkout, &format!("{own_folder}/settings.json")) {
        let SettingsFile {
            path, mut settings, ..
        } = file;
        for (section, list) in deny_lists {
            let mut rules = take_strings(&mut settings, section, list);
            if !rules.is_empty() {
                rules.extend(strings(&kept[section][list]));
                kept[section][list] = rules.into();
            }
        }
        let names = take_strings(&mut settings, "context", "fileName");
        let names = Vec::from_iter(names.iter().map(String::as_str));
        files.extra.extend(in_ancestors(checkout, &names));
        checkout.leave_out_keys(path, &settings, &["$version"]);
    }
    let file = scratch.join(CHECKOUT_SETTINGS_FILE);
    handover.files.push((file, kept.to_string()));

    for name in [".env", "agents", "commands", "extensions", "policies"] {
        checkout.leave_out_untrusted(&[&format!("{own_folder}/{name}")]);
    }
    if vendor == Vendor::Qwen {
        checkout.leave_out_untrusted(&[".mcp.json", ".lsp.json"]);
    }
    files
}

/// Removes a setting, and its section if that is then empty.
fn take_strings(settings: &mut Value, section: &str, name: &str) -> Vec<String> {
    let Some(Value::Object(fields)) = settings.get_mut(section) else {
        return Vec::new();
    };
    let value = fields.remove(name).unwrap_or_default();
    if fields.is_empty()
        && let Value::Object(sections) = settings
    {
        sections.shift_remove(section);
    }
    strings(&value)
}

/// A string, or the strings of a list.
fn strings(value: &Value) -> Vec<String> {
    let values = items(value).chain([value]);
    values.filter_map(Value::as_str).map(Into::into).collect()
}
