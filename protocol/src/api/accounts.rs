//! A person's own account: signing in, their password, their organizations and their tokens.

use super::actors::Role;
use super::common::{Done, Nothing, Page, Paging};
use crate::ids::TokenId;
use crate::time::Time;

operations! {
    /// Signs in with a name and a password, and sets the session's cookie.
    SignIn "sign_in": Post "/sign-in" (PasswordSignIn) -> SignedIn, for Anyone;

    /// Signs in with the code of a one-time link, and sets the session's cookie.
    SignInByLink "sign_in_by_link": Post "/sign-in/link" (LinkCode) -> SignedIn, for Anyone;

    /// Ends the browser session that calls it.
    SignOut "sign_out": Post "/sign-out" (Nothing) -> Done, for People;

    /// Reads the caller's account.
    GetAccount "get_account": Get "/account" (Nothing) -> Account, for People;

    /// Sets the caller's password, and ends their other browser sessions.
    SetPassword "set_password": Put "/account/password" (NewPassword) -> Done, for People;

    /// Replaces the calling browser session with one in another of the person's organizations.
    SwitchOrganization "switch_organization": Post "/account/switch" (OrganizationName) -> SignedIn, for People;

    /// Creates an organization with the caller as its owner. Only the owners of the server's first organization may.
    CreateOrganization "create_organization": Post "/organizations" (NewOrganization) -> FoundedOrganization,
    for Admins;

    /// Makes a personal token, which acts as the caller in this organization. It is shown only this once.
    CreateToken "create_token": Post "/tokens" (NewToken) -> IssuedToken, for People;

    /// Lists the caller's personal tokens, newest first.
    ListTokens "list_tokens": Get "/tokens" (Paging) -> Page<PersonalToken>, for People;

    /// Revokes one of the caller's tokens, and ends the streams that it has open.
    RevokeToken "revoke_token": Delete "/tokens/{token}" (TokenRef) -> Done, for People;
}

inputs! {
    PasswordSignIn {
        name: String,
        password: String,
        /// By default, the one that the person joined first.
        organization: Option<String>,
        /// Return a personal token of this name, and set no cookie.
        token_name: Option<String>,
    }

    LinkCode {
        /// What follows `#code=` in the link.
        code: String,
    }

    NewPassword {
        /// From 8 to 1,024 characters.
        password: String,
        /// Needed once there is one.
        current_password: Option<String>,
    }

    OrganizationName {
        organization: String,
    }

    NewOrganization {
        name: String,
    }

    NewToken {
        /// What it is for.
        name: String,
        /// How long it lasts. By default, until it is revoked. It never outlasts the personal token that makes it.
        ttl_seconds: Option<u32>,
    }

    TokenRef {
        /// Its id.
        token: TokenId,
    }
}

outputs! {
    SignedIn {
        name: String,
        organization: String,
        /// Null unless `token_name` asked for one.
        token: Option<String>,
    }

    Account {
        /// The name to sign in with.
        name: String,
        has_password: bool,
        /// Who they are at the OpenID Connect provider, if the account is linked to it.
        oidc_identity: Option<String>,
        may_create_organizations: bool,
        /// A personal token shows only its own.
        organizations: Vec<Membership>,
    }

    Membership {
        name: String,
        role: Role,
        current: bool,
    }

    FoundedOrganization {
        name: String,
        /// A personal token of its owner.
        token: String,
    }

    PersonalToken {
        id: TokenId,
        name: String,
        /// Whether it is the one that is calling.
        current: bool,
        created_at: Time,
        expires_at: Option<Time>,
    }

    IssuedToken {
        #[serde(flatten)]
        about: PersonalToken,
        token: String,
    }
}
