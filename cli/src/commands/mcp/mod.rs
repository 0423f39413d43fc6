//! `belay mcp`: an MCP server on stdin and stdout that forwards tool calls to the API. It can start
//! and list its tools while the Belay server is down.

mod create_tools;
mod file_tools;
mod run_settings;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use belay_protocol::api::{Declaration, WorkKind};
use belay_protocol::bridge::Part;
use belay_protocol::errors::Problem;
use belay_protocol::mcp::{Backend, Tools};
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use serde_json::{Map, Value};

use crate::client::{Client, Credentials};
use crate::context::Context;

/// How long a call from a person's own agent CLI retries, which is long enough for the server to
/// restart. Inside an agent's run, calls retry without a limit.
const RETRY_TIMEOUT: Duration = Duration::from_secs(30);

impl Backend for Client {
    async fn call(
        &self,
        operation: &'static Declaration,
        input: Map<String, Value>,
    ) -> Result<Value, Problem> {
        let has_path = input.get("path").is_some_and(|path| !path.is_null());
        match operation.name {
            file_tools::UPLOAD_TOOL if has_path => file_tools::upload(self, input).await,
            file_tools::DOWNLOAD_TOOL if has_path => file_tools::download(self, input).await,
            name if create_tools::NAMES.contains(&name) => {
                create_tools::call(self, operation, input).await
            }
            _ => self.call_json(operation, input).await,
        }
    }
}

#[derive(clap::Args)]
pub struct McpArgs {
    /// Act as the agent of the run that has this scratch folder, and never as a person
    #[arg(long, hide = true)]
    run: Option<PathBuf>,
    /// Serve the short tools of a run that does this kind of work
    #[arg(long, hide = true)]
    work: Option<WorkKind>,
    /// List only this part of a run's tools
    #[arg(long, hide = true)]
    part: Option<Part>,
    /// Empty this file once the client has connected
    #[arg(long, hide = true)]
    pending_file: Option<PathBuf>,
}

impl McpArgs {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        if let Some(scratch) = &self.run {
            return run_settings::exec_bridge(scratch, self.part);
        }
        let credentials = Credentials::resolve(&ctx.data_dir)?;
        let client = Client::new(&credentials)?.with_min_retry_timeout(RETRY_TIMEOUT);
        let mut tools = Tools::new(client, &credentials.token);
        if let Some(work) = self.work {
            tools = tools.for_run(work, self.part);
        }
        let service = match tools.serve(rmcp::transport::stdio()).await {
            Ok(service) => service,
            Err(ServerInitializeError::ConnectionClosed(_)) => return Ok(()),
            Err(error) => return Err(error.into()),
        };
        if let Some(file) = &self.pending_file
            && let Err(error) = std::fs::write(file, "")
        {
            errln!("warning: cannot write {}: {error}", file.display());
        }
        service.waiting().await?;
        Ok(())
    }
}
