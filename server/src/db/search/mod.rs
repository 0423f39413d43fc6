//! The full-text index. It holds words and ids, and knows neither the texts nor who may see them.

pub mod query;
pub mod terms;
pub mod tokenizer;

use belay_protocol::api::HitKind;
use belay_protocol::ids::{ConversationId, OrgId, ProjectId};
use uuid::Uuid;

pub use self::query::{Query, Rank};
use crate::Result;
use crate::store::{Db, Filter, Record, Tx, record};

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
    pub project: Option<ProjectId>,
}

/// Where to look. An empty list narrows nothing.
pub struct Within {
    pub kinds: Vec<HitKind>,
    pub conversation: Option<ConversationId>,
    /// `None` stands for the conversations that have no project.
    pub projects: Vec<Option<ProjectId>>,
}

impl Within {
    /// A document needs one tag of each list.
    fn tags(&self, era: i64) -> Vec<Vec<String>> {
        let project = |it: &Option<ProjectId>| it.map(|project| project.0).unwrap_or_default().simple().to_string();
        let lists = [
            Vec::from_iter(self.kinds.iter().map(HitKind::to_string)),
            Vec::from_iter(self.conversation.map(|conversation| conversation.0.simple().to_string())),
            Vec::from_iter(self.projects.iter().map(project)),
        ];
        let tagged = |names: Vec<String>| names.iter().map(|name| terms::tag(era, name)).collect();
        lists.into_iter().filter(|names| !names.is_empty()).map(tagged).collect()
    }
}

/// The words of a text, as every index holds them.
pub fn words_of(text: &str) -> Vec<String> {
    tokenizer::split(text).into_iter().map(|word| word.folded).collect()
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
        tokenizer::split(text).iter().for_each(|word| all.extend([mark.as_str(), &word.folded, " "]));
    }
    let Subject { kind, conversation, project, .. } = *subject;
    let own = Within { kinds: vec![kind], conversation: Some(conversation), projects: vec![project] };
    all += &own.tags(terms::era_of(id)).concat().join(" ");
    tx.execute("INSERT INTO search_words (rowid, words) VALUES (?, ?)", &[&id, &all]).map(drop)
}

/// The newest documents from before `before` that have this rank for the query, and pass the filter.
pub fn find(
    db: &Db,
    mut filter: Filter,
    (query, rank): (&Query, Rank),
    within: &Within,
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
        let tags = Vec::from_iter(within.tags(era).iter().map(|any| format!("({})", any.join(" OR "))));
        let all_of = |more: Option<String>| Vec::from_iter(tags.iter().cloned().chain(more)).join(" AND ");
        let (needed, any) = (all_of(query.whole_part(rank, era)), "SELECT EXISTS (SELECT 1 FROM search_words(?))");
        if !needed.is_empty() && !db.value::<bool>(any, &[&needed])? {
            continue;
        }
        let (expression, left) =
            (all_of(Some(format!("({})", query.expression(rank, era)))), (count - found.len()) as u32);
        found.extend(db.rows(&sql, &[filter.params(), vec![&expression, &left]].concat(), Document::from_row)?);
        if found.len() == count {
            break;
        }
    }
    Ok(found)
}
