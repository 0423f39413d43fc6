//! Inputs: the messages and server notes that must reach an agent. An input stays pending until the
//! CLI has saved it in its session.

use belay_protocol::api::DeliveryState;
use belay_protocol::events::Event;
use belay_protocol::ids::{
    ActorId, ConversationId, InputId, MessageId, OrgId, RunId, WakeBudgetId,
};
use belay_protocol::string_enum;

use crate::Result;
use crate::domain_events::Initiator;
use crate::store::{Db, Scope, Tx, record};

string_enum! {
    InputState {
        /// Its wake budget is exhausted.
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
        matches!(
            (self, to),
            (Held, Queued | Dropped) | (Queued, Delivered | Saved | Dropped) | (Delivered, Saved)
        )
    }

    /// The state that the API shows.
    pub fn to_delivery_state(self) -> DeliveryState {
        match self {
            Self::Held => DeliveryState::Held,
            Self::Queued => DeliveryState::Queued,
            Self::Delivered | Self::Saved => DeliveryState::Delivered,
            Self::Dropped => DeliveryState::Dropped,
        }
    }
}

record! {
    PendingInput in "inputs" {
        id: InputId,
        org: OrgId,
        agent: ActorId,
        conversation: ConversationId,
        /// `None` for a note from the server.
        message: Option<MessageId>,
        /// The wake budget that pays for the input.
        wake_budget as "chain": WakeBudgetId,
        state: InputState,
        run: Option<RunId>,
        /// The batch id: the id of the CLI input that contains this input, alone or with others.
        batch_id as "carrier": Option<InputId>,
        /// The text that the model gets. For a message it may be stored empty, and is then made from
        /// the message when the input is sent.
        text: String,
    }
}

pub fn insert(tx: &Tx, input: &PendingInput) -> Result<()> {
    tx.insert(input)
}

/// The only writer of an input's state. An outdated transition is ignored.
pub fn advance(tx: &Tx, initiator: Initiator, input: &PendingInput, to: InputState) -> Result<()> {
    if !input.state.can_become(to) {
        return Ok(());
    }
    // An input that is no longer pending needs no text, because its message has it.
    let is_final = matches!(to, InputState::Saved | InputState::Dropped);
    tx.execute(
        "UPDATE inputs SET state = ?1, text = iif(?2, '', text), run = iif(?2, NULL, run)
         WHERE id = ?3",
        &[&to, &is_final, &input.id],
    )?;
    if let Some(message) = input.message
        && to.to_delivery_state() != input.state.to_delivery_state()
    {
        let conversation = input.conversation;
        tx.publish(
            initiator,
            input.org,
            Scope::Conversation(conversation),
            Event::DeliveryChanged {
                conversation,
                message,
            },
        );
    }
    Ok(())
}

/// Records that an input was sent to a run, as all or part of the CLI input `batch`.
pub fn assign_to_run(tx: &Tx, input: InputId, run: RunId, batch: InputId) -> Result<()> {
    tx.execute(
        "UPDATE inputs SET run = ?, carrier = ? WHERE id = ?",
        &[&run, &batch, &input],
    )?;
    Ok(())
}

/// Makes the inputs that a run did not save available to a later run.
pub fn unassign_from_run(tx: &Tx, run: RunId) -> Result<()> {
    tx.execute(
        "UPDATE inputs SET run = NULL, carrier = NULL WHERE run = ?",
        &[&run],
    )?;
    Ok(())
}

/// The oldest of an agent's pending inputs in a conversation that is neither held nor with a run,
/// and comes after `after`.
pub fn find_next_unsent(
    db: &Db,
    agent: ActorId,
    conversation: ConversationId,
    after: Option<InputId>,
) -> Result<Option<PendingInput>> {
    db.find(
        "INDEXED BY inputs_unsent WHERE agent = ? AND conversation = ?
         AND state IN ('queued', 'delivered') AND run IS NULL AND id > coalesce(?, x'') ORDER BY id",
        &[&agent, &conversation, &after],
    )
}

/// The wake budget of the newest unsent input that no model has seen.
pub fn find_latest_wake_budget(
    db: &Db,
    agent: ActorId,
    conversation: ConversationId,
) -> Result<Option<WakeBudgetId>> {
    db.maybe_value(
        "SELECT chain FROM inputs INDEXED BY inputs_unsent WHERE agent = ? AND conversation = ?
         AND state IN ('queued', 'delivered') AND run IS NULL AND state != 'delivered' ORDER BY id DESC",
        &[&agent, &conversation],
    )
}

/// What a run has been sent, and has not saved.
pub struct InFlight {
    pub inputs: u32,
    /// The batches that the model has not seen yet.
    pub unseen_batches: u32,
}

pub fn count_in_flight(db: &Db, run: RunId) -> Result<InFlight> {
    let counts = db.row(
        "SELECT count(*), count(DISTINCT iif(state = 'queued', carrier, NULL)) FROM inputs WHERE run = ?",
        &[&run],
        |row| row.try_into(),
    )?;
    let (inputs, unseen_batches) = counts.unwrap_or((0, 0));
    Ok(InFlight {
        inputs,
        unseen_batches,
    })
}

/// The unsaved inputs of one batch.
pub fn list_batch(db: &Db, run: RunId, batch: Option<InputId>) -> Result<Vec<PendingInput>> {
    db.all("WHERE run = ? AND carrier = ? ORDER BY id", &[&run, &batch])
}

/// The inputs that were sent to a run, and that it has not saved.
pub fn list_sent_to_run(db: &Db, run: RunId) -> Result<Vec<PendingInput>> {
    db.all("WHERE run = ? ORDER BY id", &[&run])
}

pub fn list_for_message(db: &Db, message: MessageId) -> Result<Vec<PendingInput>> {
    db.all("WHERE message = ? ORDER BY id", &[&message])
}
