//! TODO

pub mod handlers;
pub mod links;
pub mod list;
pub mod plans;
pub mod threads;
pub mod views;
