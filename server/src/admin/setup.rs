//! Prepares the database each time that the server starts, before any request is served.

use crate::Result;
use crate::api::identity::organizations;
use crate::app::App;
use crate::db::events;
use crate::db::identity::actors::Actor;
use crate::db::identity::{accounts, orgs, tokens};
use crate::db::timers::{self, Timer};
use crate::db::workers::{self, WorkerTransition};
use crate::domain_events::Initiator;
use crate::services::{clock_jumps, consumers};
use crate::store::{Tx, WritePriority};

const FIRST_ORG_NAME: &str = "default";

impl App {
    /// On the first start, this creates the owner. `save_owner_token` receives the owner's token
    /// before the transaction commits, so a crash cannot leave a server that nobody can sign in to.
    pub async fn start(
        &self,
        save_owner_token: impl FnOnce(&str) -> std::io::Result<()> + Send + 'static,
    ) -> Result<()> {
        self.store
            .write(WritePriority::Command, |tx| {
                clock_jumps::reconcile_at_start(tx)?;
                events::begin_epoch(tx)?;
                consumers::open_cursors(tx)?;
                if orgs::first(tx)?.is_none() {
                    let account = accounts::create(tx, "owner".to_owned(), None)?;
                    let owner =
                        organizations::create_with_owner(tx, FIRST_ORG_NAME.to_owned(), &account)?;
                    issue_owner_token(tx, &owner, save_owner_token)?;
                }
                // The workers' streams ended with the previous server process.
                for worker in workers::list_online(tx)? {
                    if let Some(stream) = worker.stream {
                        workers::apply(
                            tx,
                            Initiator::System,
                            worker.id,
                            WorkerTransition::Disconnect(stream),
                        )?;
                    }
                }
                timers::set(tx, Timer::Prune, tx.now)
            })
            .await
    }
}

pub fn issue_owner_token(
    tx: &Tx,
    owner: &Actor,
    save: impl FnOnce(&str) -> std::io::Result<()>,
) -> Result<()> {
    let (_, secret) = tokens::issue(tx, Initiator::System, owner, "owner.token".to_owned(), None)?;
    Ok(save(&secret)?)
}
