//! Signing in with OpenID Connect: finding the account of a provider's user, and deciding whether a
//! new user may join.
//!
//! The secrets of a sign-in attempt travel in an encrypted ticket. So starting an attempt stores
//! nothing, and only the browser that started it can finish it.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use belay_protocol::api::{
    self, Done, NoInput, OidcAuthorizationRequest, OidcCallback, OidcStart, Role, SignInOptions,
};
use belay_protocol::errors::Code;
use belay_protocol::ids::{InvitationId, OrgId, TokenId};
use belay_protocol::limits::{MAX_NAME_CHARS, truncate};
use belay_protocol::time::Time;
use serde::{Deserialize, Serialize};

use super::sign_in::issue_credential;
use crate::api::core::registry::Registry;
use crate::api::core::request::{Reply, Request, reply};
use crate::app::App;
use crate::db::conversations::mentions::is_name_character;
use crate::db::identity::accounts::{self, Account};
use crate::db::identity::actors::{self, Actor};
use crate::db::identity::invitations::{self, Invitation, InvitationOutcome};
use crate::db::identity::{members, oidc_identities, orgs, tokens};
use crate::domain_events::Initiator;
use crate::integrations::oidc::{Challenge, OidcUser, Provider};
use crate::services::authz::caller::Caller;
use crate::services::resolve::member_in;
use crate::services::validate;
use crate::store::{Db, Tx, WritePriority};
use crate::{Error, Result};

const TICKET_TTL: Duration = Duration::from_secs(10 * 60);
/// The encryption context. Changing it invalidates the tickets in use.
const TICKET_CONTEXT: &[u8] = b"a trip to the provider";

#[derive(Serialize, Deserialize)]
struct Ticket {
    purpose: Purpose,
    challenge: Challenge,
    expires_at: Time,
}

#[derive(Serialize, Deserialize)]
enum Purpose {
    SignIn,
    Accept(InvitationId),
    Link { session: TokenId },
}

pub fn register(registry: &mut Registry) {
    registry.multi_step::<api::GetSignInOptions, _>(options);
    registry.multi_step::<api::StartOidc, _>(start);
    registry.multi_step::<api::LinkOidc, _>(link);
    registry.multi_step::<api::FinishOidc, _>(finish);
    registry.command::<api::UnlinkOidc>(unlink);
}

fn require_provider(app: &App) -> Result<Provider> {
    Provider::from_config(&app.config).ok_or_else(|| {
        Error::conflict(
            "This server has no OpenID Connect provider. Its operator can configure one.",
        )
    })
}

/// A sign-in method gives access to all of a person's organizations, but a token to only one. So
/// only a browser session may change sign-in methods.
fn require_session(caller: &Caller) -> Result<TokenId> {
    match caller.session() {
        Some(session) => Ok(session.id),
        None => Err(Error::new(
            Code::WrongCaller,
            "Only a browser session can change how an account signs in.",
        )),
    }
}

async fn options(app: Arc<App>, request: Request) -> Result<Reply> {
    request.parse::<NoInput>()?;
    reply(&SignInOptions {
        provider: Provider::from_config(&app.config).map(|provider| provider.name),
    })
}

async fn start(app: Arc<App>, request: Request) -> Result<Reply> {
    let OidcStart { invitation } = request.parse()?;
    let Some(code) = invitation else {
        return begin_attempt(&app, Purpose::SignIn).await;
    };
    let read = move |db: &Db| {
        let invitation = invitations::by_code(db, &code)?;
        invitation.require_pending(Time::now())?;
        Ok(invitation.id)
    };
    let invitation = app.store.read(read).await?;
    begin_attempt(&app, Purpose::Accept(invitation)).await
}

async fn link(app: Arc<App>, request: Request) -> Result<Reply> {
    let read = |_: &Db, caller: &Caller, request: &Request| {
        request.parse::<NoInput>()?;
        require_session(caller)
    };
    let session = app.query(request, read).await?;
    begin_attempt(&app, Purpose::Link { session }).await
}

