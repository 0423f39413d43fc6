//! Sends ACP prompts, and handles their responses and cost.

use belay_protocol::worker::activity::Kind;
use belay_protocol::worker::failure::Class;
use serde_json::{Value, json};

use super::state::{AUTHENTICATION_REQUIRED, AcpAdapter, COST_SEPARATOR, send_request};
use crate::adapters::outcome::{RunError, classify_http_status, classify_message};
use crate::adapters::session::{Image, SessionContext, content_blocks};
use crate::adapters::usage::{Coverage, UsageCounts};
use crate::json::text;

impl AcpAdapter {
    pub(super) fn send_prompt(&mut self, key: String, mut prompt: String, cx: &mut SessionContext) {
        if !self.is_opencode && !self.open_prompts.is_empty() {
            self.queued_prompts.push((key, prompt));
            return;
        }
        if !self.instructions.is_empty() {
            prompt = format!("{}\n\n{prompt}", std::mem::take(&mut self.instructions));
        }
        // Agents treat text with a leading slash as one of their commands, and Gemini CLI also text
        // with a leading dollar sign.
        if prompt.trim_start().starts_with(['/', '$']) {
            prompt.insert_str(0, "Message: ");
        }
        let mut images = cx.take_images();
        images.retain(|_| self.takes_images);
        let content = content_blocks(&prompt, &images, image_block);
        let params = json!({"sessionId": self.session, "prompt": content});
        send_request(&format!("prompt:{key}"), "session/prompt", params, cx);
        // ACP does not acknowledge a prompt. One that joins a turn counts as delivered at the
        // model's next output.
        if self.open_prompts.is_empty() {
            cx.mark_delivered(&key)
        } else {
            self.undelivered_prompts.push(key.clone())
        }
        self.open_prompts.push(key);
    }

    pub(super) fn on_prompt_response(&mut self, key: &str, reply: &Value, cx: &mut SessionContext) {
        let result = &reply["result"];
        let error = &reply["error"];
        self.open_prompts.retain(|other| other != key);
        self.end_block(cx);
        self.report_session_with_cost(cx);
        let was_undelivered = self
            .undelivered_prompts
            .extract_if(.., |other| other == key)
            .count()
            > 0;
        if !(was_undelivered && cx.is_aborting()) {
            cx.mark_saved(key);
        }
        // Prompts that shared a turn each report the whole turn's usage, so count only the last
        // reply.
        if !self.open_prompts.is_empty() {
            return;
        }
        self.count_turn(result, cx);

        let error = match text(&result["stopReason"]) {
            _ if cx.is_aborting() => None,
            "end_turn" => None,
            "cancelled" => Some(RunError::new(
                Class::Fault,
                "The ACP agent cancelled the turn unexpectedly",
            )),
            "" => Some(RunError::new(classify(error), error_message(error))),
            reason => Some(RunError::new(
                Class::Work,
                format!("The ACP agent ended the turn with {reason}"),
            )),
        };
        let queued_prompts = std::mem::take(&mut self.queued_prompts);
        if error.is_none() && !cx.is_aborting() && !queued_prompts.is_empty() {
            for (key, prompt) in queued_prompts {
                self.send_prompt(key, prompt, cx);
            }
            return;
        }
        self.calls.clear();
        self.open_permission_requests.clear();
        cx.end_turn(error);
    }

    pub(super) fn update_total_cost(&mut self, cost: &Value, cx: &mut SessionContext) {
        if cost["currency"] == "USD" {
            let total = UsageCounts::from_dollars(&cost["amount"]);
            cx.report_usage(&self.model, total - self.cost, Coverage::Partial);
            self.cost = total;
        }
    }

    /// An agent reports only the session's total cost, and only after a turn has ended. So the
    /// session id that the next launch resumes also carries the cost that has been counted.
    pub(super) fn report_session_with_cost(&self, cx: &mut SessionContext) {
        cx.report_session(&format!(
            "{}{COST_SEPARATOR}{}",
            self.session, self.cost.micro_usd
        ));
    }

    pub(super) fn end_block(&mut self, cx: &mut SessionContext) {
        match self.block.take() {
            Some(block) if block.thought => cx.report_activity(Kind::Thinking, &block.text),
            Some(block) => cx.report_text(&block.text),
            None => {}
        }
    }
}

fn image_block(image: &Image) -> Value {
    json!({"type": "image", "mimeType": image.media_type, "data": image.base64})
}

/// ACP has an error code only for a missing login. Other errors are classified by the provider's
/// message.
fn classify(error: &Value) -> Class {
    let message = error_message(error);
    // Gemini CLI gives the provider's HTTP status as the code.
    let status = error["code"].as_i64().unwrap_or(0);
    match text(&error["data"]["errorName"]) {
        _ if error["code"] == AUTHENTICATION_REQUIRED => Class::Login,
        "ProviderAuthError" => Class::Login,
        "ContextOverflowError" | "MessageOutputLengthError" => Class::Work,
        "APIError" => classify_message(message).unwrap_or(Class::Provider),
        _ if (400..600).contains(&status) => classify_http_status(status)
            .or_else(|| classify_message(message))
            .unwrap_or(Class::Work),
        // Qwen Code's words for a provider that it cannot reach.
        _ if message.contains("Connection error") => Class::Provider,
        _ => classify_message(message).unwrap_or(Class::Fault),
    }
}

/// ACP's SDK reports an exception as "Internal error", with the cause in the details.
pub fn error_message(error: &Value) -> &str {
    let details = error["data"]["details"].as_str();
    details.unwrap_or(text(&error["message"]))
}
