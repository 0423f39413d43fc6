//! What a notification says, in no vendor's format.

use belay_protocol::api::{AttentionKind, AttentionStage};
use belay_protocol::ids::{AttentionId, NotificationId};
use belay_protocol::limits::clip;
use belay_protocol::time::Time;
use serde::Serialize;

/// A message for people lists so many items, each this long at most, which keeps it under ntfy's 4,096 bytes.
const LISTED: usize = 8;

const LINE_BYTES: usize = 300;

pub struct Message {
    pub id: NotificationId,
    pub at: Time,
    /// A test has none.
    pub lines: Vec<Line>,
    pub inbox: String,
}

#[derive(Serialize)]
pub struct Line {
    pub id: AttentionId,
    pub stage: AttentionStage,
    /// None, like `task`, for an item that is withheld.
    pub kind: Option<AttentionKind>,
    pub summary: String,
    pub task: Option<String>,
    pub url: String,
}

impl Message {
    /// It holds nobody's words, so it is safe in any header.
    pub(super) fn title(&self) -> String {
        match self.lines.len() {
            0 => "Belay: a test".to_owned(),
            1 => "Belay: 1 thing needs attention".to_owned(),
            count => format!("Belay: {count} things need attention"),
        }
    }

    /// What a person reads: a text and a link for each item.
    pub(super) fn paragraphs(&self) -> Vec<(String, &str)> {
        let paragraph = |line: &Line| {
            let stage = match line.stage {
                AttentionStage::New => "",
                AttentionStage::Reminded => "Still unanswered: ",
                AttentionStage::Escalated => "Unanswered, and now for the admins: ",
            };
            let cut = if line.summary.len() > LINE_BYTES { "…" } else { "" };
            format!("{stage}{}{cut}", clip(&line.summary, LINE_BYTES))
        };
        let mut listed: Vec<_> = self.lines.iter().take(LISTED).map(|line| (paragraph(line), &*line.url)).collect();
        match self.lines.len() {
            0 => listed.push(("Notifications reach this destination.".to_owned(), &self.inbox)),
            count if count > LISTED => listed.push((format!("And {} more.", count - LISTED), &self.inbox)),
            _ => {}
        }
        listed
    }

    pub(super) fn plain_text(&self) -> String {
        self.paragraphs().iter().map(|(text, link)| format!("{text}\n{link}")).collect::<Vec<_>>().join("\n\n")
    }
}
