//! What someone typed, as FTS5 expressions and as the places that it matches in a text. Nothing typed is syntax
//! but a pair of quotes. `tests/fuzz` compiles this file, `terms` and `words`, so they use no other.

use std::ops::Range;

use super::terms;
use super::tokenizer::{self, Word};

/// A snippet holds about this many characters, of which so many come before the first match.
const SNIPPET_CHARS: usize = 200;
const LEAD_CHARS: usize = 40;

/// Every phrase must be found. The very last word may be unfinished.
pub struct Query {
    phrases: Vec<Vec<String>>,
    unfinished: bool,
}

/// A kind of hit. No document is of two kinds.
#[derive(Clone, Copy)]
pub struct Rank {
    in_title: bool,
    /// The last word is only the beginning of one that it holds.
    unfinished: bool,
}

pub struct Snippet {
    pub text: String,
    /// The parts of it that matched, as they are written there.
    pub matches: Vec<String>,
}

impl Query {
    pub fn parse(typed: &str) -> Self {
        let parts: Vec<_> = typed.split(['"', '“', '”']).collect();
        let phrases =
            parts.iter().enumerate().flat_map(|(index, part)| match index % 2 == 1 && index + 1 < parts.len() {
                true => vec![*part],
                false => part.split(|it: char| it.is_whitespace() || matches!(it, '，' | '、')).collect(),
            });
        let folded = |phrase| tokenizer::split(phrase).into_iter().map(|word| word.folded).collect::<Vec<_>>();
        let phrases: Vec<_> = phrases.map(folded).filter(|phrase| !phrase.is_empty()).collect();
        let last = phrases.last().and_then(|phrase| phrase.last());
        let unfinished = typed.ends_with(char::is_alphanumeric) && last.is_some_and(|word| tokenizer::can_grow(word));
        Self { phrases, unfinished }
    }

    /// Best first: whole words before unfinished ones, and titles before other text. Scoring would read every match.
    pub fn ranks(&self) -> impl Iterator<Item = Rank> {
        let count = if self.phrases.is_empty() {
            0
        } else if self.unfinished {
            4
        } else {
            2
        };
        (0..count).map(|rank| Rank { in_title: rank % 2 == 0, unfinished: rank >= 2 })
    }

    /// What finds the hits of one rank in one era.
    pub fn expression(&self, Rank { in_title, unfinished }: Rank, era: i64) -> String {
        let all = |in_title, unfinished| every(&self.phrases, era, in_title, unfinished);
        let mut expression = all(in_title, unfinished);
        if !in_title {
            expression = format!("{expression} NOT {}", all(true, unfinished));
        }
        if unfinished { format!("{expression} NOT {}", all(false, false)) } else { expression }
    }

    /// What those hits need apart from their unfinished word, which is far quicker to look for.
    pub fn whole_part(&self, rank: Rank, era: i64) -> Option<String> {
        let (_, whole) = self.phrases.split_last()?;
        (rank.unfinished && !whole.is_empty()).then(|| every(whole, era, rank.in_title, false))
    }

    /// The part of the first of these texts that has a match, on one line.
    pub fn snippet(&self, texts: &[&str]) -> Snippet {
        let found = texts.iter().map(|text| (*text, self.spans(text))).find(|(_, spans)| !spans.is_empty());
        let (text, spans) = found.unwrap_or((texts.first().copied().unwrap_or_default(), Vec::new()));
        let first = spans.first().cloned().unwrap_or_default();
        let start = text[..first.start].char_indices().nth_back(LEAD_CHARS).map_or(0, |(at, _)| at);
        let end = text[start..].char_indices().nth(SNIPPET_CHARS).map_or(text.len(), |(at, _)| start + at);
        let one_line = |span: Range<usize>| text[span].split_whitespace().collect::<Vec<_>>().join(" ");

        let mut matches: Vec<_> = spans.into_iter().filter(|span| span.end <= end).map(one_line).collect();
        matches.sort();
        matches.dedup();
        let more = |there_is| if there_is { "…" } else { "" };
        Snippet { text: format!("{}{}{}", more(start > 0), one_line(start..end), more(end < text.len())), matches }
    }

    fn spans(&self, text: &str) -> Vec<Range<usize>> {
        let words = tokenizer::split(text);
        let mut spans = Vec::new();
        for (index, phrase) in self.phrases.iter().enumerate() {
            let loose = (self.unfinished && index + 1 == self.phrases.len()).then_some(phrase.len() - 1);
            let same = |(at, (word, wanted)): (usize, (&Word, &String))| {
                word.folded == *wanted || (loose == Some(at) && word.folded.starts_with(wanted))
            };
            let found = words.windows(phrase.len()).filter(|run| run.iter().zip(phrase).enumerate().all(same));
            spans.extend(found.map(|run| run[0].span.start..run[run.len() - 1].span.end));
        }
        spans.sort_by_key(|span| span.start);
        spans
    }
}

/// Matches a document with all of the phrases in its title, or else anywhere.
fn every(phrases: &[Vec<String>], era: i64, in_title: bool, unfinished: bool) -> String {
    let marks = Vec::from_iter([terms::in_title(era)].into_iter().chain((!in_title).then(|| terms::in_text(era))));
    let phrase = |(index, words): (usize, &Vec<String>)| {
        let ending = if unfinished && index + 1 == phrases.len() { " *" } else { "" };
        let marked = |mark: &String| format!("\"{mark}{}\"{ending}", words.join(&format!(" {mark}")));
        format!("({})", marks.iter().map(marked).collect::<Vec<_>>().join(" OR "))
    };
    format!("({})", phrases.iter().enumerate().map(phrase).collect::<Vec<_>>().join(" AND "))
}
