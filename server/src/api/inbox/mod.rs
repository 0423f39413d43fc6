//! The operations on the inbox, which the API calls `attention`.

pub mod actions;
pub mod handlers;
pub mod stall;
