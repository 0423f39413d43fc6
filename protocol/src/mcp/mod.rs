//! The MCP server shared by the stdio and HTTP transports. It selects the operations that are tools
//! and formats their replies for a model. A [`Backend`] executes the operations.

mod compact_reply;
mod compact_schema;
mod run_tools;

use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock,
    Implementation, ListToolsResult, MetaObject, PaginatedRequestParams, ServerCapabilities,
    ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Map, Value};

use crate::api::{self, ActorKind, Callers, Declaration, Method, WorkKind};
use crate::bridge::Part;
use crate::errors::{Code, Problem};
use crate::limits::{MAX_TOOL_REPLY_BYTES, truncate};
use crate::tokens::RUN_PREFIX;

const AGENT_INSTRUCTIONS: &str = "Belay assigned you this work. Use these tools to report on it. \
    Ending your turn does not end a task: first call complete_task or block_task, or wait with \
    request_input or wait_for_tasks. Belay wakes you when something happens, so never poll.";

/// A run's system prompt has Belay's rules, so this has only what the short schemas leave out.
const RUN_INSTRUCTIONS: &str = "A task is a key such as T12, and an issue I3. A conversation is \
    #channel, @name, T12 or I3. `task`, `conversation` and `project` default to your own. `cursor` \
    is a reply's `next_cursor`. Texts are Markdown. In a shell, `belay api TOOL --describe` \
    explains a tool, and `belay api TOOL field=value` calls it.";

/// A CLI shows this in place of the tools that the model must search for.
const OTHER_TOOLS_INSTRUCTIONS: &str = "Belay's other tools: tasks, issues, messages, files, \
    notes, reminders, search, and lists of agents, teams and projects.";

const PERSON_INSTRUCTIONS: &str = "Belay runs coding agents on the user's machines. \
    These tools act in Belay as the user. To delegate work, find an agent with list_agents and \
    call create_task. Work on a repository needs its `project`: list_projects shows each one's \
    `repo`. wait_for_task waits for the result, and read_task_diff shows its changes. get_report \
    says what has happened, and list_attention and list_approvals what waits for the user.";

/// Strings in an oversized reply are truncated until their limit is this small. If the reply is
/// still too large, its JSON text is truncated instead.
const MIN_STRING_BYTES: usize = 200;

/// The space reserved for the note at the end of a truncated reply.
const TRUNCATION_NOTE_BYTES: usize = 200;

/// Executes operations on behalf of one caller.
pub trait Backend: Send + Sync + 'static {
    fn call(
        &self,
        operation: &'static Declaration,
        input: Map<String, Value>,
    ) -> impl Future<Output = Result<Value, Problem>> + Send;
}

/// The MCP request handler for one caller.
pub struct Tools<B> {
    backend: B,
    caller: ActorKind,
    /// Set for a run's agent CLI, which gets short definitions and replies.
    work: Option<WorkKind>,
    part: Option<Part>,
}

impl<B: Backend> Tools<B> {
    /// The token's prefix selects which tools are listed, so listing works without a server.
    pub fn new(backend: B, token: &str) -> Self {
        let caller = if token.starts_with(RUN_PREFIX) {
            ActorKind::Agent
        } else {
            ActorKind::Person
        };
        Self {
            backend,
            caller,
            work: None,
            part: None,
        }
    }

    /// Serves the agent CLI of a run that does this kind of work. Only `part` is listed, if given.
    pub fn for_run(self, work: WorkKind, part: Option<Part>) -> Self {
        Self {
            work: Some(work),
            part,
            ..self
        }
    }

    fn part_of(&self, operation: &Declaration) -> Part {
        match self.work {
            Some(work) if !run_tools::is_core(operation, work) => Part::Other,
            _ => Part::Core,
        }
    }

    fn define(&self, operation: &Declaration) -> Tool {
        let (description, schema) = match self.work {
            Some(_) => (
                run_tools::description(operation),
                run_tools::input_schema(operation),
            ),
            None => (
                operation.description(),
                operation.non_nullable_input_schema(),
            ),
        };
        // With `false`, Claude Code shows the model only the tool's name until the model searches
        // for it. Where Claude Code has no tool search, it loads every tool regardless.
        let is_core = self.part_of(operation) == Part::Core;
        let always_load = Map::from_iter([("anthropic/alwaysLoad".to_owned(), is_core.into())]);
        Tool::new(operation.name, description, schema)
            .with_annotations(
                ToolAnnotations::new()
                    .read_only(operation.method == Method::Get)
                    .open_world(false),
            )
            .with_meta(MetaObject(always_load))
    }

    fn available_tools(&self) -> impl Iterator<Item = &'static Declaration> {
        api::operations()
            .map(|(_, operation)| operation)
            .filter(|operation| operation.tool && self.may_call(operation))
    }

    fn may_call(&self, operation: &Declaration) -> bool {
        match operation.callers {
            Callers::Anyone | Callers::Members => true,
            Callers::People | Callers::Admins => self.caller == ActorKind::Person,
            Callers::Agents => self.caller == ActorKind::Agent,
        }
    }

    /// Calls an operation and returns a reply that fits the size limit. An oversized page is
    /// requested again with a smaller `limit`, so that its cursor does not skip any items.
    async fn call_within_size_limit(
        &self,
        operation: &'static Declaration,
        mut input: Map<String, Value>,
    ) -> Result<String, Problem> {
        // Models often send null for a field that they mean to omit.
        input.retain(|_, value| !value.is_null());
        loop {
            let mut reply = self.backend.call(operation, input.clone()).await?;
            if self.work.is_some() {
                run_tools::shorten_reply(operation, &mut reply);
            }
            let text = reply.to_string();
            if text.len() < MAX_TOOL_REPLY_BYTES {
                return Ok(text);
            }
            let item_count = longest_limited_list(operation, &reply);
            let requested_limit = input
                .get("limit")
                .and_then(Value::as_u64)
                .unwrap_or(u64::MAX);
            let new_limit = (item_count * (MAX_TOOL_REPLY_BYTES * 9 / 10) / text.len()).max(1);
            let can_request_fewer = operation.method == Method::Get
                && new_limit < item_count
                && (new_limit as u64) < requested_limit;
            if !can_request_fewer {
                return Ok(truncate_reply(operation, &reply));
            }
            input.insert("limit".into(), new_limit.into());
        }
    }
}

