//! Prompts, their replies, and what they cost.

use belay_protocol::worker::activity::Kind;
use belay_protocol::worker::failure::Class;
use serde_json::{Value, json};

use super::state::{AUTHENTICATION_REQUIRED, Acp, COST_MARK, request};
use crate::adapters::conversation::Cx;
use crate::adapters::outcome::{Trouble, class_of_words};
use crate::adapters::usage::Spent;
use crate::json::text;

impl Acp {
    pub(super) fn prompt(&mut self, key: String, mut words: String, cx: &mut Cx) {
        if !self.opencode && !self.open.is_empty() {
            return self.held.push((key, words));
        }
        if !self.instructions.is_empty() {
            words = format!("{}\n\n{words}", std::mem::take(&mut self.instructions));
        }
        // Agents take a leading slash for one of their commands.
        if words.trim_start().starts_with('/') {
            words.insert_str(0, "Message: ");
        }
        let params = json!({"sessionId": self.session, "prompt": [{"type": "text", "text": words}]});
        request(&format!("prompt:{key}"), "session/prompt", params, cx);
        // The protocol has no receipt for a prompt, so the model's next words stand for one.
        if self.open.is_empty() {
            cx.delivered(&key)
        } else {
            self.unseen.push(key.clone())
        }
        self.open.push(key);
    }

    pub(super) fn prompt_ended(&mut self, key: &str, reply: &Value, cx: &mut Cx) {
        let (result, error) = (&reply["result"], &reply["error"]);
        self.open.retain(|open| open != key);
        self.end_block(cx);
        self.report_session(cx);
        let unseen = self.unseen.extract_if(.., |unseen| unseen == key).count() > 0;
        if !(unseen && cx.is_aborting()) {
            cx.saved(key);
        }
        // Prompts that shared a turn all report its usage.
        if !self.open.is_empty() {
            return;
        }
        let tokens =
            Spent::tokens(&result["usage"], ["inputTokens", "outputTokens", "cachedReadTokens", "cachedWriteTokens"]);
        // opencode counts only the turn's last request.
        cx.spent(&self.model, tokens, true);

        let trouble = match text(&result["stopReason"]) {
            _ if cx.is_aborting() => None,
            "end_turn" => None,
            "cancelled" => Some(Trouble::new(Class::Fault, "The ACP agent broke off the turn")),
            "" => Some(Trouble::new(classify(error), text(&error["message"]))),
            reason => Some(Trouble::new(Class::Work, format!("The ACP agent ended the turn with {reason}"))),
        };
        let held = std::mem::take(&mut self.held);
        if trouble.is_none() && !cx.is_aborting() && !held.is_empty() {
            return held.into_iter().for_each(|(key, words)| self.prompt(key, words, cx));
        }
        self.calls.clear();
        self.asking.clear();
        cx.end_turn(trouble, false);
    }

    pub(super) fn cost_is(&mut self, cost: &Value, cx: &mut Cx) {
        if cost["currency"] == "USD" {
            let total = Spent::dollars(&cost["amount"]);
            cx.spent(&self.model, total - self.cost, true);
            self.cost = total;
        }
    }

    /// An agent gives only the session's whole cost, and not before a turn has ended. So the id that the
    /// next launch resumes also carries how much of that is counted.
    pub(super) fn report_session(&self, cx: &mut Cx) {
        cx.session(&format!("{}{COST_MARK}{}", self.session, self.cost.micro_usd));
    }

    pub(super) fn end_block(&mut self, cx: &mut Cx) {
        match self.block.take() {
            Some(block) if block.thought => cx.note(Kind::Thinking, &block.text),
            Some(block) => cx.said(&block.text),
            None => {}
        }
    }
}

/// The protocol has a code for a missing login and none for the rest, so the provider's words must do.
fn classify(error: &Value) -> Class {
    match text(&error["data"]["errorName"]) {
        _ if error["code"] == AUTHENTICATION_REQUIRED => Class::Login,
        "ProviderAuthError" => Class::Login,
        "ContextOverflowError" | "MessageOutputLengthError" => Class::Work,
        name => class_of_words(text(&error["message"])).unwrap_or(if name == "APIError" {
            Class::Provider
        } else {
            Class::Fault
        }),
    }
}
