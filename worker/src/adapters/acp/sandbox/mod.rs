//! The folders, keys and logins of ACP agents inside the sandbox. ACP does not describe these, so an
//! agent is recognized by its command.

mod gemini;
mod opencode;

use crate::adapters::{claude, codex, providers};
use crate::sandbox::cli_state::CliSetup;

type SetUp = fn(&mut CliSetup) -> anyhow::Result<()>;

/// Claude Code and Codex are here for their ACP adapters, which use the same folders.
const AGENTS: [(&str, SetUp); 5] = [
    ("opencode", opencode::set_up),
    ("gemini", gemini::set_up_gemini),
    ("qwen", gemini::set_up_qwen),
    ("claude", claude::sandbox::set_up),
    ("codex", codex::sandbox::set_up),
];

pub fn set_up(setup: &mut CliSetup) -> anyhow::Result<()> {
    if let Some(set_up_agent) = recognize(setup.command) {
        set_up_agent(setup)?;
    }
    providers::add_from_environment(setup);
    Ok(())
}

/// Looks at the program, and then at what a launcher such as `node` or `npx` is given. An option's
/// value is skipped, since a model may have an agent's name.
fn recognize(command: &[String]) -> Option<SetUp> {
    let mut previous = "";
    for word in command {
        let is_value = previous.starts_with('-') && !["-y", "--yes", "--"].contains(&previous);
        previous = word;
        if is_value || word.starts_with('-') {
            continue;
        }
        // A script's name may say nothing, as in `gemini-cli/dist/index.js`.
        let depth = if word.ends_with("js") { 3 } else { 1 };
        for part in word.rsplit('/').take(depth) {
            if let Some((_, set_up)) = AGENTS.iter().find(|(name, _)| part.starts_with(name)) {
                return Some(*set_up);
            }
        }
    }
    None
}
