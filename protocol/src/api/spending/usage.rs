//! Token and cost totals, and usage reports.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::time::Time;

operations! {
    /// Totals tokens and cost over a time range, by agent, project, model, task or run.
    GetUsage "get_usage": Get "/usage" (UsageFilter) -> UsageReport, for People, tool;
}

string_enum! {
    UsageGrouping {
        Agent = "agent",
        Project = "project",
        Model = "model",
        Task = "task",
        Run = "run",
    }
}

string_enum! {
    UsageInterval {
        Hour = "hour",
        Day = "day",
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UsageFilter {
    /// 30 days before `to` by default.
    pub from: Option<Time>,
    /// Now by default.
    pub to: Option<Time>,
    /// `agent` by default.
    pub by: Option<UsageGrouping>,
    /// Also return a time series with this interval.
    pub interval: Option<UsageInterval>,
    /// The time zone for the series' days, in minutes east of UTC.
    #[schemars(range(min = -840, max = 840))]
    pub utc_offset_minutes: Option<i32>,
    pub agent: Option<String>,
    pub project: Option<String>,
    pub task: Option<String>,
    /// The maximum number of groups, largest token count first. 50 by default.
    #[schemars(range(min = 1, max = 1000))]
    pub limit: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct UsageReport {
    pub from: Time,
    pub to: Time,
    pub total: Usage,
    pub groups: Vec<UsageGroup>,
    /// Intervals with no usage are omitted.
    pub series: Vec<UsagePoint>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct UsageGroup {
    /// Null for the remainder: usage that is beyond `limit`, belongs to no group, or is hidden from
    /// the caller.
    pub name: Option<String>,
    pub usage: Usage,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct UsagePoint {
    /// The start of the interval.
    pub at: Time,
    pub name: Option<String>,
    pub usage: Usage,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    pub input_tokens: i64,
    pub output_tokens: i64,
    pub cache_read_tokens: i64,
    pub cache_write_tokens: i64,
    /// The cost that the CLIs reported. It leaves out `unpriced_tokens`.
    pub cost_usd: f64,
    /// How many of the tokens have an unknown cost, because their run reported none.
    #[serde(default)]
    pub unpriced_tokens: i64,
    /// Whether a CLI reported only part of its usage.
    pub partial: bool,
}

impl Usage {
    /// Such as `$1.50`, `$1.50 or more` or `unknown`.
    pub fn format_cost(&self) -> String {
        match self.unpriced_tokens {
            0 => format!("${:.2}", self.cost_usd),
            _ if self.cost_usd > 0.0 => format!("${:.2} or more", self.cost_usd),
            _ => "unknown".into(),
        }
    }

    /// Like [`Self::format_cost`], but `None` if no run has reported any usage. That does not mean
    /// that the work was free: a `command` runtime reports nothing.
    pub fn format_reported_cost(&self) -> Option<String> {
        (self.tokens() > 0 || self.cost_usd > 0.0).then(|| self.format_cost())
    }

    /// Whether tokens were used, and no cost is known for any of them.
    pub fn is_cost_unknown(&self) -> bool {
        self.unpriced_tokens > 0 && self.cost_usd <= 0.0
    }

    pub fn tokens(&self) -> i64 {
        self.input_tokens + self.output_tokens + self.cache_read_tokens + self.cache_write_tokens
    }
}
