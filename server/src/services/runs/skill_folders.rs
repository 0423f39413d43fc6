//! Validates the folder of an uploaded skill, and converts stored skills for a run's launch.

use belay_protocol::api::SkillFile;
use belay_protocol::errors::Code;
use belay_protocol::ids::{ActorId, SkillId};
use belay_protocol::limits::{MAX_NAME_CHARS, MAX_SKILL_BYTES, MAX_SKILL_FILES, truncate};
use belay_protocol::skills::{MANIFEST, check_path};
use belay_protocol::worker as wire;

use crate::db::skills::{self, SkillHolder, StoredSkillFile};
use crate::services::validate;
use crate::store::Db;
use crate::{Error, Result};

/// The longest description that every CLI accepts.
const MAX_DESCRIPTION_CHARS: usize = 1024;

/// A skill's `SKILL.md`, split at the end of its front matter.
struct Manifest<'a> {
    front_matter: &'a str,
    body: &'a str,
}

#[derive(serde::Deserialize)]
struct FrontMatter {
    name: Option<String>,
    description: Option<String>,
}

/// Allows only the names that every CLI accepts.
pub fn validate_name(name: &str) -> Result<()> {
    let is_word = |word: &str| {
        !word.is_empty()
            && word
                .bytes()
                .all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
    };
    if name.len() <= MAX_NAME_CHARS && name.split('-').all(is_word) {
        return Ok(());
    }
    Err(Error::invalid_input(format!(
        "`{}` cannot be a skill's name. Use up to {MAX_NAME_CHARS} lower-case letters and digits, \
         with `-` between words.",
        truncate(name, 200)
    )))
}

/// Checks the paths and sizes of uploaded files, and returns the records to store.
pub fn validate_files(skill: SkillId, uploaded: &[SkillFile]) -> Result<Vec<StoredSkillFile>> {
    if uploaded.len() > MAX_SKILL_FILES {
        let message = format!("The skill is over the limit of {MAX_SKILL_FILES} files.");
        return Err(Error::new(Code::LimitExceeded, message));
    }
    let mut files: Vec<StoredSkillFile> = Vec::new();
    for file in uploaded {
        check_path(&file.path).map_err(Error::invalid_input)?;
        if let Some(other) = files
            .iter()
            .find(|other| paths_collide(&other.path, &file.path))
        {
            let message = format!(
                "`{}` and `{}` cannot both be files in one folder.",
                other.path, file.path
            );
            return Err(Error::invalid_input(message));
        }
        files.push(StoredSkillFile {
            skill,
            path: file.path.clone(),
            executable: file.executable == Some(true),
            content: file.bytes().map_err(Error::invalid_input)?,
        });
    }
    if total_bytes(&files) > MAX_SKILL_BYTES {
        let message = format!(
            "The skill is over the limit of {} KiB.",
            MAX_SKILL_BYTES / 1024
        );
        return Err(Error::new(Code::LimitExceeded, message));
    }
    Ok(files)
}

pub fn total_bytes(files: &[StoredSkillFile]) -> usize {
    files.iter().map(|file| file.content.len()).sum()
}

/// Whether the paths are the same, or one is a parent folder of the other. The comparison ignores
/// case, as a worker's file system may.
fn paths_collide(left: &str, right: &str) -> bool {
    left.split('/')
        .zip(right.split('/'))
        .all(|(left, right)| left.to_lowercase() == right.to_lowercase())
}

fn read_manifest(files: &[StoredSkillFile]) -> Result<Manifest<'_>> {
    let Some(file) = files.iter().find(|file| file.path == MANIFEST) else {
        return Err(Error::invalid_input(format!(
            "A skill needs a {MANIFEST} at the top of its folder."
        )));
    };
    let Ok(text) = str::from_utf8(&file.content) else {
        return Err(Error::invalid_input(format!(
            "{MANIFEST} must be UTF-8 text."
        )));
    };
    let text = text.trim_start_matches('\u{feff}');
    let mut offset = 0;
    for line in text.split_inclusive('\n') {
        let is_delimiter = line.trim_end() == "---";
        if offset == 0 && !is_delimiter {
            break;
        }
        if offset > 0 && is_delimiter {
            return Ok(Manifest {
                front_matter: &text[..offset],
                body: &text[offset + line.len()..],
            });
        }
        offset += line.len();
    }
    Err(Error::invalid_input(format!(
        "{MANIFEST} must open with front matter: a line `---`, a `description: …`, and `---` again."
    )))
}

/// Validates the front matter of the skill `name`, and returns its description.
pub fn read_description(name: &str, files: &[StoredSkillFile]) -> Result<String> {
    let manifest = read_manifest(files)?;
    let front_matter: FrontMatter =
        serde_saphyr::from_str(manifest.front_matter).map_err(|error| {
            let cause = error.to_string();
            Error::invalid_input(format!(
                "The front matter of {MANIFEST} is invalid: {}",
                truncate(&cause, 1000)
            ))
        })?;
    if let Some(declared_name) = front_matter.name
        && declared_name != name
    {
        let message = format!(
            "{MANIFEST} names the skill `{}`, not `{name}`.",
            truncate(&declared_name, 200)
        );
        return Err(Error::invalid_input(message));
    }
    let description = front_matter.description.unwrap_or_default();
    let description = validate::line("description", &description, MAX_DESCRIPTION_CHARS)?;
    if description.is_empty() {
        let message = format!(
            "The front matter of {MANIFEST} needs a `description` of when to use the skill."
        );
        return Err(Error::invalid_input(message));
    }
    Ok(description)
}

/// An agent's current skills, as the worker gets them. They are attached when a launch is sent,
/// which keeps them out of the command log.
pub fn to_wire(db: &Db, agent: ActorId) -> Result<Vec<wire::Skill>> {
    let mut wire_skills = Vec::new();
    for skill in skills::list_for_holder(db, SkillHolder::Agent(agent))? {
        let files = skills::list_files(db, skill.id)?;
        let body = read_manifest(&files)?.body.to_owned();
        let files = files
            .into_iter()
            .filter(|file| file.path != MANIFEST)
            .map(|file| wire::SkillFile {
                path: file.path,
                content: file.content,
                executable: file.executable,
            })
            .collect();
        wire_skills.push(wire::Skill {
            name: skill.name,
            description: skill.description,
            body,
            files,
        });
    }
    Ok(wire_skills)
}
