//! Input validation. A function that returns a value returns it in the form to store.

pub mod git;

use belay_protocol::api::CURRENT;
use belay_protocol::api::Effort;
use belay_protocol::errors::Code;
use belay_protocol::hosts::HostPattern;
use belay_protocol::limits::{
    MAX_FILE_NAME_BYTES, MAX_LABELS, MAX_NAME_CHARS, MAX_TEXT_BYTES, MAX_TITLE_CHARS,
};
use belay_protocol::time::Time;
use jiff::tz::TimeZone;

use crate::blob_store::is_hex;
use crate::db::conversations::mentions::is_name_character;
use crate::{Error, Result};

/// The author name on the server's own messages.
pub const SERVER_NAME: &str = "belay";

pub const MAX_MODEL_CHARS: usize = 200;

/// Validates a name, which must be usable in a path and after `@` or `#`. Error messages call it
/// "the `resource`'s name".
pub fn name(resource: &str, name: &str) -> Result<String> {
    let name = name.trim();
    if name.chars().count() > MAX_NAME_CHARS {
        return Err(Error::new(
            Code::LimitExceeded,
            format!("The {resource}'s name is over {MAX_NAME_CHARS} characters."),
        ));
    }
    let has_alphanumeric_ends =
        name.starts_with(char::is_alphanumeric) && name.ends_with(char::is_alphanumeric);
    if !has_alphanumeric_ends || !name.chars().all(is_name_character) {
        return Err(Error::invalid_input(format!(
            "`{name}` cannot be the {resource}'s name. Use letters and digits, with `-`, `_` or `.` between them."
        )));
    }
    Ok(name.to_owned())
}

pub fn is_reserved(name: &str) -> bool {
    [SERVER_NAME, CURRENT]
        .iter()
        .any(|reserved| name.eq_ignore_ascii_case(reserved))
}

/// Validates the name of a person or an agent.
pub fn actor_name(resource: &str, input: &str) -> Result<String> {
    let name = name(resource, input)?;
    if is_reserved(&name) {
        return Err(Error::new(
            Code::NameTaken,
            format!("`{name}` is reserved. Choose another name."),
        ));
    }
    Ok(name)
}

/// Trims text and replaces its control characters with spaces. The result may be empty.
pub fn line(field: &str, text: &str, max_chars: usize) -> Result<String> {
    let line = text.trim().replace(char::is_control, " ");
    if line.chars().count() > max_chars {
        return Err(Error::new(
            Code::LimitExceeded,
            format!("`{field}` is over the limit of {max_chars} characters."),
        ));
    }
    Ok(line)
}

pub fn host_pattern(field: &str, text: &str) -> Result<HostPattern> {
    line(field, text, MAX_TITLE_CHARS)?
        .parse()
        .map_err(|error| Error::invalid_input(format!("In `{field}`, {error}.")))
}

pub fn title(title: &str) -> Result<String> {
    required_text("title", line("title", title, MAX_TITLE_CHARS)?)
}

/// `max_bytes` must be a whole number of KiB, which is the unit of the error message.
pub fn bytes(field: &str, text: &str, max_bytes: usize) -> Result<()> {
    if text.len() > max_bytes {
        let max_kib = max_bytes / 1024;
        return Err(Error::new(
            Code::LimitExceeded,
            format!("`{field}` is over the limit of {max_kib} KiB."),
        ));
    }
    Ok(())
}

pub fn count<T>(field: &str, items: &[T], max: usize) -> Result<()> {
    if items.len() > max {
        return Err(Error::new(
            Code::LimitExceeded,
            format!("`{field}` is over the limit of {max}."),
        ));
    }
    Ok(())
}

pub fn text(field: &str, text: String) -> Result<String> {
    bytes(field, &text, MAX_TEXT_BYTES)?;
    Ok(text)
}

/// Blank text becomes `None`.
pub fn optional_text(field: &str, value: Option<String>) -> Result<Option<String>> {
    match value {
        Some(value) if !value.trim().is_empty() => Ok(Some(text(field, value)?)),
        _ => Ok(None),
    }
}

pub fn required_text(field: &str, value: String) -> Result<String> {
    if value.trim().is_empty() {
        return Err(Error::invalid_input(format!("`{field}` is empty.")));
    }
    text(field, value)
}

/// Keeps the last component of a path, and replaces the characters that could control a terminal or
/// disguise the file's extension.
pub fn file_name(path: &str) -> Result<String> {
    let name = path
        .rsplit(['/', '\\'])
        .next()
        .unwrap_or_default()
        .trim()
        .replace(is_control_or_bidi, "_");
    if name.len() > MAX_FILE_NAME_BYTES {
        return Err(Error::new(
            Code::LimitExceeded,
            format!("`name` is over the limit of {MAX_FILE_NAME_BYTES} bytes."),
        ));
    }
    if name.chars().all(|character| character == '.') {
        return Err(Error::invalid_input(
            "`name` must be a file's name, such as `report.pdf`.",
        ));
    }
    Ok(name)
}

/// Control characters, Unicode line separators, and the marks that change the direction of text.
fn is_control_or_bidi(character: char) -> bool {
    character.is_control()
        || matches!(
            character,
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
        )
}

pub fn sha256(digits: &str) -> Result<String> {
    let digits = digits.to_ascii_lowercase();
    if !is_hex(&digits, 64) {
        return Err(Error::invalid_input(
            "`sha256` must be 64 hexadecimal digits.",
        ));
    }
    Ok(digits)
}

/// Validates labels, and returns them sorted and without duplicates.
pub fn labels(labels: &[String]) -> Result<Vec<String>> {
    count("labels", labels, MAX_LABELS)?;
    let labels = labels
        .iter()
        .map(|label| required_text("label", line("label", label, MAX_NAME_CHARS)?));
    let mut labels = labels.collect::<Result<Vec<_>>>()?;
    labels.sort();
    labels.dedup();
    Ok(labels)
}

/// A duration before now, or a date or a time. One that has no offset is in UTC.
pub fn past_time(field: &str, text: &str) -> Result<Time> {
    Time::parse_past(text, Time::now(), &TimeZone::UTC)
        .map_err(|error| Error::invalid_input(format!("`{field}` is invalid: {error}.")))
}

/// Requires a number from 1 to `max`.
pub fn in_range(field: &str, value: u32, max: u32) -> Result<u32> {
    if !(1..=max).contains(&value) {
        return Err(Error::invalid_input(format!(
            "`{field}` must be from 1 to {max}, not {value}."
        )));
    }
    Ok(value)
}

/// Validates a model name. It becomes an argument of a CLI, so it must not look like an option.
pub fn model(name: &str) -> Result<Option<String>> {
    let name = line("model", name, MAX_MODEL_CHARS)?;
    if name.starts_with('-') {
        return Err(Error::invalid_input(
            "A model's name cannot start with `-`.",
        ));
    }
    Ok(if name.is_empty() { None } else { Some(name) })
}

/// An empty string is `None`.
pub fn effort(level: &str) -> Result<Option<Effort>> {
    let level = line("effort", level, MAX_NAME_CHARS)?;
    if level.is_empty() {
        return Ok(None);
    }
    let effort = level
        .parse()
        .map_err(|cause| Error::invalid_input(format!("Invalid `effort`: {cause}.")))?;
    Ok(Some(effort))
}