impl<B: Backend> ServerHandler for Tools<B> {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("belay", crate::VERSION))
            .with_instructions(match (self.work, self.part) {
                (Some(_), Some(Part::Other)) => OTHER_TOOLS_INSTRUCTIONS,
                (Some(_), _) => RUN_INSTRUCTIONS,
                (None, _) if self.caller == ActorKind::Agent => AGENT_INSTRUCTIONS,
                (None, _) => PERSON_INSTRUCTIONS,
            })
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let definitions = self
            .available_tools()
            .filter(|operation| self.part.is_none_or(|part| part == self.part_of(operation)))
            .map(|operation| self.define(operation));
        let tools = ListToolsResult::with_all_items(definitions.collect());
        Ok(ListToolsResult {
            ttl_ms: Some(0),
            cache_scope: Some(CacheScope::Private),
            ..tools
        })
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some(operation) = self
            .available_tools()
            .find(|operation| operation.name == request.name)
        else {
            let names: Vec<_> = self
                .available_tools()
                .map(|operation| operation.name)
                .collect();
            let message = format!(
                "Unknown tool `{:.100}`. Available tools: {}.",
                request.name,
                names.join(", ")
            );
            return Err(ErrorData::invalid_params(message, None));
        };
        let call = self.call_within_size_limit(operation, request.arguments.unwrap_or_default());
        let Some(reply) = context.ct.run_until_cancelled(call).await else {
            return Err(ErrorData::internal_error("The call was canceled.", None));
        };
        let result = match reply {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Err(problem) => CallToolResult::error(vec![ContentBlock::text(format_error(
                operation,
                &problem,
                self.caller,
            ))]),
        };
        Ok(result.into())
    }
}

/// The length of the longest list in the reply of an operation that takes a `limit`. A page has
/// one list, and the report has several.
fn longest_limited_list(operation: &Declaration, reply: &Value) -> usize {
    if !operation.fields().iter().any(|field| field.name == "limit") {
        return 0;
    }
    let fields = reply.as_object().into_iter().flat_map(Map::values);
    let lengths = fields.filter_map(Value::as_array).map(Vec::len);
    lengths.max().unwrap_or(0)
}

/// Formats an error for a model, with advice on what to do next.
fn format_error(operation: &Declaration, problem: &Problem, caller: ActorKind) -> String {
    let advice = match problem.code {
        Code::InvalidInput => {
            format!(
                "Correct the arguments and call again. Arguments: {}.",
                format_arguments(operation)
            )
        }
        Code::Unauthenticated if caller == ActorKind::Agent => {
            "This run has ended. Stop and end your turn.".into()
        }
        Code::Unauthenticated => "Ask the user to run `belay login`.".into(),
        Code::NotFound => "Find the correct name or key with a list tool.".into(),
        Code::LimitExceeded => "Reduce the size of the request.".into(),
        Code::Throttled | Code::Unavailable | Code::StorageFull | Code::Internal => {
            "Try again later.".into()
        }
        _ => "The same call will fail until the cause is resolved.".into(),
    };
    format!(
        "{} failed ({}): {}\n{advice}",
        operation.name,
        problem.code,
        truncate(&problem.detail, MAX_TOOL_REPLY_BYTES / 2)
    )
}

fn format_arguments(operation: &Declaration) -> String {
    let label = |field: api::Field| {
        if field.required {
            field.name + " (required)"
        } else {
            field.name
        }
    };
    let labels: Vec<_> = operation.fields().into_iter().map(label).collect();
    if labels.is_empty() {
        "none".into()
    } else {
        labels.join(", ")
    }
}

/// Truncates the longest strings in a reply until the reply fits the size limit.
fn truncate_reply(operation: &Declaration, reply: &Value) -> String {
    let note = match operation.method {
        Method::Get => format!(
            "for the full text, run `belay api {} field=value`",
            operation.name
        ),
        _ => "the full text is stored".to_owned(),
    };
    let mut max_string_bytes = MAX_TOOL_REPLY_BYTES;
    let mut text = String::new();
    while max_string_bytes > MIN_STRING_BYTES {
        max_string_bytes = max_string_bytes * 3 / 4;
        text = truncate_strings(reply, max_string_bytes, &note).to_string();
        if text.len() < MAX_TOOL_REPLY_BYTES {
            return text;
        }
    }
    let prefix = truncate(&text, MAX_TOOL_REPLY_BYTES - TRUNCATION_NOTE_BYTES);
    format!("{prefix}… [truncated; {note}]")
}

fn truncate_strings(value: &Value, max_bytes: usize, note: &str) -> Value {
    match value {
        Value::String(text) if text.len() > max_bytes => {
            let prefix = truncate(text, max_bytes);
            format!("{prefix}… [truncated from {} bytes; {note}]", text.len()).into()
        }
        Value::Array(items) => items
            .iter()
            .map(|item| truncate_strings(item, max_bytes, note))
            .collect(),
        Value::Object(fields) => fields
            .iter()
            .map(|(name, field)| (name.clone(), truncate_strings(field, max_bytes, note)))
            .collect(),
        other => other.clone(),
    }
}
