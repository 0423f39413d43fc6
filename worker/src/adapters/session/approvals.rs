//! Tracks the CLI's open permission requests and questions.

use belay_protocol::worker::PLAN_TOOL;
use belay_protocol::worker::{ApprovalRequested, ApprovalWithdrawn, Question, run_event::Payload};
use serde_json::Value;

use super::context::SessionContext;
use super::protocol::{CliProtocol, Decision};
use super::state::{Approval, CliQuestion};
use crate::adapters::steps::Effect;
use crate::adapters::tools::ToolSummary;

/// A user's reply to an approval.
pub(super) enum Reply<'a> {
    Allow { answer: Option<&'a str> },
    Deny { reason: &'a str },
}

impl SessionContext<'_> {
    /// Handles the CLI's request `key`: for permission to make `call`, or for answers if it has
    /// `questions`. `request` is passed back to [`CliProtocol::send_decision`].
    pub fn request_approval(
        &mut self,
        key: &Value,
        request: Value,
        call: ToolSummary,
        questions: Vec<CliQuestion>,
        protocol: &mut impl CliProtocol,
    ) {
        if self.state.allow_all && questions.is_empty() && call.tool != PLAN_TOOL {
            return protocol.send_decision(request, Decision::Allow, self);
        }
        self.emit_approval(Approval {
            id: String::new(),
            key: key.clone(),
            request,
            call,
            questions,
            answers: Vec::new(),
        });
    }

    /// Requests the approval, or its next question. Users get one question at a time.
    fn emit_approval(&mut self, mut approval: Approval) {
        approval.id = self.state.new_id();
        let call = approval.call.clone();
        let question = approval.questions.get(approval.answers.len()).cloned();
        let (detail, detail_language) = if question.is_some() {
            (None, None)
        } else {
            call.detail.unzip()
        };
        self.emit(Payload::ApprovalRequested(ApprovalRequested {
            id: approval.id.clone(),
            tool: call.tool,
            argument: question
                .as_ref()
                .map_or(call.argument, |question| question.text.clone()),
            detail,
            detail_language,
            command: call.command,
            question: question.map(|CliQuestion { text, choices }| Question { text, choices }),
        }));
        self.state.approvals.push(approval);
    }

    pub(super) fn decide(&mut self, id: &str, reply: Reply, protocol: &mut impl CliProtocol) {
        let Some(index) = self
            .state
            .approvals
            .iter()
            .position(|approval| approval.id == id)
        else {
            return;
        };
        let mut approval = self.state.approvals.remove(index);
        let decision = match reply {
            Reply::Deny { reason } if reason.trim().is_empty() => {
                Decision::Deny("A person denied this.".into())
            }
            Reply::Deny { reason } => Decision::Deny(format!("A person denied this: {reason}")),
            Reply::Allow { .. } if approval.questions.is_empty() => Decision::Allow,
            Reply::Allow { answer } => {
                approval.answers.push(answer.unwrap_or_default().to_owned());
                if approval.answers.len() < approval.questions.len() {
                    return self.emit_approval(approval);
                }
                Decision::Answers(approval.answers)
            }
        };
        protocol.send_decision(approval.request, decision, self);
    }

    /// Withdraws the approval for the request `key`, which the CLI no longer waits for.
    pub fn withdraw_approval(&mut self, key: &Value) {
        self.withdraw_approvals_where(|approval| approval.key == *key);
    }

    pub(super) fn withdraw_approvals_where(&mut self, should_withdraw: impl Fn(&Approval) -> bool) {
        for Approval { id, .. } in self
            .state
            .approvals
            .extract_if(.., |approval| should_withdraw(approval))
        {
            self.effects.push(Effect::Event(Payload::ApprovalWithdrawn(
                ApprovalWithdrawn { id },
            )));
        }
    }
}
