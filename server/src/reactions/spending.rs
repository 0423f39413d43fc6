//! What follows for budgets and pauses.

use belay_protocol::events::Event;

use crate::Result;
use crate::db::{agents, tasks};
use crate::services::spending::{budgets, org_pause, providers};
use crate::store::{Fact, Tx};

pub fn react(tx: &Tx, fact: &Fact) -> Result<()> {
    match &fact.event {
        Event::RunStarted { run, .. } => {
            let run = tx.get(run)?;
            budgets::charge_wake(tx, &run)?;
            providers::launched(tx, &run)
        }
        Event::RunEnded { run, .. } => providers::ended(tx, &tx.get(run)?),
        Event::TaskStateChanged { task, .. } => {
            let task = tasks::by_key(tx, fact.org, task)?;
            task.map_or(Ok(()), |task| budgets::review(tx, budgets::Spender::task(fact.org, task.id)))
        }
        Event::AgentLifecycleChanged { agent, .. } => {
            let agent = agents::by_name(tx, fact.org, agent)?;
            agent.map_or(Ok(()), |agent| budgets::review(tx, budgets::Spender::agent(fact.org, agent.id)))
        }
        Event::BudgetSet { .. } | Event::BudgetDeleted { .. } => budgets::review_all(tx, fact.org),
        Event::OrganizationPaused {} | Event::OrganizationResumed {} => org_pause::follow(tx, fact.org),
        Event::ProviderPauseChanged { pause, .. } => providers::follow(tx, fact.org, *pause),
        Event::WorkerRevoked { .. } => providers::forget_revoked(tx, fact.org),
        _ => Ok(()),
    }
}
