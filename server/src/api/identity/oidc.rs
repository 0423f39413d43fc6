//! Signing in through the provider: which account a visitor has, and when a stranger may join.
//!
//! A trip's secrets travel in a sealed ticket, so starting one stores nothing, and only the browser that started
//! a trip can finish it.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use belay_protocol::api::{self, Done, Nothing, OidcReturn, OidcStart, OidcTrip, Role, SignInOptions};
use belay_protocol::errors::Code;
use belay_protocol::ids::{InvitationId, OrgId, TokenId};
use belay_protocol::limits::{NAME_CHARS, clip};
use belay_protocol::time::Time;
use serde::{Deserialize, Serialize};

use super::sign_in::let_in;
use crate::api::core::registry::Registry;
use crate::api::core::request::{Reply, Request, reply};
use crate::app::App;
use crate::db::conversations::mentions::is_name_character;
use crate::db::identity::accounts::{self, Account};
use crate::db::identity::actors::{self, Actor};
use crate::db::identity::invitations::{self, End, Invitation};
use crate::db::identity::tokens::{self, Token};
use crate::db::identity::{members, oidc_identities, orgs};
use crate::domain_events::Initiator;
use crate::integrations::oidc::{Challenge, Provider, Visitor};
use crate::services::authz::caller::Caller;
use crate::services::resolve::member_in;
use crate::services::validate;
use crate::store::{Db, Tx, WritePriority};
use crate::{Error, Result};

const TICKET_LIFE: Duration = Duration::from_secs(10 * 60);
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
    registry.steps::<api::GetSignInOptions, _>(options);
    registry.steps::<api::StartOidc, _>(start);
    registry.steps::<api::LinkOidc, _>(link);
    registry.steps::<api::FinishOidc, _>(finish);
    registry.command::<api::UnlinkOidc>(unlink);
}

fn provider(app: &App) -> Result<Provider> {
    let none = || Error::conflict("This server has no OpenID Connect provider. Its operator can name one.");
    Provider::of(&app.config).ok_or_else(none)
}

/// A way in opens all of a person's organizations, and a token stands for only one.
fn session_of(caller: &Caller) -> Result<TokenId> {
    let only = || Error::new(Code::WrongCaller, "Only a browser session can change how an account signs in.");
    caller.session().map(|session| session.id).ok_or_else(only)
}

async fn options(app: Arc<App>, request: Request) -> Result<Reply> {
    request.parse::<Nothing>()?;
    reply(&SignInOptions { provider: Provider::of(&app.config).map(|provider| provider.name) })
}

async fn start(app: Arc<App>, request: Request) -> Result<Reply> {
    let OidcStart { invitation } = request.parse()?;
    let Some(code) = invitation else { return depart(&app, Purpose::SignIn).await };
    let read = move |db: &Db| {
        let invitation = invitations::by_code(db, &code)?;
        invitation.must_be_pending(Time::now()).map(|()| invitation.id)
    };
    let invitation = app.store.read(read).await?;
    depart(&app, Purpose::Accept(invitation)).await
}

async fn link(app: Arc<App>, request: Request) -> Result<Reply> {
    let read = |_: &Db, caller: &Caller, it: &Request| it.parse::<Nothing>().and_then(|_| session_of(caller));
    let session = app.query(request, read).await?;
    depart(&app, Purpose::Link { session }).await
}

async fn depart(app: &App, purpose: Purpose) -> Result<Reply> {
    let (url, challenge) = provider(app)?.begin().await?;
    let ticket = reply(&Ticket { purpose, challenge, expires_at: Time::now() + TICKET_LIFE })?;
    let ticket = BASE64_URL_SAFE_NO_PAD.encode(app.keys.seal(TICKET_CONTEXT, ticket.as_bytes()));
    reply(&OidcTrip { url: url.into(), ticket })
}

async fn finish(app: Arc<App>, request: Request) -> Result<Reply> {
    let (input, provider) = (request.parse::<OidcReturn>()?, provider(&app)?);
    let plain =
        BASE64_URL_SAFE_NO_PAD.decode(&input.ticket).ok().and_then(|it| app.keys.open(TICKET_CONTEXT, &it).ok());
    let ticket = plain.and_then(|plain| serde_json::from_slice::<Ticket>(&plain).ok());
    let Some(Ticket { purpose, challenge, expires_at }) = ticket.filter(|it| it.challenge.state == input.state) else {
        return Err(Error::new(Code::Unauthenticated, "This browser did not begin that sign-in. Begin again."));
    };
    if expires_at <= Time::now() {
        return Err(Error::new(Code::TokenSpent, "That sign-in took over 10 minutes. Begin again."));
    }
    let (visitor, domains) = (provider.identify(challenge, input.code).await?, app.config.oidc.join_domains.clone());
    app.store
        .write(WritePriority::Command, move |tx| {
            let person = match purpose {
                Purpose::SignIn => recognize(tx, &visitor, &domains)?,
                Purpose::Accept(invitation) => accept(tx, &visitor, &tx.get(invitation)?)?,
                Purpose::Link { session } => link_to(tx, &visitor, session)?,
            };
            reply(&let_in(tx, &person, None)?)
        })
        .await
}

