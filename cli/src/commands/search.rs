//! `belay search`

use anyhow::Result;
use belay_protocol::api::{Hit, HitKind, Search, SearchQuery};

use super::phrases::address_of;
use super::session::{Amount, Session};
use crate::output::{Row, ago};

#[derive(clap::Args)]
pub struct Find {
    /// All of them must be found; '"quoted words"' must stand together
    #[arg(required = true)]
    words: Vec<String>,
    /// Only these kinds
    #[arg(long, short, value_delimiter = ',', value_parser = one_of!(HitKind))]
    kind: Vec<HitKind>,
    /// Only in this project
    #[arg(long, short)]
    project: Option<String>,
    /// Only in this conversation: '#channel', @name, or a key such as T12
    #[arg(long = "in", value_name = "CONVERSATION")]
    conversation: Option<String>,
    #[command(flatten)]
    amount: Amount,
}

impl Find {
    pub async fn run(self, session: &Session) -> Result<()> {
        let Self { words, kind, project, conversation, amount } = self;
        let query = SearchQuery { q: words.join(" "), kind, project, conversation, ..Default::default() };
        session.list::<Search, _>(query, amount).await
    }
}

impl Row for Hit {
    const HEADER: &[&str] = &["WHERE", "KIND", "BY", "WHEN", "TEXT"];
    const NONE: &str = "Nothing was found.";

    fn cells(&self) -> Vec<String> {
        let place = address_of(self.conversation_kind, &self.name);
        vec![place, self.kind.to_string(), self.author.clone(), ago(self.at), self.snippet.clone()]
    }
}
