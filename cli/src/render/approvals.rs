//! Formats approval requests and questions, with the commands that respond to them.

use belay_protocol::api::{Approval, Question};

use crate::output::single_line;

/// Formats the full request, followed by the commands that decide it.
pub fn request_with_commands(approval: &Approval) -> String {
    let id = approval.id;
    if let Some(question) = &approval.question {
        let choices = choice_lines(&approval.choices);
        return format!("{question}\n{choices}$ belay approval answer {id} ANSWER");
    }
    if approval.implementation_plan {
        let plan = approval.detail.as_ref().unwrap_or(&approval.argument);
        return format!("{}\n\n{}", plan.trim_end(), plan_commands(approval));
    }
    let mut lines = vec![format!("{}: {}", approval.tool, approval.argument)];
    if let Some(detail) = &approval.detail {
        lines.push(detail.trim_end().to_owned());
    }
    if approval.parked {
        lines.push("The work is parked until you decide.".to_owned());
    }
    lines.push(format!("$ belay approval allow {id} [--for task|project]"));
    lines.push(format!("$ belay approval deny {id} --reason WHY"));
    lines.join("\n")
}

/// Formats the commands that approve an implementation plan, and that send it back.
pub fn plan_commands(approval: &Approval) -> String {
    let id = approval.id;
    format!("$ belay approval allow {id}\n$ belay approval deny {id} --reason COMMENTS")
}

/// Formats the question's choices, followed by the command that answers it.
pub fn answer_instructions(question: &Question) -> String {
    format!(
        "{}$ belay question answer {} ANSWER",
        choice_lines(&question.choices),
        question.id
    )
}

fn choice_lines(choices: &[String]) -> String {
    choices
        .iter()
        .map(|choice| format!("- {}\n", single_line(choice)))
        .collect()
}
