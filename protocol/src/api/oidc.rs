//! Signing in through an OpenID Connect provider. The browser keeps a ticket while it is away at the provider.

use super::accounts::SignedIn;
use super::common::{Done, Nothing};

operations! {
    /// Says whether people can sign in through an OpenID Connect provider.
    GetSignInOptions "get_sign_in_options": Get "/sign-in/options" (Nothing) -> SignInOptions, for Anyone;

    /// Begins a sign-in at the provider. Keep the ticket, and send the browser to the URL.
    StartOidc "start_oidc": Post "/sign-in/oidc" (OidcStart) -> OidcTrip, for Anyone;

    /// Ends a trip to the provider, and sets the session's cookie.
    FinishOidc "finish_oidc": Post "/sign-in/oidc/finish" (OidcReturn) -> SignedIn, for Anyone;

    /// Begins a trip to the provider that links whoever signs in there to the calling browser session's account.
    LinkOidc "link_oidc": Post "/account/oidc" (Nothing) -> OidcTrip, for People;

    /// Unlinks the calling browser session's account from the provider. The account must have a password.
    UnlinkOidc "unlink_oidc": Delete "/account/oidc" (Nothing) -> Done, for People;
}

inputs! {
    OidcStart {
        /// The code of an invitation to accept.
        invitation: Option<String>,
    }

    OidcReturn {
        /// From the reply that began the trip.
        ticket: String,
        /// From the query string that the provider sent the browser back with.
        state: String,
        /// Likewise.
        code: String,
    }
}

outputs! {
    SignInOptions {
        /// What to call the provider. Null if there is none.
        provider: Option<String>,
    }

    OidcTrip {
        url: String,
        /// It ties the trip to this browser, and lasts 10 minutes.
        ticket: String,
    }
}
