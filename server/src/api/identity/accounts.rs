//! A person's own password, organizations and tokens.

use std::sync::Arc;
use std::time::Duration;

use belay_protocol::api::{
    self, Done, FoundedOrganization, IssuedToken, Membership, NewOrganization, NewPassword, NewToken, Nothing, Order,
    Page, Paging, PersonalToken, Role, TokenRef,
};
use belay_protocol::events::Event;
use belay_protocol::limits::NAME_CHARS;

use super::passwords;
use crate::admin::setup;
use crate::api::core::registry::Registry;
use crate::api::core::request::{Reply, Request, reply};
use crate::app::App;
use crate::db::identity::orgs::{self, Org};
use crate::db::identity::tokens::{self, Kind, Token};
use crate::db::identity::{accounts, members, oidc_identities, throttle};
use crate::db::paging::{PageRequest, Sort};
use crate::domain_events::Initiator;
use crate::services::authz::caller::Caller;
use crate::services::{resolve, validate};
use crate::store::{Db, Filter, Scope, Tx};
use crate::{Error, Result};

const LONGEST_TTL_SECONDS: u32 = 10 * 366 * 24 * 60 * 60;

pub fn register(registry: &mut Registry) {
    registry.query::<api::GetAccount>(get);
    registry.steps::<api::SetPassword, _>(set_password);
    registry.command::<api::CreateOrganization>(create_organization);
    registry.command::<api::CreateToken>(create_token);
    registry.query::<api::ListTokens>(list_tokens);
    registry.command::<api::RevokeToken>(revoke_token);
}

/// The owners of the first organization stand for whoever runs the server.
fn runs_the_server(db: &Db, caller: &Caller) -> Result<bool> {
    Ok(caller.actor.role == Some(Role::Owner) && orgs::first(db)? == Some(caller.org()))
}

fn get(db: &Db, caller: &Caller, _: Nothing) -> Result<api::Account> {
    let account = accounts::of(db, caller.id())?;
    let mut organizations = Vec::new();
    for member in members::of(db, account.id)? {
        let current = member.id == caller.id();
        if let Some(role) = member.role.filter(|_| current || caller.session().is_some()) {
            organizations.push(Membership { name: db.get::<Org>(member.org)?.name, role, current });
        }
    }
    Ok(api::Account {
        name: account.name,
        has_password: account.password.is_some(),
        oidc_identity: oidc_identities::of(db, account.id)?.map(|identity| identity.label),
        may_create_organizations: runs_the_server(db, caller)?,
        organizations,
    })
}

async fn set_password(app: Arc<App>, request: Request) -> Result<Reply> {
    let read =
        |db: &Db, caller: &Caller, it: &Request| Ok((it.parse::<NewPassword>()?, accounts::of(db, caller.id())?));
    let (input, account) = app.query(request.clone(), read).await?;
    let hash = passwords::hash(input.password).await?;
    // A refusal waits for the transaction, where a repeat of a request that worked is known for one.
    let proof = match input.current_password.filter(|_| account.password.is_some()) {
        Some(current) => app.prove(&account.name, current).await,
        None => Err(Error::invalid_input("Give the password that you have now, in `current_password`.")),
    };
    let keys = app.keys.clone();
    app.command(request, move |tx, caller, _| {
        let account = accounts::of(tx, caller.id())?;
        if account.password.is_some() {
            proof?.account(tx)?;
        } else if caller.session().is_none() && !runs_the_server(tx, caller)? {
            // A password opens all of a person's organizations, and a token stands for only one.
            return Err(Error::forbidden("This token cannot set a first password. Use a sign-in link."));
        }
        accounts::set_password(tx, account.id, Some(&hash))?;
        throttle::clear(tx, &keys, &account.name)?;
        for session in tokens::sessions_of(tx, account.id)?.iter().filter(|it| !caller.holds(it)) {
            tokens::revoke(tx, Initiator::Actor(session.actor), session)?;
        }
        tx.publish(caller.initiator(), caller.org(), Scope::Actor(caller.id()), Event::PasswordChanged {});
        reply(&Done {})
    })
    .await
}

fn create_organization(tx: &Tx, caller: &Caller, input: NewOrganization) -> Result<FoundedOrganization> {
    if !runs_the_server(tx, caller)? {
        return Err(Error::forbidden("Only an owner of the server's first organization may create another."));
    }
    let name = validate::name("organization", &input.name)?;
    tx.publish(
        caller.initiator(),
        caller.org(),
        Scope::Actor(caller.id()),
        Event::OrganizationCreated { organization: name.clone() },
    );
    let account = accounts::of(tx, caller.id())?;
    // The caller is somebody else in the new organization.
    {
        let owner = setup::found_organization(tx, name.clone(), &account)?;
        Ok(FoundedOrganization {
            name,
            token: tokens::issue(tx, Initiator::System, &owner, "first token".to_owned(), None)?.1,
        })
    }
}

pub fn token_name(name: &str) -> Result<String> {
    validate::filled("name", validate::line("name", name, NAME_CHARS)?)
}

fn create_token(tx: &Tx, caller: &Caller, input: NewToken) -> Result<IssuedToken> {
    let ttl = input.ttl_seconds.map(|ttl| validate::within("ttl_seconds", ttl, LONGEST_TTL_SECONDS)).transpose()?;
    let wanted = ttl.map(|ttl| tx.now + Duration::from_secs(ttl.into()));
    let own = caller.token.as_ref().filter(|token| token.kind == Kind::Personal).and_then(|token| token.expires_at);
    let expires_at = wanted.into_iter().chain(own).min();
    let (row, token) = tokens::issue(tx, caller.initiator(), &caller.actor, token_name(&input.name)?, expires_at)?;
    Ok(IssuedToken { about: view(caller, row), token })
}

fn list_tokens(db: &Db, caller: &Caller, input: Paging) -> Result<Page<PersonalToken>> {
    let filter = Filter::with_first(caller.id()).and("actor = ?1 AND kind = 'personal'");
    let newest_first = Sort::by("id", Order::Desc, |token: &Token| token.id);
    PageRequest::new(input.limit, input.cursor)?
        .list(db, filter, newest_first)?
        .into_page(|token| Ok(view(caller, token)))
}

fn revoke_token(tx: &Tx, caller: &Caller, input: TokenRef) -> Result<Done> {
    let token = tx.find("WHERE id = ? AND actor = ?", &[&input.token, &caller.id()])?;
    tokens::revoke(tx, caller.initiator(), &token.ok_or_else(|| resolve::missing("token", &input.token.to_string()))?)?;
    Ok(Done {})
}

fn view(caller: &Caller, token: Token) -> PersonalToken {
    let current = caller.holds(&token);
    PersonalToken {
        id: token.id,
        name: token.name,
        current,
        created_at: token.created_at,
        expires_at: token.expires_at,
    }
}
