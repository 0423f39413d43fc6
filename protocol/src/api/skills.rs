//! Skills: folders with a `SKILL.md` that are installed for agents.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{Done, Page, Paging, TemplateAction};
use crate::time::Time;

operations! {
    /// Creates a skill or replaces all its files. Agents get the change at their next run.
    SetSkill "set_skill": Put "/skills/{skill}" (SkillFolder) -> Skill, for People;

    /// Lists the skills by name.
    ListSkills "list_skills": Get "/skills" (Paging) -> Page<Skill>, for People;

    /// Shows one skill, with its files.
    GetSkill "get_skill": Get "/skills/{skill}" (SkillName) -> SkillWithFiles, for People;

    /// Deletes a skill.
    DeleteSkill "delete_skill": Delete "/skills/{skill}" (SkillDeletion) -> Done, for People;
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SkillName {
    pub skill: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SkillDeletion {
    pub skill: String,
    /// Also removes the skill from the agents and roles that use it. Without this, a skill in use
    /// cannot be deleted.
    pub force: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SkillFolder {
    /// Lower-case letters, digits and single hyphens.
    pub skill: String,
    /// Must include `SKILL.md`, which starts with YAML front matter that has a `description`.
    pub files: Vec<SkillFile>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SkillFile {
    /// Relative to the skill's folder, such as `scripts/lint.sh`.
    pub path: String,
    pub content: String,
    /// Whether `content` is base64-encoded. Use it for binary files.
    pub base64: Option<bool>,
    pub executable: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Skill {
    pub name: String,
    /// From `SKILL.md`. A model uses the description to decide whether to read the skill.
    pub description: String,
    /// The total size of the files, in bytes.
    pub size: u32,
    pub author: String,
    /// The agents that use the skill.
    pub agents: Vec<String>,
    /// The roles that use the skill.
    pub roles: Vec<String>,
    pub updated_at: Time,
    /// The actions that the caller may perform.
    pub actions: Vec<TemplateAction>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SkillWithFiles {
    #[serde(flatten)]
    pub skill: Skill,
    /// Sorted by path.
    pub files: Vec<SkillFile>,
}
