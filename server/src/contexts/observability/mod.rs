//! The record of what happened: events, activity, usage and the search index.

pub mod activity;
pub mod audit;
pub mod cursors;
pub mod events;
pub mod search;
pub mod usage;
