//! The MCP tools that create work. A person's CLI starts the bridge in the folder that it works in,
//! so the bridge can name that checkout's project, which the server cannot know.

use belay_protocol::api::{CreateIssue, CreatePlan, CreateTask, Declaration, Operation};
use belay_protocol::errors::Problem;
use serde_json::{Map, Value};

use crate::checkout_project::CheckoutProject;
use crate::client::Client;

pub const NAMES: [&str; 3] = [
    CreateTask::DECLARATION.name,
    CreatePlan::DECLARATION.name,
    CreateIssue::DECLARATION.name,
];

/// Each of these decides the project.
const PROJECT_FIELDS: [&str; 3] = ["project", "issue", "parent"];

pub async fn call(
    client: &Client,
    operation: &'static Declaration,
    mut input: Map<String, Value>,
) -> Result<Value, Problem> {
    if PROJECT_FIELDS.iter().any(|name| input.contains_key(*name)) {
        return client.call_json(operation, input).await;
    }
    let project = CheckoutProject::find(client).await?;
    if let CheckoutProject::Found(name) = &project {
        input.insert("project".into(), name.clone().into());
    }
    let mut reply = client.call_json(operation, input).await?;
    if let CheckoutProject::Missing { warning } = project {
        reply["warning"] = warning.into();
    }
    Ok(reply)
}
