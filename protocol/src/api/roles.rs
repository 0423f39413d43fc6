//! Roles: templates for agents.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{Done, Effort, McpServers, Page, Paging, Permission};

operations! {
    /// Creates a role, which is a template for `POST /agents`.
    CreateRole "create_role": Post "/roles" (NewAgentRole) -> AgentRole, for People;

    /// Lists the roles by name, including the built-in `coder`, `planner` and `reviewer`.
    ListRoles "list_roles": Get "/roles" (Paging) -> Page<AgentRole>, for People;

    /// Shows one role.
    GetRole "get_role": Get "/roles/{role}" (AgentRoleName) -> AgentRole, for People;

    /// Edits a role. The caller's elastic teams follow it, and other existing agents are unchanged.
    /// Only admins may edit a built-in role.
    UpdateRole "update_role": Patch "/roles/{role}" (AgentRoleChanges) -> AgentRole, for People;

    /// Deletes a role that no team uses. A built-in role is reset to its defaults instead.
    DeleteRole "delete_role": Delete "/roles/{role}" (AgentRoleName) -> Done, for People;
}

string_enum! {
    /// An action on a role or a skill.
    TemplateAction {
        Edit = "edit",
        Delete = "delete",
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewAgentRole {
    pub name: String,
    /// The role's purpose, in one line.
    pub description: Option<String>,
    pub instructions: Option<String>,
    /// If omitted, each agent created from the role must set its own runtime.
    pub runtime: Option<String>,
    pub model: Option<String>,
    /// How much the model reasons: `low`, `medium`, `high`, `xhigh` or `max`.
    pub effort: Option<String>,
    /// `edits` by default.
    pub permission: Option<Permission>,
    /// Every person in the organization can read these. A secret name refers to a secret of the
    /// person who creates the agent.
    pub mcp_servers: Option<McpServers>,
    /// Skill names.
    pub skills: Option<Vec<String>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AgentRoleName {
    pub role: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AgentRoleChanges {
    pub role: String,
    pub description: Option<String>,
    pub instructions: Option<String>,
    /// An empty string clears the value. The same applies to `model` and `effort`.
    pub runtime: Option<String>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub permission: Option<Permission>,
    /// Replaces all MCP servers.
    pub mcp_servers: Option<McpServers>,
    /// Replaces all skills.
    pub skills: Option<Vec<String>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct AgentRole {
    pub name: String,
    pub description: String,
    pub instructions: String,
    pub runtime: Option<String>,
    pub model: Option<String>,
    pub effort: Option<Effort>,
    pub permission: Permission,
    pub mcp_servers: McpServers,
    pub skills: Vec<String>,
    pub built_in: bool,
    /// Null for an unmodified built-in role.
    pub author: Option<String>,
    /// The actions that the caller may perform.
    pub actions: Vec<TemplateAction>,
}