async fn begin_attempt(app: &App, purpose: Purpose) -> Result<Reply> {
    let (url, challenge) = require_provider(app)?.begin().await?;
    let ticket = reply(&Ticket {
        purpose,
        challenge,
        expires_at: Time::now() + TICKET_TTL,
    })?;
    let ticket = BASE64_URL_SAFE_NO_PAD.encode(app.keys.encrypt(TICKET_CONTEXT, ticket.as_bytes()));
    reply(&OidcAuthorizationRequest {
        url: url.into(),
        ticket,
    })
}

async fn finish(app: Arc<App>, request: Request) -> Result<Reply> {
    let input: OidcCallback = request.parse()?;
    let provider = require_provider(&app)?;
    let Ticket {
        purpose,
        challenge,
        expires_at,
    } = match decrypt_ticket(&app, &input.ticket) {
        Some(ticket) if ticket.challenge.state == input.state => ticket,
        _ => {
            return Err(Error::new(
                Code::Unauthenticated,
                "This browser did not start that sign-in. Sign in again.",
            ));
        }
    };
    if expires_at <= Time::now() {
        return Err(Error::new(
            Code::TokenUsed,
            "That sign-in took over 10 minutes. Sign in again.",
        ));
    }
    let user = provider.identify(challenge, input.code).await?;
    let domains = app.config.oidc.join_domains.clone();
    app.store
        .write(WritePriority::Command, move |tx| {
            let person = match purpose {
                Purpose::SignIn => find_or_create_member(tx, &user, &domains)?,
                Purpose::Accept(invitation) => accept_invitation(tx, &user, &tx.get(invitation)?)?,
                Purpose::Link { session } => link_to_session_account(tx, &user, session)?,
            };
            reply(&issue_credential(tx, &person, None)?)
        })
        .await
}

fn decrypt_ticket(app: &App, encoded: &str) -> Option<Ticket> {
    let encrypted = BASE64_URL_SAFE_NO_PAD.decode(encoded).ok()?;
    let json = app.keys.decrypt(TICKET_CONTEXT, &encrypted).ok()?;
    serde_json::from_slice(&json).ok()
}

/// Returns the member that the user is linked to. A new user with a verified address in one of
/// `join_domains` becomes a member of the first organization.
fn find_or_create_member(tx: &Tx, user: &OidcUser, join_domains: &[String]) -> Result<Actor> {
    let label = label(user);
    if let Some(identity) = oidc_identities::find(tx, &user.issuer, &user.subject)? {
        let Some(account) = identity.account else {
            return Err(Error::forbidden(format!(
                "{label} was removed from this server. Ask an admin for an invitation."
            )));
        };
        return member_in(tx, &tx.get(account)?, None);
    }

    let email_parts = user.email.as_ref().and_then(|email| email.rsplit_once('@'));
    let in_join_domain =
        email_parts.is_some_and(|(_, domain)| join_domains.contains(&domain.to_ascii_lowercase()));
    if !in_join_domain {
        return Err(Error::forbidden(format!(
            "{label} has no account here. Ask an admin for an invitation. If you have an account, \
             sign in with its password and link it in Settings."
        )));
    }
    match orgs::first(tx)? {
        Some(org) if user.email_verified => create_member(tx, user, org, Role::Member),
        _ => Err(Error::forbidden(format!(
            "The provider has not verified {label}. Ask an admin for an invitation."
        ))),
    }
}

fn accept_invitation(tx: &Tx, user: &OidcUser, invitation: &Invitation) -> Result<Actor> {
    let identity = oidc_identities::find(tx, &user.issuer, &user.subject)?;
    let person = match identity.and_then(|identity| identity.account) {
        Some(account) => members::join(
            tx,
            Initiator::System,
            invitation.org,
            &tx.get::<Account>(account)?,
            invitation.role,
        )?,
        None => create_member(tx, user, invitation.org, invitation.role)?,
    };
    invitations::close(
        tx,
        Initiator::Actor(person.id),
        invitation,
        InvitationOutcome::Accepted(person.id),
    )?;
    Ok(person)
}

