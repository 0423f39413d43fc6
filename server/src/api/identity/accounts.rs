//! The caller's caller_expiry account: its organizations, password and personal tokens.

use std::sync::Arc;
use std::time::Duration;

use belay_protocol::api::{
    self, Done, IssuedToken, Membership, NewPassword, NewToken, NoInput, Page, Paging,
    PersonalToken, TokenRef,
};
use belay_protocol::events::Event;
use belay_protocol::limits::MAX_NAME_CHARS;

use super::organizations::{self, is_server_operator};
use super::passwords;
use crate::api::core::registry::Registry;
use crate::api::core::request::{Reply, Request, reply};
use crate::app::App;
use crate::db::identity::orgs::Org;
use crate::db::identity::tokens::{self, Token, TokenKind};
use crate::db::identity::{accounts, members, oidc_identities, throttle};
use crate::db::paging::PageRequest;
use crate::domain_events::Initiator;
use crate::services::authz::caller::Caller;
use crate::services::{resolve, validate};
use crate::store::{Db, Scope, Tx};
use crate::{Error, Result};

const MAX_TTL_SECONDS: u32 = 10 * 366 * 24 * 60 * 60;

pub fn register(registry: &mut Registry) {
    registry.query::<api::GetAccount>(get);
    registry.multi_step::<api::SetPassword, _>(set_password);
    registry.command::<api::CreateOrganization>(organizations::create);
    registry.command::<api::CreateToken>(create_token);
    registry.query::<api::ListTokens>(list_tokens);
    registry.command::<api::RevokeToken>(revoke_token);
}

fn get(db: &Db, caller: &Caller, _: NoInput) -> Result<api::Account> {
    let account = accounts::get_for_member(db, caller.id())?;
    let mut organizations = Vec::new();
    for member in members::list_for_account(db, account.id)? {
        let current = member.id == caller.id();
        // A token belongs to one organization, and does not reveal the others.
        let is_visible = current || caller.session().is_some();
        if is_visible && let Some(role) = member.role {
            organizations.push(Membership {
                name: db.get::<Org>(member.org)?.name,
                role,
                current,
            });
        }
    }
    Ok(api::Account {
        name: account.name,
        has_password: account.password.is_some(),
        oidc_identity: oidc_identities::find_for_account(db, account.id)?
            .map(|identity| identity.label),
        may_create_organizations: is_server_operator(db, caller)?,
        organizations,
    })
}

async fn set_password(app: Arc<App>, request: Request) -> Result<Reply> {
    let read = |db: &Db, caller: &Caller, request: &Request| {
        Ok((
            request.parse::<NewPassword>()?,
            accounts::get_for_member(db, caller.id())?,
        ))
    };
    let (input, account) = app.query(request.clone(), read).await?;
    let hash = passwords::hash(input.password).await?;
    // A failure is reported only inside the transaction, after the idempotency check. So a repeat
    // of a successful request gets its saved reply, although the password has changed.
    let verified = match input.current_password {
        Some(current) if account.password.is_some() => {
            passwords::verify(&app, &account.name, current).await
        }
        _ => Err(Error::invalid_input(
            "Give your current password in `current_password`.",
        )),
    };
    let keys = app.keys.clone();
    app.command(request, move |tx, caller, _| {
        let account = accounts::get_for_member(tx, caller.id())?;
        if account.password.is_some() {
            verified?.account(tx)?;
        } else if caller.session().is_none() && !is_server_operator(tx, caller)? {
            // A password gives access to all of a person's organizations, but a token to only one.
            return Err(Error::forbidden(
                "This token cannot set a first password. Use a sign-in link.",
            ));
        }
        accounts::set_password(tx, account.id, Some(&hash))?;
        throttle::clear(tx, &keys, &account.name)?;
        for session in tokens::sessions_for_account(tx, account.id)? {
            if !caller.uses_token(&session) {
                tokens::revoke(tx, Initiator::Actor(session.actor), &session)?;
            }
        }
        tx.publish(
            caller.initiator(),
            caller.org(),
            Scope::Actor(caller.id()),
            Event::PasswordChanged {},
        );
        reply(&Done {})
    })
    .await
}

pub(super) fn validate_token_name(name: &str) -> Result<String> {
    validate::required_text("name", validate::line("name", name, MAX_NAME_CHARS)?)
}

fn create_token(tx: &Tx, caller: &Caller, input: NewToken) -> Result<IssuedToken> {
    let ttl = input
        .ttl_seconds
        .map(|ttl| validate::in_range("ttl_seconds", ttl, MAX_TTL_SECONDS))
        .transpose()?;
    let requested_expiry = ttl.map(|ttl| tx.now + Duration::from_secs(ttl.into()));
    // A personal token cannot create a token that outlives it.
    let caller_expiry = caller
        .token
        .as_ref()
        .filter(|token| token.kind == TokenKind::Personal)
        .and_then(|token| token.expires_at);
    let expires_at = requested_expiry.into_iter().chain(caller_expiry).min();
    let (record, token) = tokens::issue(
        tx,
        caller.initiator(),
        &caller.actor,
        validate_token_name(&input.name)?,
        expires_at,
    )?;
    Ok(IssuedToken {
        about: view(caller, record),
        token,
    })
}

fn list_tokens(db: &Db, caller: &Caller, input: Paging) -> Result<Page<PersonalToken>> {
    let page = PageRequest::new(input.limit, input.cursor)?;
    tokens::list_personal(db, caller.id(), &page)?.into_page(|token| Ok(view(caller, token)))
}

fn revoke_token(tx: &Tx, caller: &Caller, input: TokenRef) -> Result<Done> {
    let token = tokens::find_for_actor(tx, caller.id(), input.token)?
        .ok_or_else(|| resolve::not_found("token", &input.token.to_string()))?;
    tokens::revoke(tx, caller.initiator(), &token)?;
    Ok(Done {})
}

fn view(caller: &Caller, token: Token) -> PersonalToken {
    let current = caller.uses_token(&token);
    PersonalToken {
        id: token.id,
        name: token.name,
        current,
        created_at: token.created_at,
        expires_at: token.expires_at,
    }
}
