//! Parses a search query into FTS5 expressions, and finds its matches in a text. The only syntax in
//! a query is a pair of quotes.
//!
//! `tests/fuzz` compiles this file, `terms` and `tokenizer`, so they may import no other module.

use std::ops::Range;

use super::terms;
use super::tokenizer::{self, Word};

/// The approximate length of a snippet.
const SNIPPET_CHARS: usize = 200;
/// How much of a snippet comes before the first match.
const LEADING_CHARS: usize = 40;

/// A document matches if it contains every phrase.
pub struct Query {
    phrases: Vec<Vec<String>>,
    /// Whether the last word may be unfinished, and so also matches as a prefix.
    allows_prefix: bool,
}

/// A class of results. No document has two ranks for one query.
#[derive(Clone, Copy)]
pub struct Rank {
    field: Field,
    last_word: WordMatch,
}

#[derive(Clone, Copy, PartialEq)]
enum Field {
    Title,
    Any,
}

#[derive(Clone, Copy, PartialEq)]
enum WordMatch {
    Exact,
    Prefix,
}

/// Best first. There is no relevance score, because computing one would read every match.
const RANKS: [Rank; 4] = [
    Rank {
        field: Field::Title,
        last_word: WordMatch::Exact,
    },
    Rank {
        field: Field::Any,
        last_word: WordMatch::Exact,
    },
    Rank {
        field: Field::Title,
        last_word: WordMatch::Prefix,
    },
    Rank {
        field: Field::Any,
        last_word: WordMatch::Prefix,
    },
];

pub struct Snippet {
    pub text: String,
    /// The parts that matched, as they are written in `text`.
    pub matches: Vec<String>,
}

impl Query {
    pub fn parse(input: &str) -> Self {
        let parts: Vec<_> = input.split(['"', '“', '”']).collect();
        let mut phrases = Vec::new();
        for (index, part) in parts.iter().enumerate() {
            let is_quoted = index % 2 == 1 && index + 1 < parts.len();
            if is_quoted {
                phrases.push(parse_phrase(part));
            } else {
                phrases.extend(part.split(is_phrase_separator).map(parse_phrase));
            }
        }
        phrases.retain(|phrase| !phrase.is_empty());

        let last_word = phrases.last().and_then(|phrase| phrase.last());
        let allows_prefix = input.ends_with(char::is_alphanumeric)
            && last_word.is_some_and(|word| tokenizer::can_be_prefix(word));
        Self {
            phrases,
            allows_prefix,
        }
    }

    pub fn phrase_count(&self) -> usize {
        self.phrases.len()
    }

    /// The ranks that this query's results can have, best first.
    pub fn ranks(&self) -> impl Iterator<Item = Rank> {
        RANKS.into_iter().filter(|rank| match rank.last_word {
            WordMatch::Exact => !self.phrases.is_empty(),
            WordMatch::Prefix => self.allows_prefix,
        })
    }

    /// The FTS5 expression for the results of one rank in one partition. It excludes better ranks.
    pub fn expression(&self, rank: Rank, partition: i64) -> String {
        let matching = |field, last_word| match_all(&self.phrases, partition, field, last_word);
        let mut expression = matching(rank.field, rank.last_word);
        if rank.field == Field::Any {
            expression = format!(
                "{expression} NOT {}",
                matching(Field::Title, rank.last_word)
            );
        }
        if rank.last_word == WordMatch::Prefix {
            expression = format!(
                "{expression} NOT {}",
                matching(Field::Any, WordMatch::Exact)
            );
        }
        expression
    }

    /// For a prefix rank, an expression for all phrases but the last. It is much faster to evaluate.
    pub fn precheck_expression(&self, rank: Rank, partition: i64) -> Option<String> {
        let (_, exact_phrases) = self.phrases.split_last()?;
        if rank.last_word == WordMatch::Exact || exact_phrases.is_empty() {
            return None;
        }
        Some(match_all(
            exact_phrases,
            partition,
            rank.field,
            WordMatch::Exact,
        ))
    }

