//! What spans the contexts. The transports call this, and nothing below it.
//!
//! Imports point one way here too:
//!
//! 1. What sets things going: `loops`, `link` for workers, `feed`, and `operator`.
//! 2. `handlers`, and the `views` that they reply with.
//! 3. `policies`, which turn each event into its consequences, and `dispatch`, which then starts work.
//! 4. All the rest: decisions, as plain functions over a transaction.

mod absences;
mod access;
mod approving;
mod automation;
mod briefs;
pub mod caller;
mod check;
mod consumers;
mod credentials;
mod digest;
mod disks;
mod dispatch;
mod endings;
pub mod feed;
mod fullness;
mod gates;
mod handlers;
mod indexing;
mod interrupting;
mod jobs;
pub mod link;
mod lookup;
pub mod loops;
mod memory;
mod metrics;
mod notifications;
pub mod operator;
mod orders;
mod output;
mod paging;
mod passwords;
mod placement;
mod places;
mod planning;
mod policies;
mod pools;
mod posting;
mod quoting;
mod reasons;
mod registry;
pub mod request;
pub mod room;
pub mod setup;
#[cfg(test)]
mod simulation;
mod skill_folders;
mod spending;
mod state;
mod task_rights;
mod terms;
mod turns;
mod views;
mod waiting;
mod waking;
mod watchdog;

pub use handlers::activity::activity_content;
pub use handlers::call;
pub use handlers::diffs::task_diff;
pub use handlers::files::{create_file, file_content};
pub use handlers::hooks::{GithubHeaders, fire_trigger};
pub use handlers::transfers::write_transfer;
pub use policies::REACTIONS;
pub use state::App;

pub use crate::contexts::identity::tokens::SESSION_LIFE;
