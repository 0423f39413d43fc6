//! The status of the server's event consumers, such as the search index.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{NoInput, Page};
use crate::time::Time;

operations! {
    /// Lists the server's event consumers, such as the search index, with the lag of each.
    ListConsumers "list_consumers": Get "/consumers" (NoInput) -> Page<ConsumerStatus>, for Admins;
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ConsumerStatus {
    pub name: String,
    /// The number of unprocessed events.
    pub lag: i64,
    /// The time of the oldest unprocessed event.
    pub behind_since: Option<Time>,
    /// Why the last attempt failed.
    pub error: Option<String>,
    pub retry_at: Option<Time>,
}
