//! What an agent is owed: messages, and notes of the server's. One stays owed until the CLI has saved it.

use belay_protocol::api::DeliveryState;
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, ChainId, ConversationId, InputId, MessageId, OrgId, RunId};
use belay_protocol::string_enum;

use crate::Result;
use crate::domain_events::Initiator;
use crate::store::{Db, Scope, Tx, record};

string_enum! {
    InputState {
        /// Its chain is spent.
        Held = "held",
        Queued = "queued",
        /// The model has seen it, but a crash of the CLI could still lose it.
        Delivered = "delivered",
        Saved = "saved",
        Dropped = "dropped",
    }
}

impl InputState {
    fn can_become(self, to: Self) -> bool {
        use InputState::*;
        matches!((self, to), (Held, Queued | Dropped) | (Queued, Delivered | Saved | Dropped) | (Delivered, Saved))
    }

    pub fn shown(self) -> DeliveryState {
        match self {
            Self::Held => DeliveryState::Held,
            Self::Queued => DeliveryState::Queued,
            Self::Delivered | Self::Saved => DeliveryState::Delivered,
            Self::Dropped => DeliveryState::Dropped,
        }
    }
}

record! {
    Input in "inputs" {
        id: InputId,
        org: OrgId,
        agent: ActorId,
        conversation: ConversationId,
        message: Option<MessageId>,
        chain: ChainId,
        state: InputState,
        run: Option<RunId>,
        carrier: Option<InputId>,
        /// As the model reads it.
        text: String,
    }
}

pub fn owe(tx: &Tx, input: &Input) -> Result<()> {
    tx.insert(input)
}

/// The only writer of an input's state. A move that is behind the times changes nothing.
pub fn advance(tx: &Tx, initiator: Initiator, input: &Input, to: InputState) -> Result<()> {
    if !input.state.can_become(to) {
        return Ok(());
    }
    // Once it is no longer owed, the message itself is the record.
    let settled = matches!(to, InputState::Saved | InputState::Dropped);
    tx.execute(
        "UPDATE inputs SET state = ?1, text = iif(?2, '', text), run = iif(?2, NULL, run) WHERE id = ?3",
        &[&to, &settled, &input.id],
    )?;
    if let Some(message) = input.message
        && to.shown() != input.state.shown()
    {
        let conversation = input.conversation;
        tx.publish(
            initiator,
            input.org,
            Scope::Conversation(conversation),
            Event::DeliveryChanged { conversation, message },
        );
    }
    Ok(())
}

/// Records that a run is given this input, as all or part of the CLI input `carrier`.
pub fn hand_to(tx: &Tx, input: InputId, run: RunId, carrier: InputId) -> Result<()> {
    tx.execute("UPDATE inputs SET run = ?, carrier = ? WHERE id = ?", &[&run, &carrier, &input]).map(drop)
}

/// Takes back what a run did not save.
pub fn take_back(tx: &Tx, run: RunId) -> Result<()> {
    tx.execute("UPDATE inputs SET run = NULL, carrier = NULL WHERE run = ?", &[&run]).map(drop)
}

/// What an agent is owed in a conversation and no run has, oldest first.
pub fn unsent(db: &Db, agent: ActorId, conversation: ConversationId) -> Result<Vec<Input>> {
    db.all(
        "WHERE agent = ? AND conversation = ? AND state IN ('held', 'queued', 'delivered')
         AND state != 'held' AND run IS NULL ORDER BY id",
        &[&agent, &conversation],
    )
}

pub fn owed_to(db: &Db, agent: ActorId) -> Result<Vec<Input>> {
    db.all("WHERE agent = ? AND state IN ('held', 'queued', 'delivered') ORDER BY id", &[&agent])
}

/// What a run has been given and has not saved.
pub fn with_run(db: &Db, run: RunId) -> Result<Vec<Input>> {
    db.all("WHERE run = ? ORDER BY id", &[&run])
}

pub fn of_message(db: &Db, message: MessageId) -> Result<Vec<Input>> {
    db.all("WHERE message = ? ORDER BY id", &[&message])
}

pub fn held_by(db: &Db, chain: ChainId) -> Result<Vec<Input>> {
    db.all("WHERE chain = ? AND state = 'held' ORDER BY id", &[&chain])
}
