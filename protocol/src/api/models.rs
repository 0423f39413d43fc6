//! The model that a run uses, and how much that model reasons.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

string_enum! {
    /// How much a model reasons before it answers, from least to most.
    Effort {
        Low = "low",
        Medium = "medium",
        High = "high",
        ExtraHigh = "xhigh",
        Max = "max",
    }
}

/// By the runtime's name, because each CLI has its own names for models.
pub type RetryModels = BTreeMap<String, RetryModel>;

/// What a task's later attempts use in place of the agent's model and effort.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RetryModel {
    pub model: Option<String>,
    pub effort: Option<Effort>,
    /// The first attempt that uses them. 2 by default.
    #[schemars(range(min = 2, max = 100))]
    pub from_attempt: Option<u32>,
}

impl RetryModel {
    pub fn first_attempt(&self) -> u32 {
        self.from_attempt.unwrap_or(2)
    }
}
