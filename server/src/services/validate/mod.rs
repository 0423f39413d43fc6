//! Checks on what callers type. Each returns the value as it is to be stored.

use belay_protocol::api::CURRENT;
use belay_protocol::errors::Code;
use belay_protocol::limits::{FILE_NAME_BYTES, LABELS, NAME_CHARS, TEXT_BYTES, TITLE_CHARS};

use crate::blob_store::is_hex;
use crate::db::conversations::mentions::is_name_character;
use crate::{Error, Result};

/// The name under which the server itself writes.
pub const SERVER_NAME: &str = "belay";

pub const MODEL_CHARS: usize = 200;

/// A name can stand in a path and after `@` or `#`.
pub fn name(what: &str, name: &str) -> Result<String> {
    let name = name.trim();
    if name.chars().count() > NAME_CHARS {
        return Err(Error::new(Code::LimitExceeded, format!("The {what}'s name is over {NAME_CHARS} characters.")));
    }
    let ends_well = name.starts_with(char::is_alphanumeric) && name.ends_with(char::is_alphanumeric);
    if !ends_well || !name.chars().all(is_name_character) {
        return Err(Error::invalid_input(format!(
            "`{name}` cannot be the {what}'s name. Use letters and digits, with `-`, `_` or `.` between them."
        )));
    }
    Ok(name.to_owned())
}

pub fn is_reserved(name: &str) -> bool {
    [SERVER_NAME, CURRENT].iter().any(|reserved| name.eq_ignore_ascii_case(reserved))
}

/// The name of a person or an agent.
pub fn actor_name(what: &str, wanted: &str) -> Result<String> {
    let name = name(what, wanted)?;
    if is_reserved(&name) {
        return Err(Error::new(Code::NameTaken, format!("`{name}` is reserved. Choose another name.")));
    }
    Ok(name)
}

/// One line, of at most `chars` characters, which may be empty.
pub fn line(field: &str, text: &str, chars: usize) -> Result<String> {
    let line = text.trim().replace(char::is_control, " ");
    if line.chars().count() > chars {
        return Err(Error::new(Code::LimitExceeded, format!("`{field}` is over the limit of {chars} characters.")));
    }
    Ok(line)
}

pub fn title(title: &str) -> Result<String> {
    filled("title", line("title", title, TITLE_CHARS)?)
}

/// `most` is a whole number of KiB.
pub fn bytes(field: &str, text: &str, most: usize) -> Result<()> {
    if text.len() > most {
        return Err(Error::new(Code::LimitExceeded, format!("`{field}` is over the limit of {} KiB.", most / 1024)));
    }
    Ok(())
}

pub fn count<T>(field: &str, items: &[T], most: usize) -> Result<()> {
    if items.len() > most {
        return Err(Error::new(Code::LimitExceeded, format!("`{field}` is over the limit of {most}.")));
    }
    Ok(())
}

pub fn text(field: &str, text: String) -> Result<String> {
    bytes(field, &text, TEXT_BYTES).map(|()| text)
}

/// Blank text counts as none.
pub fn maybe_text(field: &str, value: Option<String>) -> Result<Option<String>> {
    value.filter(|value| !value.trim().is_empty()).map(|value| text(field, value)).transpose()
}

pub fn filled(field: &str, value: String) -> Result<String> {
    if value.trim().is_empty() {
        return Err(Error::invalid_input(format!("`{field}` is empty.")));
    }
    text(field, value)
}

/// The last part of a path, with nothing in it that could steer a terminal or disguise its ending.
pub fn file_name(wanted: &str) -> Result<String> {
    let hidden = |it: char| {
        it.is_control()
            || matches!(it, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    let name = wanted.rsplit(['/', '\\']).next().unwrap_or_default().trim().replace(hidden, "_");
    if name.len() > FILE_NAME_BYTES {
        return Err(Error::new(Code::LimitExceeded, format!("`name` is over the limit of {FILE_NAME_BYTES} bytes.")));
    }
    if name.chars().all(|it| it == '.') {
        return Err(Error::invalid_input("`name` must be a file's name, such as `report.pdf`."));
    }
    Ok(name)
}

pub fn sha256(digits: &str) -> Result<String> {
    let digits = Some(digits.to_ascii_lowercase()).filter(|digits| is_hex(digits, 64));
    digits.ok_or_else(|| Error::invalid_input("`sha256` must be 64 hexadecimal digits."))
}

pub fn labels(labels: &[String]) -> Result<Vec<String>> {
    count("labels", labels, LABELS)?;
    let labels = labels.iter().map(|label| filled("label", line("label", label, NAME_CHARS)?));
    let mut labels = labels.collect::<Result<Vec<_>>>()?;
    labels.sort();
    labels.dedup();
    Ok(labels)
}

pub fn within(field: &str, value: u32, most: u32) -> Result<u32> {
    if !(1..=most).contains(&value) {
        return Err(Error::invalid_input(format!("`{field}` must be from 1 to {most}, not {value}.")));
    }
    Ok(value)
}

/// A model's name becomes an argument of a CLI, where it must not read as an option.
pub fn model(name: &str) -> Result<Option<String>> {
    let name = line("model", name, MODEL_CHARS)?;
    if name.starts_with('-') {
        return Err(Error::invalid_input("A model's name cannot start with `-`."));
    }
    Ok(Some(name).filter(|name| !name.is_empty()))
}
