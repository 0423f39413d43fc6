//! Agents. An agent is a name, a runtime on a worker, and instructions for all its runs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{ConfigValues, Done, Effort, McpServers, Page, Step, Usage, Waiting};
use crate::ids::ActorId;
use crate::time::Time;

operations! {
    /// Creates an agent and starts it. The agent is private to the caller until it is shared.
    CreateAgent "create_agent": Post "/agents" (NewAgent) -> Agent, for People;

    /// Lists the agents by name, with what each is doing.
    ListAgents "list_agents": Get "/agents" (AgentFilter) -> Page<Agent>, for Members, tool;

    /// Shows one agent.
    GetAgent "get_agent": Get "/agents/{agent}" (AgentName) -> Agent, for Members;

    /// Edits an agent. The changes apply from its next run. Stop the agent before changing its
    /// worker or runtime.
    UpdateAgent "update_agent": Patch "/agents/{agent}" (AgentChanges) -> Agent, for People;

    /// Starts a stopped or failed agent.
    StartAgent "start_agent": Post "/agents/{agent}/start" (AgentName) -> Agent, for People;

    /// Stops an agent and its current run. Its work resumes when the agent is started again.
    StopAgent "stop_agent": Post "/agents/{agent}/stop" (AgentName) -> Agent, for People;

    /// Moves an agent to another worker and starts it there. Its current run is fenced, and its
    /// work continues in a new session.
    MoveAgent "move_agent": Post "/agents/{agent}/move" (AgentMove) -> Agent, for People;

    /// Interrupts the agent's current turn and any command that it is running. A queued message
    /// starts the next turn. If there is none, a task waits for instructions and work on a
    /// conversation ends.
    InterruptAgent "interrupt_agent": Post "/agents/{agent}/interrupt"
        (AgentName) -> Agent, for People;

    /// Archives a stopped or failed agent permanently. Its history is kept, and its unfinished
    /// tasks are unassigned.
    ArchiveAgent "archive_agent": Post "/agents/{agent}/archive" (AgentName) -> Agent, for People;

    /// Deletes an agent that is not running, and frees its name. Everything that the agent wrote is
    /// kept.
    DeleteAgent "delete_agent": Delete "/agents/{agent}" (AgentName) -> Done, for Admins;
}

string_enum! {
    Lifecycle {
        Stopped = "stopped",
        Starting = "starting",
        Running = "running",
        Stopping = "stopping",
        Failed = "failed",
        Archived = "archived",
    }
}

string_enum! {
    Availability {
        Available = "available",
        Busy = "busy",
        Unavailable = "unavailable",
    }
}

string_enum! {
    /// What an agent may do without approval, from least to most permissive.
    Permission {
        /// Read only.
        Ask = "ask",
        /// Read, and edit files in its working folder.
        Edits = "edits",
        /// Anything inside the sandbox. Runs only on a worker that has one.
        Auto = "auto",
        All = "all",
    }
}

string_enum! {
    AgentAction {
        /// Assign tasks to the agent and wake it with messages.
        Direct = "direct",
        Start = "start",
        Stop = "stop",
        Interrupt = "interrupt",
        Edit = "edit",
        Archive = "archive",
        Delete = "delete",
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewAgent {
    pub name: String,
    /// Defaults to the least loaded worker that has the runtime and the `worker_labels`.
    pub worker: Option<String>,
    /// When the agent's worker is offline, the agent and its queued work can move to any worker
    /// that has all of these labels.
    #[serde(default)]
    pub worker_labels: Vec<String>,
    /// Lets work in progress move to another worker after the agent's worker has been offline for
    /// this long. The default, 0, means never.
    pub failover_seconds: Option<u32>,
    /// The role to copy omitted settings from.
    pub role: Option<String>,
    /// One of the worker's runtimes. Required unless the role sets one.
    pub runtime: Option<String>,
    pub model: Option<String>,
    /// How much the model reasons: `low`, `medium`, `high`, `xhigh` or `max`.
    pub effort: Option<String>,
    pub instructions: Option<String>,
    /// Environment variables for the agent's runs.
    pub env: Option<ConfigValues>,
    /// MCP servers in addition to Belay's own.
    pub mcp_servers: Option<McpServers>,
    /// Skill names.
    pub skills: Option<Vec<String>>,
    /// `edits` by default.
    pub permission: Option<Permission>,
    /// Lets everyone in the organization assign tasks to the agent and wake it.
    pub shared: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AgentName {
    pub agent: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AgentMove {
    pub agent: String,
    /// Defaults to the least loaded eligible worker.
    pub worker: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AgentChanges {
    pub agent: String,
    pub worker: Option<String>,
    pub worker_labels: Option<Vec<String>>,
    /// Lets work in progress move to another worker after the agent's worker has been offline for
    /// this long. The default, 0, means never.
    pub failover_seconds: Option<u32>,
    pub runtime: Option<String>,
    /// Replaces all environment variables.
    pub env: Option<ConfigValues>,
    /// Replaces all additional MCP servers.
    pub mcp_servers: Option<McpServers>,
    /// Replaces all skills.
    pub skills: Option<Vec<String>>,
    /// An empty string restores the CLI's default model.
    pub model: Option<String>,
    /// `low`, `medium`, `high`, `xhigh` or `max`. An empty string restores the CLI's default.
    pub effort: Option<String>,
    pub instructions: Option<String>,
    pub permission: Option<Permission>,
    /// Lets everyone in the organization assign tasks to the agent and wake it.
    pub shared: Option<bool>,
    /// When `shared` is false: the people who may direct the agent. Their agents may too.
    pub shared_with: Option<Vec<String>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AgentFilter {
    pub worker: Option<String>,
    /// Include archived agents.
    pub archived: Option<bool>,
    /// The maximum number of items. 50 by default.
    #[schemars(range(min = 1, max = 1000))]
    pub limit: Option<u32>,
    /// The `next_cursor` of the previous page.
    pub cursor: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Agent {
    pub id: ActorId,
    pub name: String,
    pub lifecycle: Lifecycle,
    /// Why the agent failed.
    pub failure: Option<String>,
    pub availability: Availability,
    /// Null for an archived agent.
    pub worker: Option<String>,
    pub worker_labels: Vec<String>,
    pub failover_seconds: Option<u32>,
    pub runtime: String,
    pub model: Option<String>,
    pub effort: Option<Effort>,
    pub instructions: String,
    /// Empty if the caller may not edit the agent.
    pub env: ConfigValues,
    /// Empty if the caller may not edit the agent.
    pub mcp_servers: McpServers,
    pub skills: Vec<String>,
    /// The role that the agent was created from.
    pub role: Option<String>,
    /// The elastic team that made the agent, and decides its settings.
    pub team: Option<String>,
    pub permission: Permission,
    pub owner: String,
    pub shared: bool,
    pub shared_with: Vec<String>,
    /// What the agent is doing now, if the caller may see it.
    pub step: Option<Step>,
    /// The number of queued work items.
    pub queued: u32,
    /// What the current run waits for or, with no run, why the first queued item has not started.
    pub waiting: Option<Waiting>,
    pub usage: Usage,
    pub created_at: Time,
    /// The actions that the caller may perform.
    pub actions: Vec<AgentAction>,
}
