//! The permission requests and questions that a CLI has open.

use belay_protocol::worker::{ApprovalRequested, ApprovalWithdrawn, Question, run_event::What};
use serde_json::Value;

use super::dialect::{Decision, Dialect};
use super::run::{Approval, Asked, Cx};
use crate::adapters::steps::Effect;
use crate::adapters::tools::Call;

impl Cx<'_> {
    /// The CLI's request `key` waits for leave to make `call`, or for answers if it has `questions`.
    pub fn ask(&mut self, key: &Value, request: Value, call: Call, questions: Vec<Asked>, dialect: &mut impl Dialect) {
        if self.run.allow_all && questions.is_empty() {
            return dialect.answer(request, Decision::Allow, self);
        }
        self.open(Approval { id: String::new(), key: key.clone(), request, call, questions, answers: Vec::new() });
    }

    /// Asks for the approval, or its next question: people get one at a time.
    fn open(&mut self, mut approval: Approval) {
        approval.id = self.run.new_id();
        let call = approval.call.clone();
        let question = approval.questions.get(approval.answers.len()).cloned();
        let (detail, detail_language) = call.detail.filter(|_| question.is_none()).unzip();
        self.event(What::ApprovalRequested(ApprovalRequested {
            id: approval.id.clone(),
            tool: call.tool,
            argument: question.as_ref().map_or(call.argument, |question| question.text.clone()),
            detail,
            detail_language,
            command: call.command,
            question: question.map(|Asked { text, choices }| Question { text, choices }),
        }));
        self.run.approvals.push(approval);
    }

    pub(super) fn decide(
        &mut self,
        id: &str,
        allow: bool,
        reason: &str,
        answer: &Option<String>,
        dialect: &mut impl Dialect,
    ) {
        let Some(at) = self.run.approvals.iter().position(|approval| approval.id == id) else { return };
        let mut approval = self.run.approvals.remove(at);
        let decision = match (allow, approval.questions.is_empty()) {
            (false, _) if reason.trim().is_empty() => Decision::Deny("A person denied this.".into()),
            (false, _) => Decision::Deny(format!("A person denied this: {reason}")),
            (true, true) => Decision::Allow,
            (true, false) => {
                approval.answers.push(answer.clone().unwrap_or_default());
                if approval.answers.len() < approval.questions.len() {
                    return self.open(approval);
                }
                Decision::Answers(approval.answers)
            }
        };
        dialect.answer(approval.request, decision, self);
    }

    /// The CLI no longer waits on its request `key`.
    pub fn withdraw(&mut self, key: &Value) {
        self.withdraw_where(|approval| approval.key == *key);
    }

    pub(super) fn withdraw_where(&mut self, gone: impl Fn(&Approval) -> bool) {
        for Approval { id, .. } in self.run.approvals.extract_if(.., |approval| gone(approval)) {
            self.effects.push(Effect::Event(What::ApprovalWithdrawn(ApprovalWithdrawn { id })));
        }
    }
}
