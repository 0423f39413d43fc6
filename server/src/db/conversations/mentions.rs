//! Finds `@name`, `#channel` and keys such as `T12` in Markdown. Code, link targets and e-mail
//! addresses are skipped. Chinese and Japanese input methods type full-width signs, letters and
//! digits, which count like the ordinary ones.
//!
//! `tests/fuzz` compiles this file too, so it must import nothing else of the server.

use std::ops::Range;

use belay_protocol::limits::MAX_NAME_CHARS;
use pulldown_cmark::{Event, Parser, Tag, TagEnd};

/// The most distinct tokens in one message. Any further ones are plain text.
const MAX_TOKENS: usize = 50;

/// `@` in its ordinary, full-width and small forms.
pub const MENTION_SIGNS: [char; 3] = ['@', '＠', '﹫'];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Token<'a> {
    /// The candidate names, longest first. Chinese and Japanese put no space after a name, so
    /// `@coder看一下` may mean `coder看一下`, `coder看一` and so on down to `coder`.
    Mention(Vec<&'a str>),
    /// The candidate names, as for a mention.
    Channel(Vec<&'a str>),
    /// The key of a task or an issue.
    Key(&'a str),
}

/// The distinct tokens of a message, in the order in which they first appear.
pub fn scan(body: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    for range in prose_ranges(body) {
        let text = &body[range.clone()];
        for (offset, prefix) in text.char_indices() {
            let starts_token = matches!(narrow(prefix), '@' | '#' | 'T' | 'I');
            if !starts_token || body[..range.start + offset].ends_with(suppresses_token) {
                continue;
            }
            let rest = &text[offset + prefix.len_utf8()..];
            let token = match narrow(prefix) {
                '@' => candidate_names(rest).map(Token::Mention),
                '#' if leading_key(rest).is_none() => candidate_names(rest).map(Token::Channel),
                _ => leading_key(&text[offset..]).map(Token::Key),
            };
            if let Some(token) = token
                && !tokens.contains(&token)
            {
                tokens.push(token);
            }
            if tokens.len() == MAX_TOKENS {
                return tokens;
            }
        }
    }
    tokens
}

/// The ASCII form of a full-width or small character. Any other character stays as it is.
pub fn narrow(character: char) -> char {
    match character {
        '！'..='～' => char::from(b'!' + (character as u32 - '！' as u32) as u8),
        '﹫' => '@',
        '﹟' => '#',
        _ => character,
    }
}

/// The byte ranges of `body` that are ordinary text.
fn prose_ranges(body: &str) -> Vec<Range<usize>> {
    let mut ranges: Vec<Range<usize>> = Vec::new();
    let mut in_code = false;
    for (event, range) in Parser::new(body).into_offset_iter() {
        match event {
            Event::Start(Tag::CodeBlock(_)) => in_code = true,
            Event::End(TagEnd::CodeBlock) => in_code = false,
            // HTML is displayed as plain text, so it counts as text.
            Event::Text(_) | Event::Html(_) if !in_code => match ranges.last_mut() {
                Some(last) if last.end == range.start => last.end = range.end,
                _ => ranges.push(range),
            },
            _ => {}
        }
    }
    ranges
}

/// After one of these characters, a prefix is escaped, or is part of an address, a path or a word.
fn suppresses_token(previous: char) -> bool {
    narrow(previous).is_ascii_alphanumeric()
        || matches!(previous, '/' | '\\' | '.' | '+' | '-' | '=' | '&' | '@')
}

pub fn is_name_character(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '-' | '.')
}

fn candidate_names(text: &str) -> Option<Vec<&str>> {
    let length = text
        .chars()
        .take(MAX_NAME_CHARS + 1)
        .take_while(|character| is_name_character(*character))
        .map(char::len_utf8)
        .sum();
    let word = text[..length].trim_end_matches(['.', '-', '_']);
    // `@scope/package` is not a mention.
    if !word.starts_with(char::is_alphanumeric)
        || (word.is_ascii() && text[length..].starts_with('/'))
    {
        return None;
    }
    let mut names = vec![word];
    for (offset, character) in word.char_indices().rev().filter(|(offset, _)| *offset > 0) {
        if !character.is_ascii() || !word.as_bytes()[offset - 1].is_ascii() {
            names.push(word[..offset].trim_end_matches(['.', '-', '_']));
        }
    }
    names.dedup();
    Some(names)
}

fn leading_key(text: &str) -> Option<&str> {
    let number = text.strip_prefix(|letter| matches!(narrow(letter), 'T' | 'I'))?;
    let rest = number.trim_start_matches(|digit| narrow(digit).is_ascii_digit());
    let word_continues =
        rest.starts_with(|next| narrow(next).is_ascii_alphanumeric() || next == '_');
    if rest.len() == number.len() || word_continues {
        return None;
    }
    Some(&text[..text.len() - rest.len()])
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `expected` has the shortest candidate of each token.
    fn check(body: &str, expected: &[&str]) {
        let format_token = |token: &Token| match token {
            Token::Mention(names) => format!("@{}", names.last().unwrap()),
            Token::Channel(names) => format!("#{}", names.last().unwrap()),
            Token::Key(key) => key.to_string(),
        };
        assert_eq!(
            scan(body).iter().map(format_token).collect::<Vec<_>>(),
            expected,
            "in {body:?}"
        );
    }

    #[test]
    fn tokens_are_found_in_ordinary_text() {
        check(
            "@coder, see #general and T12 (or #I3).",
            &["@coder", "#general", "T12", "I3"],
        );
        check("Thanks @my_agent-2. And **@b**, @b", &["@my_agent-2", "@b"]);
        check("请@coder看一下T7的结果", &["@coder", "T7"]);
        check("＠a，﹫b。＃dev（＃Ｔ７）", &["@a", "@b", "#dev", "Ｔ７"]);
    }

    #[test]
    fn code_addresses_and_paths_contain_no_tokens() {
        check("`@coder` and\n```\n@coder T1\n```\n\n    @coder", &[]);
        check(
            "me@coder.example <me@coder.example> https://example.com/@coder/T1",
            &[],
        );
        check(r"@types/node @/etc/hostname \@coder T12x 10T1", &[]);
    }
}
