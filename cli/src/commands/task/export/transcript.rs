//! Lays out a task's transcript: its facts, its thread and activity in order of time, and its result.

use std::collections::{HashMap, HashSet};

use belay_protocol::api::*;
use belay_protocol::ids::RunId;
use belay_protocol::time::Time;

use super::TaskRecord;
use super::markdown::{code_block, inline, quote};
use crate::output::{join, or_empty};
use crate::render;
use crate::render::activity::Detail;

/// Longer arguments of a tool call get a code block.
const MAX_INLINE_ARGUMENT_BYTES: usize = 120;

pub(super) fn render(record: &TaskRecord, full: bool) -> String {
    let task = &record.task;
    let mut blocks = vec![
        format!("# {}: {}", task.card.key, inline(&task.card.title)),
        facts(task),
    ];
    let mut add_section = |title: &str, section: Vec<String>| {
        if !section.is_empty() {
            blocks.push(format!("## {title}"));
            blocks.extend(section);
        }
    };
    let quoted = |text: &str| Vec::from_iter((!text.is_empty()).then(|| quote(text)));
    add_section("Description", quoted(&task.description));
    add_section("Summary", quoted(&or_empty(&task.summary)));
    add_section("Reason", quoted(&or_empty(&task.reason)));
    let detail = if full { Detail::Full } else { Detail::Short };
    add_section("Transcript", timeline(record, detail));
    add_section("Revisions", record.revisions.iter().map(revision).collect());
    add_section("Changes", changes(record));
    blocks.join("\n\n")
}

fn utc(time: Time) -> String {
    let timestamp = time.timestamp();
    timestamp.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()
}

fn facts(task: &Task) -> String {
    let Task { card, code, .. } = task;
    let facts = [
        ("State", render::tasks::state(card)),
        ("Project", card.project.clone()),
        (
            "Created",
            format!("{} by {}", utc(card.created_at), card.creator),
        ),
        ("Assignee", or_empty(&card.assignee)),
        ("Verified by", or_empty(&task.verified_by)),
        ("Attempts", card.attempts.to_string()),
        ("Usage", render::spending::usage_summary(&task.usage)),
        ("Branch", or_empty(&code.branch)),
        (
            "Changes",
            or_empty(&code.diff.as_ref().map(DiffSize::summary)),
        ),
        ("Pull request", or_empty(&code.pull_request)),
        ("Merge commit", or_empty(&code.merge_commit)),
    ];
    let lines = facts
        .iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(label, value)| format!("- **{label}:** {}", inline(value)));
    join(lines, "\n")
}

/// Messages and activity each keep their own order, because their times come from different clocks.
fn timeline(record: &TaskRecord, detail: Detail) -> Vec<String> {
    let mut results = HashMap::new();
    for entry in &record.activity {
        if entry.kind == ActivityKind::ToolResult {
            results.insert((entry.run, &entry.call), entry);
        }
    }
    let mut blocks = Vec::new();
    let mut messages = record.messages.iter().peekable();
    let mut current_run = None;
    let mut calls = HashSet::new();
    for entries in record.activity.chunk_by(is_same_output) {
        let entry = &entries[0];
        while let Some(earlier) = messages.next_if(|message| message.at <= entry.at) {
            blocks.extend(message(earlier));
        }
        if current_run.replace(entry.run) != Some(entry.run) {
            blocks.extend(run_heading(record, entry.run));
        }
        let call = (entry.run, &entry.call);
        match entry.kind {
            ActivityKind::Output => {
                let lines = entries.iter().map(|line| with_size(line, &line.text));
                blocks.push(code_block("text", &join(lines, "\n")));
            }
            ActivityKind::ToolCall => {
                blocks.extend(tool_call(entry));
                if let Some(result) = results.get(&call) {
                    blocks.extend(tool_result(result, detail));
                }
                calls.insert(call);
            }
            ActivityKind::ToolResult if calls.contains(&call) => {}
            ActivityKind::ToolResult => blocks.extend(tool_result(entry, detail)),
            ActivityKind::Text => blocks.extend(speech(entry, "")),
            ActivityKind::Thinking => blocks.extend(speech(entry, " (thinking)")),
            ActivityKind::Status | ActivityKind::Gap => {
                blocks.push(format!(
                    "*{}*",
                    inline(&render::activity::status_text(entry))
                ));
            }
            ActivityKind::Error => {
                blocks.push(format!("**Error**{}", subagent_mark(entry)));
                blocks.push(code_block("text", &render::activity::status_text(entry)));
            }
        }
    }
    blocks.extend(messages.flat_map(message));
    blocks
}