    /// Returns a one-line excerpt from the first of `texts` that has a match.
    pub fn snippet(&self, texts: &[&str]) -> Snippet {
        let found = texts
            .iter()
            .map(|text| (*text, self.find_matches(text)))
            .find(|(_, spans)| !spans.is_empty());
        let (text, spans) =
            found.unwrap_or((texts.first().copied().unwrap_or_default(), Vec::new()));
        let first = spans.first().cloned().unwrap_or_default();
        let start = text[..first.start]
            .char_indices()
            .nth_back(LEADING_CHARS)
            .map_or(0, |(offset, _)| offset);
        let end = text[start..]
            .char_indices()
            .nth(SNIPPET_CHARS)
            .map_or(text.len(), |(offset, _)| start + offset);
        let one_line =
            |span: Range<usize>| text[span].split_whitespace().collect::<Vec<_>>().join(" ");

        let mut matches: Vec<_> = spans
            .into_iter()
            .filter(|span| span.end <= end)
            .map(one_line)
            .collect();
        matches.sort();
        matches.dedup();
        let before = if start > 0 { "…" } else { "" };
        let after = if end < text.len() { "…" } else { "" };
        Snippet {
            text: format!("{before}{}{after}", one_line(start..end)),
            matches,
        }
    }

    /// Returns the byte ranges where any phrase matches, in order.
    fn find_matches(&self, text: &str) -> Vec<Range<usize>> {
        let words = tokenizer::split(text);
        let mut spans = Vec::new();
        for (index, phrase) in self.phrases.iter().enumerate() {
            let is_last = index + 1 == self.phrases.len();
            let last_word = if self.allows_prefix && is_last {
                WordMatch::Prefix
            } else {
                WordMatch::Exact
            };
            for window in words.windows(phrase.len()) {
                if matches_phrase(window, phrase, last_word) {
                    spans.push(window[0].span.start..window[window.len() - 1].span.end);
                }
            }
        }
        spans.sort_by_key(|span| span.start);
        spans
    }
}

fn is_phrase_separator(character: char) -> bool {
    character.is_whitespace() || matches!(character, '，' | '、')
}

fn parse_phrase(text: &str) -> Vec<String> {
    tokenizer::split(text)
        .into_iter()
        .map(|word| word.normalized)
        .collect()
}

fn matches_phrase(words: &[Word], phrase: &[String], last_word: WordMatch) -> bool {
    words
        .iter()
        .zip(phrase)
        .enumerate()
        .all(|(index, (word, wanted))| {
            if last_word == WordMatch::Prefix && index + 1 == phrase.len() {
                word.normalized.starts_with(wanted)
            } else {
                word.normalized == *wanted
            }
        })
}

/// The FTS5 expression for documents that have all of the phrases in `field`.
fn match_all(
    phrases: &[Vec<String>],
    partition: i64,
    field: Field,
    last_word: WordMatch,
) -> String {
    let mut prefixes = vec![terms::title_prefix(partition)];
    if field == Field::Any {
        prefixes.push(terms::body_prefix(partition));
    }
    let mut conditions = Vec::new();
    for (index, words) in phrases.iter().enumerate() {
        let is_last = index + 1 == phrases.len();
        let wildcard = if last_word == WordMatch::Prefix && is_last {
            " *"
        } else {
            ""
        };
        let quote = |prefix: &String| {
            format!(
                "\"{prefix}{}\"{wildcard}",
                words.join(&format!(" {prefix}"))
            )
        };
        let alternatives: Vec<_> = prefixes.iter().map(quote).collect();
        conditions.push(format!("({})", alternatives.join(" OR ")));
    }
    format!("({})", conditions.join(" AND "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_query_splits_into_phrases_and_ranks() {
        let cases: [(&str, &[&str], usize); 6] = [
            ("Fix CAFÉ", &["fix", "cafe"], 4),
            ("\"fix the\" bug ", &["fix the", "bug"], 2),
            ("\"unclosed quote", &["unclosed", "quote"], 4),
            ("完了", &["完 了"], 2),
            ("a", &["a"], 2),
            ("* ()", &[], 0),
        ];
        for (input, expected_phrases, rank_count) in cases {
            let query = Query::parse(input);
            let phrases: Vec<_> = query.phrases.iter().map(|words| words.join(" ")).collect();
            assert_eq!(phrases, expected_phrases, "{input}");
            assert_eq!(query.ranks().count(), rank_count, "{input}");
        }
    }

    #[test]
    fn each_rank_excludes_the_better_ones() {
        let query = Query::parse("fix");
        let expressions: Vec<_> = query
            .ranks()
            .map(|rank| query.expression(rank, 7))
            .collect();
        let expected = [
            r#"(("7__fix"))"#,
            r#"(("7__fix" OR "7_fix")) NOT (("7__fix"))"#,
            r#"(("7__fix" *)) NOT (("7__fix" OR "7_fix"))"#,
            r#"(("7__fix" * OR "7_fix" *)) NOT (("7__fix" *)) NOT (("7__fix" OR "7_fix"))"#,
        ];
        assert_eq!(expressions, expected);
    }
}
