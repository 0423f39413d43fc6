//! `belay issue`: opens and tracks issues.

use anyhow::Result;
use belay_protocol::api::*;

use crate::args::parsers::text_or_stdin;
use crate::args::priority_labels::{
    PriorityLabelArgs, PriorityLabelEditArgs, PriorityLabelFilterArgs,
};
use crate::args::{ListLimit, enum_parser, replacement_list};
use crate::context::Context;
use crate::output::{TableRow, details, time_ago};
use crate::render;

#[derive(clap::Subcommand)]
pub enum IssueCommand {
    /// Open an issue
    Create {
        /// One-line title
        title: String,
        /// Description, in Markdown; `-` reads standard input
        #[arg(long, short, allow_hyphen_values = true, value_parser = text_or_stdin)]
        description: Option<String>,
        /// Project to open the issue in [default: the default project]
        #[arg(long, short)]
        project: Option<String>,
        #[command(flatten)]
        common: PriorityLabelArgs,
    },
    /// List issues, newest first
    #[command(visible_alias = "ls")]
    List {
        /// Filter by state; separate several with commas
        #[arg(long, short, value_delimiter = ',', value_parser = enum_parser!(IssueState))]
        state: Vec<IssueState>,
        /// Filter by project
        #[arg(long, short)]
        project: Option<String>,
        #[command(flatten)]
        common: PriorityLabelFilterArgs,
        /// Show only issues whose thread you follow
        #[arg(long)]
        following: bool,
        #[command(flatten)]
        limit: ListLimit,
    },
    /// Show an issue
    Show {
        /// Issue key, such as I3
        issue: String,
    },
    /// Edit an issue
    Edit {
        /// Issue key, such as I3
        issue: String,
        /// New title
        #[arg(long, short)]
        title: Option<String>,
        /// New description, in Markdown; `-` reads standard input
        #[arg(long, short, allow_hyphen_values = true, value_parser = text_or_stdin)]
        description: Option<String>,
        #[command(flatten)]
        common: PriorityLabelEditArgs,
    },
    /// Move an issue to another state
    Move {
        /// Issue key, such as I3
        issue: String,
        /// New state
        #[arg(value_parser = enum_parser!(IssueState))]
        state: IssueState,
    },
    /// Post a comment in an issue's thread
    Comment {
        /// Issue key, such as I3
        issue: String,
        /// The comment, in Markdown; `-` reads standard input
        #[arg(value_parser = text_or_stdin)]
        body: String,
    },
}

impl IssueCommand {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        match self {
            Self::Create {
                title,
                description,
                project,
                common,
            } => {
                let input = NewIssue {
                    title,
                    description,
                    project,
                    priority: common.priority,
                    labels: common.labels,
                };
                ctx.call_and_print::<CreateIssue>(input, render_status)
                    .await
            }
            Self::List {
                state,
                project,
                common,
                following,
                limit,
            } => {
                let filter = IssueFilter {
                    state,
                    project,
                    creator: common.creator,
                    priority: common.priority,
                    label: common.label,
                    following: following.then_some(true),
                    ..Default::default()
                };
                ctx.print_list::<ListIssues, _>(filter, limit).await
            }
            Self::Show { issue } => {
                ctx.call_and_print::<GetIssue>(IssueKey { issue }, render_details)
                    .await
            }
            Self::Edit {
                issue,
                title,
                description,
                common,
            } => {
                let changes = IssueChanges {
                    issue,
                    title,
                    description,
                    priority: common.priority,
                    labels: replacement_list(common.labels),
                    state: None,
                };
                ctx.call_and_print::<UpdateIssue>(changes, render_details)
                    .await
            }
            Self::Move { issue, state } => {
                let changes = IssueChanges {
                    issue,
                    state: Some(state),
                    ..Default::default()
                };
                ctx.call_and_print::<UpdateIssue>(changes, render_status)
                    .await
            }
            Self::Comment { issue, body } => {
                let input = NewMessage {
                    conversation: issue,
                    body,
                    attachments: Vec::new(),
                };
                ctx.call_and_print::<PostMessage>(input, render::conversations::post_confirmation)
                    .await
            }
        }
    }
}

fn render_status(issue: &Issue) -> String {
    format!("{} is {}.", issue.key, issue.state)
}

fn render_details(issue: &Issue) -> String {
    let fields = [
        ("State", issue.state.to_string()),
        ("Project", issue.project.clone()),
        ("Priority", issue.priority.to_string()),
        ("Labels", issue.labels.join(", ")),
        ("Tasks", issue.tasks.join(", ")),
        (
            "Created",
            format!("{} by {}", time_ago(issue.created_at), issue.creator),
        ),
    ];
    let heading = format!("{}  {}", issue.key, issue.title);
    details(heading, &fields, &[("Description", &issue.description)])
}

impl TableRow for Issue {
    const HEADER: &[&str] = &["KEY", "STATE", "PRIORITY", "UPDATED", "TITLE", "TASKS"];
    const EMPTY_MESSAGE: &str = "No issues. Open one with `belay issue create TITLE`.";

    fn cells(&self) -> Vec<String> {
        vec![
            self.key.clone(),
            self.state.to_string(),
            self.priority.to_string(),
            time_ago(self.updated_at),
            self.title.clone(),
            self.tasks.join(", "),
        ]
    }
}
