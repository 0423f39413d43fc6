//! The members of an organization, and invitations to join it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{Done, LinkCode, Page, Paging, Role, SignedIn};
use crate::ids::InvitationId;
use crate::time::Time;

operations! {
    /// Lists the organization's people.
    ListMembers "list_members": Get "/members" (Paging) -> Page<Member>, for People;

    /// Changes a person's role. The caller cannot grant a role higher than their own, or change the
    /// role of someone with a higher role.
    SetRole "set_role": Patch "/members/{member}" (RoleChange) -> Member, for Admins;

    /// Removes a person from the organization. Callers may remove themselves. The person's tokens,
    /// sessions, secrets and workers are revoked, their agents stop, and their tasks are
    /// unassigned.
    RemoveMember "remove_member": Delete "/members/{member}" (MemberName) -> Done, for People;

    /// Creates an invitation link for one person. The link is shown only once.
    CreateInvitation "create_invitation": Post "/invitations"
        (NewInvitation) -> IssuedInvitation, for Admins;

    /// Lists invitations, newest first.
    ListInvitations "list_invitations": Get "/invitations" (Paging) -> Page<Invitation>, for Admins;

    /// Revokes an invitation that has not been accepted.
    RevokeInvitation "revoke_invitation": Delete "/invitations/{invitation}"
        (InvitationRef) -> Invitation, for Admins;

    /// Returns the organization and role that an invitation code grants.
    PreviewInvitation "preview_invitation": Post "/invitations/preview"
        (LinkCode) -> InvitationPreview, for Anyone;

    /// Joins an organization and signs in. A new name creates an account. An existing name requires
    /// that account's password.
    AcceptInvitation "accept_invitation": Post "/invitations/accept"
        (Acceptance) -> SignedIn, for Anyone;
}

string_enum! {
    InvitationState {
        Pending = "pending",
        Accepted = "accepted",
        Expired = "expired",
        Revoked = "revoked",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MemberName {
    pub member: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RoleChange {
    pub member: String,
    pub role: Role,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewInvitation {
    /// `member` by default.
    pub role: Option<Role>,
    /// Who the invitation is for. Only admins see this.
    pub note: Option<String>,
    /// The invitation's lifetime: 7 days by default, 30 days at most.
    pub ttl_seconds: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct InvitationRef {
    pub invitation: InvitationId,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Acceptance {
    pub code: String,
    pub name: String,
    pub password: String,
    /// Returns a personal token with this name instead of setting a cookie.
    pub token_name: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Member {
    pub name: String,
    pub role: Role,
    pub joined_at: Time,
    /// The other roles that the caller may give this member.
    pub roles: Vec<Role>,
    /// Whether the caller may remove this member.
    pub removable: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Invitation {
    pub id: InvitationId,
    pub role: Role,
    pub note: String,
    pub state: InvitationState,
    pub inviter: String,
    pub accepted_by: Option<String>,
    pub created_at: Time,
    pub expires_at: Time,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct IssuedInvitation {
    #[serde(flatten)]
    pub about: Invitation,
    pub code: String,
    /// The path of the invitation page. Append it to the server's URL.
    pub link: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct InvitationPreview {
    pub organization: String,
    pub role: Role,
    pub inviter: String,
    pub expires_at: Time,
}
