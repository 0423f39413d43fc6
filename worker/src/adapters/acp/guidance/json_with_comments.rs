//! Parses JSON with comments and trailing commas, as the ACP agents accept it in their settings.

use serde_json::Value;

pub fn parse(text: &str) -> Option<Value> {
    let mut json = String::new();
    let mut rest = text;
    while let Some(letter) = rest.chars().next() {
        if let Some(comment) = rest.strip_prefix("//") {
            rest = comment.split_once('\n').map_or("", |(_, after)| after);
            continue;
        }
        if let Some(comment) = rest.strip_prefix("/*") {
            rest = comment.split_once("*/")?.1;
            continue;
        }
        if matches!(letter, '}' | ']') && json.ends_with(',') {
            json.pop();
        }
        let length = match letter {
            '"' => string_length(rest)?,
            _ => letter.len_utf8(),
        };
        if !letter.is_whitespace() {
            json.push_str(&rest[..length]);
        }
        rest = &rest[length..];
    }
    serde_json::from_str(&json).ok()
}

/// The length of the string at the start of `text`, with its quotes.
fn string_length(text: &str) -> Option<usize> {
    let mut strings = serde_json::Deserializer::from_str(text).into_iter::<String>();
    strings.next()?.ok()?;
    Some(strings.byte_offset())
}
