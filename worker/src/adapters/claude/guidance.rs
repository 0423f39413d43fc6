//! Gives Claude Code a checkout's guidance through files in the scratch folder: a CLAUDE.md, a
//! settings file with the deny lists, and a plugin with the skills and subagents.
//!
//! Without the checkout's settings, Claude Code loads none of these from the checkout. With them, it
//! loads only its own files, and only the settings of the folder that it starts in.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use belay_protocol::skills::MANIFEST;
use belay_protocol::worker::{Launch, Permission};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::adapters::guidance::deny_lists::{self, CLAUDE_SETTINGS_FILES, ToolRule};
use crate::adapters::guidance::instructions::{self, OwnFiles};
use crate::adapters::guidance::skills::{self, Skill};
use crate::adapters::guidance::{self, Checkout, Handover, Reader};
use crate::adapters::mcp::BELAY_SERVER_NAME;
use crate::adapters::process_spec::LaunchContext;

const INSTRUCTIONS_FILE: &str = "CLAUDE.md";
const SETTINGS_FILE: &str = "settings.json";
const PLUGIN_NAME: &str = "repository";
/// The tools whose rules name paths.
const FILE_TOOLS: [&str; 6] = ["Read", "Edit", "Write", "NotebookEdit", "Glob", "Grep"];
const MAX_SUBAGENTS: usize = 100;
const MAX_NAME_CHARS: usize = 50;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Options {
    /// Belay's sandbox takes the place of Claude Code's own.
    disable_own_sandbox: bool,
    #[serde(default)]
    read_only: bool,
}

/// The arguments that load the guidance, and the files to start with.
pub fn for_launch(
    launch: &Launch,
    context: &LaunchContext,
) -> (Vec<String>, Vec<(PathBuf, String)>) {
    let scratch = context.scratch;
    let options = Options {
        disable_own_sandbox: launch.permission() == Permission::Auto
            || (launch.read_only && launch.needs_sandbox()),
        read_only: launch.read_only,
    };
    let settings_file = scratch.join(SETTINGS_FILE);
    let mut arguments = vec![format!("--settings={}", settings_file.display())];
    if launch.workspace.is_some() {
        let plugin = scratch.join(PLUGIN_NAME);
        arguments.push(format!("--plugin-dir={}", plugin.display()));
    }
    let mut files = match guidance::folder_without_repository(launch, context) {
        Some(folder) => top_level_files(&folder, scratch, options),
        None => vec![(settings_file, base_settings(options).to_string())],
    };
    let reader = Reader::Claude(options);
    files.push(guidance::request_file(
        context,
        reader,
        launch.trust_repository,
    ));
    (arguments, files)
}

pub fn prepare(checkout: &Checkout, scratch: &Path, options: Options) -> Handover {
    checkout.leave_out_untrusted(&[".mcp.json"]);
    for folder in checkout.ancestors() {
        for path in CLAUDE_SETTINGS_FILES.map(|name| folder.join(name)) {
            let settings = checkout.read_json(&path).unwrap_or_default();
            if checkout.trusted && *folder != checkout.directory && !settings["hooks"].is_null() {
                checkout.leave_out(&path, "Claude Code loads hooks only from its own folder");
            }
            checkout.leave_out_keys(&path, &settings, &["permissions"]);
            checkout.leave_out_keys(&path, &settings["permissions"], &["deny", "ask"]);
        }
    }
    let mut files = top_level_files(checkout, scratch, options);
    files.extend(plugin_files(checkout, &scratch.join(PLUGIN_NAME)));
    Handover {
        files,
        ..Handover::default()
    }
}

fn top_level_files(
    checkout: &Checkout,
    scratch: &Path,
    options: Options,
) -> Vec<(PathBuf, String)> {
    vec![
        (scratch.join(INSTRUCTIONS_FILE), instructions(checkout)),
        (scratch.join(SETTINGS_FILE), settings(checkout, options)),
    ]
}

