//! How the index spells a word: after marks for its document's era, and for whether it is in the title.
//!
//! To find an unfinished word, FTS5 first merges the whole lists of all the terms that begin so. An era bounds that work,
//! however many documents there are. And unlike a column, a mark gives titles lists of their own.

/// An era is 32,768 documents.
const ERA_BITS: u32 = 15;

pub fn era_of(document: i64) -> i64 {
    document >> ERA_BITS
}

/// No word holds an underscore.
pub fn in_title(era: i64) -> String {
    format!("{era}__")
}

pub fn in_text(era: i64) -> String {
    format!("{era}_")
}

/// Says what a document is or where it stands, so that the index itself can narrow a search. No word matches it.
pub fn tag(era: i64, name: &str) -> String {
    format!("{era}t{name}")
}
