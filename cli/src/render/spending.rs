//! Formats token usage and cost.

use belay_protocol::api::Usage;

/// Formats the totals on one line, or returns an empty string if no tokens were used.
pub fn usage_summary(usage: &Usage) -> String {
    let input = usage.input_tokens + usage.cache_read_tokens + usage.cache_write_tokens;
    let output = usage.output_tokens;
    if input + output == 0 {
        return String::new();
    }
    let prefix = if usage.partial { "at least " } else { "" };
    let cost = if usage.is_cost_unknown() {
        "cost unknown".into()
    } else {
        usage.format_cost()
    };
    format!("{prefix}{input} tokens in, {output} out, {cost}")
}
