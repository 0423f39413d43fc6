//! Gives Codex the guidance of a checkout that it does not find by itself. It reads only the
//! AGENTS.md files from the root down to its folder, and its rules only if the folder is trusted.

use std::path::Path;

use crate::adapters::guidance::deny_lists::{self, CommandPrefix};
use crate::adapters::guidance::instructions::{self, OwnFiles};
use crate::adapters::guidance::{Checkout, Handover, skills};

const OWN_FILE_NAMES: [&str; 2] = ["AGENTS.md", "AGENTS.override.md"];

pub fn prepare(checkout: &Checkout) -> Handover {
    checkout.leave_out_untrusted(&[".codex/config.toml", ".codex/hooks.json"]);
    let mut own_files = Vec::new();
    for folder in checkout.ancestors() {
        own_files.extend(OWN_FILE_NAMES.map(|name| folder.join(name)));
    }
    // Codex would follow a symlink out of the checkout.
    let replaces_own_files = own_files
        .iter()
        .any(|path| checkout.exists(path) && checkout.resolve(path).is_none());
    let loads = |path: &Path| !replaces_own_files && own_files.iter().any(|own| own == path);
    let own = OwnFiles {
        loads: &loads,
        follows_imports: false,
    };
    // Codex lists the skills that it finds by name alone, which does not say when to read them.
    let text = [
        instructions::format(checkout, &own),
        skills::format(checkout, &skills::find(checkout)),
        deny_lists::format(checkout),
    ];

    let mut forbidden_commands = deny_lists::forbidden_commands(checkout);
    for rule in deny_lists::tool_rules(checkout, "deny") {
        forbidden_commands.extend(CommandPrefix::from_tool_rule(&rule.rule));
    }
    Handover {
        instructions: Some(text.concat()),
        replaces_own_files,
        forbidden_commands,
        ..Handover::default()
    }
}
