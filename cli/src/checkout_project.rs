//! Chooses the project for work that a person creates from inside a git checkout, with a command or
//! through `belay mcp`.

use belay_protocol::api::{ListProjects, Paging};
use belay_protocol::errors::Problem;
use belay_protocol::limits::MAX_PAGE_SIZE;

use crate::client::Client;
use crate::context::Context;
use crate::local::{GitCheckout, is_inside_run};

pub enum CheckoutProject {
    /// The current folder is in no checkout, or belongs to a run, whose project the server knows.
    NotApplicable,
    Found(String),
    /// No project that the caller can see has this checkout's repository.
    Missing {
        warning: String,
    },
}

impl CheckoutProject {
    pub async fn find(client: &Client) -> Result<Self, Problem> {
        if is_inside_run() {
            return Ok(Self::NotApplicable);
        }
        let Some(checkout) = GitCheckout::discover() else {
            return Ok(Self::NotApplicable);
        };
        let mut projects = Vec::new();
        let mut cursor = None;
        loop {
            let limit = Some(MAX_PAGE_SIZE);
            let page = client
                .call::<ListProjects>(Paging { limit, cursor })
                .await?;
            projects.extend(page.items);
            cursor = page.next_cursor;
            if cursor.is_none() {
                break;
            }
        }
        if let Some(project) = checkout.find_project(&projects) {
            return Ok(Self::Found(project.name.clone()));
        }
        let warning = format!(
            "No project has the repository of {}, so this goes to the default project. To have \
             agents work on that code, run there: belay project create {} --repo .",
            checkout.root.display(),
            checkout.suggested_project_name()
        );
        Ok(Self::Missing { warning })
    }

    /// The project's name, for a command. Prints the warning, unless stderr is for JSON.
    pub fn name_or_warn(self, ctx: &Context) -> Option<String> {
        match self {
            Self::NotApplicable => None,
            Self::Found(name) => Some(name),
            Self::Missing { warning } => {
                if !ctx.json {
                    errln!("warning: {warning}");
                }
                None
            }
        }
    }
}
