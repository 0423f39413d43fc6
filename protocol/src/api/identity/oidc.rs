//! Sign-in through an OpenID Connect provider. The browser keeps a ticket during the redirect to
//! the provider.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{Done, NoInput, SignedIn};

operations! {
    /// Returns whether sign-in through an OpenID Connect provider is available.
    GetSignInOptions "get_sign_in_options": Get "/sign-in/options"
        (NoInput) -> SignInOptions, for Anyone;

    /// Starts a sign-in at the provider. Keep the ticket and redirect the browser to the URL.
    StartOidc "start_oidc": Post "/sign-in/oidc" (OidcStart) -> OidcAuthorizationRequest, for Anyone;

    /// Completes a sign-in or account link after the provider redirects back, and sets the session
    /// cookie.
    FinishOidc "finish_oidc": Post "/sign-in/oidc/finish" (OidcCallback) -> SignedIn, for Anyone;

    /// Starts a sign-in at the provider that links that identity to the caller's account. Requires
    /// a browser session.
    LinkOidc "link_oidc": Post "/account/oidc" (NoInput) -> OidcAuthorizationRequest, for People;

    /// Unlinks the caller's account from the provider. Requires a browser session, and the account
    /// must have a password.
    UnlinkOidc "unlink_oidc": Delete "/account/oidc" (NoInput) -> Done, for People;
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OidcStart {
    /// The code of an invitation to accept.
    pub invitation: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OidcCallback {
    /// The ticket from `start_oidc` or `link_oidc`.
    pub ticket: String,
    /// The `state` query parameter of the provider's redirect.
    pub state: String,
    /// The `code` query parameter of the provider's redirect.
    pub code: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SignInOptions {
    /// The provider's display name. Null if no provider is configured.
    pub provider: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "OidcTrip")]
pub struct OidcAuthorizationRequest {
    pub url: String,
    /// Binds the sign-in to this browser. Valid for 10 minutes.
    pub ticket: String,
}
