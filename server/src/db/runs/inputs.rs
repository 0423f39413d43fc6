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
        /// The text that the model gets.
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

/// An agent's pending inputs in a conversation that are neither held nor with a run, oldest first.
pub fn list_unsent(
    db: &Db,
    agent: ActorId,
    conversation: ConversationId,
) -> Result<Vec<PendingInput>> {
    db.all(
        "WHERE agent = ? AND conversation = ? AND state IN ('held', 'queued', 'delivered')
         AND state != 'held' AND run IS NULL ORDER BY id",
        &[&agent, &conversation],
    )
}

pub fn list_pending_for_agent(db: &Db, agent: ActorId) -> Result<Vec<PendingInput>> {
    db.all(
        "WHERE agent = ? AND state IN ('held', 'queued', 'delivered') ORDER BY id",
        &[&agent],
    )
}

/// The inputs that were sent to a run, and that it has not saved.
pub fn list_sent_to_run(db: &Db, run: RunId) -> Result<Vec<PendingInput>> {
    db.all("WHERE run = ? ORDER BY id", &[&run])
}

pub fn list_for_message(db: &Db, message: MessageId) -> Result<Vec<PendingInput>> {
    db.all("WHERE message = ? ORDER BY id", &[&message])
}

pub fn list_held_by_wake_budget(db: &Db, wake_budget: WakeBudgetId) -> Result<Vec<PendingInput>> {
    db.all(
        "WHERE chain = ? AND state = 'held' ORDER BY id",
        &[&wake_budget],
    )
}
