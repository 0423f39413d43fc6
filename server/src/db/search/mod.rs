//! The full-text index. It stores only words and ids: not the original text, nor who may see it.

mod query;
mod terms;
mod tokenizer;

use belay_protocol::api::SearchHitKind;
use belay_protocol::ids::{ConversationId, OrgId, ProjectId};
use uuid::Uuid;

pub use self::query::{Query, Rank, Snippet};
use crate::Result;
use crate::store::{Db, Filter, Record, Tx, record};

record! {
    Document in "search_documents" {
        id: i64,
        kind: SearchHitKind,
        subject: [u8; 16],
        conversation: ConversationId,
    }
}

/// The task, issue or message that a document indexes.
pub struct DocumentSubject {
    pub org: OrgId,
    pub kind: SearchHitKind,
    pub id: Uuid,
    pub conversation: ConversationId,
    pub project: Option<ProjectId>,
}

/// Which documents to search. An empty list matches everything.
pub struct SearchScope {
    pub kinds: Vec<SearchHitKind>,
    pub conversation: Option<ConversationId>,
    /// `None` stands for the conversations that have no project.
    pub projects: Vec<Option<ProjectId>>,
}

impl SearchScope {
    /// A document is in scope if it has one tag from each group.
    fn tag_groups(&self, partition: i64) -> Vec<Vec<String>> {
        let id_tag = |id: Uuid| terms::tag(partition, &id.simple().to_string());
        let project_tag =
            |project: &Option<ProjectId>| id_tag(project.map_or(Uuid::nil(), |id| id.0));
        let mut groups: Vec<Vec<String>> = vec![
            self.kinds
                .iter()
                .map(|kind| terms::tag(partition, kind.as_str()))
                .collect(),
            self.conversation
                .iter()
                .map(|conversation| id_tag(conversation.0))
                .collect(),
            self.projects.iter().map(project_tag).collect(),
        ];
        groups.retain(|group| !group.is_empty());
        groups
    }
}

/// Splits a text into normalized words, as every index stores them.
pub fn split_words(text: &str) -> Vec<String> {
    tokenizer::split(text)
        .into_iter()
        .map(|word| word.normalized)
        .collect()
}

/// Adds a document, or replaces its words.
pub fn upsert(tx: &Tx, subject: &DocumentSubject, title: &str, bodies: &[&str]) -> Result<()> {
    let existing = tx.maybe_value(
        "SELECT id FROM search_documents WHERE subject = ?",
        &[subject.id.as_bytes()],
    )?;
    let id = match existing {
        Some(id) => {
            tx.execute("DELETE FROM search_words WHERE rowid = ?", &[&id])?;
            id
        }
        None => {
            let sql = "INSERT INTO search_documents (org, kind, subject, conversation)
                 VALUES (?, ?, ?, ?)";
            tx.execute(
                sql,
                &[
                    &subject.org,
                    &subject.kind,
                    subject.id.as_bytes(),
                    &subject.conversation,
                ],
            )?;
            tx.last_rowid()
        }
    };
    let partition = terms::partition_for(id);
    let mut content = String::new();
    append_terms(&mut content, &terms::title_prefix(partition), title);
    for body in bodies {
        append_terms(&mut content, &terms::body_prefix(partition), body);
    }
    let scope = SearchScope {
        kinds: vec![subject.kind],
        conversation: Some(subject.conversation),
        projects: vec![subject.project],
    };
    content += &scope.tag_groups(partition).concat().join(" ");
    tx.execute(
        "INSERT INTO search_words (rowid, words) VALUES (?, ?)",
        &[&id, &content],
    )?;
    Ok(())
}

fn append_terms(content: &mut String, prefix: &str, text: &str) {
    for word in tokenizer::split(text) {
        content.extend([prefix, &word.normalized, " "]);
    }
}

/// A search for the documents that have one rank for a query.
pub struct RankSearch<'a> {
    pub query: &'a Query,
    pub rank: Rank,
    pub scope: &'a SearchScope,
    /// Only documents with a smaller id.
    pub before_id: i64,
    pub limit: usize,
}

/// Returns the matching documents that pass `filter`, newest first.
pub(super) fn find_documents(
    db: &Db,
    mut filter: Filter,
    search: RankSearch,
) -> Result<Vec<Document>> {
    let RankSearch {
        query,
        rank,
        scope,
        before_id,
        limit,
    } = search;
    let newest_id: i64 = db.value("SELECT coalesce(max(id), 0) FROM search_documents", &[])?;
    let before_param = filter.bind(before_id);
    let match_param = filter.params().len() + 1;
    let sql = format!(
        "SELECT {} FROM search_words CROSS JOIN search_documents ON id = search_words.rowid {}
         AND search_words MATCH ?{match_param} AND search_words.rowid < {before_param}
         ORDER BY search_words.rowid DESC LIMIT ?",
        Document::COLUMNS,
        filter.clause()
    );

    let mut documents = Vec::new();
    for partition in (0..=terms::partition_for(newest_id.min(before_id))).rev() {
        let mut conditions: Vec<String> = scope
            .tag_groups(partition)
            .iter()
            .map(|group| format!("({})", group.join(" OR ")))
            .collect();

        // Skip the partition if the cheap conditions already match nothing.
        let mut precheck = conditions.clone();
        precheck.extend(query.precheck_expression(rank, partition));
        if !precheck.is_empty() && !has_match(db, &precheck.join(" AND "))? {
            continue;
        }

        conditions.push(format!("({})", query.expression(rank, partition)));
        let expression = conditions.join(" AND ");
        let remaining = (limit - documents.len()) as u32;
        let params = [filter.params(), vec![&expression, &remaining]].concat();
        documents.extend(db.rows(&sql, &params, Document::from_row)?);
        if documents.len() == limit {
            break;
        }
    }
    Ok(documents)
}

fn has_match(db: &Db, expression: &str) -> Result<bool> {
    db.value(
        "SELECT EXISTS (SELECT 1 FROM search_words(?))",
        &[&expression],
    )
}
