//! The verbs that take a task's fields as flags: `create`, `list` and `edit`.

use anyhow::Result;
use belay_protocol::api::*;

use crate::commands::activity::await_outcome;
use crate::commands::file::Attach;
use crate::commands::phrases::status;
use crate::commands::repository::project_here;
use crate::commands::session::{Amount, Session, replacing, text_or_stdin};
use crate::commands::triage::{Triage, TriageChanges, TriageFilter};

#[derive(clap::Args)]
pub struct Key {
    /// A key such as T12; inside a run, its own task by default
    #[arg(env = "BELAY_TASK", hide_env = true)]
    pub task: String,
}

#[derive(clap::Args)]
pub struct Create {
    /// One line that says what it is about
    title: String,
    /// All that the assignee needs to know, in Markdown; `-` reads standard input
    #[arg(long, short, allow_hyphen_values = true, value_parser = text_or_stdin)]
    description: Option<String>,
    /// An agent, a team or a person
    #[arg(long, short)]
    assignee: Option<String>,
    /// Who verifies the result
    #[arg(long, short)]
    reviewer: Option<String>,
    /// By default that of the git checkout that you are in, if it has one
    #[arg(long, short)]
    project: Option<String>,
    #[command(flatten)]
    triage: Triage,
    /// The issue that it comes of, such as I3
    #[arg(long)]
    issue: Option<String>,
    /// The tasks that must be done first
    #[arg(long, value_delimiter = ',', value_name = "TASK")]
    depends_on: Vec<String>,
    /// The task that it is a sub-task of
    #[arg(long, value_name = "TASK")]
    parent: Option<String>,
    /// A shell command that must pass before it is completed; by default, the project's
    #[arg(long, value_name = "COMMAND")]
    check: Option<String>,
    /// Block the task after this many failed attempts
    #[arg(long)]
    max_attempts: Option<u32>,
    #[command(flatten)]
    attach: Attach,
    /// Stream the work, then exit with 0 if the task is done and 1 if it is blocked or canceled
    #[arg(long, short, requires = "assignee")]
    wait: bool,
}

impl Create {
    pub async fn run(self, session: &Session) -> Result<()> {
        let attachments = self.attach.upload(session).await?;
        let project = match (self.project, self.issue.as_ref().or(self.parent.as_ref())) {
            (None, None) => project_here(session).await?,
            (project, _) => project,
        };
        let new = NewTask {
            title: self.title,
            description: self.description,
            project,
            assignee: self.assignee,
            reviewer: self.reviewer,
            priority: self.triage.priority,
            labels: self.triage.labels,
            issue: self.issue,
            attachments,
            depends_on: self.depends_on,
            parent: self.parent,
            check: self.check,
            max_attempts: self.max_attempts,
        };
        if !self.wait {
            return session.show::<CreateTask>(new, status).await;
        }
        let task = session.call::<CreateTask>(new).await?;
        note!("Created {}. Ctrl-C stops watching, and the task goes on.", task.card.key);
        await_outcome(session, &task.card.key).await
    }
}

#[derive(clap::Args)]
pub struct List {
    #[arg(long, short, value_delimiter = ',', value_parser = one_of!(TaskState))]
    state: Vec<TaskState>,
    #[arg(long, short)]
    project: Option<String>,
    #[arg(long, short)]
    assignee: Option<String>,
    #[command(flatten)]
    triage: TriageFilter,
    #[arg(long)]
    issue: Option<String>,
    /// Only those whose thread you follow
    #[arg(long)]
    following: bool,
    #[command(flatten)]
    amount: Amount,
}

impl List {
    pub async fn run(self, session: &Session) -> Result<()> {
        let Self { state, project, assignee, triage: TriageFilter { creator, priority, label }, issue, .. } = self;
        let following = self.following.then_some(true);
        let filter =
            TaskFilter { state, project, assignee, creator, priority, label, issue, following, ..Default::default() };
        session.list::<ListTasks, _>(filter, self.amount).await
    }
}

#[derive(clap::Args)]
pub struct Edit {
    #[command(flatten)]
    key: Key,
    #[arg(long, short)]
    title: Option<String>,
    /// `-` reads standard input
    #[arg(long, short, allow_hyphen_values = true, value_parser = text_or_stdin)]
    description: Option<String>,
    /// An empty text means none
    #[arg(long, short)]
    reviewer: Option<String>,
    #[command(flatten)]
    triage: TriageChanges,
    /// Replaces the tasks that must be done first
    #[arg(long, value_delimiter = ',', value_name = "TASK")]
    depends_on: Option<Vec<String>>,
    /// An empty text means the project's
    #[arg(long, value_name = "COMMAND")]
    check: Option<String>,
    #[arg(long)]
    max_attempts: Option<u32>,
}

impl From<Edit> for TaskChanges {
    fn from(edit: Edit) -> Self {
        let Edit { key: Key { task }, title, description, reviewer, triage, depends_on, check, max_attempts } = edit;
        let (priority, labels, depends_on) = (triage.priority, replacing(triage.labels), replacing(depends_on));
        Self { task, title, description, reviewer, priority, labels, depends_on, check, max_attempts }
    }
}
