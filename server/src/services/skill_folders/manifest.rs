//! Reads a skill's `SKILL.md`. Only the description is taken from its front matter.

use belay_protocol::limits::{MAX_SKILL_DESCRIPTION_CHARS, truncate};
use belay_protocol::skills::MANIFEST;

use crate::db::skills::SkillFileContent;
use crate::services::validate;
use crate::{Error, Result};

const DESCRIPTION_KEY: &str = "description:";

/// A skill's `SKILL.md`, split at the end of its front matter.
pub struct Manifest<'a> {
    front_matter: &'a str,
    pub body: &'a str,
}

#[derive(serde::Deserialize)]
struct FrontMatter {
    description: Option<String>,
}

impl<'a> Manifest<'a> {
    pub fn read(files: &'a [SkillFileContent]) -> Result<Self> {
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
        let text = text.trim_start_matches('\u{feff}').trim_start();
        let mut offset = 0;
        for line in text.split_inclusive('\n') {
            let is_delimiter = line.trim_end() == "---";
            if offset == 0 && !is_delimiter {
                break;
            }
            if offset > 0 && is_delimiter {
                return Ok(Self {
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

    pub fn description(&self) -> Result<String> {
        let description = match serde_saphyr::from_str::<FrontMatter>(self.front_matter) {
            Ok(front_matter) => front_matter.description.unwrap_or_default(),
            Err(error) => find_description(self.front_matter).ok_or_else(|| {
                Error::invalid_input(format!(
                    "The front matter of {MANIFEST} is invalid: {}",
                    truncate(&error.to_string(), 1000)
                ))
            })?,
        };
        let description = validate::line("description", &description, MAX_SKILL_DESCRIPTION_CHARS)?;
        if description.is_empty() {
            return Err(Error::invalid_input(format!(
                "The front matter of {MANIFEST} needs a `description` of when to use the skill."
            )));
        }
        Ok(description)
    }
}

/// Finds the description in front matter that is not valid YAML. Agent CLIs accept such files, so
/// many published skills have a `: ` in an unquoted value.
fn find_description(front_matter: &str) -> Option<String> {
    let mut lines = front_matter
        .lines()
        .skip_while(|line| !line.starts_with(DESCRIPTION_KEY));
    let mut entry = vec![lines.next()?];
    entry.extend(lines.take_while(|line| line.is_empty() || line.starts_with([' ', '\t'])));
    let entry = entry.join("\n");

    // The fault may be in another key.
    if let Ok(FrontMatter { description }) = serde_saphyr::from_str(&entry) {
        return description;
    }
    let words: Vec<_> = entry[DESCRIPTION_KEY.len()..].split_whitespace().collect();
    let text = words.join(" ");
    text.contains(char::is_alphanumeric).then_some(text)
}
