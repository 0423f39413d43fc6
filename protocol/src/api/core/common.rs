//! Types that all areas use: pagination, and the empty input and output.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Used instead of a task key or a conversation id to mean the one that the calling run works on.
pub const CURRENT: &str = "current";

pub(crate) fn current() -> String {
    CURRENT.to_owned()
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "{T}Page")]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Null on the last page.
    pub next_cursor: Option<String>,
}

string_enum! {
    #[schemars(rename = "Order")]
    Order {
        Asc = "asc",
        Desc = "desc",
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NoInput {}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Paging {
    /// The maximum number of items. 50 by default.
    #[schemars(range(min = 1, max = 1000))]
    pub limit: Option<u32>,
    /// The `next_cursor` of the previous page.
    pub cursor: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Done {}
