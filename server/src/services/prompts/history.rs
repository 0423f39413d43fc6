//! What a new session is told of a thread: its latest messages, and the beginnings of what people said before them.
//! Its size does not depend on the thread's.

use belay_protocol::ids::ConversationId;

use crate::Result;
use crate::db::conversations::messages::Message;
use crate::db::runs::inputs::Input;
use crate::services::prompt_format::{self, shortened};
use crate::store::Db;

const LATEST: u32 = 40;
const LATEST_BYTES: usize = 32 * 1024;
const MESSAGE_BYTES: usize = 16 * 1024;
/// Of people's older messages, so many from the thread's start, which say what it is about, and from its end.
const OLDEST: u32 = 5;
const OLDER: u32 = 25;
const OLDER_BYTES: usize = 400;

/// Leaves out what is owed, which the brief holds anyway.
pub fn of(db: &Db, conversation: ConversationId, owed: &[Input]) -> Result<Option<String>> {
    let is_owed = |message: &Message| owed.iter().any(|input| input.message == Some(message.id));
    let shown = |message: Message, bytes| {
        prompt_format::message(db, &Message { body: shortened(&message.body, bytes), ..message })
    };

    let (mut said, mut bytes, mut before) = (Vec::new(), 0, i64::MAX);
    let latest = "WHERE conversation = ? AND kind != 'command' ORDER BY seq DESC LIMIT ?";
    for message in db.all::<Message>(latest, &[&conversation, &LATEST])? {
        let seq = message.seq;
        if !is_owed(&message) {
            let text = shown(message, MESSAGE_BYTES)?;
            bytes += text.len();
            if bytes > LATEST_BYTES {
                break;
            }
            said.push(text);
        }
        before = seq;
    }

    let earlier = "WHERE conversation = ?1 AND seq < ?2 AND kind != 'command'";
    if db.find::<Message>(earlier, &[&conversation, &before])?.is_some() {
        let of_people = |order: &str, count: u32| {
            let by_a_person = "kind = 'text' AND (SELECT kind FROM actors WHERE actors.id = author) = 'person'";
            db.all::<Message>(
                &format!("{earlier} AND {by_a_person} ORDER BY seq {order} LIMIT ?3"),
                &[&conversation, &before, &count],
            )
        };
        let mut older = [of_people("DESC", OLDER)?, of_people("ASC", OLDEST)?].concat();
        older.sort_by_key(|message| -message.seq);
        older.dedup_by_key(|message| message.seq);
        said.push("(From here on, nothing is left out.)".to_owned());
        for message in older.into_iter().filter(|message| !is_owed(message)) {
            said.push(shown(message, OLDER_BYTES)?);
        }
        said.push(
            "(Of the older messages, only some by people follow. Read the rest with `list_messages`.)".to_owned(),
        );
    }
    said.reverse();
    Ok((!said.is_empty()).then(|| said.join("\n\n")))
}
