//! Roles, which are templates for agents, and skills, which are `SKILL.md` folders that agents are given.

use super::agents::Permission;
use super::common::{Done, Page, Paging};
use super::secrets::McpServers;
use crate::time::Time;

operations! {
    /// Creates a role. `POST /agents` makes an agent from it.
    CreateRole "create_role": Post "/roles" (NewAgentRole) -> AgentRole, for People;

    /// Lists the roles by name, the built-in `coder`, `planner` and `reviewer` among them.
    ListRoles "list_roles": Get "/roles" (Paging) -> Page<AgentRole>, for People;

    /// Shows one role.
    GetRole "get_role": Get "/roles/{role}" (AgentRoleName) -> AgentRole, for People;

    /// Edits a role. Agents that were made from it stay as they are. Only an admin edits a built-in one.
    UpdateRole "update_role": Patch "/roles/{role}" (AgentRoleChanges) -> AgentRole, for People;

    /// Deletes a role. A built-in one goes back to how it came.
    DeleteRole "delete_role": Delete "/roles/{role}" (AgentRoleName) -> Done, for People;

    /// Stores a skill, or replaces all its files. Agents that have it get the change at their next run.
    SetSkill "set_skill": Put "/skills/{skill}" (SkillFolder) -> Skill, for People;

    /// Lists the skills by name.
    ListSkills "list_skills": Get "/skills" (Paging) -> Page<Skill>, for People;

    /// Shows one skill, with its files.
    GetSkill "get_skill": Get "/skills/{skill}" (SkillName) -> SkillWithFiles, for People;

    /// Deletes a skill.
    DeleteSkill "delete_skill": Delete "/skills/{skill}" (SkillDeletion) -> Done, for People;
}

words! {
    /// What can be done with a role or a skill.
    TemplateAction {
        Edit = "edit",
        Delete = "delete",
    }
}

inputs! {
    #[derive(Default)]
    NewAgentRole {
        name: String,
        /// One line on what it is for.
        description: Option<String>,
        instructions: Option<String>,
        /// Without one, each agent that is made from it names its own.
        runtime: Option<String>,
        model: Option<String>,
        /// `edits` by default.
        permission: Option<Permission>,
        /// Every person in the organization can read these. A secret's name means a secret of whoever makes the agent.
        mcp_servers: Option<McpServers>,
        /// By name.
        skills: Option<Vec<String>>,
    }

    AgentRoleName {
        role: String,
    }

    #[derive(Default)]
    AgentRoleChanges {
        role: String,
        description: Option<String>,
        instructions: Option<String>,
        /// Here and for `model`, an empty text means none.
        runtime: Option<String>,
        model: Option<String>,
        permission: Option<Permission>,
        /// Replaces all its MCP servers.
        mcp_servers: Option<McpServers>,
        /// Replaces all its skills.
        skills: Option<Vec<String>>,
    }

    SkillName {
        skill: String,
    }

    SkillDeletion {
        skill: String,
        /// Also take it off the agents and roles that have it. Without this, they keep it from being deleted.
        force: Option<bool>,
    }

    SkillFolder {
        /// Lower-case letters, digits and single hyphens.
        skill: String,
        /// One is `SKILL.md`, which opens with YAML front matter that has a `description`.
        files: Vec<SkillFile>,
    }

    SkillFile {
        /// Within the skill's folder, such as `scripts/lint.sh`.
        path: String,
        content: String,
        /// `content` is in base64, for a file that is not text.
        base64: Option<bool>,
        executable: Option<bool>,
    }
}

outputs! {
    AgentRole {
        name: String,
        description: String,
        instructions: String,
        runtime: Option<String>,
        model: Option<String>,
        permission: Permission,
        mcp_servers: McpServers,
        skills: Vec<String>,
        built_in: bool,
        /// Null for a built-in role that is as it came.
        author: Option<String>,
        /// What the caller may do with it.
        actions: Vec<TemplateAction>,
    }

    Skill {
        name: String,
        /// From its `SKILL.md`. By this a model decides whether to read the rest.
        description: String,
        /// Of all its files, in bytes.
        size: u32,
        author: String,
        /// The agents that have it.
        agents: Vec<String>,
        /// The roles that have it.
        roles: Vec<String>,
        updated_at: Time,
        /// What the caller may do with it.
        actions: Vec<TemplateAction>,
    }

    SkillWithFiles {
        #[serde(flatten)]
        skill: Skill,
        /// By path.
        files: Vec<SkillFile>,
    }
}
