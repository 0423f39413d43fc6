//! TODO

pub mod handlers;
pub mod views;
