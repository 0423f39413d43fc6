//! The ways in: a password, a one-time link, an invitation. Each ends in a session or a personal token.

use std::sync::Arc;

use belay_protocol::api::{
    self, Acceptance, Done, InvitationPreview, LinkCode, Nothing, OrganizationName, PasswordSignIn, SignedIn,
};
use belay_protocol::errors::Code;
use belay_protocol::time::Time;

use super::accounts as account_handlers;
use super::passwords::{self, Proof};
use crate::api::core::registry::Registry;
use crate::api::core::request::{Reply, Request, once, reply};
use crate::app::App;
use crate::db::identity::actors::{self, Actor};
use crate::db::identity::invitations::{self, End, Invitation};
use crate::db::identity::orgs::Org;
use crate::db::identity::{accounts, members, sign_in_links, tokens};
use crate::domain_events::Initiator;
use crate::services::authz::caller::Caller;
use crate::services::resolve::member_in;
use crate::services::validate;
use crate::store::{Db, Tx, WritePriority};
use crate::{Error, Result};

pub fn register(registry: &mut Registry) {
    registry.steps::<api::SignIn, _>(by_password);
    registry.steps::<api::SignInByLink, _>(by_link);
    registry.steps::<api::PreviewInvitation, _>(preview);
    registry.steps::<api::AcceptInvitation, _>(accept);
    registry.command::<api::SwitchOrganization>(switch);
    registry.command::<api::SignOut>(sign_out);
}

/// The transport moves a session's secret from the reply into a cookie.
pub fn let_in(tx: &Tx, person: &Actor, token_name: Option<&str>) -> Result<SignedIn> {
    let token = match token_name {
        Some(name) => {
            Ok(tokens::issue(tx, Initiator::Actor(person.id), person, account_handlers::token_name(name)?, None)?.1)
        }
        None => tokens::open_session(tx, Initiator::Actor(person.id), person),
    }?;
    Ok(SignedIn { name: person.name.clone(), organization: tx.get::<Org>(person.org)?.name, token: Some(token) })
}

async fn by_password(app: Arc<App>, request: Request) -> Result<Reply> {
    let input: PasswordSignIn = request.parse()?;
    let (proof, keys) = (app.prove(&input.name, input.password).await?, app.keys.clone());
    app.store
        .write(WritePriority::Command, move |tx| {
            let person = member_in(tx, &proof.account(tx)?, input.organization.as_deref())?;
            once(tx, &keys, person.id, &request, || reply(&let_in(tx, &person, input.token_name.as_deref())?))
        })
        .await
}

async fn by_link(app: Arc<App>, request: Request) -> Result<Reply> {
    let (LinkCode { code }, keys) = (request.parse()?, app.keys.clone());
    app.store
        .write(WritePriority::Command, move |tx| {
            let link = sign_in_links::by_code(tx, &code)?;
            once(tx, &keys, link.actor, &request, || {
                sign_in_links::spend(tx, &link)?;
                reply(&let_in(tx, &tx.get(link.actor)?, None)?)
            })
        })
        .await
}

async fn preview(app: Arc<App>, request: Request) -> Result<Reply> {
    let LinkCode { code } = request.parse()?;
    let read = move |db: &Db| {
        let invitation = invitations::by_code(db, &code)?;
        invitation.must_be_pending(Time::now())?;
        reply(&InvitationPreview {
            organization: db.get::<Org>(invitation.org)?.name,
            role: invitation.role,
            inviter: actors::name(db, invitation.inviter)?,
            expires_at: invitation.expires_at,
        })
    };
    app.store.read(read).await
}

enum Joiner {
    New { name: String, password_hash: String },
    Known(Proof),
}

async fn accept(app: Arc<App>, request: Request) -> Result<Reply> {
    let input: Acceptance = request.parse()?;
    let name = validate::actor_name("person", &input.name)?;
    let (code, wanted, may_be_repeat) = (input.code.clone(), name.clone(), request.idempotency_key.is_some());
    let is_known = move |db: &Db| {
        let invitation = invitations::by_code(db, &code)?;
        let member = actors::maybe_name(db, invitation.member)?;
        if !(may_be_repeat && member.is_some_and(|member| member.eq_ignore_ascii_case(&wanted))) {
            invitation.must_be_pending(Time::now())?;
        }
        Ok(accounts::by_name(db, &wanted)?.is_some())
    };
    let joiner = match app.store.read(is_known).await? {
        true => Joiner::Known(app.prove(&name, input.password).await.map_err(|error| match error.code() {
            Code::WrongPassword => Error::new(
                Code::NameTaken,
                format!("There is already an account `{name}`. Give its password, or choose another name."),
            ),
            _ => error,
        })?),
        false => Joiner::New { name, password_hash: passwords::hash(input.password).await? },
    };
    let keys = app.keys.clone();
    app.store
        .write(WritePriority::Command, move |tx| {
            let invitation = invitations::by_code(tx, &input.code)?;
            let person = invitation.member.map_or_else(|| join(tx, &invitation, joiner), |member| tx.get(member))?;
            once(tx, &keys, person.id, &request, || {
                invitations::end(tx, Initiator::Actor(person.id), &invitation, End::Accepted(person.id))?;
                reply(&let_in(tx, &person, input.token_name.as_deref())?)
            })
        })
        .await
}

fn join(tx: &Tx, invitation: &Invitation, joiner: Joiner) -> Result<Actor> {
    let account = match joiner {
        Joiner::Known(proof) => proof.account(tx)?,
        Joiner::New { name, password_hash } => accounts::create(tx, name, Some(password_hash))?,
    };
    members::join(tx, Initiator::System, invitation.org, &account, invitation.role)
}

fn switch(tx: &Tx, caller: &Caller, input: OrganizationName) -> Result<SignedIn> {
    let only = "A token belongs to one organization. Only a browser session can switch.";
    let session = caller.session().ok_or_else(|| Error::new(Code::WrongCaller, only))?;
    let person = member_in(tx, &accounts::of(tx, caller.id())?, Some(&input.organization))?;
    tokens::revoke(tx, caller.initiator(), session)?;
    let_in(tx, &person, None)
}

fn sign_out(tx: &Tx, caller: &Caller, _: Nothing) -> Result<Done> {
    let only = "Only a browser session can sign out. To end a token, revoke it.";
    tokens::revoke(tx, caller.initiator(), caller.session().ok_or_else(|| Error::new(Code::WrongCaller, only))?)?;
    Ok(Done {})
}
