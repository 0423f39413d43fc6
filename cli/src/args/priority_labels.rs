//! The flags that tasks and issues share: priority, labels, and the filters on them.

use belay_protocol::api::Priority;

use super::enum_parser;

#[derive(clap::Args)]
pub struct PriorityLabelArgs {
    /// Priority [default: normal]
    #[arg(long, value_parser = enum_parser!(Priority))]
    pub priority: Option<Priority>,
    /// Label to add; repeat the flag, or separate labels with commas
    #[arg(long = "label", short, value_delimiter = ',', value_name = "LABEL")]
    pub labels: Vec<String>,
}

#[derive(clap::Args)]
pub struct PriorityLabelEditArgs {
    /// New priority
    #[arg(long, value_parser = enum_parser!(Priority))]
    pub priority: Option<Priority>,
    /// Replace all labels; "" removes them
    #[arg(long = "label", short, value_delimiter = ',', value_name = "LABEL")]
    pub labels: Option<Vec<String>>,
}

#[derive(clap::Args)]
pub struct PriorityLabelFilterArgs {
    /// Filter by the person or agent who created it
    #[arg(long)]
    pub creator: Option<String>,
    /// Filter by priority
    #[arg(long, value_parser = enum_parser!(Priority))]
    pub priority: Option<Priority>,
    /// Filter by label
    #[arg(long, short)]
    pub label: Option<String>,
}
