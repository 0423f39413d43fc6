//! Counts what Claude Code spends, once.
//!
//! Only a turn's `result` is complete: it covers subagents and compaction too. But budgets act during a
//! turn, so tokens are reported ahead as the stream shows them, and cost as the CLI's running total
//! grows. The result then adds what is missing.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::adapters::conversation::Cx;
use crate::adapters::usage::Spent;
use crate::json::text;

const STREAMED: [&str; 4] = ["input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"];
const SETTLED: [&str; 4] = ["inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Meter {
    model: String,
    /// The counts that the running request began with.
    request: Spent,
    /// Reported, and not yet covered by a result.
    ahead: Spent,
    /// The part of the session's running cost that this run or an earlier one has reported.
    cost_seen: Spent,
    /// The tokens of the latest request and its reply, which are what the context holds.
    context: i64,
}

impl Meter {
    pub fn turn_began(&mut self, init: &Value) {
        self.model = text(&init["model"]).into();
    }

    pub fn request_began(&mut self, usage: &Value) {
        self.request = Spent::tokens(usage, STREAMED);
    }

    /// `usage` holds totals for the request, but only those that the provider chose to repeat.
    pub fn request_ended(&mut self, usage: &Value, cx: &mut Cx) {
        let began = std::mem::take(&mut self.request);
        let spent = began + (Spent::tokens(usage, STREAMED) - began);
        self.context =
            [spent.input, spent.output, spent.cache_read, spent.cache_write].into_iter().fold(0, i64::saturating_add);
        cx.context(self.context, &Value::Null);
        self.report_ahead(spent, cx);
    }

    /// What the context holds now is known only after the next request.
    pub fn compacted(&mut self) {
        self.context = 0;
    }

    /// A resumed session starts with the cost of earlier runs.
    pub fn starts_at(&mut self, dollars: &Value) {
        self.cost_seen = Spent::dollars(dollars);
    }

    pub fn cost_is(&mut self, dollars: &Value, cx: &mut Cx) {
        let more = Spent::dollars(dollars) - self.cost_seen;
        self.cost_seen = self.cost_seen + more;
        self.report_ahead(more, cx);
    }

    fn report_ahead(&mut self, spent: Spent, cx: &mut Cx) {
        self.ahead = self.ahead + spent;
        cx.spent(&self.model, spent, false);
    }

    pub fn settle(&mut self, result: &Value, cx: &mut Cx) {
        cx.context(self.context, &result["modelUsage"][&self.model]["contextWindow"]);
        // Older versions have only the running totals, which serve just as well for the cost.
        let Some(models) = result["model_usage_since_last_result"].as_object() else {
            let turn = Spent::tokens(&result["usage"], STREAMED) - self.ahead;
            self.report_ahead(turn, cx);
            self.cost_is(&result["total_cost_usd"], cx);
            self.ahead = Spent::default();
            return;
        };
        let mut models: Vec<_> = models.iter().collect();
        // What went ahead bore the main model's name, so that model's share is the first to cover it.
        models.sort_by_key(|(model, _)| **model != self.model);
        for (model, usage) in models {
            let spent = Spent::tokens(usage, SETTLED) + Spent::dollars(&usage["costUSD"]);
            let missing = spent - self.ahead;
            self.ahead = self.ahead - spent;
            self.cost_seen = self.cost_seen + Spent { micro_usd: missing.micro_usd, ..Spent::default() };
            cx.spent(model, missing, false);
        }
    }
}
