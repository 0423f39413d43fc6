//! The OpenID Connect client: the authorization code flow with PKCE. It does not use the database.
//!
//! The provider's metadata and keys are fetched on each use. So the server can start while the
//! provider is down, and picks up rotated keys.

mod http;

use belay_protocol::errors::Code;
use belay_protocol::limits::truncate;
use openidconnect::core::{
    CoreAuthenticationFlow, CoreClient, CoreClientAuthMethod, CoreProviderMetadata,
    CoreUserInfoClaims,
};
use openidconnect::{
    AuthType, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet,
    EndpointNotSet, EndpointSet, IssuerUrl, Nonce, OAuth2TokenResponse, PkceCodeChallenge,
    PkceCodeVerifier, RedirectUrl, RequestTokenError, Scope, TokenResponse,
};
use serde::{Deserialize, Serialize};
use tokio::sync::{Semaphore, SemaphorePermit};
use url::Url;

use self::http::HttpClient;
use crate::config::is_https_or_loopback;
use crate::{Config, Error, Result};

/// The console's page that the provider sends a browser back to.
const REDIRECT_PATH: &str = "/sign-in/oidc";
/// Limits concurrent calls to the provider, because unauthenticated requests can cause them.
static CALL_PERMITS: Semaphore = Semaphore::const_new(32);

type Client = CoreClient<
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointMaybeSet,
    EndpointMaybeSet,
>;

pub struct Provider {
    pub name: String,
    issuer: IssuerUrl,
    client_id: ClientId,
    client_secret: Option<ClientSecret>,
    redirect_url: Url,
}

/// Random values that are generated for one sign-in attempt, and checked when the browser returns.
#[derive(Serialize, Deserialize)]
pub struct Challenge {
    pub state: String,
    nonce: String,
    verifier: String,
}

/// A user whom the provider has authenticated.
pub struct OidcUser {
    pub issuer: String,
    pub subject: String,
    pub username: Option<String>,
    pub email: Option<String>,
    pub email_verified: bool,
}

impl Provider {
    pub fn from_config(config: &Config) -> Option<Self> {
        let issuer = IssuerUrl::new(config.oidc.issuer.clone()?).ok()?;
        Some(Self {
            name: config
                .oidc
                .name
                .clone()
                .or_else(|| issuer.url().host_str().map(str::to_owned))?,
            client_id: ClientId::new(config.oidc.client_id.clone()?),
            client_secret: config
                .oidc
                .client_secret
                .clone()
                .filter(|secret| !secret.is_empty())
                .map(ClientSecret::new),
            redirect_url: config.public_url.as_ref()?.join(REDIRECT_PATH).ok()?,
            issuer,
        })
    }

    /// Starts a sign-in attempt. Returns the provider's URL to send the browser to, and the
    /// challenge.
    pub async fn begin(&self) -> Result<(Url, Challenge)> {
        let _permit = acquire_permit()?;
        let client = self.discover().await?;
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let (url, state, nonce) = client
            .authorize_url(
                CoreAuthenticationFlow::AuthorizationCode,
                CsrfToken::new_random,
                Nonce::new_random,
            )
            .add_scopes(["profile", "email"].map(|scope| Scope::new(scope.to_owned())))
            .set_pkce_challenge(challenge)
            .url();
        if !is_https_or_loopback(&url) {
            return Err(Error::new(
                Code::Unavailable,
                format!("The sign-in page of {} does not use TLS.", self.name),
            ));
        }
        let challenge = Challenge {
            state: state.secret().clone(),
            nonce: nonce.secret().clone(),
            verifier: verifier.secret().clone(),
        };
        Ok((url, challenge))
    }

    /// Exchanges the authorization code for an ID token, and verifies the token.
    pub async fn identify(&self, challenge: Challenge, code: String) -> Result<OidcUser> {
        let _permit = acquire_permit()?;
        let client = self.discover().await?;
        let exchange = client
            .exchange_code(AuthorizationCode::new(code))
            .map_err(|error| self.unavailable_error(&error))?;
        let tokens = exchange
            .set_pkce_verifier(PkceCodeVerifier::new(challenge.verifier))
            .request_async(&HttpClient)
            .await;
        let tokens = tokens.map_err(|error| match error {
            RequestTokenError::ServerResponse(refusal) => self.refusal_error(&refusal.to_string()),
            error => self.unavailable_error(&error),
        })?;
        let id_token = tokens
            .id_token()
            .ok_or_else(|| self.refusal_error("it gave no ID token"))?;
        let claims = id_token.claims(&client.id_token_verifier(), &Nonce::new(challenge.nonce));
        let claims = claims.map_err(|error| {
            self.refusal_error(&format!(
                "its ID token is not valid: {}",
                format_error_chain(&error)
            ))
        })?;
        let mut user = OidcUser {
            issuer: self.issuer.as_str().to_owned(),
            subject: claims.subject().as_str().to_owned(),
            username: claims
                .preferred_username()
                .map(|name| name.as_str().to_owned()),
            email: claims.email().map(|email| email.as_str().to_owned()),
            email_verified: claims.email_verified() == Some(true),
        };

        // Many providers keep the profile out of the ID token.
        if !user.email_verified && client.user_info_url().is_some() {
            let request = client.user_info(
                tokens.access_token().clone(),
                Some(claims.subject().clone()),
            );
            let request = request.map_err(|error| self.unavailable_error(&error))?;
            let profile: CoreUserInfoClaims = request
                .request_async(&HttpClient)
                .await
                .map_err(|error| self.unavailable_error(&error))?;
            user.username = user.username.or(profile
                .preferred_username()
                .map(|name| name.as_str().to_owned()));
            if let Some(email) = profile.email() {
                user.email = Some(email.as_str().to_owned());
                user.email_verified = profile.email_verified() == Some(true);
            }
        }
        Ok(user)
    }

    async fn discover(&self) -> Result<Client> {
        let metadata = CoreProviderMetadata::discover_async(self.issuer.clone(), &HttpClient).await;
        let metadata = metadata.map_err(|error| self.unavailable_error(&error))?;
        let methods = metadata.token_endpoint_auth_methods_supported();
        let use_basic_auth = methods
            .is_none_or(|methods| methods.contains(&CoreClientAuthMethod::ClientSecretBasic));
        let client = CoreClient::from_provider_metadata(
            metadata,
            self.client_id.clone(),
            self.client_secret.clone(),
        );
        Ok(client
            .set_auth_type(if use_basic_auth {
                AuthType::BasicAuth
            } else {
                AuthType::RequestBody
            })
            .set_redirect_uri(RedirectUrl::from_url(self.redirect_url.clone())))
    }

    fn unavailable_error(&self, error: &dyn std::error::Error) -> Error {
        Error::new(
            Code::Unavailable,
            format!(
                "The server cannot use {} right now: {}.",
                self.name,
                format_error_chain(error)
            ),
        )
    }

    fn refusal_error(&self, reason: &str) -> Error {
        Error::new(
            Code::Unauthenticated,
            format!(
                "{} did not confirm the sign-in: {}.",
                self.name,
                truncate(reason, 400)
            ),
        )
    }
}

fn acquire_permit() -> Result<SemaphorePermit<'static>> {
    CALL_PERMITS.try_acquire().map_err(|_| {
        Error::new(
            Code::Throttled,
            "Too many people are signing in. Try again in a moment.",
        )
    })
}

fn format_error_chain(error: &dyn std::error::Error) -> String {
    let mut text = error.to_string();
    let mut cause = error.source();
    while let Some(next) = cause {
        text = format!("{text}: {next}");
        cause = next.source();
    }
    truncate(&text, 400).to_owned()
}
