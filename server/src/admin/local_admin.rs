//! Commands that need access to the data folder instead of a token. They work whether or not the
//! server is running.

use std::path::Path;

use anyhow::Context;
use belay_protocol::api::Role;
use belay_protocol::events::Event;

use super::{data_folder, setup};
use crate::db::database_file::Check;
use crate::db::identity::actors::Actor;
use crate::db::identity::orgs::{self, Org};
use crate::db::identity::{accounts, members, oidc_identities, sign_in_links, tokens};
use crate::domain_events::Initiator;
use crate::services::resolve::{self, member_in};
use crate::store::{Db, Scope, Store, Tx, WritePriority};
use crate::{Error, Result, reactions};

/// Selects a person. `name` defaults to the longest-standing owner. `organization` defaults to the
/// named person's first organization, or else to the server's first.
#[derive(Clone, Default)]
pub struct PersonSelector {
    pub name: Option<String>,
    pub organization: Option<String>,
}

/// A one-time sign-in link for one person.
pub struct LocalSignIn {
    pub name: String,
    pub organization: String,
    /// The path of a one-time link, to put after the server's address.
    pub link: String,
    /// Whether `owner.token` was replaced with a new token for this person.
    pub owner_token_renewed: bool,
}

/// Makes a one-time sign-in link.
pub async fn sign_in_link(
    data_dir: &Path,
    selector: PersonSelector,
) -> anyhow::Result<LocalSignIn> {
    write_to_database(data_dir, move |tx| create_link(tx, &find(tx, &selector)?)).await
}

/// Clears a person's password and OpenID Connect identity, ends their sessions, and creates a link
/// with which they can choose a new password. An owner of the first organization also gets a new
/// `owner.token`, and the old one is revoked.
pub async fn recover(data_dir: &Path, selector: PersonSelector) -> anyhow::Result<LocalSignIn> {
    let folder = data_dir.to_owned();
    let save = data_folder::owner_token_saver(data_dir);
    write_to_database(data_dir, move |tx| {
        let person = find(tx, &selector)?;
        let account = accounts::get_for_member(tx, person.id)?;
        accounts::set_password(tx, account.id, None)?;
        oidc_identities::unlink(tx, Initiator::System, &person)?;
        for session in tokens::sessions_for_account(tx, account.id)? {
            tokens::revoke(tx, Initiator::System, &session)?;
        }
        tx.publish(
            Initiator::System,
            person.org,
            Scope::Org,
            Event::MemberRecovered {
                member: person.name.clone(),
            },
        );

        let renew = person.role == Some(Role::Owner) && orgs::first(tx)? == Some(person.org);
        if renew {
            if let Some(secret) = data_folder::read_owner_token(&folder)
                && let Some(old_token) = tokens::by_secret(tx, &secret)?
            {
                tokens::revoke(tx, Initiator::System, &old_token)?;
            }
            setup::issue_owner_token(tx, &person, save)?;
        }
        Ok(LocalSignIn {
            owner_token_renewed: renew,
            ..create_link(tx, &person)?
        })
    })
    .await
}

async fn write_to_database(
    data_dir: &Path,
    work: impl FnOnce(&Tx) -> Result<LocalSignIn> + Send + 'static,
) -> anyhow::Result<LocalSignIn> {
    if let Some(problem) = super::integrity::find_problem(data_dir, Check::Workers)? {
        anyhow::bail!("{problem}; `belay doctor` explains how to restore it");
    }
    let store = Store::attach(&data_folder::database(data_dir), reactions::REACTIONS)
        .with_context(|| format!("cannot open a server's database in {}", data_dir.display()))?;
    Ok(store.write(WritePriority::Command, work).await?)
}

pub fn find(db: &Db, selector: &PersonSelector) -> Result<Actor> {
    let organization = selector.organization.as_deref();
    if let Some(name) = &selector.name {
        let account =
            accounts::by_name(db, name)?.ok_or_else(|| resolve::not_found("person", name))?;
        return member_in(db, &account, organization);
    }
    let org = match organization {
        Some(name) => {
            orgs::by_name(db, name)?
                .ok_or_else(|| resolve::not_found("organization", name))?
                .id
        }
        None => orgs::first(db)?
            .ok_or_else(|| Error::conflict("This server has never finished starting."))?,
    };
    Ok(members::list_owners(db, org)?.swap_remove(0))
}

fn create_link(tx: &Tx, person: &Actor) -> Result<LocalSignIn> {
    let organization = tx.get::<Org>(person.org)?.name;
    let code = sign_in_links::create(tx, person.id)?;
    Ok(LocalSignIn {
        name: person.name.clone(),
        organization,
        link: format!("/sign-in#code={code}"),
        owner_token_renewed: false,
    })
}
