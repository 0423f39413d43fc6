//! The full-text index. It holds words and ids, and knows neither the texts nor who may see them.

mod query;
mod terms;
mod words;

use belay_protocol::api::HitKind;
use belay_protocol::ids::{ConversationId, OrgId};
use uuid::Uuid;

use crate::Result;
use crate::store::{Db, Filter, Record, Tx, record};
pub use query::{Query, Rank};

record! {
    Document in "search_documents" {
        id: i64,
        kind: HitKind,
        subject: [u8; 16],
        conversation: ConversationId,
    }
}

pub struct Subject {
    pub org: OrgId,
    pub kind: HitKind,
    pub id: Uuid,
    pub conversation: ConversationId,
}

/// The words of a text, as every index holds them.
pub fn words_of(text: &str) -> Vec<String> {
    words::split(text).into_iter().map(|word| word.folded).collect()
}

/// Adds a document, or replaces its words.
pub fn put(tx: &Tx, subject: &Subject, title: &str, texts: &[&str]) -> Result<()> {
    let known = tx.maybe_value("SELECT id FROM search_documents WHERE subject = ?", &[subject.id.as_bytes()])?;
    let id = match known {
        Some(id) => tx.execute("DELETE FROM search_words WHERE rowid = ?", &[&id]).map(|_| id)?,
        None => {
            let sql = "INSERT INTO search_documents (org, kind, subject, conversation) VALUES (?, ?, ?, ?)";
            tx.execute(sql, &[&subject.org, &subject.kind, subject.id.as_bytes(), &subject.conversation])?;
            tx.last_rowid()
        }
    };
    let mut all = String::new();
    let (in_title, in_text) = (terms::in_title(terms::era_of(id)), terms::in_text(terms::era_of(id)));
    for (mark, text) in [(&in_title, &title)].into_iter().chain(texts.iter().map(|text| (&in_text, text))) {
        words::split(text).iter().for_each(|word| all.extend([mark.as_str(), &word.folded, " "]));
    }
    tx.execute("INSERT INTO search_words (rowid, words) VALUES (?, ?)", &[&id, &all]).map(drop)
}

/// The newest documents from before `before` that have this rank for the query, and pass the filter.
pub fn find(
    db: &Db,
    mut filter: Filter,
    query: &Query,
    rank: Rank,
    before: i64,
    count: usize,
) -> Result<Vec<Document>> {
    let newest = db.value::<i64>("SELECT coalesce(max(id), 0) FROM search_documents", &[])?.min(before);
    let before = filter.bind(before);
    let (mut found, matching) = (Vec::new(), filter.params().len() + 1);
    let sql = format!(
        "SELECT {} FROM search_words CROSS JOIN search_documents ON id = search_words.rowid {}
         AND search_words MATCH ?{matching} AND search_words.rowid < {before} ORDER BY search_words.rowid DESC LIMIT ?",
        Document::COLUMNS,
        filter.clause()
    );
    for era in (0..=terms::era_of(newest)).rev() {
        let any = "SELECT EXISTS (SELECT 1 FROM search_words WHERE search_words MATCH ?)";
        if let Some(needed) = query.whole_part(rank, era)
            && !db.value::<bool>(any, &[&needed])?
        {
            continue;
        }
        let (expression, left) = (query.expression(rank, era), (count - found.len()) as u32);
        found.extend(db.rows(&sql, &[filter.params(), vec![&expression, &left]].concat(), Document::from_row)?);
        if found.len() == count {
            break;
        }
    }
    Ok(found)
}
