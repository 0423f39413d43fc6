//! `belay project`: projects, their repository settings and their members.

mod queue;
mod repository;
mod retry_model;
mod view;

use anyhow::Result;
use belay_protocol::api::*;

use self::repository::{RepositoryArgs, print_after_access_test};
use self::view::render_details;
use crate::args::ListLimit;
use crate::context::Context;

#[derive(clap::Subcommand)]
pub enum ProjectCommand {
    /// Create a project
    Create {
        /// Name of the new project
        name: String,
        /// What the project is about
        #[arg(long, short)]
        description: Option<String>,
        /// Make the project visible only to its members
        #[arg(long)]
        private: bool,
        /// People and agents to add, separated by commas
        #[arg(long = "member", short, value_delimiter = ',', value_name = "NAME")]
        members: Vec<String>,
        #[command(flatten)]
        repository: RepositoryArgs,
    },
    /// List projects
    #[command(visible_alias = "ls")]
    List(ListLimit),
    /// Show a project
    Show {
        /// Project name
        project: String,
    },
    /// Edit a project
    Edit {
        /// Project name
        project: String,
        /// New description
        #[arg(long, short)]
        description: Option<String>,
        /// Make the project visible only to its members
        #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
        private: Option<bool>,
        #[command(flatten)]
        repository: RepositoryArgs,
    },
    /// Show a project's merge queue: its order, what is under test, and flaky checks
    Queue {
        /// Project name
        project: String,
    },
    /// Choose a stronger model or effort for the later attempts of a project's tasks
    RetryModel(retry_model::RetryModelArgs),
    /// Test whether workers can reach a project's repository
    Test {
        /// Project name
        project: String,
    },
    /// Remove the folders of a project's finished tasks now; unsaved work is kept
    Clean {
        /// Project name
        project: String,
    },
    /// Add a person, an agent or an elastic team to a project
    Add(ProjectMemberArgs),
    /// Remove a person, an agent or an elastic team from a project
    Remove(ProjectMemberArgs),
}

#[derive(clap::Args)]
pub struct ProjectMemberArgs {
    /// Project name
    project: String,
    /// Name of the person, agent or elastic team
    member: String,
}

impl From<ProjectMemberArgs> for ProjectMember {
    fn from(args: ProjectMemberArgs) -> Self {
        Self {
            project: args.project,
            member: args.member,
        }
    }
}

impl ProjectCommand {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        match self {
            Self::Create {
                name,
                description,
                private,
                members,
                repository,
            } => {
                let input = NewProject {
                    name,
                    description,
                    private: Some(private),
                    members,
                    ..SettingChanges::from(repository).into()
                };
                let project = ctx.call::<CreateProject>(input).await?;
                print_after_access_test(ctx, project).await
            }
            Self::List(limit) => {
                ctx.print_list::<ListProjects, _>(Paging::default(), limit)
                    .await
            }
            Self::Show { project } => {
                ctx.call_and_print::<GetProject>(ProjectName { project }, render_details)
                    .await
            }
            Self::Edit {
                project,
                description,
                private,
                repository,
            } => {
                let changes = ProjectChanges {
                    project,
                    description,
                    private,
                    ..SettingChanges::from(repository).into()
                };
                edit(ctx, changes).await
            }
            Self::Queue { project } => {
                ctx.call_and_print::<GetMergeQueue>(ProjectName { project }, queue::render)
                    .await
            }
            Self::RetryModel(args) => args.run(ctx).await,
            Self::Test { project } => {
                let project = ctx.call::<TestRepository>(ProjectName { project }).await?;
                print_after_access_test(ctx, project).await
            }
            Self::Clean { project } => {
                let message =
                    format!("The folders of the finished tasks of {project} are being removed.");
                ctx.call_and_print::<CleanProject>(ProjectName { project }, |_| message)
                    .await
            }
            Self::Add(args) => {
                ctx.call_and_print::<AddProjectMember>(args.into(), render_details)
                    .await
            }
            Self::Remove(args) => {
                ctx.call_and_print::<RemoveProjectMember>(args.into(), render_details)
                    .await
            }
        }
    }
}

async fn edit(ctx: &Context, changes: ProjectChanges) -> Result<()> {
    let affects_access =
        changes.repo.is_some() || changes.base.is_some() || changes.worker.is_some();
    let project = ctx.call::<UpdateProject>(changes).await?;
    if affects_access {
        return print_after_access_test(ctx, project).await;
    }
    ctx.print(&project, render_details);
    Ok(())
}
