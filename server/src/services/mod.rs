//! Business logic that spans areas, shared by handlers, reactions and background loops.
//!
//! Services hold no SQL: they read and write through `db`. Imports between services point one way,
//! from `scheduler` down to `validate`, and the layer test enforces that order.

pub mod admission;
pub mod approval_rules;
pub mod authz;
pub mod automation;
pub mod backup_files;
pub mod clock_jumps;
pub mod consumers;
pub mod conversation_info;
pub mod deadlines;
pub mod inbox_audience;
pub mod jobs;
pub mod memory;
pub mod messaging;
pub mod models;
pub mod notifications;
pub mod participants;
pub mod prompt_format;
pub mod prompts;
pub mod resolve;
pub mod revisions;
pub mod run_control;
pub mod run_modes;
pub mod runs;
pub mod sandbox;
pub mod scheduler;
pub mod search_index;
pub mod skill_folders;
pub mod spending;
pub mod task_graph;
pub mod tunnels;
pub mod validate;
pub mod wait_reason;
pub mod workspace_names;