/// Consecutive lines that a program printed share one code block.
fn is_same_output(first: &Activity, second: &Activity) -> bool {
    first.run == second.run && [first.kind, second.kind] == [ActivityKind::Output; 2]
}

/// Activity that belongs to none of the task's runs comes from a job.
fn run_heading(record: &TaskRecord, id: RunId) -> Vec<String> {
    let Some(index) = record.runs.iter().position(|run| run.id == id) else {
        return vec!["### Belay checks or merges the work".to_owned()];
    };
    let run = &record.runs[index];
    let agent = inline(&run.agent);
    let role = match run.kind {
        WorkKind::Review => " (review)",
        _ => "",
    };
    let facts = format!(
        "Started {} on {}, with {}. {}",
        utc(run.started_at),
        run.worker,
        run.runtime,
        run.reason.as_deref().unwrap_or("It has not ended.")
    );
    vec![
        format!("### Run {}: {agent}{role}", index + 1),
        inline(&facts),
    ]
}

fn message(message: &Message) -> Vec<String> {
    let author = inline(&message.author);
    let mut blocks = vec![format!("**{author}** in the thread, {}:", utc(message.at))];
    if !message.body.is_empty() {
        blocks.push(quote(&message.body));
    }
    if let Some(approval) = &message.approval {
        let by = approval
            .decided_by
            .as_ref()
            .map(|name| format!(" by {name}"));
        blocks.push(inline(&format!(
            "The request is {}{}.",
            approval.state,
            or_empty(&by)
        )));
    }
    for file in &message.attachments {
        blocks.push(format!("Attached: {}", inline(&file.name)));
    }
    blocks
}

fn speech(entry: &Activity, manner: &str) -> [String; 2] {
    let agent = inline(&entry.agent);
    [
        format!("**{agent}**{}{manner}:", subagent_mark(entry)),
        quote(&with_size(entry, &entry.text)),
    ]
}

fn subagent_mark(entry: &Activity) -> &'static str {
    if entry.subagent { " (subagent)" } else { "" }
}

fn tool_call(entry: &Activity) -> Vec<String> {
    let tool = or_empty(&entry.tool);
    let label = format!("**{}**{}", inline(&tool), subagent_mark(entry));
    let argument = with_size(entry, &render::activity::call_argument(entry));
    let mut blocks = if tool == "Bash" {
        vec![label, code_block("sh", &argument)]
    } else if argument.len() > MAX_INLINE_ARGUMENT_BYTES || argument.contains('\n') {
        vec![label, code_block("text", &argument)]
    } else {
        vec![format!("{label} {}", inline(&argument))]
    };
    if let Some(input) = render::activity::call_input(entry) {
        let is_diff = entry.detail_language.as_deref() == Some("diff");
        blocks.push(code_block(if is_diff { "diff" } else { "text" }, &input));
    }
    blocks
}

fn tool_result(entry: &Activity, detail: Detail) -> Vec<String> {
    let mut blocks = Vec::new();
    if entry.ok == Some(false) {
        blocks.push("The call failed.".to_owned());
    }
    let text = render::activity::result_text(entry, detail);
    if !text.trim().is_empty() {
        blocks.push(code_block("text", &with_size(entry, &text)));
    }
    blocks
}

/// Says so if the entry holds only the start of its text.
fn with_size(entry: &Activity, text: &str) -> String {
    match entry.size {
        Some(size) => format!("{text}… [{size} bytes; --full exports all]"),
        None => text.to_owned(),
    }
}

fn revision(revision: &Revision) -> String {
    let mut facts = vec![format!("{:.10} by {}", revision.commit, revision.agent)];
    facts.extend(revision.diff.as_ref().map(DiffSize::summary));
    facts.push(match (revision.failed_step, &revision.check) {
        (Some(step), _) => format!("failed at the {step} step"),
        (None, Some(check)) => format!("passed {}", check.command),
        (None, None) => "published with no check".to_owned(),
    });
    format!("{}. {}", revision.number, inline(&facts.join("; ")))
}

fn changes(record: &TaskRecord) -> Vec<String> {
    let mut blocks = Vec::new();
    if !record.diff.is_empty() {
        blocks.push(code_block("diff", &record.diff));
    }
    if record.task.code.diff.as_ref().is_some_and(|size| size.cut) {
        blocks.push("The diff was over the size limit, and is truncated.".to_owned());
    }
    blocks
}
