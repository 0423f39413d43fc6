//! A person's word on a chain that is spent.

use belay_protocol::api::{self, ChainName, Done};

use crate::api::core::registry::Registry;
use crate::db::conversations::wake_budgets::{self, Chain};
use crate::db::runs::inputs::{self, InputState};
use crate::db::tasks;
use crate::services::authz::access;
use crate::services::authz::caller::Caller;
use crate::services::messaging::delivery;
use crate::services::resolve;
use crate::services::scheduler::team_queue;
use crate::store::{Db, Tx};
use crate::{Error, Result};

pub fn register(registry: &mut Registry) {
    registry.command::<api::ContinueChain>(continue_chain);
    registry.command::<api::EndChain>(end_chain);
}

fn spent_chain(db: &Db, caller: &Caller, input: &ChainName) -> Result<Chain> {
    match db.find::<Chain>("WHERE id = ?", &[&input.chain])? {
        Some(chain) if resolve::can_open(db, caller, chain.conversation)? => match chain.holding {
            true => Ok(chain),
            false => Err(Error::conflict("That chain holds nothing back.")),
        },
        _ => Err(resolve::missing("chain", &input.chain.to_string())),
    }
}

fn continue_chain(tx: &Tx, caller: &Caller, input: ChainName) -> Result<Done> {
    let chain = spent_chain(tx, caller, &input)?;
    wake_budgets::release(tx, caller.initiator(), &chain, true)?;
    for task in tasks::held_by(tx, chain.id)? {
        access::must_direct_if_agent(tx, &caller.actor, task.assignee)?;
        task.team.map_or(Ok(()), |team| team_queue::must_direct(tx, &caller.actor, team))?;
        tasks::set_chain(tx, caller.initiator(), &task, chain.id, false)?;
    }
    for held in inputs::held_by(tx, chain.id)? {
        access::must_direct_if_agent(tx, &caller.actor, Some(held.agent))?;
        inputs::advance(tx, caller.initiator(), &held, InputState::Queued)?;
        delivery::route(tx, caller.initiator(), held.agent, held.conversation)?;
    }
    Ok(Done {})
}

fn end_chain(tx: &Tx, caller: &Caller, input: ChainName) -> Result<Done> {
    let chain = spent_chain(tx, caller, &input)?;
    wake_budgets::release(tx, caller.initiator(), &chain, false)?;
    for task in tasks::held_by(tx, chain.id)? {
        tasks::assign(tx, caller.initiator(), task.id, None)?;
    }
    inputs::held_by(tx, chain.id)?
        .iter()
        .try_for_each(|held| inputs::advance(tx, caller.initiator(), held, InputState::Dropped))?;
    Ok(Done {})
}
