//! Signing in with a password, a one-time link or an invitation, and signing out. Each sign-in
//! creates a browser session or a personal token.

use std::sync::Arc;

use belay_protocol::api::{
    self, Acceptance, Done, InvitationPreview, LinkCode, NoInput, OrganizationName, PasswordSignIn,
    SignedIn,
};
use belay_protocol::errors::Code;
use belay_protocol::time::Time;

use super::accounts::validate_token_name;
use super::passwords::{self, VerifiedPassword};
use crate::api::core::registry::Registry;
use crate::api::core::request::{Reply, Request, reply, run_idempotent};
use crate::app::App;
use crate::db::identity::actors::{self, Actor};
use crate::db::identity::invitations::{self, Invitation, InvitationOutcome};
use crate::db::identity::orgs::Org;
use crate::db::identity::{accounts, members, sign_in_links, tokens};
use crate::domain_events::Initiator;
use crate::services::authz::caller::Caller;
use crate::services::resolve::member_in;
use crate::services::validate;
use crate::store::{Db, Tx, WritePriority};
use crate::{Error, Result};

pub fn register(registry: &mut Registry) {
    registry.multi_step::<api::SignIn, _>(sign_in_with_password);
    registry.multi_step::<api::SignInByLink, _>(sign_in_with_link);
    registry.multi_step::<api::PreviewInvitation, _>(preview_invitation);
    registry.multi_step::<api::AcceptInvitation, _>(accept_invitation);
    registry.command::<api::SwitchOrganization>(switch_organization);
    registry.command::<api::SignOut>(sign_out);
}

/// Creates a personal token if `token_name` is given, and otherwise a browser session. The
/// transport moves a session's secret from the reply into a cookie.
pub(super) fn issue_credential(
    tx: &Tx,
    person: &Actor,
    token_name: Option<&str>,
) -> Result<SignedIn> {
    let initiator = Initiator::Actor(person.id);
    let token = match token_name {
        Some(name) => {
            let (_, secret) =
                tokens::issue(tx, initiator, person, validate_token_name(name)?, None)?;
            secret
        }
        None => tokens::create_session(tx, initiator, person)?,
    };
    Ok(SignedIn {
        name: person.name.clone(),
        organization: tx.get::<Org>(person.org)?.name,
        token: Some(token),
    })
}

async fn sign_in_with_password(app: Arc<App>, request: Request) -> Result<Reply> {
    let input: PasswordSignIn = request.parse()?;
    let verified = passwords::verify(&app, &input.name, input.password).await?;
    let keys = app.keys.clone();
    app.store
        .write(WritePriority::Command, move |tx| {
            let person = member_in(tx, &verified.account(tx)?, input.organization.as_deref())?;
            run_idempotent(tx, &keys, person.id, &request, || {
                reply(&issue_credential(tx, &person, input.token_name.as_deref())?)
            })
        })
        .await
}

async fn sign_in_with_link(app: Arc<App>, request: Request) -> Result<Reply> {
    let LinkCode { code } = request.parse()?;
    let keys = app.keys.clone();
    app.store
        .write(WritePriority::Command, move |tx| {
            let link = sign_in_links::by_code(tx, &code)?;
            run_idempotent(tx, &keys, link.actor, &request, || {
                sign_in_links::redeem(tx, &link)?;
                reply(&issue_credential(tx, &tx.get(link.actor)?, None)?)
            })
        })
        .await
}

async fn preview_invitation(app: Arc<App>, request: Request) -> Result<Reply> {
    let LinkCode { code } = request.parse()?;
    let read = move |db: &Db| {
        let invitation = invitations::by_code(db, &code)?;
        invitation.require_pending(Time::now())?;
        reply(&InvitationPreview {
            organization: db.get::<Org>(invitation.org)?.name,
            role: invitation.role,
            inviter: actors::name(db, invitation.inviter)?,
            expires_at: invitation.expires_at,
        })
    };
    app.store.read(read).await
}

enum Invitee {
    New { name: String, password_hash: String },
    Existing(VerifiedPassword),
}

async fn accept_invitation(app: Arc<App>, request: Request) -> Result<Reply> {
    let input: Acceptance = request.parse()?;
    let name = validate::actor_name("person", &input.name)?;
    let code = input.code.clone();
    let requested_name = name.clone();
    let has_idempotency_key = request.idempotency_key.is_some();
    let account_exists = move |db: &Db| {
        let invitation = invitations::by_code(db, &code)?;
        let member = actors::maybe_name(db, invitation.member)?;
        // A repeat of the request that accepted the invitation must reach its saved reply.
        let may_be_repeat = has_idempotency_key
            && member.is_some_and(|member| member.eq_ignore_ascii_case(&requested_name));
        if !may_be_repeat {
            invitation.require_pending(Time::now())?;
        }
        Ok(accounts::by_name(db, &requested_name)?.is_some())
    };
    let invitee = if app.store.read(account_exists).await? {
        Invitee::Existing(verify_existing_account(&app, &name, input.password).await?)
    } else {
        Invitee::New {
            name,
            password_hash: passwords::hash(input.password).await?,
        }
    };
    let keys = app.keys.clone();
    app.store
        .write(WritePriority::Command, move |tx| {
            let invitation = invitations::by_code(tx, &input.code)?;
            let person = match invitation.member {
                Some(member) => tx.get(member)?,
                None => join(tx, &invitation, invitee)?,
            };
            run_idempotent(tx, &keys, person.id, &request, || {
                invitations::close(
                    tx,
                    Initiator::Actor(person.id),
                    &invitation,
                    InvitationOutcome::Accepted(person.id),
                )?;
                reply(&issue_credential(tx, &person, input.token_name.as_deref())?)
            })
        })
        .await
}

/// Verifies the password of an invitee whose chosen name already has an account.
async fn verify_existing_account(
    app: &App,
    name: &str,
    password: String,
) -> Result<VerifiedPassword> {
    match passwords::verify(app, name, password).await {
        Err(error) if error.code() == Code::WrongPassword => Err(Error::new(
            Code::NameTaken,
            format!(
                "There is already an account `{name}`. Give its password, or choose another name."
            ),
        )),
        result => result,
    }
}

fn join(tx: &Tx, invitation: &Invitation, invitee: Invitee) -> Result<Actor> {
    let account = match invitee {
        Invitee::Existing(verified) => verified.account(tx)?,
        Invitee::New {
            name,
            password_hash,
        } => accounts::create(tx, name, Some(password_hash))?,
    };
    members::join(
        tx,
        Initiator::System,
        invitation.org,
        &account,
        invitation.role,
    )
}

fn switch_organization(tx: &Tx, caller: &Caller, input: OrganizationName) -> Result<SignedIn> {
    let message = "A token belongs to one organization. Only a browser session can switch.";
    let session = caller
        .session()
        .ok_or_else(|| Error::new(Code::WrongCaller, message))?;
    let person = member_in(
        tx,
        &accounts::get_for_member(tx, caller.id())?,
        Some(&input.organization),
    )?;
    tokens::revoke(tx, caller.initiator(), session)?;
    issue_credential(tx, &person, None)
}

fn sign_out(tx: &Tx, caller: &Caller, _: NoInput) -> Result<Done> {
    let message = "Only a browser session can sign out. To end a token, revoke it.";
    let session = caller
        .session()
        .ok_or_else(|| Error::new(Code::WrongCaller, message))?;
    tokens::revoke(tx, caller.initiator(), session)?;
    Ok(Done {})
}