fn recognize(tx: &Tx, visitor: &Visitor, domains: &[String]) -> Result<Actor> {
    let label = label(visitor);
    let domain = visitor.email.as_ref().and_then(|email| Some(email.rsplit_once('@')?.1.to_ascii_lowercase()));
    let welcome = domain.is_some_and(|domain| domains.contains(&domain));
    let known = oidc_identities::find(tx, &visitor.issuer, &visitor.subject)?.map(|identity| identity.account);
    Err(Error::forbidden(match (known, orgs::first(tx)?) {
        (Some(Some(account)), _) => return member_in(tx, &tx.get(account)?, None),
        (Some(None), _) => format!("{label} was removed from this server. Ask an admin for an invitation."),
        (None, Some(org)) if welcome && visitor.email_verified => return enrol(tx, visitor, org, Role::Member),
        (None, _) if welcome => format!("The provider has not verified {label}. Ask an admin for an invitation."),
        (None, _) => format!(
            "{label} has no account here. Ask an admin for an invitation. If you have an account, sign in with its \
             password and link it in Settings."
        ),
    }))
}

fn accept(tx: &Tx, visitor: &Visitor, invitation: &Invitation) -> Result<Actor> {
    let person =
        match oidc_identities::find(tx, &visitor.issuer, &visitor.subject)?.and_then(|identity| identity.account) {
            Some(account) => {
                members::join(tx, Initiator::System, invitation.org, &tx.get::<Account>(account)?, invitation.role)?
            }
            None => enrol(tx, visitor, invitation.org, invitation.role)?,
        };
    invitations::end(tx, Initiator::Actor(person.id), invitation, End::Accepted(person.id))?;
    Ok(person)
}

/// The session that began the trip must still be open. A new one replaces it.
fn link_to(tx: &Tx, visitor: &Visitor, session: TokenId) -> Result<Actor> {
    let session = tx.find::<Token>("WHERE id = ? AND expires_at > ?", &[&session, &tx.now])?;
    let session = session.ok_or_else(|| Error::new(Code::Unauthenticated, "This session has ended. Sign in again."))?;
    let person: Actor = tx.get(session.actor)?;
    {
        oidc_identities::link(
            tx,
            Initiator::Actor(person.id),
            &person,
            &visitor.issuer,
            &visitor.subject,
            &label(visitor),
        )?;
        tokens::revoke(tx, Initiator::Actor(person.id), &session)
    }?;
    Ok(person)
}

fn enrol(tx: &Tx, visitor: &Visitor, org: OrgId, role: Role) -> Result<Actor> {
    let person =
        members::join(tx, Initiator::System, org, &accounts::create(tx, free_name(tx, org, visitor)?, None)?, role)?;
    {
        oidc_identities::link(
            tx,
            Initiator::Actor(person.id),
            &person,
            &visitor.issuer,
            &visitor.subject,
            &label(visitor),
        )
    }?;
    Ok(person)
}

/// The visitor's user name, or their address before the `@`, with a number after it if that is taken.
fn free_name(db: &Db, org: OrgId, visitor: &Visitor) -> Result<String> {
    let tidy = |given: &String| {
        let letters = given.chars().take_while(|it| *it != '@').map(|it| if is_name_character(it) { it } else { '-' });
        let name: String = letters.take(NAME_CHARS - 8).collect();
        Some(name.trim_matches(|it: char| !it.is_alphanumeric()).to_owned()).filter(|name| !name.is_empty())
    };
    let wanted = visitor.username.iter().chain(&visitor.email).find_map(tidy).unwrap_or_else(|| "person".to_owned());
    let (mut name, mut number) = (wanted.clone(), 1);
    while validate::is_reserved(&name)
        || accounts::by_name(db, &name)?.is_some()
        || actors::by_name(db, org, &name)?.is_some()
    {
        number += 1;
        name = format!("{wanted}-{number}");
    }
    Ok(name)
}

fn label(visitor: &Visitor) -> String {
    let label = visitor.email.as_ref().or(visitor.username.as_ref()).unwrap_or(&visitor.subject);
    clip(label, 255).replace(char::is_control, " ")
}

fn unlink(tx: &Tx, caller: &Caller, _: Nothing) -> Result<Done> {
    session_of(caller)?;
    if accounts::of(tx, caller.id())?.password.is_none() {
        return Err(Error::conflict("Set a password first, or you could not sign in again."));
    }
    oidc_identities::unlink(tx, caller.initiator(), &caller.actor).map(|()| Done {})
}
