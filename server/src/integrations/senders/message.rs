//! The content of a notification, independent of any vendor's format.

use belay_protocol::api::{InboxItemKind, InboxItemStage};
use belay_protocol::ids::{InboxItemId, NotificationId};
use belay_protocol::limits::truncate;
use belay_protocol::time::Time;
use serde::Serialize;

/// With [`MAX_SUMMARY_BYTES`], this keeps a message for people under ntfy's limit of 4,096 bytes.
const MAX_LISTED_ITEMS: usize = 8;
const MAX_SUMMARY_BYTES: usize = 300;

pub struct OutgoingMessage {
    pub id: NotificationId,
    pub created_at: Time,
    /// Empty for a test notification.
    pub items: Vec<OutgoingItem>,
    pub inbox_url: String,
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
        match self.items.len() {
            0 => "Belay: a test".to_owned(),
            1 => "Belay: 1 thing needs attention".to_owned(),
            count => format!("Belay: {count} things need attention"),
        }
    }

    /// The body for a person to read: one paragraph for each listed item.
    pub(super) fn paragraphs(&self) -> Vec<Paragraph<'_>> {
        let link = &self.inbox_url;
        if self.items.is_empty() {
            return vec![Paragraph {
                text: "Notifications reach this destination.".to_owned(),
                link,
            }];
        }
        let mut paragraphs: Vec<_> = self
            .items
            .iter()
            .take(MAX_LISTED_ITEMS)
            .map(OutgoingItem::paragraph)
            .collect();
        let unlisted = self.items.len() - paragraphs.len();
        if unlisted > 0 {
            paragraphs.push(Paragraph {
                text: format!("And {unlisted} more."),
                link,
            });
        }
        paragraphs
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
