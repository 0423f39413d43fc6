//! `belay search`: full-text search of tasks, issues and messages.

use anyhow::Result;
use belay_protocol::api::{Search, SearchHit, SearchHitKind, SearchQuery};

use crate::args::{ListLimit, enum_parser};
use crate::context::Context;
use crate::output::{TableRow, time_ago};
use crate::render::conversations::address;

#[derive(clap::Args)]
pub struct SearchArgs {
    /// Words that must all match; use '"quoted words"' for an exact phrase
    #[arg(required = true)]
    words: Vec<String>,
    /// Search only these kinds, separated by commas
    #[arg(long, short, value_delimiter = ',', value_parser = enum_parser!(SearchHitKind))]
    kind: Vec<SearchHitKind>,
    /// Search only this project
    #[arg(long, short)]
    project: Option<String>,
    /// Search only this conversation: '#channel', @name, or a key such as T12
    #[arg(long = "in", value_name = "CONVERSATION")]
    conversation: Option<String>,
    #[command(flatten)]
    limit: ListLimit,
}

impl SearchArgs {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        let query = SearchQuery {
            q: self.words.join(" "),
            kind: self.kind,
            project: self.project,
            conversation: self.conversation,
            ..Default::default()
        };
        ctx.print_list::<Search, _>(query, self.limit).await
    }
}

impl TableRow for SearchHit {
    const HEADER: &[&str] = &["WHERE", "KIND", "BY", "WHEN", "TEXT"];
    const EMPTY_MESSAGE: &str = "Nothing was found.";

    fn cells(&self) -> Vec<String> {
        vec![
            address(self.conversation_kind, &self.name),
            self.kind.to_string(),
            self.author.clone(),
            time_ago(self.at),
            self.snippet.clone(),
        ]
    }
}
