//! The people of an organization, and the invitations that bring them in.

use super::accounts::{LinkCode, SignedIn};
use super::actors::Role;
use super::common::{Done, Page, Paging};
use crate::ids::InvitationId;
use crate::time::Time;

operations! {
    /// Lists the organization's people.
    ListMembers "list_members": Get "/members" (Paging) -> Page<Member>, for People;

    /// Changes a person's role. Nobody can give a role above their own, or change that of someone above them.
    SetRole "set_role": Patch "/members/{member}" (RoleChange) -> Member, for Admins;

    /// Removes a person, or lets the caller leave. Their tokens, sessions, secrets and workers are revoked, their
    /// agents stop, and their tasks lose their assignee.
    RemoveMember "remove_member": Delete "/members/{member}" (MemberName) -> Done, for People;

    /// Makes a link that lets one person join. It is shown only this once.
    CreateInvitation "create_invitation": Post "/invitations" (NewInvitation) -> IssuedInvitation, for Admins;

    /// Lists invitations, newest first.
    ListInvitations "list_invitations": Get "/invitations" (Paging) -> Page<Invitation>, for Admins;

    /// Revokes an invitation that has not been accepted.
    RevokeInvitation "revoke_invitation": Delete "/invitations/{invitation}" (InvitationRef) -> Invitation, for Admins;

    /// Says what an invitation's code would join.
    PreviewInvitation "preview_invitation": Post "/invitations/preview" (LinkCode) -> InvitationPreview, for Anyone;

    /// Joins an organization, and signs in. A new name makes an account; a known one needs its password.
    AcceptInvitation "accept_invitation": Post "/invitations/accept" (Acceptance) -> SignedIn, for Anyone;
}

words! {
    InvitationState {
        Pending = "pending",
        Accepted = "accepted",
        Expired = "expired",
        Revoked = "revoked",
    }
}

inputs! {
    MemberName {
        member: String,
    }

    RoleChange {
        member: String,
        role: Role,
    }

    NewInvitation {
        /// `member` by default.
        role: Option<Role>,
        /// Whom it is for. Only admins see this.
        note: Option<String>,
        /// How long it lasts: 7 days by default, 30 at most.
        ttl_seconds: Option<u32>,
    }

    InvitationRef {
        invitation: InvitationId,
    }

    Acceptance {
        code: String,
        name: String,
        password: String,
        /// Return a personal token of this name, and set no cookie.
        token_name: Option<String>,
    }
}

outputs! {
    Member {
        name: String,
        role: Role,
        joined_at: Time,
        /// The other roles that the caller may give them.
        roles: Vec<Role>,
        /// Whether the caller may remove them.
        removable: bool,
    }

    Invitation {
        id: InvitationId,
        role: Role,
        note: String,
        state: InvitationState,
        inviter: String,
        accepted_by: Option<String>,
        created_at: Time,
        expires_at: Time,
    }

    IssuedInvitation {
        #[serde(flatten)]
        about: Invitation,
        code: String,
        /// The path of its page, to put after the server's address.
        link: String,
    }

    InvitationPreview {
        organization: String,
        role: Role,
        inviter: String,
        expires_at: Time,
    }
}
