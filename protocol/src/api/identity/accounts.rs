//! A person's own account: sign-in, password, organizations and personal tokens.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{Done, NoInput, Page, Paging, Role};
use crate::ids::TokenId;
use crate::time::Time;

operations! {
    /// Signs in with a name and a password, and sets the session cookie.
    SignIn "sign_in": Post "/sign-in" (PasswordSignIn) -> SignedIn, for Anyone;

    /// Signs in with the code from a one-time link, and sets the session cookie.
    SignInByLink "sign_in_by_link": Post "/sign-in/link" (LinkCode) -> SignedIn, for Anyone;

    /// Ends the caller's browser session.
    SignOut "sign_out": Post "/sign-out" (NoInput) -> Done, for People;

    /// Returns the caller's account.
    GetAccount "get_account": Get "/account" (NoInput) -> Account, for People;

    /// Sets the caller's password, and ends their other browser sessions.
    SetPassword "set_password": Put "/account/password" (NewPassword) -> Done, for People;

    /// Replaces the caller's browser session with a session in another of their organizations.
    SwitchOrganization "switch_organization": Post "/account/switch"
        (OrganizationName) -> SignedIn, for People;

    /// Creates an organization owned by the caller. Only owners of the server's first organization
    /// may do this.
    CreateOrganization "create_organization": Post "/organizations"
        (NewOrganization) -> CreatedOrganization, for Admins;

    /// Creates a personal token that acts as the caller in this organization. The token is shown
    /// only once.
    CreateToken "create_token": Post "/tokens" (NewToken) -> IssuedToken, for People;

    /// Lists the caller's personal tokens, newest first.
    ListTokens "list_tokens": Get "/tokens" (Paging) -> Page<PersonalToken>, for People;

    /// Revokes one of the caller's tokens and closes the streams that use it.
    RevokeToken "revoke_token": Delete "/tokens/{token}" (TokenRef) -> Done, for People;
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PasswordSignIn {
    pub name: String,
    pub password: String,
    /// Defaults to the first organization that the person joined.
    pub organization: Option<String>,
    /// Returns a personal token with this name instead of setting a cookie.
    pub token_name: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LinkCode {
    /// The text after `#code=` in the link.
    pub code: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewPassword {
    /// From 8 to 1,024 characters.
    pub password: String,
    /// Required if the account already has a password.
    pub current_password: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OrganizationName {
    pub organization: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewOrganization {
    pub name: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    /// What the token is for.
    pub name: String,
    /// The token's lifetime. By default it is valid until revoked. It never outlives the personal
    /// token that created it.
    pub ttl_seconds: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TokenRef {
    /// The token's id.
    pub token: TokenId,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SignedIn {
    pub name: String,
    pub organization: String,
    /// The personal token. Null unless the request set `token_name`.
    pub token: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Account {
    /// The name to sign in with.
    pub name: String,
    pub has_password: bool,
    /// The person's identity at the OpenID Connect provider, if the account is linked.
    pub oidc_identity: Option<String>,
    pub may_create_organizations: bool,
    /// A caller with a personal token sees only that token's organization.
    pub organizations: Vec<Membership>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Membership {
    pub name: String,
    pub role: Role,
    pub current: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "FoundedOrganization")]
pub struct CreatedOrganization {
    pub name: String,
    /// A personal token for the organization's owner.
    pub token: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PersonalToken {
    pub id: TokenId,
    pub name: String,
    /// Whether this request uses this token.
    pub current: bool,
    pub created_at: Time,
    pub expires_at: Option<Time>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct IssuedToken {
    #[serde(flatten)]
    pub about: PersonalToken,
    pub token: String,
}
