//! What a start of the server does before it serves anyone.

use belay_protocol::api::Role;
use belay_protocol::ids::ProjectId;

use crate::Result;
use crate::app::App;
use crate::background::consumers::registry;
use crate::db::events;
use crate::db::identity::accounts::{self, Account};
use crate::db::identity::actors::Actor;
use crate::db::identity::{members, orgs, tokens};
use crate::db::projects::{self, Project};
use crate::db::timers::{self, Timer};
use crate::db::workers::{self, Change};
use crate::domain_events::Initiator;
use crate::store::{Tx, WritePriority};

const DEFAULT: &str = "default";

impl App {
    /// On the very first start, `save_owner_token` gets the owner's token before the owner exists, so that no crash
    /// can leave a server that nobody can enter.
    pub async fn start(
        &self,
        save_owner_token: impl FnOnce(&str) -> std::io::Result<()> + Send + 'static,
    ) -> Result<()> {
        self.store
            .write(WritePriority::Command, |tx| {
                events::begin_epoch(tx)?;
                registry::open_cursors(tx)?;
                if orgs::first(tx)?.is_none() {
                    let account = accounts::create(tx, "owner".to_owned(), None)?;
                    issue_owner_token(tx, &found_organization(tx, DEFAULT.to_owned(), &account)?, save_owner_token)?;
                }
                // No stream outlives the process.
                for worker in workers::online(tx)? {
                    worker.stream.map_or(Ok(()), |stream| {
                        workers::apply(tx, Initiator::System, worker.id, Change::Disconnect(stream))
                    })?;
                }
                timers::set(tx, Timer::Prune, tx.now)
            })
            .await
    }
}

pub fn issue_owner_token(tx: &Tx, owner: &Actor, save: impl FnOnce(&str) -> std::io::Result<()>) -> Result<()> {
    Ok(save(&tokens::issue(tx, Initiator::System, owner, "owner.token".to_owned(), None)?.1)?)
}

/// Creates an organization with its owner, whom it returns, and its default project.
pub fn found_organization(tx: &Tx, name: String, owner: &Account) -> Result<Actor> {
    let org = orgs::create(tx, name)?;
    let owner = members::join(tx, Initiator::System, org.id, owner, Role::Owner)?;
    let project = Project {
        id: ProjectId::random(),
        org: org.id,
        name: DEFAULT.to_owned(),
        description: String::new(),
        private: false,
        is_default: true,
        creator: owner.id,
        created_at: tx.now,
    };
    projects::create(tx, Initiator::System, &project)?;
    projects::add_member(tx, Initiator::System, &project, owner.id, &owner.name)?;
    Ok(owner)
}
