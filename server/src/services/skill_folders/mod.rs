//! Validates the folder of an uploaded skill, and converts stored skills for a run's launch.

pub mod manifest;

use belay_protocol::api::SkillFile;
use belay_protocol::capabilities::Capability;
use belay_protocol::errors::Code;
use belay_protocol::ids::ActorId;
use belay_protocol::limits::{MAX_NAME_CHARS, MAX_SKILL_BYTES, MAX_SKILL_FILES, truncate};
use belay_protocol::skills::{MANIFEST, check_path};
use belay_protocol::worker as wire;

use self::manifest::Manifest;
use crate::db::skills::{self, SkillFileContent, SkillHolder};
use crate::db::workers::Worker;
use crate::store::Db;
use crate::{Error, Result};

/// The longest description that every CLI accepts. A run gets only this much of a longer one.
const MAX_CLI_DESCRIPTION_CHARS: usize = 1024;
/// The most skill data that fits in a launch for a worker without [`Capability::LargeSkills`]. Such
/// a worker reads frames of up to 4 MiB.
const MAX_SMALL_LAUNCH_SKILL_BYTES: usize = 2 * 1024 * 1024;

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
pub fn validate_files(uploaded: &[SkillFile]) -> Result<Vec<SkillFileContent>> {
    if uploaded.len() > MAX_SKILL_FILES {
        let message = format!("The skill is over the limit of {MAX_SKILL_FILES} files.");
        return Err(Error::new(Code::LimitExceeded, message));
    }
    let mut files: Vec<SkillFileContent> = Vec::new();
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
        files.push(SkillFileContent {
            path: file.path.clone(),
            executable: file.executable == Some(true),
            content: file.bytes().map_err(Error::invalid_input)?,
        });
    }
    if total_bytes(&files) > MAX_SKILL_BYTES {
        let message = format!(
            "The skill is over the limit of {} MiB.",
            MAX_SKILL_BYTES >> 20
        );
        return Err(Error::new(Code::LimitExceeded, message));
    }
    Ok(files)
}

pub fn total_bytes(files: &[SkillFileContent]) -> usize {
    files.iter().map(|file| file.content.len()).sum()
}

/// Whether the paths are the same, or one is a parent folder of the other. The comparison ignores
/// case, as a worker's file system may.
fn paths_collide(left: &str, right: &str) -> bool {
    left.split('/')
        .zip(right.split('/'))
        .all(|(left, right)| left.to_lowercase() == right.to_lowercase())
}

/// Whether a launch with the agent's skills would be too large for the worker.
pub fn are_too_large_for(db: &Db, agent: ActorId, worker: &Worker) -> Result<bool> {
    Ok(!worker.has(Capability::LargeSkills)
        && skills::launch_bytes(db, agent)? > MAX_SMALL_LAUNCH_SKILL_BYTES)
}

/// An agent's current skills, as the worker gets them. They are attached when a launch is sent,
/// which keeps them out of the command log.
pub fn to_wire(db: &Db, agent: ActorId, worker: &Worker) -> Result<Vec<wire::Skill>> {
    // The skills have grown since the run was admitted. A frame that the worker cannot read would
    // end its stream, again after each reconnection.
    if are_too_large_for(db, agent, worker)? {
        tracing::warn!(
            "a run starts without its skills, which are too large for {}",
            worker.name
        );
        return Ok(Vec::new());
    }
    let mut wire_skills = Vec::new();
    for skill in skills::list_for_holder(db, SkillHolder::Agent(agent))? {
        let files = skills::list_files(db, skill.id)?;
        let body = Manifest::read(&files)?.body.to_owned();
        let files = files
            .into_iter()
            .filter(|file| file.path != MANIFEST)
            .map(|file| wire::SkillFile {
                path: file.path,
                content: file.content,
                executable: file.executable,
            })
            .collect();
        let description = skill.description.chars().take(MAX_CLI_DESCRIPTION_CHARS);
        wire_skills.push(wire::Skill {
            name: skill.name,
            description: description.collect(),
            body,
            files,
        });
    }
    Ok(wire_skills)
}
