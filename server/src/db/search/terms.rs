//! The terms in the index. Each word gets a prefix for its document's partition, and for whether it
//! is in the title.
//!
//! For a prefix query, FTS5 first merges the full posting lists of all the terms that match.
//! Partitions bound that work, however many documents there are. Titles get their own prefix
//! because, unlike a column, that gives them separate posting lists.

/// A partition holds 32,768 documents.
const PARTITION_BITS: u32 = 15;

pub fn partition_for(document_id: i64) -> i64 {
    document_id >> PARTITION_BITS
}

/// No word contains an underscore, so this cannot be confused with [`body_prefix`].
pub fn title_prefix(partition: i64) -> String {
    format!("{partition}__")
}

pub fn body_prefix(partition: i64) -> String {
    format!("{partition}_")
}

/// A term for a document's kind, conversation or project, so that the index itself can narrow a
/// search. No word matches a tag.
pub fn tag(partition: i64, name: &str) -> String {
    format!("{partition}t{name}")
}
