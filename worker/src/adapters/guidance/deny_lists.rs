//! Reads what a checkout forbids: the `permissions` in Claude Code's settings, and Codex's rules.
//! Whatever those files allow is never read.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Checkout;
use crate::json::{items, text};

pub const CLAUDE_SETTINGS_FILES: [&str; 2] =
    [".claude/settings.json", ".claude/settings.local.json"];
const MAX_RULES: usize = 500;
const MAX_RULE_BYTES: usize = 500;

/// A rule in Claude Code's form, such as `Read(./.env)`.
pub struct ToolRule {
    pub rule: String,
    /// The folder that the rule's paths start from.
    pub folder: PathBuf,
    /// The file that the rule is in.
    pub source: PathBuf,
}

/// The first words of a command.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CommandPrefix(pub Vec<String>);

impl CommandPrefix {
    /// Reads a rule of the form `Bash(git push:*)`, `Bash(git push *)` or `Bash(git push*)`.
    pub fn from_tool_rule(rule: &str) -> Option<Self> {
        let pattern = rule.strip_prefix("Bash(")?.strip_suffix(')')?;
        let prefix = pattern.strip_suffix(":*").or(pattern.strip_suffix('*'))?;
        let words = shlex::split(prefix)?;
        if words.is_empty() || prefix.contains('*') {
            return None;
        }
        Some(Self(words))
    }

    pub fn to_tool_rule(&self) -> String {
        format!("Bash({}:*)", self.0.join(" "))
    }

    /// Whether any command of a shell script starts like this. As in the CLIs themselves, this
    /// guards against mistakes, and does not find a command that is disguised.
    pub fn matches(&self, script: &str) -> bool {
        split_commands(script).iter().any(|command| {
            let mut words = shlex::split(command).unwrap_or_default();
            let program = words.iter().position(|word| !precedes_program(word));
            words.drain(..program.unwrap_or(words.len()));
            if words.starts_with(&self.0) {
                return true;
            }
            if let Some(program) = words.first_mut() {
                *program = program.rsplit('/').next().unwrap_or_default().to_owned();
            }
            words.starts_with(&self.0)
        })
    }
}

fn precedes_program(word: &str) -> bool {
    const KEYWORDS: [&str; 9] = [
        "!", "{", "if", "then", "elif", "else", "while", "do", "time",
    ];
    KEYWORDS.contains(&word) || word.contains('=')
}

/// Splits a script at the operators that are not quoted. A here-document's lines are data.
fn split_commands(script: &str) -> Vec<String> {
    let mut commands = Vec::new();
    let mut command = String::new();
    let mut quote = None;
    let mut end_marker: Option<String> = None;
    for line in script.replace("\\\n", " ").lines() {
        if let Some(marker) = &end_marker {
            if line.trim() == marker {
                end_marker = None;
            }
            continue;
        }
        let mut letters = line.chars().chain(['\n']);
        while let Some(letter) = letters.next() {
            match (quote, letter) {
                (None, ';' | '&' | '|' | '(' | ')' | '`' | '\n') => {
                    end_marker = end_marker.or_else(|| find_end_marker(&command));
                    commands.push(std::mem::take(&mut command));
                    continue;
                }
                (None, '\'' | '"') => quote = Some(letter),
                (Some(open), _) if open == letter => quote = None,
                _ => {}
            }
            command.push(letter);
            if letter == '\\' && quote != Some('\'') {
                command.extend(letters.next());
            }
        }
    }
    commands
}

/// The word that ends the command's here-document, if it has one.
fn find_end_marker(command: &str) -> Option<String> {
    let (_, rest) = command.split_once("<<")?;
    let words = shlex::split(rest.trim_start_matches('-'))?;
    words
        .into_iter()
        .next()
        .filter(|word| !word.starts_with('<'))
}

/// The rules of one list, `deny` or `ask`, that apply in the CLI's folder.
pub fn tool_rules(checkout: &Checkout, list: &str) -> Vec<ToolRule> {
    let mut rules = Vec::new();
    for folder in checkout.folders() {
        for source in CLAUDE_SETTINGS_FILES.map(|name| folder.join(name)) {
            if !checkout.ancestors().contains(folder) {
                if checkout.exists(&source) {
                    checkout.leave_out(source, "it applies only to work that starts in its folder");
                }
                continue;
            }
            let settings = checkout.read_json(&source).unwrap_or_default();
            for rule in items(&settings["permissions"][list]).filter_map(Value::as_str) {
                if rules.len() == MAX_RULES || rule.len() > MAX_RULE_BYTES {
                    checkout.leave_out(&source, "its rules are too many or too long");
                    continue;
                }
                rules.push(ToolRule {
                    rule: rule.to_owned(),
                    folder: folder.clone(),
                    source: source.clone(),
                });
            }
        }
    }
    rules
}

