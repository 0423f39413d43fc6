//! `belay message`

use std::time::Duration;

use anyhow::Result;
use belay_protocol::api::*;
use belay_protocol::ids::MessageId;

use super::file::{self, Attach};
use super::phrases::{self, WHERE, address, deliveries, receipt};
use super::session::{Amount, Session, text_or_stdin};
use crate::client::events::changed;
use crate::output::{Row, ago, clock, indented, or_blank, to_json};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Post a message; @name in it wakes that agent
    #[command(visible_alias = "post")]
    Send {
        #[arg(help = WHERE)]
        conversation: String,
        /// Markdown; `-` reads standard input
        #[arg(value_parser = text_or_stdin)]
        body: String,
        #[command(flatten)]
        attach: Attach,
        /// Say whom it would wake, and post nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Print a conversation's latest messages
    #[command(visible_alias = "ls")]
    List {
        #[arg(help = WHERE)]
        conversation: String,
        /// Keep printing new ones
        #[arg(long, short)]
        follow: bool,
        #[command(flatten)]
        amount: Amount,
    },
    /// Show a message, and how far it has got with each agent
    Show { message: MessageId },
    /// Give a queued message to the turn that its agent is running now
    Deliver {
        message: MessageId,
        /// By default, every agent that it is queued for
        #[arg(long, short)]
        agent: Option<String>,
    },
    /// List your conversations, with what is unread
    Conversations(Amount),
    /// Mark a conversation as read
    MarkRead {
        #[arg(help = WHERE)]
        conversation: String,
    },
    /// Subscribe to a conversation, a task or an issue
    Follow {
        #[arg(help = WHERE)]
        conversation: String,
    },
    /// Stop following one
    Unfollow {
        #[arg(help = WHERE)]
        conversation: String,
    },
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<()> {
        let following = |it: &Conversation| {
            format!("You {} {}.", if it.following { "follow" } else { "no longer follow" }, address(it))
        };
        match self {
            Self::Send { conversation, body, attach, dry_run: false } => {
                let message = NewMessage { conversation, body, attachments: attach.upload(session).await? };
                session.show::<PostMessage>(message, receipt).await
            }
            Self::Send { conversation, body, dry_run: true, .. } => {
                session.show::<PreviewMessage>(Draft { conversation, body }, preview).await
            }
            Self::List { conversation, follow, amount } => list(session, conversation, follow, amount).await,
            Self::Show { message } => {
                let show = |message: &Message| [vec![render(message)], deliveries(message)].concat().join("\n");
                session.show::<GetMessage>(MessageName { message }, show).await
            }
            Self::Deliver { message, agent } => {
                session.show::<DeliverNow>(EarlyDelivery { message, agent }, |it| deliveries(it).join("\n")).await
            }
            Self::Conversations(amount) => session.list::<ListConversations, _>(Paging::default(), amount).await,
            Self::MarkRead { conversation } => {
                let cursor = ReadCursor { conversation, through: None };
                session.show::<MarkRead>(cursor, |it| format!("{} is read.", address(it))).await
            }
            Self::Follow { conversation } => {
                session.show::<Follow>(Following { conversation, following: true }, following).await
            }
            Self::Unfollow { conversation } => {
                session.show::<Follow>(Following { conversation, following: false }, following).await
            }
        }
    }
}

pub async fn post(session: &Session, conversation: String, body: String) -> Result<()> {
    session.show::<PostMessage>(NewMessage { conversation, body, attachments: Vec::new() }, receipt).await
}

async fn list(session: &Session, conversation: String, follow: bool, amount: Amount) -> Result<()> {
    let filter = MessageFilter { conversation, ..Default::default() };
    let newest = MessageFilter { order: Some(Order::Desc), ..filter.clone() };
    let mut page = session.fetch::<ListMessages, _>(newest, amount).await?;
    page.items.reverse();
    if !follow {
        session.print_page(&page, "No messages yet.", |all| all.iter().map(render).collect::<Vec<_>>().join("\n"));
        return Ok(());
    }
    let client = session.client()?.with_patience(Duration::MAX);
    let (mut events, mut after) = (client.events(None), None);
    page.next_cursor = None;
    loop {
        for message in &page.items {
            say!("{}", if session.json { to_json(message, false) } else { render(message) });
            after = Some(message.seq);
        }
        if page.next_cursor.is_none() {
            changed(&mut events, |event| event["type"] == "conversation.message_added").await?;
        }
        page = client.call::<ListMessages>(MessageFilter { after, ..filter.clone() }).await?;
    }
}

/// The body is indented, so that no text in it can pass for another's message.
pub fn render(message: &Message) -> String {
    let mut shown = format!("{}  {}\n{}", message.author, clock(message.at), indented(&message.body));
    if let Some(approval) = message.approval.as_ref().filter(|approval| approval.state == ApprovalState::Pending) {
        shown = format!("{shown}\n{}", indented(&super::approval::how_to_decide(approval)));
    }
    for attached in &message.attachments {
        shown = format!("{shown}\nAttached: {}", file::describe(attached));
    }
    if let Some(question) = message.question.as_ref().filter(|question| question.state == QuestionState::Open) {
        shown = format!("{shown}\n{}", indented(&super::inbox::how_to_answer(question)));
    }
    shown
}

fn preview(preview: &WakePreview) -> String {
    let line = |wake: &Wake| {
        let effect = match wake.effect {
            WakeEffect::JoinsTurn => "join the running turn of",
            WakeEffect::Resumes => "resume the work of",
            WakeEffect::Queues => "wake",
        };
        format!("It would {effect} {}. {}", wake.agent, phrases::waiting(&wake.waiting)).trim_end().to_owned()
    };
    let mut lines: Vec<_> = preview.wakes.iter().map(line).collect();
    if lines.is_empty() {
        lines.push("It would wake nobody.".to_owned());
    }
    [lines, preview.warnings.clone()].concat().join("\n")
}

impl Row for Conversation {
    const HEADER: &[&str] = &["NAME", "UNREAD", "MENTIONS", "LAST MESSAGE", "TOPIC"];
    const NONE: &str = "None yet.";

    fn cells(&self) -> Vec<String> {
        let last = or_blank(&self.last_message_at.map(ago));
        vec![address(self), self.unread.to_string(), self.mentions.to_string(), last, self.topic.clone()]
    }
}
