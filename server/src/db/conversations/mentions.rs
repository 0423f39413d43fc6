//! Finds `@name`, `#channel` and keys such as `T12` in markdown: never in code, a link's address or an e-mail address.
//!
//! `tests/fuzz` compiles this file too, so it uses nothing else of the server.

use std::ops::Range;

use belay_protocol::limits::NAME_CHARS;
use pulldown_cmark::{Event, Parser, Tag, TagEnd};

/// A message may name this many different things. Any further ones are plain text.
const MOST: usize = 50;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Found<'a> {
    /// The names that may be meant, longest first. Chinese and Japanese put no space after a name, so
    /// `@coder看一下` may be `coder看一下`, `coder看一` and so on down to `coder`.
    Mention(Vec<&'a str>),
    Channel(Vec<&'a str>),
    Key(&'a str),
}

pub fn scan(body: &str) -> Vec<Found<'_>> {
    let mut found = Vec::new();
    for range in prose(body) {
        let text = &body[range.clone()];
        for (at, character) in text.char_indices().filter(|(_, c)| matches!(c, '@' | '#' | 'T' | 'I')) {
            if body[..range.start + at].chars().next_back().is_some_and(joins_previous) {
                continue;
            }
            let rest = &text[at + 1..];
            let item = match character {
                '@' => names(rest).map(Found::Mention),
                '#' if key(rest).is_none() => names(rest).map(Found::Channel),
                _ => key(&text[at..]).map(Found::Key),
            };
            found.extend(item.filter(|item| !found.contains(item)));
            if found.len() == MOST {
                return found;
            }
        }
    }
    found
}

/// The stretches of `body` that are running text.
fn prose(body: &str) -> Vec<Range<usize>> {
    let mut ranges: Vec<Range<usize>> = Vec::new();
    let mut in_code = false;
    for (event, range) in Parser::new(body).into_offset_iter() {
        match event {
            Event::Start(Tag::CodeBlock(_)) => in_code = true,
            Event::End(TagEnd::CodeBlock) => in_code = false,
            // HTML is shown as the text that it is.
            Event::Text(_) | Event::Html(_) if !in_code => match ranges.last_mut() {
                Some(last) if last.end == range.start => last.end = range.end,
                _ => ranges.push(range),
            },
            _ => {}
        }
    }
    ranges
}

/// After one of these, a mark is part of an address, a path or a word, or is escaped.
fn joins_previous(previous: char) -> bool {
    previous.is_ascii_alphanumeric() || matches!(previous, '/' | '\\' | '.' | '+' | '-' | '=' | '&' | '@')
}

pub fn is_name_character(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '-' | '.')
}

fn names(text: &str) -> Option<Vec<&str>> {
    let length = text.chars().take(NAME_CHARS + 1).take_while(|c| is_name_character(*c)).map(char::len_utf8).sum();
    let word = text[..length].trim_end_matches(['.', '-', '_']);
    // `@scope/package` is not a mention.
    if !word.starts_with(char::is_alphanumeric) || (word.is_ascii() && text[length..].starts_with('/')) {
        return None;
    }
    let mut names = vec![word];
    for (at, character) in word.char_indices().rev().filter(|(at, _)| *at > 0) {
        if !character.is_ascii() || !word.as_bytes()[at - 1].is_ascii() {
            names.push(&word[..at]);
        }
    }
    Some(names)
}

fn key(text: &str) -> Option<&str> {
    let digits = text.strip_prefix(['T', 'I'])?.bytes().take_while(u8::is_ascii_digit).count();
    let ends = !text[1 + digits..].starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_');
    (digits > 0 && ends).then(|| &text[..=digits])
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The shortest reading of each thing found.
    fn check(body: &str, expected: &[&str]) {
        let shown = |found: &Found| match found {
            Found::Mention(names) => format!("@{}", names.last().unwrap()),
            Found::Channel(names) => format!("#{}", names.last().unwrap()),
            Found::Key(key) => key.to_string(),
        };
        assert_eq!(scan(body).iter().map(shown).collect::<Vec<_>>(), expected, "in {body:?}");
    }

    #[test]
    fn names_are_found_in_running_text() {
        check("@coder, see #general and T12 (or #I3).", &["@coder", "#general", "T12", "I3"]);
        check("Thanks @my_agent-2. And **@b**, @b", &["@my_agent-2", "@b"]);
        check("请@coder看一下T7的结果", &["@coder", "T7"]);
    }

    #[test]
    fn code_addresses_and_paths_name_nobody() {
        check("`@coder` and\n```\n@coder T1\n```\n\n    @coder", &[]);
        check("me@coder.example <me@coder.example> https://example.com/@coder/T1", &[]);
        check(r"@types/node @/etc/hostname \@coder T12x 10T1", &[]);
    }
}
