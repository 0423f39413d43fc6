//! Reads the error in the `result` of a failed Claude Code turn.

use belay_protocol::worker::failure::Class;
use serde_json::Value;

use crate::adapters::outcome::classify_http_status;
use crate::adapters::tools::content_text;
use crate::json::text;

/// `error` is the CLI's code for the turn's API error, if there was one.
pub fn classify(result: &Value, error: Option<&str>) -> Class {
    match (error, text(&result["terminal_reason"])) {
        (Some("authentication_failed" | "oauth_org_not_allowed"), _) => Class::Login,
        (Some("rate_limit" | "billing_error"), _) => Class::Limit,
        (Some("server_error" | "overloaded"), _) => Class::Provider,
        // Belay did not interrupt the turn, so an outside signal ended it.
        (_, "aborted_streaming" | "aborted_tools") => Class::Fault,
        (_, reason) => match result["api_error_status"].as_i64() {
            Some(status) => classify_http_status(status).unwrap_or(Class::Work),
            None if reason == "api_error" && error.is_none_or(|error| error == "unknown") => {
                Class::Provider
            }
            None => Class::Work,
        },
    }
}

pub fn failure_message(result: &Value) -> String {
    for field in ["result", "errors"] {
        let message = content_text(&result[field]);
        if !message.is_empty() {
            return message;
        }
    }
    format!(
        "Claude Code ended the turn with {}",
        text(&result["subtype"])
    )
}
