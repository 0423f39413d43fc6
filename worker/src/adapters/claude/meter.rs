//! Counts Claude Code's tokens and cost, each exactly once.
//!
//! Only a turn's `result` is complete, because it also covers subagents and compaction. But budgets
//! must act during a turn, so tokens are reported early as the stream shows them, and cost as the
//! CLI's running total grows. The result then adds what is missing.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::adapters::session::SessionContext;
use crate::adapters::usage::{Coverage, UsageCounts};
use crate::json::text;

const STREAM_TOKEN_FIELDS: [&str; 4] = [
    "input_tokens",
    "output_tokens",
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
];
const RESULT_TOKEN_FIELDS: [&str; 4] = [
    "inputTokens",
    "outputTokens",
    "cacheReadInputTokens",
    "cacheCreationInputTokens",
];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct UsageMeter {
    model: String,
    /// The counts that the running request began with.
    request: UsageCounts,
    /// Usage that was reported early, and that no result has covered yet.
    #[serde(rename = "ahead")]
    reported_early: UsageCounts,
    /// The part of the session's running cost that this run or an earlier one has reported.
    cost_seen: UsageCounts,
    /// The tokens of the latest request and its reply, which is the size of the context.
    context: i64,
}

impl UsageMeter {
    pub fn start_turn(&mut self, init: &Value) {
        self.model = text(&init["model"]).into();
    }

    pub fn start_request(&mut self, usage: &Value) {
        self.request = UsageCounts::from_tokens(usage, STREAM_TOKEN_FIELDS);
    }

    /// `usage` holds totals for the request, but only those that the provider chose to repeat.
    pub fn end_request(&mut self, usage: &Value, cx: &mut SessionContext) {
        let initial = std::mem::take(&mut self.request);
        let counts = initial + (UsageCounts::from_tokens(usage, STREAM_TOKEN_FIELDS) - initial);
        self.context = [
            counts.input,
            counts.output,
            counts.cache_read,
            counts.cache_write,
        ]
        .into_iter()
        .fold(0, i64::saturating_add);
        cx.report_context_usage(self.context, &Value::Null);
        self.report_early(counts, cx);
    }

    /// The size of the compacted context is unknown until the next request.
    pub fn reset_context(&mut self) {
        self.context = 0;
    }

    /// A resumed session starts with the cost of earlier runs.
    pub fn set_initial_cost(&mut self, dollars: &Value) {
        self.cost_seen = UsageCounts::from_dollars(dollars);
    }

    pub fn update_total_cost(&mut self, dollars: &Value, cx: &mut SessionContext) {
        let increase = UsageCounts::from_dollars(dollars) - self.cost_seen;
        self.cost_seen = self.cost_seen + increase;
        self.report_early(increase, cx);
    }

    fn report_early(&mut self, counts: UsageCounts, cx: &mut SessionContext) {
        self.reported_early = self.reported_early + counts;
        cx.report_usage(&self.model, counts, Coverage::Complete);
    }

    /// Reports the usage in a turn's `result` that was not reported early.
    pub fn end_turn(&mut self, result: &Value, cx: &mut SessionContext) {
        cx.report_context_usage(
            self.context,
            &result["modelUsage"][&self.model]["contextWindow"],
        );
        // Older versions report only running totals, which are enough for the cost.
        let Some(models) = result["model_usage_since_last_result"].as_object() else {
            let turn = UsageCounts::from_tokens(&result["usage"], STREAM_TOKEN_FIELDS)
                - self.reported_early;
            self.report_early(turn, cx);
            self.update_total_cost(&result["total_cost_usd"], cx);
            self.reported_early = UsageCounts::default();
            return;
        };
        let mut models: Vec<_> = models.iter().collect();
        // Early usage was reported under the main model, so it is deducted from that model's share
        // first.
        models.sort_by_key(|(model, _)| **model != self.model);
        for (model, usage) in models {
            let counts = UsageCounts::from_tokens(usage, RESULT_TOKEN_FIELDS)
                + UsageCounts::from_dollars(&usage["costUSD"]);
            let missing = counts - self.reported_early;
            self.reported_early = self.reported_early - counts;
            self.cost_seen = self.cost_seen
                + UsageCounts {
                    micro_usd: missing.micro_usd,
                    ..UsageCounts::default()
                };
            cx.report_usage(model, missing, Coverage::Complete);
        }
    }
}
