//! Argument groups and value parsers that several commands share.

pub mod agent_config;
pub mod attachments;
pub mod config;
pub mod logs;
pub mod model;
pub mod parsers;
pub mod plan_file;
pub mod priority_labels;
pub mod task_template;

use belay_protocol::limits::{DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE};

/// The help of every argument that names a conversation.
pub const CONVERSATION_HELP: &str =
    "Conversation: '#channel', @name for direct messages, a key such as T12 or I3, or an id";

/// Builds a clap parser for one of the protocol's string enums, so that its values appear in help
/// and completions.
macro_rules! enum_parser {
    ($enum_type:ty) => {
        clap::builder::TypedValueParser::try_map(
            clap::builder::PossibleValuesParser::new(
                <$enum_type>::ALL.iter().map(|value| value.as_str()),
            ),
            |text| text.parse::<$enum_type>(),
        )
    };
}
pub(crate) use enum_parser;

/// How many items of a list to fetch.
#[derive(Clone, Copy, clap::Args)]
pub struct ListLimit {
    /// Maximum number of results
    #[arg(long, short = 'n', default_value_t = DEFAULT_PAGE_SIZE)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
    /// Show all results
    #[arg(long, conflicts_with = "limit")]
    all: bool,
}

impl ListLimit {
    pub const ALL: Self = Self {
        limit: MAX_PAGE_SIZE,
        all: true,
    };

    pub fn max_items(self) -> usize {
        if self.all {
            usize::MAX
        } else {
            self.limit as usize
        }
    }
}

/// Converts a flag that replaces a list. An absent flag leaves the list unchanged, and an empty
/// string clears it.
pub fn replacement_list(values: Option<Vec<String>>) -> Option<Vec<String>> {
    let mut values = values?;
    values.retain(|value| !value.is_empty());
    Some(values)
}
