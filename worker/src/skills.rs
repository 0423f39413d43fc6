//! An agent's skills on disk. They are stored in its lane, so that they are outside every checkout
//! and a resumed session finds them at the same path. Each adapter points its CLI there.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use belay_protocol::skills::{MANIFEST, check_path};
use belay_protocol::worker::Skill;

use crate::data_dir::{create_private_folder, validate_name};

/// The variable that names the skills folder, in a run that has skills.
pub const VARIABLE: &str = "BELAY_SKILLS";

/// The parent of the skills folder. It contains nothing else, which gives it the layout of a plugin
/// with this name.
const PLUGIN_FOLDER: &str = "belay";

/// Never written, because a skill could use this file to make Codex install MCP servers.
const EXCLUDED_FILE: &str = "agents/openai.yaml";

const FILE_MODE: u32 = 0o600;
const EXECUTABLE_MODE: u32 = 0o700;

pub fn plugin_folder(lane: &Path) -> PathBuf {
    lane.join(PLUGIN_FOLDER)
}

pub fn folder(lane: &Path) -> PathBuf {
    plugin_folder(lane).join("skills")
}

/// Replaces the lane's skills with these. Nothing may be running in the lane.
pub fn install(lane: &Path, skills: &[Skill]) -> anyhow::Result<()> {
    match std::fs::remove_dir_all(plugin_folder(lane)) {
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        removed => removed.context("cannot remove the last run's skills")?,
    }
    for skill in skills {
        install_skill(&folder(lane), skill)
            .with_context(|| format!("cannot install the skill {}", skill.name))?;
    }
    Ok(())
}

/// The front matter is generated, because a skill's own could name hooks and tools that bypass the
/// permission level.
fn install_skill(skills: &Path, skill: &Skill) -> anyhow::Result<()> {
    validate_name(&skill.name)?;
    let folder = skills.join(&skill.name);
    let [name, description] =
        [&skill.name, &skill.description].map(|text| serde_json::Value::from(text.as_str()));
    let manifest = format!(
        "---\nname: {name}\ndescription: {description}\n---\n{}",
        skill.body
    );
    write_file(&folder.join(MANIFEST), manifest.as_bytes(), FILE_MODE)?;
    for file in skill
        .files
        .iter()
        .filter(|file| !file.path.eq_ignore_ascii_case(EXCLUDED_FILE))
    {
        check_path(&file.path).map_err(anyhow::Error::msg)?;
        let mode = if file.executable {
            EXECUTABLE_MODE
        } else {
            FILE_MODE
        };
        write_file(&folder.join(&file.path), &file.content, mode)?;
    }
    Ok(())
}

fn write_file(path: &Path, content: &[u8], mode: u32) -> std::io::Result<()> {
    if let Some(parent) = path.parent() {
        create_private_folder(parent)?;
    }
    File::options()
        .write(true)
        .create_new(true)
        .mode(mode)
        .open(path)?
        .write_all(content)
}

/// Instructions for a CLI that does not itself tell its model what each skill is for. Empty if
/// there are none.
pub fn format_instructions(folder: Option<&str>, skills: &[Skill]) -> String {
    let Some(folder) = folder else {
        return String::new();
    };
    let line = |Skill {
                    name, description, ..
                }: &Skill| format!("- {folder}/{name}/{MANIFEST}: {description}\n");
    format!(
        "\nYou have these skills. When one fits the work, read its file first.\n{}",
        skills.iter().map(line).collect::<String>()
    )
}
