//! Invitations, each of which lets one person join. [`end`] is the only writer of their state.

use belay_protocol::api::{InvitationState, Role};
use belay_protocol::errors::Code;
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, InvitationId, OrgId};
use belay_protocol::time::Time;
use belay_protocol::tokens::INVITATION_PREFIX;

use super::actors::Actor;
use crate::domain_events::Initiator;
use crate::store::{Db, Scope, Tx, record};
use crate::{Error, Result, keys};

const REMEDY: &str = "Ask for a new one.";

record! {
    Invitation in "invitations" {
        id: InvitationId,
        org: OrgId,
        hash: Vec<u8>,
        inviter: ActorId,
        role: Role,
        note: String,
        /// Never `Expired`, which [`Invitation::state_at`] derives.
        state: InvitationState,
        member: Option<ActorId>,
        created_at: Time,
        expires_at: Time,
    }
}

pub enum End {
    Accepted(ActorId),
    Revoked,
}

impl Invitation {
    pub fn state_at(&self, now: Time) -> InvitationState {
        match self.state {
            InvitationState::Pending if self.expires_at <= now => InvitationState::Expired,
            state => state,
        }
    }

    pub fn must_be_pending(&self, now: Time) -> Result<()> {
        let why = match self.state_at(now) {
            InvitationState::Pending => return Ok(()),
            InvitationState::Accepted => "was already accepted".to_owned(),
            InvitationState::Revoked => "was revoked".to_owned(),
            InvitationState::Expired => format!("expired at {}", self.expires_at),
        };
        Err(Error::new(Code::TokenSpent, format!("That invitation {why}. {REMEDY}")))
    }
}

/// Returns the row, and the code that is stored nowhere.
pub fn create(
    tx: &Tx,
    initiator: Initiator,
    inviter: &Actor,
    role: Role,
    note: String,
    expires_at: Time,
) -> Result<(Invitation, String)> {
    let code = keys::random_token(INVITATION_PREFIX);
    let invitation = Invitation {
        id: InvitationId::random(),
        org: inviter.org,
        hash: keys::token_hash(&code),
        inviter: inviter.id,
        role,
        note,
        state: InvitationState::Pending,
        member: None,
        created_at: tx.now,
        expires_at,
    };
    tx.insert(&invitation)?;
    tx.publish(initiator, inviter.org, Scope::Org, Event::InvitationCreated { invitation: invitation.id, role });
    Ok((invitation, code))
}

pub fn by_code(db: &Db, code: &str) -> Result<Invitation> {
    db.find("WHERE hash = ?", &[&keys::token_hash(code.trim())])?
        .ok_or_else(|| Error::not_found(format!("This server does not know that invitation. {REMEDY}")))
}

pub fn end(tx: &Tx, initiator: Initiator, invitation: &Invitation, end: End) -> Result<()> {
    let (state, member) = match (invitation.state, end) {
        (_, End::Accepted(member)) => {
            invitation.must_be_pending(tx.now)?;
            (InvitationState::Accepted, Some(member))
        }
        (InvitationState::Revoked, End::Revoked) => return Ok(()),
        (InvitationState::Accepted, End::Revoked) => {
            return Err(Error::new(
                Code::IllegalTransition,
                "That invitation was accepted. Remove the member instead.",
            ));
        }
        (_, End::Revoked) => (InvitationState::Revoked, None),
    };
    tx.execute("UPDATE invitations SET state = ?, member = ? WHERE id = ?", &[&state, &member, &invitation.id])?;
    tx.publish(initiator, invitation.org, Scope::Org, Event::InvitationEnded { invitation: invitation.id, state });
    Ok(())
}

/// Revokes the invitations that a person could no longer make, with this role or with none.
pub fn revoke_beyond(tx: &Tx, initiator: Initiator, inviter: ActorId, role: Option<Role>) -> Result<()> {
    let pending: Vec<Invitation> = tx.all("WHERE inviter = ? AND state = 'pending'", &[&inviter])?;
    let mut beyond = pending.iter().filter(|invitation| role < Some(invitation.role.max(Role::Admin)));
    beyond.try_for_each(|invitation| end(tx, initiator, invitation, End::Revoked))
}
