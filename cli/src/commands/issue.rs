//! `belay issue`

use anyhow::Result;
use belay_protocol::api::*;

use super::session::{Amount, Session, replacing, text_or_stdin};
use super::triage::{Triage, TriageChanges, TriageFilter};
use crate::output::{Row, ago, details};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Open an issue
    Create {
        /// One line that says what it is about
        title: String,
        /// Markdown; `-` reads standard input
        #[arg(long, short, allow_hyphen_values = true, value_parser = text_or_stdin)]
        description: Option<String>,
        /// By default, the default project
        #[arg(long, short)]
        project: Option<String>,
        #[command(flatten)]
        triage: Triage,
    },
    /// List issues, newest first
    #[command(visible_alias = "ls")]
    List {
        #[arg(long, short, value_delimiter = ',', value_parser = one_of!(IssueState))]
        state: Vec<IssueState>,
        #[arg(long, short)]
        project: Option<String>,
        #[command(flatten)]
        triage: TriageFilter,
        /// Only those whose thread you follow
        #[arg(long)]
        following: bool,
        #[command(flatten)]
        amount: Amount,
    },
    /// Show an issue
    Show { issue: String },
    /// Edit an issue
    Edit {
        issue: String,
        #[arg(long, short)]
        title: Option<String>,
        /// `-` reads standard input
        #[arg(long, short, allow_hyphen_values = true, value_parser = text_or_stdin)]
        description: Option<String>,
        #[command(flatten)]
        triage: TriageChanges,
    },
    /// Move an issue to another state
    Move {
        issue: String,
        #[arg(value_parser = one_of!(IssueState))]
        state: IssueState,
    },
    /// Write in an issue's thread
    Comment {
        issue: String,
        /// `-` reads standard input
        #[arg(value_parser = text_or_stdin)]
        body: String,
    },
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<()> {
        let status = |issue: &Issue| format!("{} is {}.", issue.key, issue.state);
        match self {
            Self::Create { title, description, project, triage: Triage { priority, labels } } => {
                session.show::<CreateIssue>(NewIssue { title, description, project, priority, labels }, status).await
            }
            Self::List { state, project, triage: TriageFilter { creator, priority, label }, following, amount } => {
                let following = following.then_some(true);
                let filter = IssueFilter { state, project, creator, priority, label, following, ..Default::default() };
                session.list::<ListIssues, _>(filter, amount).await
            }
            Self::Show { issue } => session.show::<GetIssue>(IssueKey { issue }, describe).await,
            Self::Edit { issue, title, description, triage: TriageChanges { priority, labels } } => {
                let changes =
                    IssueChanges { issue, title, description, priority, labels: replacing(labels), state: None };
                session.show::<UpdateIssue>(changes, describe).await
            }
            Self::Move { issue, state } => {
                session
                    .show::<UpdateIssue>(IssueChanges { issue, state: Some(state), ..Default::default() }, status)
                    .await
            }
            Self::Comment { issue, body } => super::message::post(session, issue, body).await,
        }
    }
}

fn describe(issue: &Issue) -> String {
    let facts = [
        ("State", issue.state.to_string()),
        ("Project", issue.project.clone()),
        ("Priority", issue.priority.to_string()),
        ("Labels", issue.labels.join(", ")),
        ("Tasks", issue.tasks.join(", ")),
        ("Created", format!("{} by {}", ago(issue.created_at), issue.creator)),
    ];
    details(format!("{}  {}", issue.key, issue.title), &facts, &[("Description", &issue.description)])
}

impl Row for Issue {
    const HEADER: &[&str] = &["KEY", "STATE", "PRIORITY", "UPDATED", "TITLE", "TASKS"];
    const NONE: &str = "No issues. `belay issue create TITLE` opens one.";

    fn cells(&self) -> Vec<String> {
        let Self { key, state, priority, updated_at, title, tasks, .. } = self;
        vec![key.clone(), state.to_string(), priority.to_string(), ago(*updated_at), title.clone(), tasks.join(", ")]
    }
}
