//! Plans: tasks that wait for each other, and the teams that share them out.

use super::common::{Done, Page, Paging};
use super::tasks::{Priority, TaskCard, TaskKey, TaskLinks};
use crate::time::Time;

operations! {
    /// Creates a whole graph of tasks at once, or none of them. A task starts when those that it depends on are done,
    /// and gets their summaries and their code. To split up your own task, pass it as `parent` and end your turn:
    /// you will be woken once, with the results.
    CreatePlan "create_plan": Post "/plans" (NewPlan) -> Plan, for Members, tool;

    /// Shows a task with all the tasks that are linked to it, directly or not.
    GetTaskGraph "get_task_graph": Get "/tasks/{task}/graph" (TaskKey) -> Graph, for Members;

    /// Creates a team. A task that is assigned to it goes to the first of its agents that is free.
    CreateTeam "create_team": Post "/teams" (NewTeam) -> Team, for People;

    /// Lists the teams by name. Assign a task to one, and the first of its agents that is free takes it.
    ListTeams "list_teams": Get "/teams" (Paging) -> Page<Team>, for Members, tool;

    /// Sets a team's agents.
    UpdateTeam "update_team": Patch "/teams/{team}" (TeamChanges) -> Team, for People;

    /// Deletes a team. The tasks that none of its agents has taken are unassigned.
    DeleteTeam "delete_team": Delete "/teams/{team}" (TeamName) -> Done, for People;
}

inputs! {
    #[derive(Default)]
    NewPlan {
        /// At most 200.
        tasks: Vec<PlannedTask>,
        /// By default the project of the parent, the issue or the caller's own task, else the default project.
        project: Option<String>,
        /// The issue that the tasks come of, such as `I3`.
        issue: Option<String>,
        /// The key of a task that they are sub-tasks of.
        parent: Option<String>,
        /// For each task that names none.
        assignee: Option<String>,
        /// For each task that names none.
        reviewer: Option<String>,
        /// Checks the plan and shows what it would create, and creates nothing.
        dry_run: Option<bool>,
    }

    #[derive(Default)]
    PlannedTask {
        /// A short name by which the plan's other tasks refer to it.
        id: Option<String>,
        title: String,
        /// Markdown. The assignee sees only this, and the summaries of the tasks that it depends on.
        description: Option<String>,
        /// A person, an agent or a team.
        assignee: Option<String>,
        reviewer: Option<String>,
        priority: Option<Priority>,
        #[serde(default)]
        labels: Vec<String>,
        /// A shell command that must pass before it is completed.
        check: Option<String>,
        max_attempts: Option<u32>,
        /// Ids from this plan, or the keys of existing tasks.
        #[serde(default)]
        depends_on: Vec<String>,
        /// The id of a task that starts only if this one is blocked, and then takes its place.
        on_failure: Option<String>,
        /// The id of the task that this is a sub-task of.
        parent: Option<String>,
    }

    NewTeam {
        name: String,
        agents: Vec<String>,
    }

    TeamChanges {
        team: String,
        agents: Vec<String>,
    }

    TeamName {
        team: String,
    }
}

outputs! {
    Plan {
        /// In the order given.
        tasks: Vec<PlanEntry>,
        /// False after a dry run, whose keys are only what they would have been.
        created: bool,
    }

    PlanEntry {
        id: Option<String>,
        key: String,
        title: String,
        /// A person, an agent or a team.
        assignee: Option<String>,
        #[serde(flatten)]
        links: TaskLinks,
    }

    Graph {
        /// By key. Each card holds its own links.
        tasks: Vec<TaskCard>,
        /// There are more than the 500 that are shown.
        cut: bool,
    }

    Team {
        name: String,
        agents: Vec<String>,
        creator: String,
        /// How many tasks wait for one of its agents to be free.
        queued: u32,
        created_at: Time,
        /// Whether the caller may change or delete it.
        editable: bool,
    }
}
