//! `belay task comment`: posts in a task's thread, or on a line of its diff.

use anyhow::Result;
use belay_protocol::api::*;

use crate::args::attachments::AttachArgs;
use crate::args::parsers::text_or_stdin;
use crate::context::Context;
use crate::render;

#[derive(clap::Args)]
pub struct CommentArgs {
    /// Task key, such as T12
    task: String,
    /// The comment, in Markdown; `-` reads standard input
    #[arg(value_parser = text_or_stdin)]
    body: String,
    #[command(flatten)]
    attach: AttachArgs,
    /// Comment on this line of the task's diff, such as src/cart.rs:12
    #[arg(long, value_name = "PATH:LINE", value_parser = parse_diff_line)]
    #[arg(conflicts_with = "AttachArgs")]
    on: Option<DiffLine>,
}

#[derive(Clone)]
struct DiffLine {
    path: String,
    line: u32,
}

fn parse_diff_line(argument: &str) -> Result<DiffLine, &'static str> {
    const EXPECTED: &str = "expected a path and a line, such as src/cart.rs:12";
    let (path, line) = argument.rsplit_once(':').ok_or(EXPECTED)?;
    Ok(DiffLine {
        path: path.to_owned(),
        line: line.parse().map_err(|_| EXPECTED)?,
    })
}

impl CommentArgs {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        let Self {
            task,
            body,
            attach,
            on,
        } = self;
        if let Some(DiffLine { path, line }) = on {
            let comments = vec![NewLineComment {
                path,
                line,
                side: None,
                body,
            }];
            let input = NewLineComments {
                task,
                comments,
                body: None,
            };
            return ctx
                .call_and_print::<CommentOnDiff>(input, render::tasks::status_line)
                .await;
        }
        let attachments = attach.upload(ctx).await?;
        let input = NewTaskMessage {
            task,
            body,
            attachments,
        };
        ctx.call_and_print::<PostTaskMessage>(input, render::conversations::post_confirmation)
            .await
    }
}