/// The files of Codex's rules that apply in the CLI's folder.
fn rule_files(checkout: &Checkout) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for folder in checkout.ancestors() {
        files.extend(checkout.list(folder.join(".codex/rules")));
    }
    files.retain(|path| path.extension().is_some_and(|name| name == "rules"));
    files
}

/// The commands that Codex's rules forbid.
pub fn forbidden_commands(checkout: &Checkout) -> Vec<CommandPrefix> {
    let mut commands = Vec::new();
    for path in rule_files(checkout) {
        commands.extend(read_rule_file(checkout, &path));
        if commands.len() > MAX_RULES {
            checkout.leave_out(path, "its rules are too many or too long");
            commands.truncate(MAX_RULES);
        }
    }
    commands
}

/// The file is a Starlark program. It is not run: only calls with literal arguments are read.
fn read_rule_file(checkout: &Checkout, path: &Path) -> Vec<CommandPrefix> {
    let program = checkout.read_text(path).unwrap_or_default();
    let lines = program
        .lines()
        .filter(|line| !line.trim_start().starts_with('#'));
    let program = Vec::from_iter(lines).join("\n");
    let mut commands = Vec::new();
    for call in program.split("prefix_rule(").skip(1).take(MAX_RULES + 1) {
        if literal_argument(call, "decision") != "forbidden" {
            if !checkout.trusted {
                checkout.leave_out(path, "not trusted: the rules that do not forbid");
            }
            continue;
        }
        let expanded = expand_pattern(&literal_argument(call, "pattern"));
        if expanded.is_empty() {
            checkout.leave_out(path, "a pattern is not a short list of words");
        }
        commands.extend(expanded);
    }
    commands
}

/// The value of a named argument, or null. Starlark's strings and lists are valid TOML.
fn literal_argument(call: &str, name: &str) -> Value {
    let assignment = call
        .split(name)
        .skip(1)
        .map(str::trim_start)
        .find(|rest| rest.starts_with('='));
    let assignment = belay_protocol::limits::truncate(assignment.unwrap_or(""), MAX_RULE_BYTES);
    // The value ends at the first comma or parenthesis before which it is complete.
    let mut ends = assignment.match_indices([',', ')']);
    let table = ends.find_map(|(end, _)| {
        toml::from_str::<Value>(&format!("value {}", &assignment[..end])).ok()
    });
    table.map_or(Value::Null, |mut table| table["value"].take())
}

/// Each element of a pattern is a word, or a list of alternatives.
fn expand_pattern(pattern: &Value) -> Vec<CommandPrefix> {
    let mut prefixes = vec![Vec::new()];
    for element in items(pattern) {
        let choices = match element {
            Value::Array(choices) => choices.as_slice(),
            word => std::slice::from_ref(word),
        };
        let mut longer = Vec::new();
        for prefix in &prefixes {
            for choice in choices {
                longer.push([prefix.clone(), vec![text(choice).to_owned()]].concat());
            }
        }
        if longer.len() > MAX_RULES {
            return Vec::new();
        }
        prefixes = longer;
    }
    prefixes.retain(|prefix| !prefix.is_empty());
    prefixes.into_iter().map(CommandPrefix).collect()
}

/// Both kinds of deny list as text, for a model whose CLI cannot enforce all of them. Empty if there
/// are none.
pub fn format(checkout: &Checkout) -> String {
    let mut list = String::new();
    for ToolRule { rule, source, .. } in tool_rules(checkout, "deny") {
        list += &format!("- {rule}\n");
        checkout.leave_out(
            source,
            "the model is told its deny list, and may not be held to it",
        );
    }
    for command in forbidden_commands(checkout) {
        list += &format!("- {}\n", command.to_tool_rule());
    }
    if list.is_empty() {
        return list;
    }
    format!(
        "\n\n# What the repository forbids\n\nEach line is a tool, with the commands or files that \
         you must not use it for. Do not do the same by other means.\n\n{list}"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_matches_commands_and_not_their_data() {
        let prefix = CommandPrefix::from_tool_rule("Bash(git push:*)").unwrap();
        for (script, expected) in [
            ("git push origin main", true),
            ("cd web && A=1 /usr/bin/git 'push'", true),
            ("for x in 1; do git push; done", true),
            ("cat > notes <<'END'\nit's here\nEND\ngit push", true),
            ("cat > notes <<'END'\ngit push\nEND", false),
            ("git commit -m 'a; git push'", false),
            ("git pushed", false),
        ] {
            assert_eq!(prefix.matches(script), expected, "{script}");
        }
    }
}
