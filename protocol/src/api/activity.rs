//! What happened: agents' working output, and the events of the whole organization.

use super::common::{Order, Page};
use crate::events::EventRecord;
use crate::ids::RunId;
use crate::time::Time;

operations! {
    /// Reads what agents did and printed while working on a task, newest first.
    ListTaskActivity "list_task_activity": Get "/tasks/{task}/activity" (TaskActivityFilter) -> Page<Activity>,
    for Members, tool;

    /// Reads what an agent did and printed, newest first.
    ListAgentActivity "list_agent_activity": Get "/agents/{agent}/activity" (AgentActivityFilter) -> Page<Activity>,
    for Members;

    /// Downloads the whole text of an activity entry.
    GetActivityContent "get_activity_content": Get "/activity/{entry}/content" (ActivityName) -> () as Download,
    for Members;

    /// Streams the events that the caller may see, from now or from the `Last-Event-ID` header. The first is
    /// `stream.ready`, or `stream.reset` if the stream cannot resume from there and the client must read afresh.
    StreamEvents "stream_events": Get "/events" (EventCursor) -> EventRecord as Events, for Members;

    /// Returns the next events at once, for a client that cannot hold a stream. `next_cursor` is never null.
    PollEvents "poll_events": Get "/events/poll" (EventCursor) -> Page<EventRecord>, for Members;

    /// Reads the audit trail, newest first: who did what, as far as the caller may see it.
    ListEvents "list_events": Get "/audit" (EventFilter) -> Page<EventRecord>, for People;
}

words! {
    ActivityKind {
        /// A line that a program printed.
        Output = "output",
        /// What the model said.
        Text = "text",
        Thinking = "thinking",
        /// `text` is the readable argument, such as the command or the path.
        ToolCall = "tool_call",
        /// `text` is what the tool returned.
        ToolResult = "tool_result",
        /// A note about the run itself.
        Status = "status",
        Error = "error",
        /// Output was lost here.
        Gap = "gap",
    }
}

paged_inputs! {
    TaskActivityFilter {
        /// A key such as `T12`.
        task: String,
        /// `desc` by default.
        order: Option<Order>,
        /// Only entries with a higher `id`.
        after: Option<i64>,
    }

    AgentActivityFilter {
        agent: String,
        /// `desc` by default.
        order: Option<Order>,
        /// Only entries with a higher `id`.
        after: Option<i64>,
    }

    EventFilter {
        /// The beginning of the events' names, such as `pm.task`.
        #[serde(rename = "type")]
        kind: Option<String>,
        /// Who caused them.
        actor: Option<String>,
        /// Only those about this worker.
        worker: Option<String>,
        /// Only those at this time or later.
        since: Option<Time>,
        /// Only those before this time.
        until: Option<Time>,
    }
}

inputs! {
    ActivityName {
        entry: i64,
    }

    #[derive(Default)]
    EventCursor {
        /// The `id` of the last event seen. By default, start from now.
        cursor: Option<String>,
    }
}

outputs! {
    Activity {
        /// Rises in the order of storing.
        id: i64,
        kind: ActivityKind,
        /// At most 16 KiB.
        text: String,
        at: Time,
        agent: String,
        task: Option<String>,
        run: RunId,
        stderr: bool,
        tool: Option<String>,
        /// Pairs a tool's call with its result, within a run.
        call: Option<String>,
        /// Whether the tool succeeded.
        ok: Option<bool>,
        /// A call's whole input, made readable: a unified diff for an edit.
        detail: Option<String>,
        detail_language: Option<String>,
        /// The size of the whole text in bytes, when `text` is only its beginning.
        size: Option<i64>,
        /// The line was over the limit, and its end is lost.
        cut: bool,
    }
}
