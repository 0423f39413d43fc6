//! `belay task revisions`.

use anyhow::Result;
use belay_protocol::api::{ListRevisions, Revision, RevisionFilter};

use super::view::render_diff_size;
use crate::args::ListLimit;
use crate::context::Context;
use crate::output::{TableRow, or_empty, time_ago};

pub async fn print(ctx: &Context, task: String) -> Result<()> {
    let filter = RevisionFilter {
        task,
        ..RevisionFilter::default()
    };
    ctx.print_list::<ListRevisions, _>(filter, ListLimit::ALL)
        .await
}

impl TableRow for Revision {
    const HEADER: &[&str] = &["REVISION", "COMMIT", "AGENT", "CREATED", "FILES", "RESULT"];
    const EMPTY_MESSAGE: &str =
        "No revisions. One is made each time that an agent completes the task.";

    fn cells(&self) -> Vec<String> {
        let mut result = match self.failed_step {
            Some(step) => {
                let reason = self.reason.iter().flat_map(|reason| reason.lines()).next();
                format!("failed at {step}: {}", reason.unwrap_or_default())
            }
            None => format!("pushed to {}", or_empty(&self.branch)),
        };
        for link in &self.builds_on {
            result += &format!(", builds on {}", link.task);
        }
        for note in &self.notes {
            result += &format!(". {note}");
        }
        vec![
            self.number.to_string(),
            format!("{:.10}", self.commit),
            self.agent.clone(),
            time_ago(self.created_at),
            or_empty(&self.diff.as_ref().map(render_diff_size)),
            result,
        ]
    }
}
