//! TODO

pub mod handlers;
pub mod transfers;
pub mod views;
