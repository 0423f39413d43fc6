//! The flags that describe the task that a schedule or a trigger creates.

use belay_protocol::api::{NewTask, Priority};

use super::enum_parser;
use super::model::effort_parser;
use super::parsers::text_or_stdin;

#[derive(clap::Args)]
pub struct TaskTemplateArgs {
    /// Title of the task to create
    #[arg(long, value_name = "TITLE")]
    task: Option<String>,
    /// The task's description; `-` reads standard input
    #[arg(long, short, requires = "task", allow_hyphen_values = true, value_parser = text_or_stdin)]
    description: Option<String>,
    /// Agent, team or person to assign the task to
    #[arg(long, short, requires = "task")]
    assignee: Option<String>,
    /// Agent or person who verifies the result
    #[arg(long, short, requires = "task")]
    reviewer: Option<String>,
    /// Project to create the task in
    #[arg(long, short, requires = "task")]
    project: Option<String>,
    /// The task's priority [default: normal]
    #[arg(long, requires = "task", value_parser = enum_parser!(Priority))]
    priority: Option<Priority>,
    /// Model for the task [default: the assignee's]
    #[arg(long, requires = "task")]
    model: Option<String>,
    /// How much the model reasons [default: the assignee's setting]
    #[arg(long, requires = "task", value_parser = effort_parser())]
    effort: Option<String>,
    /// Label for the task; repeat the flag, or separate labels with commas
    #[arg(
        long = "label",
        short,
        requires = "task",
        value_delimiter = ',',
        value_name = "LABEL"
    )]
    labels: Vec<String>,
    /// Let the agent only read until a person approves its implementation plan
    #[arg(long, requires = "task")]
    plan_first: bool,
    /// Shell command that must pass before the task is completed
    #[arg(long, requires = "task", value_name = "COMMAND")]
    check: Option<String>,
}

impl TaskTemplateArgs {
    /// Returns `None` if `--task` was not given.
    pub fn into_new_task(self) -> Option<NewTask> {
        Some(NewTask {
            title: self.task?,
            description: self.description,
            assignee: self.assignee,
            reviewer: self.reviewer,
            project: self.project,
            priority: self.priority,
            model: self.model,
            effort: self.effort,
            labels: self.labels,
            plan_first: self.plan_first.then_some(true),
            check: self.check,
            ..Default::default()
        })
    }
}
