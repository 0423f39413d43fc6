//! Reading events: the live stream, polling and the audit log. [`crate::events`] defines the
//! events.

pub(super) mod consumers;

pub use consumers::*;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::Page;
use crate::events::EventRecord;
use crate::time::Time;

operations! {
    /// Streams the events that the caller may see, starting now or after the `Last-Event-ID`
    /// header. The first event is `stream.ready`, or `stream.reset` if the stream cannot resume and
    /// the client must reload its data.
    StreamEvents "stream_events": Get "/events" (EventCursor) -> EventRecord as Events, for Members;

    /// Returns the next events without waiting, for clients that cannot keep a stream open.
    /// `next_cursor` is never null.
    PollEvents "poll_events": Get "/events/poll" (EventCursor) -> Page<EventRecord>, for Members;

    /// Lists the audit log entries that the caller may see, newest first.
    ListEvents "list_events": Get "/audit" (EventFilter) -> Page<EventRecord>, for People;
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EventFilter {
    /// A prefix of the event name, such as `pm.task`.
    #[serde(rename = "type")]
    pub kind: Option<String>,
    /// Only events caused by this person or agent.
    pub actor: Option<String>,
    /// Only events about this worker.
    pub worker: Option<String>,
    /// Only events at or after this time.
    pub since: Option<Time>,
    /// Only events before this time.
    pub until: Option<Time>,
    /// The maximum number of items. 50 by default.
    #[schemars(range(min = 1, max = 1000))]
    pub limit: Option<u32>,
    /// The `next_cursor` of the previous page.
    pub cursor: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EventCursor {
    /// The `id` of the last event seen. By default, start from now.
    pub cursor: Option<String>,
}
