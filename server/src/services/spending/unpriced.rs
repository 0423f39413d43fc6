//! Finds the agents that a budget in dollars cannot limit, because they report no cost.

use belay_protocol::api::{BudgetScope, BudgetUnit};
use belay_protocol::ids::{ActorId, TaskId};

use super::budgets::Spender;
use crate::Result;
use crate::db::agents::Agent;
use crate::db::reads::spending;
use crate::db::spending::budgets::Budget;
use crate::db::spending::usage;
use crate::db::tasks::Task;
use crate::db::workers::Worker;
use crate::store::Db;

/// The names of those agents, among the ones that the budget applies to.
pub fn agents_not_limited_by(db: &Db, budget: &Budget) -> Result<Vec<String>> {
    if budget.unit != BudgetUnit::Usd {
        return Ok(Vec::new());
    }
    let mut agents = spending::placed_agents(db, budget.org)?;
    match Spender::for_budget(budget).map(|spender| (spender.scope, spender.id)) {
        Some((BudgetScope::Agent, id)) => agents.retain(|agent| agent.id == ActorId(id)),
        Some((BudgetScope::Task, id)) => {
            let task: Task = db.get(TaskId(id))?;
            agents.retain(|agent| [task.assignee, task.reviewer].contains(&Some(agent.id)));
        }
        Some((BudgetScope::Organization, _)) | None => {}
    }
    let mut names = Vec::new();
    for agent in agents {
        if reports_no_cost(db, &agent)? {
            names.push(agent.name);
        }
    }
    Ok(names)
}

/// Some CLIs never report a cost. For others it depends on the model and its configuration.
fn reports_no_cost(db: &Db, agent: &Agent) -> Result<bool> {
    if let Some(worker) = agent.worker {
        let worker: Worker = db.get(worker)?;
        let mut runtimes = worker.runtimes.0.iter();
        if runtimes.any(|runtime| runtime.name == agent.runtime && runtime.reports_no_cost) {
            return Ok(true);
        }
    }
    usage::was_last_run_unpriced(db, agent.id)
}
