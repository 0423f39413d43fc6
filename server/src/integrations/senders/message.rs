//! The content of a notification, independent of any vendor's format.

use belay_protocol::api::{InboxItemKind, InboxItemStage, Report};
use belay_protocol::ids::{InboxItemId, NotificationId};
use belay_protocol::limits::truncate;
use belay_protocol::time::Time;
use serde::Serialize;

use super::report_text;

/// With [`MAX_SUMMARY_BYTES`], this keeps a message for people under ntfy's limit of 4,096 bytes.
const MAX_LISTED_ITEMS: usize = 8;
const MAX_SUMMARY_BYTES: usize = 300;

pub struct OutgoingMessage {
    pub id: NotificationId,
    pub created_at: Time,
    pub content: Content,
    /// The console's page for the whole message.
    pub url: String,
}

pub enum Content {
    Test,
    Items(Vec<OutgoingItem>),
    Report(Box<Report>),
}

/// One inbox item. Its JSON form is part of the webhook payload.
#[derive(Serialize)]
pub struct OutgoingItem {
    pub id: InboxItemId,
    pub stage: InboxItemStage,
    /// `None`, like `task`, if the item is redacted.
    pub kind: Option<InboxItemKind>,
    pub summary: String,
    pub task: Option<String>,
    pub url: String,
}

pub struct Paragraph<'a> {
    pub text: String,
    pub link: &'a str,
}

impl OutgoingMessage {
    /// The title contains no text from users or agents, so it is safe in any header.
    pub(super) fn title(&self) -> String {
        match &self.content {
            Content::Test => "Belay: a test".to_owned(),
            Content::Items(items) => match items.len() {
                1 => "Belay: 1 thing needs attention".to_owned(),
                count => format!("Belay: {count} things need attention"),
            },
            Content::Report(report) => format!("Belay: {}", report.headline()),
        }
    }

    /// The body for a person to read.
    pub(super) fn paragraphs(&self) -> Vec<Paragraph<'_>> {
        let link = &self.url;
        let only = |text| vec![Paragraph { text, link }];
        let items = match &self.content {
            Content::Test => return only("Notifications reach this destination.".to_owned()),
            Content::Report(report) => return only(report_text::render(report)),
            Content::Items(items) => items,
        };
        let mut paragraphs: Vec<_> = items
            .iter()
            .take(MAX_LISTED_ITEMS)
            .map(OutgoingItem::paragraph)
            .collect();
        let unlisted = items.len() - paragraphs.len();
        if unlisted > 0 {
            paragraphs.push(Paragraph {
                text: format!("And {unlisted} more."),
                link,
            });
        }
        paragraphs
    }

    /// The page that a tap on the whole message opens.
    pub(super) fn click_url(&self) -> &str {
        match &self.content {
            Content::Items(items) if items.len() == 1 => &items[0].url,
            _ => &self.url,
        }
    }

    pub(super) fn plain_text(&self) -> String {
        let paragraphs = self.paragraphs();
        let texts: Vec<_> = paragraphs
            .iter()
            .map(|Paragraph { text, link }| format!("{text}\n{link}"))
            .collect();
        texts.join("\n\n")
    }
}

impl OutgoingItem {
    fn paragraph(&self) -> Paragraph<'_> {
        let prefix = match self.stage {
            InboxItemStage::New => "",
            InboxItemStage::Reminded => "Still unanswered: ",
            InboxItemStage::Escalated => "Escalated to the admins: ",
        };
        let summary = truncate(&self.summary, MAX_SUMMARY_BYTES);
        let ellipsis = if self.summary.len() > MAX_SUMMARY_BYTES {
            "…"
        } else {
            ""
        };
        Paragraph {
            text: format!("{prefix}{summary}{ellipsis}"),
            link: &self.url,
        }
    }
}
