//! The rules for a skill's file paths and contents, shared by the server, the worker and the CLI.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::api::SkillFile;
use crate::limits::{MAX_FILE_NAME_BYTES, truncate};

/// The file that every skill must have at the top of its folder.
pub const MANIFEST: &str = "SKILL.md";

/// Checks that a path stays inside the skill's folder and is not hidden. Agent CLIs read some
/// hidden files as their own settings.
pub fn check_path(path: &str) -> Result<(), String> {
    let is_invalid_part =
        |part: &str| part.is_empty() || part.starts_with('.') || part.contains('\\');
    let reason = if path.len() > MAX_FILE_NAME_BYTES {
        format!("it is over the limit of {MAX_FILE_NAME_BYTES} bytes")
    } else if path.split('/').any(is_invalid_part) || path.contains(char::is_control) {
        "it must be relative, with `/` between parts that do not start with a dot".to_owned()
    } else if path != MANIFEST
        && path
            .split('/')
            .any(|part| part.eq_ignore_ascii_case(MANIFEST))
    {
        format!("{MANIFEST} must be at the top of the skill's folder, with exactly that case")
    } else {
        return Ok(());
    };
    Err(format!(
        "`{}` cannot be a path in a skill: {reason}.",
        truncate(path, MAX_FILE_NAME_BYTES)
    ))
}

impl SkillFile {
    /// Keeps UTF-8 text as it is and encodes anything else as base64. Content with a NUL byte
    /// counts as binary, because JSON escapes would make it much larger.
    pub fn new(path: String, bytes: &[u8], executable: bool) -> Self {
        let text = str::from_utf8(bytes)
            .ok()
            .filter(|text| !text.contains('\0'));
        let content = match text {
            Some(text) => text.to_owned(),
            None => BASE64_STANDARD.encode(bytes),
        };
        Self {
            path,
            content,
            base64: Some(text.is_none()),
            executable: Some(executable),
        }
    }

    pub fn bytes(&self) -> Result<Vec<u8>, String> {
        if self.base64 != Some(true) {
            return Ok(self.content.clone().into_bytes());
        }
        BASE64_STANDARD
            .decode(&self.content)
            .map_err(|error| format!("`{}` is not in base64: {error}", self.path))
    }
}