/// Whether Claude Code finds this file of its own by itself.
fn is_loaded(checkout: &Checkout, path: &Path) -> bool {
    let is_own_name = path.ends_with("CLAUDE.md") || path.ends_with("CLAUDE.local.md");
    let settings_folder = path.ancestors().find(|folder| folder.ends_with(".claude"));
    let folder = match settings_folder {
        Some(settings_folder) => settings_folder.parent(),
        None if is_own_name => path.parent(),
        None => None,
    };
    let directory = &checkout.directory;
    let is_searched =
        folder.is_some_and(|folder| directory.starts_with(folder) || folder.starts_with(directory));
    // It skips a symlink that leads out of its own folder.
    let is_reachable = |real: PathBuf| real == path || real.starts_with(directory);
    checkout.trusted && is_searched && checkout.resolve(path).is_some_and(is_reachable)
}

fn instructions(checkout: &Checkout) -> String {
    // Claude Code may have read this file already. It skips an import of a file that it has.
    let agents_file = checkout.directory.join("AGENTS.md");
    let is_imported = checkout.trusted && checkout.size(&agents_file).is_some();
    let own = OwnFiles {
        loads: &|path| is_loaded(checkout, path) || (is_imported && path == agents_file),
        follows_imports: true,
    };
    let text = instructions::format(checkout, &own);
    if !is_imported {
        return text;
    }
    let path = checkout.root.join(&agents_file).display().to_string();
    format!("@{}\n{text}", path.replace(' ', "\\ "))
}

/// A read-only run asks about these even if the user's own settings allow them.
fn tools_to_ask_about(options: Options) -> &'static [&'static str] {
    if options.read_only {
        &["Bash", "Edit", "Write", "NotebookEdit", "mcp__*"]
    } else {
        &[]
    }
}

fn base_settings(options: Options) -> Value {
    // Otherwise, in plan mode, Claude Code's own classifier decides on commands in Belay's place.
    let mut settings = json!({"useAutoModeDuringPlan": false});
    settings["permissions"] = json!({"ask": tools_to_ask_about(options)});
    if options.disable_own_sandbox {
        settings["sandbox"] = json!({"enabled": false});
    }
    settings
}

fn settings(checkout: &Checkout, options: Options) -> String {
    let mut deny = rules(checkout, "deny");
    let commands = deny_lists::forbidden_commands(checkout);
    deny.extend(commands.iter().map(|command| command.to_tool_rule()));
    let mut settings = base_settings(options);
    let mut ask = rules(checkout, "ask");
    ask.extend(
        tools_to_ask_about(options)
            .iter()
            .map(|tool| (*tool).to_owned()),
    );
    settings["permissions"] = json!({"deny": deny, "ask": ask});
    // The guidance names files that are above the CLI's folder.
    if checkout.directory != Path::new("") {
        let rule = format!("Read({}/**)", absolute_pattern(&checkout.root));
        settings["permissions"]["allow"] = json!([rule]);
    }
    settings.to_string()
}

fn rules(checkout: &Checkout, list: &str) -> Vec<String> {
    let belay_tools = format!("mcp__{BELAY_SERVER_NAME}");
    let mut rules = Vec::new();
    for rule in deny_lists::tool_rules(checkout, list) {
        let names_belay_tools = rule.rule == belay_tools
            || rule.rule.starts_with(&format!("{belay_tools}__"))
            || glob::Pattern::new(&rule.rule).is_ok_and(|glob| glob.matches(&belay_tools));
        if names_belay_tools {
            checkout.leave_out(&rule.source, "a rule that would take away Belay's tools");
        } else {
            rules.push(anchor_rule(checkout, &rule));
        }
    }
    rules
}

/// Makes a rule's path absolute, because the rule moves to another file.
fn anchor_rule(checkout: &Checkout, ToolRule { rule, folder, .. }: &ToolRule) -> String {
    let parts = rule.strip_suffix(')').and_then(|rule| rule.split_once('('));
    let Some((tool, pattern)) = parts.filter(|(tool, _)| FILE_TOOLS.contains(tool)) else {
        return rule.clone();
    };
    let is_absolute = pattern.starts_with("//") || pattern.starts_with('~');
    let is_relative_to_cli = *folder == checkout.directory && !pattern.starts_with('/');
    if is_absolute || is_relative_to_cli || pattern.starts_with('!') {
        return rule.clone();
    }
    let base = absolute_pattern(&checkout.root.join(folder));
    let path = pattern.trim_start_matches("./").trim_start_matches('/');
    // As in `.gitignore`, a bare name matches at any depth.
    if !pattern.starts_with('/') && !path.trim_end_matches('/').contains('/') {
        return format!("{tool}({base}/**/{path})");
    }
    format!("{tool}({base}/{path})")
}

