//! Agents: a name, a runtime on a worker, and standing instructions.

use super::common::{Done, Page};
use super::progress::{Step, Usage, Waiting};
use super::secrets::{McpServers, Settings};
use crate::ids::ActorId;
use crate::time::Time;

operations! {
    /// Creates an agent and starts it. It is private to the caller until it is shared.
    CreateAgent "create_agent": Post "/agents" (NewAgent) -> Agent, for People;

    /// Lists the agents by name, with what each is doing.
    ListAgents "list_agents": Get "/agents" (AgentFilter) -> Page<Agent>, for Members, tool;

    /// Shows one agent.
    GetAgent "get_agent": Get "/agents/{agent}" (AgentName) -> Agent, for Members;

    /// Edits an agent. Its next run gets the changes. To change its worker or runtime, stop it first.
    UpdateAgent "update_agent": Patch "/agents/{agent}" (AgentChanges) -> Agent, for People;

    /// Starts a stopped or failed agent.
    StartAgent "start_agent": Post "/agents/{agent}/start" (AgentName) -> Agent, for People;

    /// Stops an agent, with whatever it is running. Its work waits, and resumes when it starts again.
    StopAgent "stop_agent": Post "/agents/{agent}/stop" (AgentName) -> Agent, for People;

    /// Moves an agent to another worker and starts it there. Its run is fenced, and its work goes on in a new session.
    MoveAgent "move_agent": Post "/agents/{agent}/move" (AgentMove) -> Agent, for People;

    /// Ends the turn that an agent is running, with its command. A message that is queued for the turn starts the
    /// next one. Without one, a task waits to be told what to do, and a conversation is over.
    InterruptAgent "interrupt_agent": Post "/agents/{agent}/interrupt" (AgentName) -> Agent, for People;

    /// Retires a stopped or failed agent for good. Its history stays, and its unfinished tasks are unassigned.
    ArchiveAgent "archive_agent": Post "/agents/{agent}/archive" (AgentName) -> Agent, for People;

    /// Deletes an agent that is not running, and frees its name. What it wrote stays.
    DeleteAgent "delete_agent": Delete "/agents/{agent}" (AgentName) -> Done, for Admins;
}

words! {
    Lifecycle {
        Stopped = "stopped",
        Starting = "starting",
        Running = "running",
        Stopping = "stopping",
        Failed = "failed",
        Archived = "archived",
    }
}

words! {
    Availability {
        Available = "available",
        Busy = "busy",
        Unavailable = "unavailable",
    }
}

words! {
    /// What an agent may do unasked, from the least to the most.
    Permission {
        /// Only read.
        Ask = "ask",
        /// Also edit files in its folder.
        Edits = "edits",
        All = "all",
    }
}

words! {
    AgentAction {
        /// Assign it tasks and wake it with messages.
        Direct = "direct",
        Start = "start",
        Stop = "stop",
        Interrupt = "interrupt",
        Edit = "edit",
        Archive = "archive",
        Delete = "delete",
    }
}

inputs! {
    #[derive(Default)]
    NewAgent {
        name: String,
        /// Without it, the least crowded worker that offers the runtime and has the `worker_labels`.
        worker: Option<String>,
        /// Its queued work follows it to any worker that has all of these, when its own is away.
        #[serde(default)]
        worker_labels: Vec<String>,
        /// Lets work that it has begun move once its worker has been offline for this long. 0, the default, is never.
        failover_seconds: Option<u32>,
        /// The role from which it gets a copy of whatever is left out here.
        role: Option<String>,
        /// One of the worker's runtimes. Required, unless the role names one.
        runtime: Option<String>,
        model: Option<String>,
        instructions: Option<String>,
        /// Variables for its runs.
        env: Option<Settings>,
        /// MCP servers that it gets beside Belay's own.
        mcp_servers: Option<McpServers>,
        /// By name.
        skills: Option<Vec<String>>,
        /// `edits` by default.
        permission: Option<Permission>,
        /// Lets everyone in the organization direct it.
        shared: Option<bool>,
    }

    AgentName {
        agent: String,
    }

    AgentMove {
        agent: String,
        /// By default the least crowded one that fits.
        worker: Option<String>,
    }

    #[derive(Default)]
    AgentChanges {
        agent: String,
        worker: Option<String>,
        worker_labels: Option<Vec<String>>,
        /// Lets work that it has begun move once its worker has been offline for this long. 0, the default, is never.
        failover_seconds: Option<u32>,
        runtime: Option<String>,
        /// Replaces all its variables.
        env: Option<Settings>,
        /// Replaces all its extra MCP servers.
        mcp_servers: Option<McpServers>,
        /// Replaces all its skills.
        skills: Option<Vec<String>>,
        /// An empty text goes back to the CLI's default.
        model: Option<String>,
        instructions: Option<String>,
        permission: Option<Permission>,
        /// Lets everyone in the organization direct it.
        shared: Option<bool>,
        /// The people who may, with their agents, when it is not shared with everyone.
        shared_with: Option<Vec<String>>,
    }
}

paged_inputs! {
    AgentFilter {
        worker: Option<String>,
        /// Also list the archived ones.
        archived: Option<bool>,
    }
}

outputs! {
    Agent {
        id: ActorId,
        name: String,
        lifecycle: Lifecycle,
        /// Why it failed.
        failure: Option<String>,
        availability: Availability,
        /// Null once it is archived.
        worker: Option<String>,
        worker_labels: Vec<String>,
        failover_seconds: Option<u32>,
        runtime: String,
        model: Option<String>,
        instructions: String,
        /// Empty for a caller who may not edit it.
        env: Settings,
        /// Empty for a caller who may not edit it.
        mcp_servers: McpServers,
        skills: Vec<String>,
        /// The role that it was made from.
        role: Option<String>,
        permission: Permission,
        owner: String,
        shared: bool,
        shared_with: Vec<String>,
        /// What it is doing now, if the caller may see that.
        step: Option<Step>,
        /// How many work items are queued for it.
        queued: u32,
        /// What holds up its step, or without a run, why the first of them does not start.
        waiting: Option<Waiting>,
        usage: Usage,
        created_at: Time,
        /// What the caller may do with it.
        actions: Vec<AgentAction>,
    }
}
