//! Pages of the search results that an actor can see.

use super::visibility;
use crate::Result;
use crate::db::identity::actors::Actor;
use crate::db::paging::{PageRequest, RecordPage};
use crate::db::search::{self, Document, Query, RankSearch, SearchScope};
use crate::store::{Db, Filter};

/// A cursor is one number: a rank's index above this many bits, and a document's id in them.
const RANK_SHIFT: u32 = 56;
const MAX_DOCUMENT_ID: u64 = (1 << RANK_SHIFT) - 1;

pub struct SearchResult {
    pub document: Document,
    cursor: u64,
}

/// Lists matching documents by rank, and newest first within a rank.
pub fn list(
    db: &Db,
    viewer: &Actor,
    query: &Query,
    scope: &SearchScope,
    page: &PageRequest<u64>,
) -> Result<RecordPage<SearchResult>> {
    let cursor = page.after.unwrap_or(MAX_DOCUMENT_ID);
    let first_rank = cursor >> RANK_SHIFT;

    let mut results = Vec::new();
    for (rank_index, rank) in (0..).zip(query.ranks()).skip(first_rank as usize) {
        let filter = Filter::with_first(viewer.id)
            .and_with("org = ?v", viewer.org)
            .and(&visibility::conversation_visible(
                "search_documents.conversation",
            ));
        let before_id = if rank_index == first_rank {
            cursor & MAX_DOCUMENT_ID
        } else {
            MAX_DOCUMENT_ID
        };
        let limit = page.limit + 1 - results.len();
        let search = RankSearch {
            query,
            rank,
            scope,
            before_id: before_id.cast_signed(),
            limit,
        };
        for document in search::find_documents(db, filter, search)? {
            let cursor = (rank_index << RANK_SHIFT) | document.id.cast_unsigned();
            results.push(SearchResult { document, cursor });
        }
        if results.len() > page.limit {
            break;
        }
    }
    Ok(page.page(results, |result| result.cursor))
}
