//! Escapes untrusted text and JSON so that they cannot control the user's terminal.

use std::fmt::Write as _;

use serde::Serialize;

/// Whether a terminal would treat the character as a command, or reorder the text around it.
fn is_unsafe_for_terminal(character: char) -> bool {
    let is_bidi_control = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    is_bidi_control || (character.is_control() && !matches!(character, '\n' | '\t'))
}

/// Removes color codes and carriage returns at line ends, and escapes other control characters.
pub fn sanitize(text: &str) -> String {
    let mut sanitized = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(character) = rest.chars().next() {
        if let Some(after_color) = strip_color_code(rest) {
            rest = after_color;
            continue;
        }
        rest = &rest[character.len_utf8()..];
        if character == '\r' && (rest.is_empty() || rest.starts_with('\n')) {
            continue;
        }
        if is_unsafe_for_terminal(character) {
            sanitized.extend(character.escape_default());
        } else {
            sanitized.push(character);
        }
    }
    sanitized
}

/// If `text` starts with an ANSI color code such as `ESC[1;31m`, returns the text after it.
fn strip_color_code(text: &str) -> Option<&str> {
    let is_parameter = |character: char| character.is_ascii_digit() || character == ';';
    text.strip_prefix("\x1b[")?
        .trim_start_matches(is_parameter)
        .strip_prefix('m')
}

pub fn to_json_line(value: &impl Serialize) -> String {
    escape_json(&serde_json::to_string(value).expect("API types serialize"))
}

pub fn to_json_pretty(value: &impl Serialize) -> String {
    escape_json(&serde_json::to_string_pretty(value).expect("API types serialize"))
}

/// serde escapes only the control characters below U+0020. This escapes the others, so that
/// [`sanitize`] leaves the JSON unchanged.
fn escape_json(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for character in json.chars() {
        if is_unsafe_for_terminal(character) {
            _ = write!(escaped, "\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped
}