/// Links the user to the session's account. The session that started the attempt must still be
/// active. It is revoked, because the reply carries a new session.
fn link_to_session_account(tx: &Tx, user: &OidcUser, session: TokenId) -> Result<Actor> {
    let session = tokens::find_active_session(tx, session, tx.now)?.ok_or_else(|| {
        Error::new(
            Code::Unauthenticated,
            "This session has ended. Sign in again.",
        )
    })?;
    let person: Actor = tx.get(session.actor)?;
    link_identity(tx, &person, user)?;
    tokens::revoke(tx, Initiator::Actor(person.id), &session)?;
    Ok(person)
}

/// Creates an account without a password, and adds it to `org`.
fn create_member(tx: &Tx, user: &OidcUser, org: OrgId, role: Role) -> Result<Actor> {
    let account = accounts::create(tx, available_name(tx, org, user)?, None)?;
    let person = members::join(tx, Initiator::System, org, &account, role)?;
    link_identity(tx, &person, user)?;
    Ok(person)
}

fn link_identity(tx: &Tx, person: &Actor, user: &OidcUser) -> Result<()> {
    oidc_identities::link(
        tx,
        Initiator::Actor(person.id),
        person,
        &user.issuer,
        &user.subject,
        &label(user),
    )
}

/// Turns a user name or email address into an account name, leaving room for a numeric suffix.
fn sanitize_name(text: &str) -> Option<String> {
    let name: String = text
        .chars()
        .take_while(|character| *character != '@')
        .map(|character| {
            if is_name_character(character) {
                character
            } else {
                '-'
            }
        })
        .take(MAX_NAME_CHARS - 8)
        .collect();
    let name = name.trim_matches(|character: char| !character.is_alphanumeric());
    if name.is_empty() {
        None
    } else {
        Some(name.to_owned())
    }
}

/// Returns the user name, or else the part of the email address before the `@`. Adds a number if
/// that name is taken.
fn available_name(db: &Db, org: OrgId, user: &OidcUser) -> Result<String> {
    let base_name = user
        .username
        .iter()
        .chain(&user.email)
        .find_map(|text| sanitize_name(text))
        .unwrap_or_else(|| "person".to_owned());
    let mut name = base_name.clone();
    let mut number = 1;
    while validate::is_reserved(&name)
        || accounts::by_name(db, &name)?.is_some()
        || actors::by_name(db, org, &name)?.is_some()
    {
        number += 1;
        name = format!("{base_name}-{number}");
    }
    Ok(name)
}

fn label(user: &OidcUser) -> String {
    let label = user
        .email
        .as_ref()
        .or(user.username.as_ref())
        .unwrap_or(&user.subject);
    truncate(label, 255).replace(char::is_control, " ")
}

fn unlink(tx: &Tx, caller: &Caller, _: NoInput) -> Result<Done> {
    require_session(caller)?;
    if accounts::get_for_member(tx, caller.id())?
        .password
        .is_none()
    {
        return Err(Error::conflict(
            "Set a password first, or you could not sign in again.",
        ));
    }
    oidc_identities::unlink(tx, caller.initiator(), &caller.actor)?;
    Ok(Done {})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn provider_names_become_valid_account_names() {
        let cases = [
            ("ada", Some("ada")),
            ("ada@example.com", Some("ada")),
            (" Ada Lovelace!", Some("Ada-Lovelace")),
            ("@example.com", None),
            ("!!", None),
        ];
        for (text, expected) in cases {
            assert_eq!(sanitize_name(text).as_deref(), expected, "{text}");
        }
    }
}
