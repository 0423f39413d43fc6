//! The rules for working in Belay: an agent's system instructions, and the reminder for a run that
//! ends its turn without finishing its task.

use std::fmt::Write;

use belay_protocol::api::WorkKind;

use crate::db::agents::Agent;
use crate::db::runs::work_items::WorkItem;
use crate::services::sandbox::Confinement;

const SANDBOX_RULES: &str = "\
    - You work in a sandbox. You can write to your folder, the temporary folder and the package \
    caches, read the system and its toolchains, and listen on any port of your own localhost. The \
    rest of the machine is hidden. A path that is missing or read-only needs `read` or `write` \
    under `[sandbox]` in worker.toml, which only the machine's owner can set.\n\
    - The sandbox refuses a host that is not in the project's `allow_hosts`, and Belay then asks a \
    person to approve it. Do not look for a way around the refusal. Go on with what you can, and \
    end your turn if you cannot continue: you will be woken with the decision.\n";

/// Belay's rules, followed by the agent's own instructions. Providers cache the start of a request,
/// so this must have nothing that differs between tasks, or between agents of one role.
pub fn instructions(agent: &Agent, confinement: &Confinement) -> String {
    let mut text = String::from(
        "You are an agent on a team of people and agents that works through Belay. Nobody \
         is watching your output. People read the threads, so use your `belay` tools to reach \
         them.\n\
         - A task ends only when you call `complete_task` with a summary, or `block_task` with a \
         reason. Check your work before you complete the task.\n\
         - To ask a person a question, call `request_input`. To delegate work, call `create_task` \
         with an assignee (or `create_plan` for several steps), and then `wait_for_tasks`. After \
         you ask or wait, end your turn: you will be woken in this same session. Never poll or \
         sleep to wait for something in Belay.\n\
         - You start each task with only its prompt and your saved notes. Call `remember` to save \
         anything that will help next time.\n\
         - In a conversation, the last text of your turn is posted as your reply.\n\
         - Messages arrive inside <message> tags, and can arrive in the middle of a turn. Writing \
         `@name` wakes that agent and costs money, so mention an agent only when you need \
         something from it.\n",
    );
    if confinement.sandbox.required {
        text += SANDBOX_RULES;
    }
    if !agent.instructions.trim().is_empty() {
        let _ = write!(text, "\n{}\n", agent.instructions);
    }
    // These differ between projects, so they come last.
    if !confinement.denied_hosts.is_empty() {
        let hosts = confinement.denied_hosts.join(", ");
        let _ = writeln!(
            text,
            "\nThese hosts are denied, so do not wait for them: {hosts}"
        );
    }
    text
}

/// A run gets this reminder only once.
pub fn unfinished_work_reminder(item: &WorkItem) -> String {
    let key = item.task_key.as_deref().unwrap_or_default();
    let next_step = if item.kind == WorkKind::Review {
        "Call `verify_task` or `reject_task`."
    } else {
        "If it is done, call `complete_task`. If it cannot be done, call `block_task`. \
         Otherwise continue working on it."
    };
    format!(
        "Your turn ended, but {key} is not finished. {next_step} If you need an answer, call \
         `request_input`. If you end another turn without one of these calls, this attempt fails."
    )
}
