//! Talks to the OpenID Connect provider: the authorization code flow, with PKCE. It knows no table.
//!
//! The provider's metadata and keys are read at each use, so the server starts without it and follows a new key.

mod http;

use belay_protocol::errors::Code;
use belay_protocol::limits::clip;
use openidconnect::core::{
    CoreAuthenticationFlow, CoreClient, CoreClientAuthMethod, CoreProviderMetadata, CoreUserInfoClaims,
};
use openidconnect::{
    AuthType, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet, EndpointNotSet, EndpointSet,
    IssuerUrl, Nonce, OAuth2TokenResponse, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, RequestTokenError, Scope,
    TokenResponse,
};
use serde::{Deserialize, Serialize};
use tokio::sync::{Semaphore, SemaphorePermit};
use url::Url;

use self::http::Http;
use crate::config::is_private_channel;
use crate::{Config, Error, Result};

/// The console's page that the provider sends a browser back to.
const RETURN_PATH: &str = "/sign-in/oidc";
/// Anyone can make the server call its provider, so only this many do at once.
static CALLING: Semaphore = Semaphore::const_new(32);

type Client =
    CoreClient<EndpointSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointMaybeSet, EndpointMaybeSet>;

pub struct Provider {
    pub name: String,
    issuer: IssuerUrl,
    client_id: ClientId,
    client_secret: Option<ClientSecret>,
    return_to: Url,
}

/// What is made up for one trip to the provider, and checked on the return.
#[derive(Serialize, Deserialize)]
pub struct Challenge {
    pub state: String,
    nonce: String,
    verifier: String,
}

/// Someone that the provider vouches for.
pub struct Visitor {
    pub issuer: String,
    pub subject: String,
    pub username: Option<String>,
    pub email: Option<String>,
    pub email_verified: bool,
}

impl Provider {
    pub fn of(config: &Config) -> Option<Self> {
        let issuer = IssuerUrl::new(config.oidc.issuer.clone()?).ok()?;
        Some(Self {
            name: config.oidc.name.clone().or_else(|| issuer.url().host_str().map(str::to_owned))?,
            client_id: ClientId::new(config.oidc.client_id.clone()?),
            client_secret: config.oidc.client_secret.clone().filter(|it| !it.is_empty()).map(ClientSecret::new),
            return_to: config.public_url.as_ref()?.join(RETURN_PATH).ok()?,
            issuer,
        })
    }

    /// Where to send the browser.
    pub async fn begin(&self) -> Result<(Url, Challenge)> {
        let _turn = turn()?;
        let client = self.discover().await?;
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let (url, state, nonce) = client
            .authorize_url(CoreAuthenticationFlow::AuthorizationCode, CsrfToken::new_random, Nonce::new_random)
            .add_scopes(["profile", "email"].map(|scope| Scope::new(scope.to_owned())))
            .set_pkce_challenge(challenge)
            .url();
        if !is_private_channel(&url) {
            return Err(Error::new(Code::Unavailable, format!("The sign-in page of {} does not use TLS.", self.name)));
        }
        let (state, nonce, verifier) = (state.secret().clone(), nonce.secret().clone(), verifier.secret().clone());
        Ok((url, Challenge { state, nonce, verifier }))
    }

    /// Trades the code that the browser brought back for an ID token, and verifies that.
    pub async fn identify(&self, challenge: Challenge, code: String) -> Result<Visitor> {
        let _turn = turn()?;
        let client = self.discover().await?;
        let trade = client.exchange_code(AuthorizationCode::new(code)).map_err(|error| self.unusable(&error))?;
        let tokens = trade.set_pkce_verifier(PkceCodeVerifier::new(challenge.verifier)).request_async(&Http).await;
        let tokens = tokens.map_err(|error| match error {
            RequestTokenError::ServerResponse(refusal) => self.refused(&refusal.to_string()),
            error => self.unusable(&error),
        })?;
        let id_token = tokens.id_token().ok_or_else(|| self.refused("it gave no ID token"))?;
        let claims = id_token.claims(&client.id_token_verifier(), &Nonce::new(challenge.nonce));
        let claims = claims.map_err(|error| self.refused(&format!("its ID token is not valid: {}", causes(&error))))?;
        let mut visitor = Visitor {
            issuer: self.issuer.as_str().to_owned(),
            subject: claims.subject().as_str().to_owned(),
            username: claims.preferred_username().map(|name| name.as_str().to_owned()),
            email: claims.email().map(|email| email.as_str().to_owned()),
            email_verified: claims.email_verified() == Some(true),
        };

        // Many providers keep the profile out of the ID token.
        if !visitor.email_verified && client.user_info_url().is_some() {
            let asking = client.user_info(tokens.access_token().clone(), Some(claims.subject().clone()));
            let asking = asking.map_err(|error| self.unusable(&error))?;
            let profile: CoreUserInfoClaims =
                asking.request_async(&Http).await.map_err(|error| self.unusable(&error))?;
            visitor.username = visitor.username.or(profile.preferred_username().map(|name| name.as_str().to_owned()));
            if let Some(email) = profile.email() {
                visitor.email = Some(email.as_str().to_owned());
                visitor.email_verified = profile.email_verified() == Some(true);
            }
        }
        Ok(visitor)
    }

    async fn discover(&self) -> Result<Client> {
        let metadata = CoreProviderMetadata::discover_async(self.issuer.clone(), &Http).await;
        let metadata = metadata.map_err(|error| self.unusable(&error))?;
        let methods = metadata.token_endpoint_auth_methods_supported();
        let basic = methods.is_none_or(|methods| methods.contains(&CoreClientAuthMethod::ClientSecretBasic));
        let client = CoreClient::from_provider_metadata(metadata, self.client_id.clone(), self.client_secret.clone());
        Ok(client
            .set_auth_type(if basic { AuthType::BasicAuth } else { AuthType::RequestBody })
            .set_redirect_uri(RedirectUrl::from_url(self.return_to.clone())))
    }

    fn unusable(&self, error: &dyn std::error::Error) -> Error {
        Error::new(Code::Unavailable, format!("The server cannot use {} just now: {}.", self.name, causes(error)))
    }

    fn refused(&self, why: &str) -> Error {
        Error::new(Code::Unauthenticated, format!("{} did not confirm the sign-in: {}.", self.name, clip(why, 400)))
    }
}

fn turn() -> Result<SemaphorePermit<'static>> {
    CALLING
        .try_acquire()
        .map_err(|_| Error::new(Code::Throttled, "Too many people are signing in. Try again in a moment."))
}

fn causes(error: &dyn std::error::Error) -> String {
    let (mut text, mut cause) = (error.to_string(), error.source());
    while let Some(next) = cause {
        text = format!("{text}: {next}");
        cause = next.source();
    }
    clip(&text, 400).to_owned()
}
