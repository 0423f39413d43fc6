//! What whoever holds the data folder can do without a token, whether or not the server runs.

use std::path::Path;

use anyhow::Context;
use belay_protocol::api::Role;
use belay_protocol::events::Event;

use super::{data_folder, setup};
use crate::db::identity::actors::Actor;
use crate::db::identity::orgs::{self, Org};
use crate::db::identity::{accounts, members, oidc_identities, sign_in_links, tokens};
use crate::domain_events::Initiator;
use crate::services::resolve::{self, member_in};
use crate::store::{Db, Scope, Store, Tx, WritePriority};
use crate::{Error, Result, reactions};

/// A person. With no name, it is the oldest owner. With no organization, it is their first, or the server's.
#[derive(Clone, Default)]
pub struct Whom {
    pub name: Option<String>,
    pub organization: Option<String>,
}

/// A way in for one person.
pub struct Entry {
    pub name: String,
    pub organization: String,
    /// The path of a one-time link, to put after the server's address.
    pub link: String,
    /// Whether `owner.token` now holds a new token of theirs.
    pub owner_token_renewed: bool,
}

/// Makes a one-time sign-in link.
pub async fn sign_in_link(data_dir: &Path, whom: Whom) -> anyhow::Result<Entry> {
    change(data_dir, move |tx| entry(tx, &find(tx, &whom)?, false)).await
}

/// Forgets how a person signs in, ends their sessions and makes a link, with which they can choose a new password.
/// An owner of the first organization also gets a new `owner.token`, and the old one is revoked.
pub async fn recover(data_dir: &Path, whom: Whom) -> anyhow::Result<Entry> {
    let (folder, save) = (data_dir.to_owned(), data_folder::owner_token_saver(data_dir));
    change(data_dir, move |tx| {
        let person = find(tx, &whom)?;
        let account = accounts::of(tx, person.id)?;
        accounts::set_password(tx, account.id, None)?;
        oidc_identities::unlink(tx, Initiator::System, &person)?;
        tokens::sessions_of(tx, account.id)?
            .iter()
            .try_for_each(|session| tokens::revoke(tx, Initiator::System, session))?;
        tx.publish(Initiator::System, person.org, Scope::Org, Event::MemberRecovered { member: person.name.clone() });

        let renew = person.role == Some(Role::Owner) && orgs::first(tx)? == Some(person.org);
        if renew {
            let old = data_folder::owner_token(&folder).map(|old| tokens::by_secret(tx, &old)).transpose()?;
            old.flatten().map_or(Ok(()), |old| tokens::revoke(tx, Initiator::System, &old))?;
            setup::issue_owner_token(tx, &person, save)?;
        }
        entry(tx, &person, renew)
    })
    .await
}

async fn change(data_dir: &Path, work: impl FnOnce(&Tx) -> Result<Entry> + Send + 'static) -> anyhow::Result<Entry> {
    let store = Store::attach(&data_folder::database(data_dir), reactions::REACTIONS)
        .with_context(|| format!("cannot open a server's database in {}", data_dir.display()))?;
    Ok(store.write(WritePriority::Command, work).await?)
}

pub fn find(db: &Db, whom: &Whom) -> Result<Actor> {
    let organization = whom.organization.as_deref();
    if let Some(name) = &whom.name {
        let account = accounts::by_name(db, name)?.ok_or_else(|| resolve::missing("person", name))?;
        return member_in(db, &account, organization);
    }
    let org = match organization {
        Some(name) => orgs::by_name(db, name)?.ok_or_else(|| resolve::missing("organization", name))?.id,
        None => orgs::first(db)?.ok_or_else(|| Error::conflict("This server has never finished starting."))?,
    };
    Ok(members::owners(db, org)?.swap_remove(0))
}

fn entry(tx: &Tx, person: &Actor, owner_token_renewed: bool) -> Result<Entry> {
    let (organization, code) = (tx.get::<Org>(person.org)?.name, sign_in_links::create(tx, person.id)?);
    Ok(Entry { name: person.name.clone(), organization, link: format!("/sign-in#code={code}"), owner_token_renewed })
}
