//! The flags of `belay task logs` and `belay agent logs`.

use belay_protocol::limits::MAX_PAGE_SIZE;

#[derive(clap::Args)]
pub struct LogArgs {
    /// Keep printing new entries; for a task, until it is done, blocked or canceled
    #[arg(long, short)]
    pub follow: bool,
    /// Start with the last N entries [default: all for a task, 100 for an agent]
    #[arg(long, short = 'n', value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u32).range(..i64::from(MAX_PAGE_SIZE)))]
    pub tail: Option<u32>,
    /// Shorten nothing: print each tool call's input, such as an edit's diff, and its whole result
    #[arg(long)]
    pub full: bool,
}
