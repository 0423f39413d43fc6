//! The flags by which tasks and issues alike are ranked, labelled and found.

use belay_protocol::api::Priority;

#[derive(clap::Args)]
pub struct Triage {
    #[arg(long, value_parser = one_of!(Priority))]
    pub priority: Option<Priority>,
    /// Repeat it, or separate several with commas
    #[arg(long = "label", short, value_delimiter = ',', value_name = "LABEL")]
    pub labels: Vec<String>,
}

#[derive(clap::Args)]
pub struct TriageChanges {
    #[arg(long, value_parser = one_of!(Priority))]
    pub priority: Option<Priority>,
    /// Replaces its labels
    #[arg(long = "label", short, value_delimiter = ',', value_name = "LABEL")]
    pub labels: Option<Vec<String>>,
}

#[derive(clap::Args)]
pub struct TriageFilter {
    #[arg(long)]
    pub creator: Option<String>,
    #[arg(long, value_parser = one_of!(Priority))]
    pub priority: Option<Priority>,
    #[arg(long, short)]
    pub label: Option<String>,
}
