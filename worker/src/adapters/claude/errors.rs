//! Reads the error in the `result` of a failed Claude Code turn.

use belay_protocol::worker::failure::Class;
use serde_json::Value;

use crate::adapters::outcome::{RunError, classify_http_status};
use crate::adapters::tools::content_text;
use crate::json::text;

const LOGIN_ERRORS: [&str; 5] = [
    "account_on_hold",
    "authentication_failed",
    CLOUD_CREDENTIAL_ERROR,
    "oauth_org_not_allowed",
    "verification_required",
];
const CLOUD_CREDENTIAL_ERROR: &str = "cloud_credential_error";
/// The provider answers with status 400 in these cases, so only the words tell them from a bad
/// request.
const ACCOUNT_PHRASES: [(&str, Class); 7] = [
    ("usage limit", Class::Limit),
    ("spend limit", Class::Limit),
    ("extra usage", Class::Limit),
    ("credit balance", Class::Limit),
    ("disabled organization", Class::Login),
    ("organization has been disabled", Class::Login),
    ("consumer terms", Class::Login),
];

/// The error of a `result` that says why the CLI did not start. `None` for the result of a turn.
pub fn startup_error(result: &Value) -> Option<RunError> {
    let message = failure_message(result);
    // Older versions give only the message.
    let is_session_lost = content_text(&result["errors"]).contains("No conversation found");
    let class = match result["startup_failure_reason"].as_str() {
        Some("resume_target_not_found") => Class::SessionLost,
        Some(
            "consumer_terms_accept_on_web"
            | "consumer_terms_review_in_terminal"
            | "gateway_access_denied"
            | "gateway_signin_required"
            | "org_signin_ended",
        ) => Class::Login,
        Some(_) => Class::Fault,
        None if is_session_lost => Class::SessionLost,
        None => return None,
    };
    Some(RunError::new(class, message))
}

/// `error` is the CLI's code for the turn's API error, if there was one.
pub fn turn_error(result: &Value, error: Option<&str>) -> RunError {
    let mut message = failure_message(result);
    if error == Some(CLOUD_CREDENTIAL_ERROR) {
        message += " A secret in a variable, such as AWS_SECRET_ACCESS_KEY, reaches Claude Code \
            only if `pass_env` in worker.toml names it.";
    }
    RunError::new(classify(result, error), message)
}

fn classify(result: &Value, error: Option<&str>) -> Class {
    match (error, text(&result["terminal_reason"])) {
        (Some(error), _) if LOGIN_ERRORS.contains(&error) => Class::Login,
        (Some("rate_limit" | "billing_error"), _) => Class::Limit,
        (Some("server_error" | "overloaded"), _) => Class::Provider,
        // Belay did not interrupt the turn, so an outside signal ended it.
        (_, "aborted_streaming" | "aborted_tools") => Class::Fault,
        (_, reason) => match result["api_error_status"].as_i64() {
            Some(status) => {
                classify_http_status(status).unwrap_or_else(|| classify_refusal(result))
            }
            None if reason == "api_error" && error.is_none_or(|error| error == "unknown") => {
                Class::Provider
            }
            None => Class::Work,
        },
    }
}

fn classify_refusal(result: &Value) -> Class {
    let message = failure_message(result).to_lowercase();
    let known = ACCOUNT_PHRASES
        .iter()
        .find(|(phrase, _)| message.contains(phrase));
    known.map_or(Class::Work, |(_, class)| *class)
}

fn failure_message(result: &Value) -> String {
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
