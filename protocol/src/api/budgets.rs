//! What bounds spending: usage, budgets, the organization's pause, and the pauses that providers impose.

use super::common::{Done, Nothing, Page, Paging};
use super::progress::Usage;
use crate::ids::{BudgetId, ProviderPauseId};
use crate::time::Time;

operations! {
    /// Adds up tokens and cost over a span of time, by agent, project, model, task or run.
    GetUsage "get_usage": Get "/usage" (UsageFilter) -> UsageReport, for People, tool;

    /// Lists the budgets, each with how much of it is spent.
    ListBudgets "list_budgets": Get "/budgets" (BudgetFilter) -> Page<Budget>, for People;

    /// Sets a budget, in place of any with the same scope, name, unit and period. It takes effect at once.
    SetBudget "set_budget": Put "/budgets" (NewBudget) -> Budget, for People;

    /// Removes a budget. Work that it held back goes on.
    DeleteBudget "delete_budget": Delete "/budgets/{budget}" (BudgetName) -> Done, for People;

    /// Says whether the organization is paused.
    GetPause "get_pause": Get "/pause" (Nothing) -> Pause, for People;

    /// Pauses every agent of the organization. Their work waits, and loses no attempt.
    PauseOrganization "pause_organization": Post "/pause" (NewPause) -> Pause, for Admins;

    /// Ends the organization's pause.
    ResumeOrganization "resume_organization": Post "/resume" (Nothing) -> Pause, for Admins;

    /// Lists the accounts and runtimes that wait because their provider refused them.
    ListProviderPauses "list_provider_pauses": Get "/provider-pauses" (Paging) -> Page<ProviderPause>, for People;

    /// Tries a paused account or runtime again now, for example after a login or a payment.
    RetryProvider "retry_provider": Post "/provider-pauses/{pause}/retry" (ProviderPauseName) -> Done, for People;
}

words! {
    UsageGrouping {
        Agent = "agent",
        Project = "project",
        Model = "model",
        Task = "task",
        Run = "run",
    }
}

words! {
    UsageInterval {
        Hour = "hour",
        Day = "day",
    }
}

words! {
    BudgetScope {
        Organization = "organization",
        Agent = "agent",
        Task = "task",
    }
}

words! {
    BudgetUnit {
        /// Input, output and cached tokens together.
        Tokens = "tokens",
        Usd = "usd",
        /// Runs started.
        Wakes = "wakes",
    }
}

words! {
    /// Days, weeks (from Monday) and months are those of UTC.
    BudgetPeriod {
        Day = "day",
        Week = "week",
        Month = "month",
        Total = "total",
    }
}

words! {
    BudgetLevel {
        Ok = "ok",
        /// At least 80% is spent.
        Warning = "warning",
        Spent = "spent",
    }
}

words! {
    ProviderPauseCause {
        /// A rate limit, a quota or an empty balance.
        Limit = "limit",
        Login = "login",
    }
}

words! {
    ProviderPausePhase {
        Paused = "paused",
        /// The next run to start is the probe.
        Ready = "ready",
        /// One run tries the provider, and the others wait for its outcome.
        Probing = "probing",
        /// Runs start one by one.
        Resuming = "resuming",
    }
}

inputs! {
    #[derive(Default)]
    UsageFilter {
        /// 30 days before `to` by default.
        from: Option<Time>,
        /// Now by default.
        to: Option<Time>,
        /// `agent` by default.
        by: Option<UsageGrouping>,
        /// Also returns a series with this step.
        interval: Option<UsageInterval>,
        /// Where the series' days begin: minutes east of UTC.
        #[schemars(range(min = -840, max = 840))]
        utc_offset_minutes: Option<i32>,
        agent: Option<String>,
        project: Option<String>,
        task: Option<String>,
        /// How many groups to name, those with the most tokens first: 50 by default.
        #[schemars(range(min = 1, max = 1000))]
        limit: Option<u32>,
    }

    NewBudget {
        scope: BudgetScope,
        /// The agent's name or the task's key. Without one, it holds for each that has no such budget of its own.
        name: Option<String>,
        unit: BudgetUnit,
        limit: f64,
        /// By default `total` for a task, `day` for wakes, and otherwise `month`.
        period: Option<BudgetPeriod>,
    }

    BudgetName {
        budget: BudgetId,
    }

    #[derive(Default)]
    NewPause {
        reason: Option<String>,
        /// Lets the runs that have begun finish. By default they are stopped, and resume later.
        let_finish: Option<bool>,
    }

    ProviderPauseName {
        pause: ProviderPauseId,
    }
}

paged_inputs! {
    BudgetFilter {
        scope: Option<BudgetScope>,
    }
}

outputs! {
    UsageReport {
        from: Time,
        to: Time,
        total: Usage,
        groups: Vec<UsageGroup>,
        /// Steps in which nothing was used are left out.
        series: Vec<UsagePoint>,
    }

    UsageGroup {
        /// Null for the rest: what is beyond `limit`, belongs to no such thing, or may not be seen by the caller.
        name: Option<String>,
        usage: Usage,
    }

    UsagePoint {
        /// The start of the step.
        at: Time,
        name: Option<String>,
        usage: Usage,
    }

    Budget {
        id: BudgetId,
        scope: BudgetScope,
        /// Null for the organization, and for a budget that holds for each agent or task.
        name: Option<String>,
        unit: BudgetUnit,
        period: BudgetPeriod,
        limit: f64,
        /// Null, like `level`, for a budget that holds for each agent or task.
        spent: Option<f64>,
        level: Option<BudgetLevel>,
        renews_at: Option<Time>,
        /// Whether the caller may change or remove it.
        editable: bool,
    }

    Pause {
        paused: bool,
        by: Option<String>,
        reason: Option<String>,
        since: Option<Time>,
    }

    ProviderPause {
        id: ProviderPauseId,
        cause: ProviderPauseCause,
        phase: ProviderPausePhase,
        /// Null if only this runtime of this worker is paused.
        account: Option<String>,
        /// Where the provider refused.
        worker: String,
        runtime: String,
        /// The agents that it covers.
        agents: Vec<String>,
        /// When the next run may try, while it is `paused`.
        until: Option<Time>,
        /// When the limit lifts, if the provider said so.
        resets_at: Option<Time>,
        /// What is wrong, and what to do about it.
        summary: String,
        /// The CLI's words.
        message: String,
        since: Time,
    }
}
