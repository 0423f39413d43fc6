//! Finds a checkout's skills, in the folder of any CLI. Claude Code's commands are skills too.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use belay_protocol::limits::truncate;
use belay_protocol::skills::MANIFEST;
use serde_json::{Map, Value};

use super::Checkout;
use super::checkout::SETTINGS_FOLDERS;
use crate::json::text;

const MAX_SKILLS: usize = 200;
const MAX_DESCRIPTION_BYTES: usize = 1024;
/// Skills can be grouped in subfolders.
const MAX_GROUP_DEPTH: usize = 3;
/// The parts of a skill's front matter that run a program or grant a permission.
const ACTIVE_KEYS: [&str; 4] = ["hooks", "allowed-tools", "mcpServers", "permissionMode"];

pub struct Skill {
    pub name: String,
    /// The Markdown file, relative to the checkout's root.
    pub path: PathBuf,
    pub description: String,
    pub document: Document,
}

/// A Markdown file, split at the end of its front matter.
pub struct Document {
    pub front_matter: Value,
    pub body: String,
}

impl Document {
    pub fn parse(file: &str) -> Self {
        let file = file.replace("\r\n", "\n");
        let parts = file
            .trim_start()
            .strip_prefix("---")
            .and_then(|rest| rest.split_once("\n---"));
        let (yaml, body) = parts.unwrap_or(("", &file));
        Document {
            front_matter: serde_saphyr::from_str(yaml).unwrap_or_else(|_| parse_lines(yaml)),
            body: body.trim().to_owned(),
        }
    }
}

/// The CLIs accept front matter that is not valid YAML, such as a description with a colon in it.
fn parse_lines(yaml: &str) -> Value {
    let pairs = yaml.lines().filter_map(|line| line.split_once(':'));
    let fields: Map<_, _> = pairs
        .map(|(key, value)| (key.to_owned(), value.trim().into()))
        .collect();
    fields.into()
}

impl Skill {
    /// `None` if the file cannot be read, or if only a person may start the skill.
    pub fn read(checkout: &Checkout, path: PathBuf) -> Option<Skill> {
        let document = Document::parse(&checkout.read_text(&path)?);
        let front_matter = &document.front_matter;
        let is_for_people = &front_matter["disable-model-invocation"];
        if is_for_people == true || is_for_people == "true" {
            return None;
        }
        let mut active = Vec::from(ACTIVE_KEYS);
        active.retain(|key| !front_matter[*key].is_null());
        if document.body.contains("!`") || document.body.contains("```!") {
            active.push("inline commands");
        }
        if !checkout.trusted && !active.is_empty() {
            checkout.leave_out(&path, &format!("not trusted: {}", active.join(", ")));
        }

        let name = if path.ends_with(MANIFEST) {
            path.parent()?.file_name()?
        } else {
            path.file_stem()?
        };
        let first_line = document.body.lines().next().unwrap_or_default();
        let description = front_matter["description"].as_str().unwrap_or(first_line);
        let description = format!("{description} {}", text(&front_matter["when_to_use"]));
        let description = Vec::from_iter(description.split_whitespace()).join(" ");
        Some(Skill {
            name: name.to_string_lossy().into_owned(),
            description: truncate(&description, MAX_DESCRIPTION_BYTES).to_owned(),
            path,
            document,
        })
    }
}

/// Nearest first. A skill that is linked or copied into several CLIs' folders is found once, and in
/// `.claude` if it is there.
pub fn find(checkout: &Checkout) -> Vec<Skill> {
    let mut paths = Vec::new();
    for folder in checkout.folders() {
        for settings in SETTINGS_FOLDERS {
            let skills = folder.join(settings).join("skills");
            find_manifests(checkout, &skills, 0, &mut paths);
        }
        find_manifests(checkout, &folder.join(".opencode/skill"), 0, &mut paths);
        paths.extend(checkout.find_markdown(folder.join(".claude/commands")));
    }

    let mut skills = Vec::new();
    let mut seen = BTreeSet::new();
    for path in paths {
        if skills.len() == MAX_SKILLS {
            checkout.leave_out(path, "there are too many skills");
        } else if let Some(skill) = Skill::read(checkout, path)
            && seen.insert((skill.name.clone(), skill.document.body.clone()))
        {
            skills.push(skill);
        }
    }
    skills
}

fn find_manifests(checkout: &Checkout, folder: &Path, depth: usize, found: &mut Vec<PathBuf>) {
    for entry in checkout.list(folder) {
        if !checkout.is_folder(&entry) {
            continue;
        }
        if checkout.exists(entry.join(MANIFEST)) {
            found.push(entry.join(MANIFEST));
        } else if depth < MAX_GROUP_DEPTH {
            find_manifests(checkout, &entry, depth + 1, found);
        }
    }
}

/// Lists skills for the model to read as plain files, in which nothing runs. Empty if there are none.
pub fn format(checkout: &Checkout, skills: &[Skill]) -> String {
    let mut list = String::new();
    for skill in skills {
        let path = checkout.root.join(&skill.path);
        list += &format!("- {}: {}\n", path.display(), skill.description);
    }
    if list.is_empty() {
        return list;
    }
    format!(
        "\n\n# The repository's skills\n\nWhen one fits the work, read its file first.\n\n{list}"
    )
}
