//! Teams: groups of agents that share a queue of tasks.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{Done, Page, Paging};
use crate::time::Time;

operations! {
    /// Creates a team. A task assigned to a team goes to its first free agent.
    CreateTeam "create_team": Post "/teams" (NewTeam) -> Team, for People;

    /// Lists the teams by name. A task assigned to a team goes to its first free agent.
    ListTeams "list_teams": Get "/teams" (Paging) -> Page<Team>, for Members, tool;

    /// Sets a team's agents.
    UpdateTeam "update_team": Patch "/teams/{team}" (TeamChanges) -> Team, for People;

    /// Deletes a team. Tasks that are still in the team's queue are unassigned.
    DeleteTeam "delete_team": Delete "/teams/{team}" (TeamName) -> Done, for People;
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTeam {
    pub name: String,
    pub agents: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TeamChanges {
    pub team: String,
    pub agents: Vec<String>,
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
}
