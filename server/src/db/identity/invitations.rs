//! Invitations, each of which lets one person join an organization. Only [`close`] changes their
//! state.

use belay_protocol::api::{InvitationState, Order, Role};
use belay_protocol::errors::Code;
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, InvitationId, OrgId};
use belay_protocol::time::Time;
use belay_protocol::tokens::INVITATION_PREFIX;

use super::actors::Actor;
use crate::db::paging::{PageRequest, RecordPage, Sort};
use crate::domain_events::Initiator;
use crate::store::{Db, Filter, Scope, Tx, record};
use crate::{Error, Result, keys};

const NOT_FOUND_HINT: &str = "Ask for a new one.";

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
        /// The person who accepted the invitation.
        member: Option<ActorId>,
        created_at: Time,
        expires_at: Time,
    }
}

pub enum InvitationOutcome {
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

    pub fn require_pending(&self, now: Time) -> Result<()> {
        let reason = match self.state_at(now) {
            InvitationState::Pending => return Ok(()),
            InvitationState::Accepted => "was already accepted".to_owned(),
            InvitationState::Revoked => "was revoked".to_owned(),
            InvitationState::Expired => format!("expired at {}", self.expires_at),
        };
        Err(Error::new(
            Code::TokenUsed,
            format!("That invitation {reason}. {NOT_FOUND_HINT}"),
        ))
    }
}

/// Returns the invitation and its code. Only a hash of the code is stored.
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
        id: InvitationId::new(),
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
    tx.publish(
        initiator,
        inviter.org,
        Scope::Org,
        Event::InvitationCreated {
            invitation: invitation.id,
            role,
        },
    );
    Ok((invitation, code))
}

pub fn by_code(db: &Db, code: &str) -> Result<Invitation> {
    db.find("WHERE hash = ?", &[&keys::token_hash(code.trim())])?
        .ok_or_else(|| {
            Error::not_found(format!(
                "This server does not know that invitation. {NOT_FOUND_HINT}"
            ))
        })
}

pub fn find_in_org(db: &Db, org: OrgId, id: InvitationId) -> Result<Option<Invitation>> {
    db.find("WHERE id = ? AND org = ?", &[&id, &org])
}

/// Lists an organization's invitations, newest first.
pub fn list(
    db: &Db,
    org: OrgId,
    page: &PageRequest<InvitationId>,
) -> Result<RecordPage<Invitation>> {
    let filter = Filter::with_first(org).and("org = ?1");
    page.list(
        db,
        filter,
        Sort::by("id", Order::Desc, |invitation: &Invitation| invitation.id),
    )
}

/// Marks an invitation as accepted or revoked. Revoking twice changes nothing.
pub fn close(
    tx: &Tx,
    initiator: Initiator,
    invitation: &Invitation,
    outcome: InvitationOutcome,
) -> Result<()> {
    let (state, member) = match (invitation.state, outcome) {
        (_, InvitationOutcome::Accepted(member)) => {
            invitation.require_pending(tx.now)?;
            (InvitationState::Accepted, Some(member))
        }
        (InvitationState::Revoked, InvitationOutcome::Revoked) => return Ok(()),
        (InvitationState::Accepted, InvitationOutcome::Revoked) => {
            return Err(Error::new(
                Code::IllegalTransition,
                "That invitation was accepted. Remove the member instead.",
            ));
        }
        (_, InvitationOutcome::Revoked) => (InvitationState::Revoked, None),
    };
    tx.execute(
        "UPDATE invitations SET state = ?, member = ? WHERE id = ?",
        &[&state, &member, &invitation.id],
    )?;
    tx.publish(
        initiator,
        invitation.org,
        Scope::Org,
        Event::InvitationEnded {
            invitation: invitation.id,
            state,
        },
    );
    Ok(())
}

/// Revokes the pending invitations that the inviter may not create with their new `role`. `None`
/// means that the inviter was removed.
pub fn revoke_unauthorized(
    tx: &Tx,
    initiator: Initiator,
    inviter: ActorId,
    role: Option<Role>,
) -> Result<()> {
    let pending: Vec<Invitation> =
        tx.all("WHERE inviter = ? AND state = 'pending'", &[&inviter])?;
    for invitation in &pending {
        let required_role = invitation.role.max(Role::Admin);
        if role < Some(required_role) {
            close(tx, initiator, invitation, InvitationOutcome::Revoked)?;
        }
    }
    Ok(())
}
