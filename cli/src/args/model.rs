//! The flags that choose a model and its effort.

use belay_protocol::api::Effort;
use clap::builder::{PossibleValue, PossibleValuesParser};

/// Accepts a level, or an empty string to clear the setting.
pub fn effort_parser() -> PossibleValuesParser {
    let levels = Effort::ALL.iter().map(|level| level.as_str().into());
    PossibleValuesParser::new(levels.chain([PossibleValue::new("").hide(true)]))
}

#[derive(clap::Args)]
pub struct TaskModelArgs {
    /// Model to use; "" uses the assignee's
    #[arg(long)]
    pub model: Option<String>,
    /// How much the model reasons; "" uses the assignee's setting
    #[arg(long, value_parser = effort_parser())]
    pub effort: Option<String>,
}
