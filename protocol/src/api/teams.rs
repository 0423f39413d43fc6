//! Teams: groups of agents that share a queue of tasks. An elastic team makes its own agents from
//! a role.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{ConfigValues, Done, Page, Paging};
use crate::time::Time;

operations! {
    /// Creates a team, of existing `agents` or from a `role` and a `size`. A task assigned to a team
    /// goes to its first free agent.
    CreateTeam "create_team": Post "/teams" (NewTeam) -> Team, for People;

    /// Lists the teams by name. A task assigned to a team goes to its first free agent.
    ListTeams "list_teams": Get "/teams" (Paging) -> Page<Team>, for Members, tool;

    /// Shows one team.
    GetTeam "get_team": Get "/teams/{team}" (TeamName) -> Team, for Members;

    /// Sets a team's agents, or edits an elastic team. Its owner's edit also applies the role as it
    /// is now, if it names `role`.
    UpdateTeam "update_team": Patch "/teams/{team}" (TeamChanges) -> Team, for People;

    /// Deletes a team. Tasks that are still in the team's queue are unassigned. The agents of an
    /// elastic team finish their work, and are then archived.
    DeleteTeam "delete_team": Delete "/teams/{team}" (TeamName) -> Done, for People;
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTeam {
    pub name: String,
    /// Existing agents. All fields below are for an elastic team instead.
    pub agents: Option<Vec<String>>,
    /// The role to make the agents from. The caller owns them.
    pub role: Option<String>,
    /// How many agents Belay keeps.
    #[schemars(range(max = 200))]
    pub size: Option<u32>,
    /// Needed unless the role has a runtime. An empty string restores the role's.
    pub runtime: Option<String>,
    /// Only workers that have all of these labels get agents.
    pub worker_labels: Option<Vec<String>>,
    /// Lets a task in progress return to the queue after its worker has been offline for this
    /// long. The default, 0, means never.
    pub failover_seconds: Option<u32>,
    /// Lets everyone in the organization give work to the team and its agents.
    pub shared: Option<bool>,
    /// When `shared` is false: the people who may do so.
    pub shared_with: Option<Vec<String>>,
    /// All environment variables of the agents' runs.
    pub env: Option<ConfigValues>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TeamChanges {
    pub team: String,
    /// Replaces the agents. All fields below are for an elastic team instead.
    pub agents: Option<Vec<String>>,
    pub role: Option<String>,
    /// Agents that are no longer needed finish their work, and are then archived.
    #[schemars(range(max = 200))]
    pub size: Option<u32>,
    /// Needed unless the role has a runtime. An empty string restores the role's.
    pub runtime: Option<String>,
    /// Only workers that have all of these labels get agents.
    pub worker_labels: Option<Vec<String>>,
    /// Lets a task in progress return to the queue after its worker has been offline for this
    /// long. The default, 0, means never.
    pub failover_seconds: Option<u32>,
    /// Lets everyone in the organization give work to the team and its agents.
    pub shared: Option<bool>,
    /// When `shared` is false: the people who may do so.
    pub shared_with: Option<Vec<String>>,
    /// All environment variables of the agents' runs.
    pub env: Option<ConfigValues>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TeamName {
    pub team: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Team {
    pub name: String,
    pub agents: Vec<String>,
    pub creator: String,
    /// The number of tasks that wait for a free agent.
    pub queued: u32,
    pub created_at: Time,
    /// Whether the caller may change or delete the team.
    pub editable: bool,
    /// Null unless the team is elastic.
    pub role: Option<String>,
    /// Null unless the team is elastic.
    pub size: Option<u32>,
    /// Why fewer agents than `size` can work, or why the team does not follow its role.
    pub problem: Option<String>,
    /// Null unless the team is elastic.
    pub elastic: Option<ElasticTeam>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ElasticTeam {
    /// The owner of the agents.
    pub owner: String,
    /// Null if the team uses its role's.
    pub runtime: Option<String>,
    pub worker_labels: Vec<String>,
    pub failover_seconds: Option<u32>,
    pub shared: bool,
    pub shared_with: Vec<String>,
    /// Empty unless the caller is the owner.
    pub env: ConfigValues,
    /// The agents that take no more tasks, and are archived once their work is finished.
    pub leaving: Vec<String>,
    /// Who has changed the role, if the owner has yet to apply that change.
    pub role_changed_by: Option<String>,
}
