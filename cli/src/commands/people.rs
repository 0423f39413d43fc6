//! `belay people`: finds people and agents by name.

use anyhow::Result;
use belay_protocol::api::*;

use crate::args::{ListLimit, enum_parser};
use crate::context::Context;
use crate::output::{TableRow, or_empty};

#[derive(clap::Args)]
pub struct PeopleArgs {
    /// Show only names that contain this text
    query: Option<String>,
    /// Filter by kind
    #[arg(long, short, value_parser = enum_parser!(ActorKind))]
    kind: Option<ActorKind>,
    #[command(flatten)]
    limit: ListLimit,
}

impl PeopleArgs {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        let filter = ActorFilter {
            q: self.query,
            kind: self.kind,
            ..Default::default()
        };
        ctx.print_list::<FindPeople, _>(filter, self.limit).await
    }
}

impl TableRow for Actor {
    const HEADER: &[&str] = &["NAME", "KIND", "ROLE", "STATUS"];
    const EMPTY_MESSAGE: &str = "No matching people or agents.";

    fn cells(&self) -> Vec<String> {
        vec![
            self.name.clone(),
            self.kind.to_string(),
            or_empty(&self.role),
            self.status.to_string(),
        ]
    }
}
