//! A skill's folder on its way in, where it is checked, and on its way out to a worker.

use belay_protocol::api::SkillFile;
use belay_protocol::errors::Code;
use belay_protocol::ids::{ActorId, SkillId};
use belay_protocol::limits::{NAME_CHARS, SKILL_BYTES, SKILL_FILES, clip};
use belay_protocol::skills::{MANIFEST, check_path};
use belay_protocol::worker as wire;

use crate::db::skills::{self, File};
use crate::services::validate;
use crate::store::Db;
use crate::{Error, Result};

/// The most that every CLI takes.
const DESCRIPTION_CHARS: usize = 1024;

#[derive(serde::Deserialize)]
struct FrontMatter {
    name: Option<String>,
    description: Option<String>,
}

fn invalid(detail: impl Into<String>) -> Error {
    Error::invalid_input(detail)
}

/// The names that every CLI takes.
pub fn check_name(name: &str) -> Result<()> {
    let is_word =
        |word: &str| !word.is_empty() && word.bytes().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit());
    if name.len() <= NAME_CHARS && name.split('-').all(is_word) {
        return Ok(());
    }
    Err(invalid(format!(
        "`{}` cannot be a skill's name. Use up to {NAME_CHARS} lower-case letters and digits, with `-` between words.",
        clip(name, 200)
    )))
}

/// The files as they are to be stored.
pub fn files(skill: SkillId, given: &[SkillFile]) -> Result<Vec<File>> {
    if given.len() > SKILL_FILES {
        return Err(Error::new(Code::LimitExceeded, format!("The skill is over the limit of {SKILL_FILES} files.")));
    }
    let mut files: Vec<File> = Vec::new();
    for file in given {
        check_path(&file.path).map_err(invalid)?;
        if let Some(other) = files.iter().find(|other| collide(&other.path, &file.path)) {
            return Err(invalid(format!("`{}` and `{}` cannot both be files in one folder.", other.path, file.path)));
        }
        let (path, executable) = (file.path.clone(), file.executable == Some(true));
        files.push(File { skill, path, executable, content: file.bytes().map_err(invalid)? });
    }
    if size(&files) > SKILL_BYTES {
        return Err(Error::new(
            Code::LimitExceeded,
            format!("The skill is over the limit of {} KiB.", SKILL_BYTES / 1024),
        ));
    }
    Ok(files)
}

pub fn size(files: &[File]) -> usize {
    files.iter().map(|file| file.content.len()).sum()
}

/// Whether they are one path, or one is a folder of the other. A worker's file system may ignore case.
fn collide(one: &str, other: &str) -> bool {
    one.split('/').zip(other.split('/')).all(|(one, other)| one.to_lowercase() == other.to_lowercase())
}

/// The manifest's front matter, and the rest of it.
fn manifest(files: &[File]) -> Result<(&str, &str)> {
    let file = files.iter().find(|file| file.path == MANIFEST);
    let file = file.ok_or_else(|| invalid(format!("A skill needs a {MANIFEST} at the top of its folder.")))?;
    let text = str::from_utf8(&file.content).map_err(|_| invalid(format!("{MANIFEST} must be UTF-8 text.")))?;
    let text = text.trim_start_matches('\u{feff}');
    let mut offset = 0;
    for line in text.split_inclusive('\n') {
        match (offset, line.trim_end() == "---") {
            (0, false) => break,
            (1.., true) => return Ok((&text[..offset], &text[offset + line.len()..])),
            _ => offset += line.len(),
        }
    }
    Err(invalid(format!("{MANIFEST} must open with front matter: a line `---`, a `description: …`, and `---` again.")))
}

pub fn description(name: &str, files: &[File]) -> Result<String> {
    let front: FrontMatter = serde_saphyr::from_str(manifest(files)?.0).map_err(|error| {
        invalid(format!("The front matter of {MANIFEST} is faulty: {}", clip(&error.to_string(), 1000)))
    })?;
    if let Some(other) = front.name.filter(|other| other != name) {
        return Err(invalid(format!("{MANIFEST} names the skill `{}`, not `{name}`.", clip(&other, 200))));
    }
    let description = validate::line("description", &front.description.unwrap_or_default(), DESCRIPTION_CHARS)?;
    if description.is_empty() {
        return Err(invalid(format!("The front matter of {MANIFEST} needs a `description` of when to use the skill.")));
    }
    Ok(description)
}

/// An agent's skills as they are now. They are attached as a launch is sent, which keeps the command log small.
pub fn on_the_wire(db: &Db, agent: ActorId) -> Result<Vec<wire::Skill>> {
    let mut sent = Vec::new();
    for skill in skills::held_by(db, &agent)? {
        let files = skills::files(db, skill.id)?;
        let body = manifest(&files)?.1.to_owned();
        let others = files.into_iter().filter(|file| file.path != MANIFEST);
        let files = others.map(|File { path, content, executable, .. }| wire::SkillFile { path, content, executable });
        sent.push(wire::Skill { name: skill.name, description: skill.description, body, files: files.collect() });
    }
    Ok(sent)
}
