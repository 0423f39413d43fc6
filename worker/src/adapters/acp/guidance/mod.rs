//! Gives an ACP agent the guidance of its repository: as text, and as the deny lists that its own
//! settings can hold.

mod json_with_comments;
mod opencode;
mod vendors;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::vendor::Vendor;
use crate::adapters::guidance::deny_lists::{self, CommandPrefix};
use crate::adapters::guidance::instructions::{self, OwnFiles};
use crate::adapters::guidance::{Checkout, Handover, skills};

pub use self::opencode::{INSTRUCTIONS_FILE, PERMISSION_VARIABLE};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Options {
    Vendor(Vendor),
    /// Any other agent may be opencode, which gets these rules of Belay's.
    Other {
        permission: Value,
    },
}

/// The instruction files that a CLI's own settings add to the usual ones, and those of the usual
/// ones that the CLI reads by itself.
#[derive(Default)]
struct InstructionFiles {
    extra: Vec<PathBuf>,
    loaded: Vec<PathBuf>,
}

struct SettingsFile {
    /// The folder that the settings are for.
    folder: PathBuf,
    path: PathBuf,
    settings: Value,
}

pub fn prepare(checkout: &Checkout, scratch: &Path, options: &Options) -> Handover {
    let mut handover = Handover {
        forbidden_commands: deny_lists::forbidden_commands(checkout),
        ..Handover::default()
    };
    let tool_rules = deny_lists::tool_rules(checkout, "deny");
    let commands = tool_rules
        .iter()
        .filter_map(|rule| CommandPrefix::from_tool_rule(&rule.rule));
    handover.forbidden_commands.extend(commands);
    // A pattern can use up the checkout's limit on listings, so the skills come first.
    let skills = skills::find(checkout);

    let files = match options {
        Options::Vendor(vendor) => {
            vendors::read_settings(*vendor, checkout, scratch, &mut handover)
        }
        Options::Other { permission } => {
            opencode::read_settings(checkout, permission, &mut handover)
        }
    };
    let own = OwnFiles {
        loads: &|path| files.loaded.iter().any(|loaded| path.starts_with(loaded)),
        follows_imports: matches!(options, Options::Vendor(_)),
    };
    let text = instructions::format_with(checkout, &own, &files.extra)
        + &skills::format(checkout, &skills)
        + &deny_lists::format(checkout);
    if let Options::Other { .. } = options {
        let file = scratch.join(INSTRUCTIONS_FILE);
        handover.files.push((file, text.clone()));
    }
    handover.instructions = Some(text);
    handover
}

/// The settings files of this name, from the root down to the CLI's folder.
fn read_settings_files(checkout: &Checkout, name: &str) -> Vec<SettingsFile> {
    let mut files = Vec::new();
    for folder in checkout.ancestors() {
        let path = folder.join(name);
        let Some(text) = checkout.read_text(&path) else {
            continue;
        };
        match json_with_comments::parse(&text) {
            Some(settings) => files.push(SettingsFile {
                folder: folder.clone(),
                path,
                settings,
            }),
            None => checkout.leave_out(path, "it is not valid JSON"),
        }
    }
    files
}

/// Each of `names` in each folder from the root down to the CLI's folder.
fn in_ancestors(checkout: &Checkout, names: &[&str]) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for folder in checkout.ancestors() {
        paths.extend(names.iter().map(|name| folder.join(name)));
    }
    paths
}
