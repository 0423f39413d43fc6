//! A CLI's folder: the user's, and the task's private one that takes its place in the sandbox.
//!
//! The agent can put anything in the private folder, so only its direct children are touched, and
//! no link is followed out of it.

use std::fs;
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde_json::Value;

use crate::untrusted_folder::UntrustedFolder;

const MAX_PRIVATE_FILE_BYTES: u64 = 1024 * 1024;
/// Seatbelt can give nothing another path, so on macOS links take the place of mounts.
const HAS_MOUNTS: bool = cfg!(target_os = "linux");

#[derive(Clone)]
pub struct Folder {
    pub real: PathBuf,
    pub(super) private: PathBuf,
}

impl Folder {
    /// The private folder's path inside the sandbox.
    pub fn inside(&self) -> &Path {
        if HAS_MOUNTS {
            &self.real
        } else {
            &self.private
        }
    }

    /// Replaces a file of the private folder atomically, or removes it if there are no `contents`.
    pub fn write(&self, name: &str, contents: Option<String>) -> anyhow::Result<()> {
        let path = self.private.join(name);
        let write = || {
            let folder = UntrustedFolder::open(&self.private)?;
            let Some(contents) = &contents else {
                return folder.remove(&path);
            };
            if folder.is_real_folder(&path) {
                folder.remove(&path)?;
            }
            let mut file = tempfile::NamedTempFile::new_in(&self.private)?;
            file.write_all(contents.as_bytes())?;
            file.persist(&path)?;
            io::Result::Ok(())
        };
        write().with_context(|| format!("cannot write {}", path.display()))
    }

    /// `Null` removes the file.
    pub fn write_json(&self, name: &str, value: &Value) -> anyhow::Result<()> {
        self.write(name, (!value.is_null()).then(|| value.to_string()))
    }

    /// `None` unless the private folder has a regular file of JSON with this name.
    pub(super) fn read_private_json(&self, name: &str) -> Option<Value> {
        let folder = UntrustedFolder::open(&self.private).ok()?;
        let file = folder.open_file(&self.private.join(name)).ok()?;
        let mut bytes = Vec::new();
        let mut start = file.take(MAX_PRIVATE_FILE_BYTES);
        start.read_to_end(&mut bytes).ok()?;
        serde_json::from_slice(&bytes).ok()
    }

    /// Makes the entry `name`, at which `source` will appear.
    pub(super) fn create_mount_point(&self, name: &str, source: &Path) -> anyhow::Result<()> {
        let path = self.private.join(name);
        let create = || {
            let folder = UntrustedFolder::open(&self.private)?;
            if !HAS_MOUNTS {
                folder.remove(&path)?;
                folder.link_if_absent(&path, source)
            } else if source.is_dir() {
                folder.create_folder(&path)
            } else {
                folder.replace(&path, "")
            }
        };
        create().with_context(|| format!("cannot create {}", path.display()))
    }
}

/// Reads one of the user's files. A missing file is empty.
pub fn read_text(path: &Path) -> anyhow::Result<String> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        text => text.with_context(|| format!("cannot read {}", path.display())),
    }
}

/// Reads one of the user's files of settings. A missing file is `Null`.
pub fn read_json(path: &Path) -> anyhow::Result<Value> {
    parse_json(&read_text(path)?).with_context(|| format!("cannot read {}", path.display()))
}

/// Parses an object, with the comments and trailing commas that CLIs allow. Empty text is `Null`.
pub fn parse_json(text: &str) -> anyhow::Result<Value> {
    let text = text.trim_start_matches('\u{feff}');
    if text.trim().is_empty() {
        return Ok(Value::Null);
    }
    let value: Value =
        serde_json::from_str(text).or_else(|_| serde_json::from_str(&to_strict_json(text)))?;
    anyhow::ensure!(value.is_object(), "it is not a JSON object");
    Ok(value)
}

fn to_strict_json(text: &str) -> String {
    let mut strict = String::new();
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        if rest.starts_with("//") {
            rest = rest.find('\n').map_or("", |end| &rest[end..]);
            continue;
        }
        if let Some(comment) = rest.strip_prefix("/*") {
            rest = comment.split_once("*/").map_or("", |(_, after)| after);
            continue;
        }
        if matches!(first, '}' | ']') && strict.trim_end().ends_with(',') {
            strict.remove(strict.trim_end().len() - 1);
        }
        let length = match first {
            '"' => quoted_length(rest),
            _ => first.len_utf8(),
        };
        strict += &rest[..length];
        rest = &rest[length..];
    }
    strict
}

/// The length of the string that `text` starts with, quotes included.
fn quoted_length(text: &str) -> usize {
    let mut is_escaped = false;
    for (index, byte) in text.bytes().enumerate().skip(1) {
        if byte == b'"' && !is_escaped {
            return index + 1;
        }
        is_escaped = byte == b'\\' && !is_escaped;
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn settings_may_have_comments_and_trailing_commas() {
        let text = r#"{ // "one
            "url": "https://é/*,}\"\\", /* two */ "list": [1, /**/ ],
        }"#;
        let expected = json!({"url": "https://é/*,}\"\\", "list": [1]});
        assert_eq!(parse_json(text).unwrap(), expected);
        for broken in ["{", "[]", r#"{"a": "b"#, "{/*"] {
            assert!(parse_json(broken).is_err(), "{broken}");
        }
    }
}
