//! Formats the executions of schedules and triggers, which the API calls firings.

use belay_protocol::api::Execution;

use crate::output::{TableRow, local_time, or_empty, time_ago};

pub fn last_execution(execution: &Option<Execution>) -> String {
    let Some(execution) = execution else {
        return String::new();
    };
    format!("{}, {}", execution.outcome, time_ago(execution.at))
}

impl TableRow for Execution {
    const HEADER: &[&str] = &["WHEN", "OUTCOME", "TASKS", "DETAIL"];
    const EMPTY_MESSAGE: &str = "No executions yet.";

    fn cells(&self) -> Vec<String> {
        let detail = self.detail.as_ref().or(self.delivery.as_ref());
        vec![
            local_time(self.at),
            self.outcome.to_string(),
            self.tasks.join(", "),
            or_empty(&detail),
        ]
    }
}
