//! Loads `server.toml` and `worker.toml`, with line numbers in error messages.

use std::io::ErrorKind;
use std::path::Path;

use serde::de::DeserializeOwned;

/// Loads a configuration file. Returns the defaults if the file does not exist.
pub fn load<T: DeserializeOwned + Default>(path: &Path) -> Result<T, String> {
    let text = match std::fs::read_to_string(path) {
        Ok(text) => text,
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(T::default()),
        Err(error) => return Err(format!("cannot read {}: {error}", path.display())),
    };
    toml::from_str(&text).map_err(|error| format_parse_error(path, &text, &error))
}

/// The TOML library's own message is not used because it quotes the line, which may contain a
/// secret.
fn format_parse_error(path: &Path, text: &str, error: &toml::de::Error) -> String {
    let offset = error.span().map_or(0, |span| span.start);
    let line_index = text
        .bytes()
        .take(offset)
        .filter(|byte| *byte == b'\n')
        .count();
    let message = format!(
        "{}, line {}: {}",
        path.display(),
        line_index + 1,
        error.message()
    );
    match text
        .lines()
        .nth(line_index)
        .and_then(find_confusable_character)
    {
        Some(character) => format!("{message} (the line contains {character})"),
        None => message,
    }
}

/// Describes the first character that looks like an ASCII quote or space but is not one. Such
/// characters are common in text pasted from a web page.
fn find_confusable_character(line: &str) -> Option<&'static str> {
    line.chars().find_map(|character| match character {
        '\u{2018}' | '\u{2019}' | '\u{201c}' | '\u{201d}' => Some("a curly quote"),
        _ if character.is_whitespace() && !character.is_ascii() => {
            Some("a no-break or other unusual space")
        }
        _ => None,
    })
}
