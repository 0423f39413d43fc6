//! `belay question`: lists and answers agents' questions.

use anyhow::{Result, bail};
use belay_protocol::api::*;
use belay_protocol::ids::QuestionId;

use super::inbox;
use crate::args::ListLimit;
use crate::args::parsers::text_or_stdin;
use crate::context::Context;

#[derive(clap::Subcommand)]
pub enum QuestionCommand {
    /// List open questions
    #[command(visible_alias = "ls")]
    List(ListLimit),
    /// Answer a question; the agent then resumes its work
    Answer {
        /// Question id, or the key of the task that it was asked in
        question: String,
        /// Your answer; `-` reads standard input
        #[arg(value_parser = text_or_stdin)]
        answer: String,
    },
}

impl QuestionCommand {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        match self {
            Self::List(limit) => inbox::list(ctx, Some(InboxItemKind::Question), limit).await,
            Self::Answer { question, answer } => {
                let question = resolve_id(ctx, &question).await?;
                let input = Answer { question, answer };
                ctx.call_and_print::<AnswerQuestion>(input, |_| "Answered.".into())
                    .await
            }
        }
    }
}

/// Accepts a question id, or the key of a task that has an open question in the caller's inbox.
async fn resolve_id(ctx: &Context, id_or_task: &str) -> Result<QuestionId> {
    if let Ok(id) = id_or_task.parse() {
        return Ok(id);
    }
    let filter = InboxFilter {
        kind: Some(InboxItemKind::Question),
        ..Default::default()
    };
    for item in ctx.fetch_all::<ListInbox, _>(filter).await? {
        if item
            .task
            .is_some_and(|key| key.eq_ignore_ascii_case(id_or_task))
            && let Some(question) = item.question
        {
            return Ok(question.id);
        }
    }
    bail!("`{id_or_task}` has no open question for you. `belay inbox` lists your open questions.")
}
