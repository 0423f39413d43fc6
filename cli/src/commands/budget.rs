//! `belay budget`: spending limits for the organization, agents and tasks.

use anyhow::Result;
use belay_protocol::api::*;
use belay_protocol::ids::BudgetId;

use crate::args::{ListLimit, enum_parser};
use crate::context::Context;
use crate::output::{TableRow, or_empty, table};

#[derive(clap::Subcommand)]
pub enum BudgetCommand {
    /// Set a budget for the organization (the default), an agent or a task
    Set {
        /// Maximum amount to spend in each period
        limit: f64,
        /// Unit of the limit; `wakes` counts the runs started
        #[arg(value_parser = enum_parser!(BudgetUnit))]
        unit: BudgetUnit,
        /// Budget period [default: total for a task, day for wakes, otherwise month]
        #[arg(long, value_parser = enum_parser!(BudgetPeriod))]
        per: Option<BudgetPeriod>,
        #[command(flatten)]
        target: BudgetTargetArgs,
    },
    /// List budgets and how much of each is spent
    #[command(visible_alias = "ls")]
    List(ListLimit),
    /// Remove a budget
    #[command(visible_alias = "rm")]
    Remove {
        /// Budget id, from `belay budget list`
        budget: BudgetId,
    },
}

#[derive(clap::Args)]
#[group(multiple = false)]
pub struct BudgetTargetArgs {
    /// Apply the budget to this agent
    #[arg(long, short)]
    agent: Option<String>,
    /// Apply the budget to this task
    #[arg(long, short)]
    task: Option<String>,
    /// Apply the budget to each agent that has no such budget of its own
    #[arg(long)]
    each_agent: bool,
    /// Apply the budget to each task that has no such budget of its own
    #[arg(long)]
    each_task: bool,
}

impl BudgetTargetArgs {
    fn scope(&self) -> BudgetScope {
        if self.agent.is_some() || self.each_agent {
            BudgetScope::Agent
        } else if self.task.is_some() || self.each_task {
            BudgetScope::Task
        } else {
            BudgetScope::Organization
        }
    }
}

impl BudgetCommand {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        match self {
            Self::Set {
                limit,
                unit,
                per,
                target,
            } => {
                let input = NewBudget {
                    scope: target.scope(),
                    name: target.agent.or(target.task),
                    unit,
                    limit,
                    period: per,
                };
                ctx.call_and_print::<SetBudget>(input, |budget| {
                    table(Budget::HEADER, [budget.cells()])
                })
                .await
            }
            Self::List(limit) => {
                ctx.print_list::<ListBudgets, _>(BudgetFilter::default(), limit)
                    .await
            }
            Self::Remove { budget } => {
                ctx.call_and_print::<DeleteBudget>(BudgetName { budget }, |_| "Removed.".into())
                    .await
            }
        }
    }
}

impl TableRow for Budget {
    const HEADER: &[&str] = &["ID", "FOR", "SPENT", "LIMIT", "PER", "LEVEL"];
    const EMPTY_MESSAGE: &str =
        "No budgets. Set a monthly one for the organization with `belay budget set 100 usd`.";

    fn cells(&self) -> Vec<String> {
        let target = match (&self.name, self.scope) {
            (Some(name), _) => name.clone(),
            (None, BudgetScope::Organization) => self.scope.to_string(),
            (None, scope) => format!("each {scope}"),
        };
        let mut level = or_empty(&self.level);
        if !self.unpriced_agents.is_empty() {
            let agents = self.unpriced_agents.join(", ");
            level = format!("{level} (no cost is reported for {agents}: set a budget in tokens)");
        }
        vec![
            self.id.to_string(),
            target,
            or_empty(&self.spent),
            format!("{} {}", self.limit, self.unit),
            self.period.to_string(),
            level.trim_start().into(),
        ]
    }
}
