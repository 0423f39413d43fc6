//! `belay project`

use anyhow::Result;
use belay_protocol::api::*;

use super::phrases::audience;
use super::repository::{self, Settings, show_tested};
use super::session::{Amount, Session};
use crate::output::{Row, details};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Create a project
    Create {
        name: String,
        #[arg(long, short)]
        description: Option<String>,
        /// Show it only to its members
        #[arg(long)]
        private: bool,
        /// People and agents
        #[arg(long = "member", short, value_delimiter = ',', value_name = "NAME")]
        members: Vec<String>,
        #[command(flatten)]
        settings: Settings,
    },
    /// List projects
    #[command(visible_alias = "ls")]
    List(Amount),
    /// Show a project
    Show { project: String },
    /// Edit a project
    Edit {
        project: String,
        #[arg(long, short)]
        description: Option<String>,
        /// Show it only to its members
        #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
        private: Option<bool>,
        #[command(flatten)]
        settings: Settings,
    },
    /// Test whether workers reach a project's repository
    Test { project: String },
    /// Remove a project's finished worktrees now; unsaved work stays
    Clean { project: String },
    /// Add a person or an agent to a project
    Add { project: String, member: String },
    /// Take a person or an agent off a project
    Remove { project: String, member: String },
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<()> {
        match self {
            Self::Create { name, description, private, members, settings } => {
                let new = NewProject {
                    name,
                    description,
                    private: Some(private),
                    members,
                    ..SettingChanges::from(settings).into()
                };
                show_tested(session, session.call::<CreateProject>(new).await?, describe).await
            }
            Self::List(amount) => session.list::<ListProjects, _>(Paging::default(), amount).await,
            Self::Show { project } => session.show::<GetProject>(ProjectName { project }, describe).await,
            Self::Edit { project, description, private, settings } => {
                let changes = ProjectChanges { project, description, private, ..SettingChanges::from(settings).into() };
                if changes.repo.is_none() && changes.base.is_none() && changes.worker.is_none() {
                    return session.show::<UpdateProject>(changes, describe).await;
                }
                show_tested(session, session.call::<UpdateProject>(changes).await?, describe).await
            }
            Self::Test { project } => {
                show_tested(session, session.call::<TestRepository>(ProjectName { project }).await?, describe).await
            }
            Self::Clean { project } => {
                let done = format!("The finished worktrees of {project} are being removed.");
                session.show::<CleanProject>(ProjectName { project }, |_| done).await
            }
            Self::Add { project, member } => {
                session.show::<AddProjectMember>(ProjectMember { project, member }, describe).await
            }
            Self::Remove { project, member } => {
                session.show::<RemoveProjectMember>(ProjectMember { project, member }, describe).await
            }
        }
    }
}

fn describe(project: &Project) -> String {
    let mut facts = vec![
        ("Seen by", audience(project.private)),
        ("Members", project.members.join(", ")),
        ("Unfinished tasks", project.unfinished_tasks.to_string()),
    ];
    facts.extend(repository::facts(&project.settings));
    details(&project.name, &facts, &[("Description", &project.description)])
}

impl Row for Project {
    const HEADER: &[&str] = &["NAME", "SEEN BY", "UNFINISHED", "DESCRIPTION"];
    const NONE: &str = "No projects. `belay project create NAME` makes one.";

    fn cells(&self) -> Vec<String> {
        vec![self.name.clone(), audience(self.private), self.unfinished_tasks.to_string(), self.description.clone()]
    }
}