/// In a rule, an absolute path starts with two slashes.
fn absolute_pattern(folder: &Path) -> String {
    format!("/{}", folder.display().to_string().trim_end_matches('/'))
}

fn plugin_files(checkout: &Checkout, plugin: &Path) -> Vec<(PathBuf, String)> {
    let manifest = json!({"name": PLUGIN_NAME}).to_string();
    let mut files = vec![(plugin.join(".claude-plugin/plugin.json"), manifest)];

    let mut names = BTreeSet::new();
    for skill in skills::find(checkout) {
        if !is_loaded(checkout, &skill.path) {
            let name = unique_name(&skill.name, &mut names);
            let text = front_matter(&name, &skill, &[]) + &skill_body(checkout, &skill);
            files.push((plugin.join("skills").join(name).join(MANIFEST), text));
        }
    }

    let mut names = BTreeSet::new();
    for subagent in find_subagents(checkout) {
        let declared_name = subagent.document.front_matter["name"].as_str();
        let name = unique_name(declared_name.unwrap_or(&subagent.name), &mut names);
        // These can only narrow what the subagent may do.
        let kept = ["tools", "disallowedTools", "model"];
        let text = front_matter(&name, &subagent, &kept) + &subagent.document.body;
        files.push((plugin.join(format!("agents/{name}.md")), text));
    }
    files
}

fn find_subagents(checkout: &Checkout) -> Vec<Skill> {
    let mut subagents = Vec::new();
    for folder in checkout.ancestors() {
        for path in checkout.find_markdown(folder.join(".claude/agents")) {
            if subagents.len() == MAX_SUBAGENTS {
                checkout.leave_out(path, "there are too many subagents");
            } else if !is_loaded(checkout, &path) {
                subagents.extend(Skill::read(checkout, path));
            }
        }
    }
    subagents
}

/// A name that is safe as a file's name, and that is not in `taken`.
fn unique_name(name: &str, taken: &mut BTreeSet<String>) -> String {
    let name: String = name.chars().take(MAX_NAME_CHARS).collect();
    let name = name.to_lowercase().replace(
        |letter: char| !letter.is_alphanumeric() && letter != '_',
        "-",
    );
    let mut unique = name.clone();
    let mut number = 1;
    while unique.is_empty() || !taken.insert(unique.clone()) {
        number += 1;
        unique = format!("{name}-{number}");
    }
    unique
}

/// Generated, because a file's own front matter could name hooks and grant tools.
fn front_matter(name: &str, skill: &Skill, kept_keys: &[&str]) -> String {
    let description = json!(skill.description);
    let mut yaml = format!("name: {}\ndescription: {description}\n", json!(name));
    for key in kept_keys {
        let value = &skill.document.front_matter[*key];
        if !value.is_null() {
            yaml += &format!("{key}: {value}\n");
        }
    }
    // Three dashes would end the front matter, even inside a string.
    format!("---\n{}---\n", yaml.replace("---", "--"))
}

/// The skill's text if Claude Code would do nothing but show it, and otherwise where to read it.
fn skill_body(checkout: &Checkout, skill: &Skill) -> String {
    let path = checkout.root.join(&skill.path);
    let folder = path.parent().unwrap_or(&path).display().to_string();
    let body = skill.document.body.replace("${CLAUDE_SKILL_DIR}", &folder);
    let whole = format!("The files of this skill are in {folder}\n\n{body}\n");
    let pointer = format!(
        "Read {} and follow it. Run any command that it needs yourself.\n",
        path.display()
    );
    let texts = [whole, pointer];
    texts
        .into_iter()
        .find(|text| is_inert(text))
        .unwrap_or_default()
}

/// In a skill, Claude Code runs a command that follows `!`, and attaches a file that follows `@`.
/// It fills in `$` placeholders first, which could join either to other text.
fn is_inert(text: &str) -> bool {
    if text.contains('$') {
        return !text.contains(['!', '@']);
    }
    let follows_word = |index| text[..index].ends_with(|letter: char| letter.is_ascii_graphic());
    let has_mention = text.match_indices('@').any(|(at, _)| !follows_word(at));
    !has_mention && !text.contains("!`") && !text.contains("`!")
}
