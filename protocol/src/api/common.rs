//! What every area uses: pages, and the empty input and output.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// In place of a task's key or a conversation's id: the one that the calling run works on.
pub const CURRENT: &str = "current";

pub(super) fn current() -> String {
    CURRENT.to_owned()
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "{T}Page")]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Null on the last page.
    pub next_cursor: Option<String>,
}

words! {
    Order {
        Asc = "asc",
        Desc = "desc",
    }
}

inputs! {
    #[derive(Default)]
    Nothing {}
}

paged_inputs! {
    Paging {}
}

outputs! {
    Done {}
}
