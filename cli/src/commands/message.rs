//! `belay message`: reads and posts messages.

use anyhow::Result;
use belay_protocol::api::*;
use belay_protocol::ids::MessageId;

use crate::args::attachments::AttachArgs;
use crate::args::parsers::text_or_stdin;
use crate::args::{CONVERSATION_HELP, ListLimit};
use crate::context::Context;
use crate::output::{join, to_json_line};
use crate::render;
use crate::render::conversations::{address, delivery_lines, post_confirmation};

const MESSAGE_HELP: &str = "Message id, from `belay message list --json`";

#[derive(clap::Subcommand)]
pub enum MessageCommand {
    /// Post a message; mention an agent with @name to wake it
    #[command(visible_alias = "post")]
    Send {
        #[arg(help = CONVERSATION_HELP)]
        conversation: String,
        /// The message, in Markdown; `-` reads standard input
        #[arg(value_parser = text_or_stdin)]
        body: String,
        #[command(flatten)]
        attach: AttachArgs,
        /// Show which agents the message would wake, without posting it
        #[arg(long)]
        dry_run: bool,
    },
    /// Print a conversation's latest messages
    #[command(visible_alias = "ls")]
    List {
        #[arg(help = CONVERSATION_HELP)]
        conversation: String,
        /// Keep printing new messages
        #[arg(long, short)]
        follow: bool,
        #[command(flatten)]
        limit: ListLimit,
    },
    /// Show a message and its delivery state for each agent
    Show {
        #[arg(help = MESSAGE_HELP)]
        message: MessageId,
    },
    /// Deliver a queued message now, in the turn that the agent is running
    Deliver {
        #[arg(help = MESSAGE_HELP)]
        message: MessageId,
        /// Agent to deliver to [default: every agent that the message is queued for]
        #[arg(long, short)]
        agent: Option<String>,
    },
    /// List your conversations and their unread messages
    Conversations(ListLimit),
    /// Mark a conversation as read
    MarkRead {
        #[arg(help = CONVERSATION_HELP)]
        conversation: String,
    },
    /// Subscribe to a conversation, a task or an issue
    Follow {
        #[arg(help = CONVERSATION_HELP)]
        conversation: String,
    },
    /// Unsubscribe from a conversation, a task or an issue
    Unfollow {
        #[arg(help = CONVERSATION_HELP)]
        conversation: String,
    },
}

impl MessageCommand {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        match self {
            Self::Send {
                conversation,
                body,
                attach,
                dry_run,
            } => {
                if dry_run {
                    let draft = Draft { conversation, body };
                    return ctx
                        .call_and_print::<PreviewMessage>(draft, render_preview)
                        .await;
                }
                let attachments = attach.upload(ctx).await?;
                let input = NewMessage {
                    conversation,
                    body,
                    attachments,
                };
                ctx.call_and_print::<PostMessage>(input, post_confirmation)
                    .await
            }
            Self::List {
                conversation,
                follow,
                limit,
            } => {
                let filter = MessageFilter {
                    conversation,
                    ..Default::default()
                };
                if follow {
                    follow_messages(ctx, filter, limit).await
                } else {
                    list_messages(ctx, filter, limit).await
                }
            }
            Self::Show { message } => {
                ctx.call_and_print::<GetMessage>(MessageName { message }, render_details)
                    .await
            }
            Self::Deliver { message, agent } => {
                let input = EarlyDelivery { message, agent };
                ctx.call_and_print::<DeliverNow>(input, |message| {
                    delivery_lines(message).join("\n")
                })
                .await
            }
            Self::Conversations(limit) => {
                ctx.print_list::<ListConversations, _>(Paging::default(), limit)
                    .await
            }
            Self::MarkRead { conversation } => {
                let input = ReadCursor {
                    conversation,
                    through: None,
                };
                ctx.call_and_print::<MarkRead>(input, render_marked_read)
                    .await
            }
            Self::Follow { conversation } => {
                let input = Following {
                    conversation,
                    following: true,
                };
                ctx.call_and_print::<Follow>(input, render_subscription)
                    .await
            }
            Self::Unfollow { conversation } => {
                let input = Following {
                    conversation,
                    following: false,
                };
                ctx.call_and_print::<Follow>(input, render_subscription)
                    .await
            }
        }
    }
}

/// Fetches the latest messages, and returns them oldest first.
async fn fetch_latest(
    ctx: &Context,
    filter: MessageFilter,
    limit: ListLimit,
) -> Result<Page<Message>> {
    let newest_first = MessageFilter {
        order: Some(Order::Desc),
        ..filter
    };
    let mut page = ctx
        .fetch_list::<ListMessages, _>(newest_first, limit)
        .await?;
    page.items.reverse();
    Ok(page)
}

async fn list_messages(ctx: &Context, filter: MessageFilter, limit: ListLimit) -> Result<()> {
    let page = fetch_latest(ctx, filter, limit).await?;
    ctx.print_page(&page, "No messages yet.", |messages| {
        join(messages.iter().map(render::conversations::message), "\n")
    });
    Ok(())
}

async fn follow_messages(ctx: &Context, mut filter: MessageFilter, limit: ListLimit) -> Result<()> {
    let mut messages = fetch_latest(ctx, filter.clone(), limit).await?.items;
    let client = ctx.client()?.with_unlimited_retries();
    let mut events = client.events(None);
    let mut caught_up = true;
    loop {
        for message in &messages {
            if ctx.json {
                outln!("{}", to_json_line(message));
            } else {
                outln!("{}", render::conversations::message(message));
            }
            filter.after = Some(message.seq);
        }
        if caught_up {
            events
                .wait_for_change(|event| event["type"] == "conversation.message_added")
                .await?;
        }
        let page = client.call::<ListMessages>(filter.clone()).await?;
        caught_up = page.next_cursor.is_none();
        messages = page.items;
    }
}

fn render_details(message: &Message) -> String {
    let mut lines = vec![render::conversations::message(message)];
    lines.extend(delivery_lines(message));
    lines.join("\n")
}

fn render_marked_read(conversation: &Conversation) -> String {
    format!(
        "Marked {} as read.",
        address(conversation.kind, &conversation.name)
    )
}

fn render_subscription(conversation: &Conversation) -> String {
    let verb = if conversation.following {
        "follow"
    } else {
        "no longer follow"
    };
    format!(
        "You {verb} {}.",
        address(conversation.kind, &conversation.name)
    )
}

fn render_preview(preview: &WakePreview) -> String {
    let mut lines = Vec::new();
    for wake in &preview.wakes {
        let effect = match wake.effect {
            WakeEffect::JoinsTurn => "join the running turn of",
            WakeEffect::Resumes => "resume the work of",
            WakeEffect::Queues => "wake",
        };
        let reason = render::agents::wait_reason(&wake.waiting);
        let line = format!("The message would {effect} {}. {reason}", wake.agent);
        lines.push(line.trim_end().to_owned());
    }
    if lines.is_empty() {
        lines.push("The message would wake nobody.".to_owned());
    }
    lines.extend_from_slice(&preview.warnings);
    lines.join("\n")
}
