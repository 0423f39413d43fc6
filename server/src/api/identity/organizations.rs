//! Creating organizations.

use belay_protocol::api::{CreatedOrganization, NewOrganization, Role};
use belay_protocol::events::Event;
use belay_protocol::ids::ProjectId;

use crate::db::identity::accounts::{self, Account};
use crate::db::identity::actors::Actor;
use crate::db::identity::{members, orgs, tokens};
use crate::db::projects::{self, Project};
use crate::domain_events::Initiator;
use crate::services::authz::caller::Caller;
use crate::services::validate;
use crate::store::{Db, Scope, Tx};
use crate::{Error, Result};

const DEFAULT_PROJECT_NAME: &str = "default";

/// The owners of the first organization count as the server's operators.
pub(super) fn is_server_operator(db: &Db, caller: &Caller) -> Result<bool> {
    Ok(caller.actor.role == Some(Role::Owner) && orgs::first(db)? == Some(caller.org()))
}

pub(super) fn create(
    tx: &Tx,
    caller: &Caller,
    input: NewOrganization,
) -> Result<CreatedOrganization> {
    if !is_server_operator(tx, caller)? {
        return Err(Error::forbidden(
            "Only an owner of the server's first organization may create another.",
        ));
    }
    let name = validate::name("organization", &input.name)?;
    let event = Event::OrganizationCreated {
        organization: name.clone(),
    };
    tx.publish(
        caller.initiator(),
        caller.org(),
        Scope::Actor(caller.id()),
        event,
    );
    let account = accounts::get_for_member(tx, caller.id())?;
    let owner = create_with_owner(tx, name.clone(), &account)?;
    // The caller's actor does not exist in the new organization, so it cannot be the initiator.
    let (_, token) = tokens::issue(
        tx,
        Initiator::System,
        &owner,
        "first token".to_owned(),
        None,
    )?;
    Ok(CreatedOrganization { name, token })
}

/// Creates an organization with an owner and a default project, and returns the owner.
pub fn create_with_owner(tx: &Tx, name: String, owner: &Account) -> Result<Actor> {
    let org = orgs::create(tx, name)?;
    let owner = members::join(tx, Initiator::System, org.id, owner, Role::Owner)?;
    let project = Project {
        id: ProjectId::new(),
        org: org.id,
        name: DEFAULT_PROJECT_NAME.to_owned(),
        description: String::new(),
        private: false,
        is_default: true,
        retry_models: Default::default(),
        creator: owner.id,
        created_at: tx.now,
    };
    projects::create(tx, Initiator::System, &project)?;
    projects::add_member(tx, Initiator::System, &project, owner.id, &owner.name)?;
    Ok(owner)
}
