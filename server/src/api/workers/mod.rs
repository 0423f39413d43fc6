//! TODO

pub mod enrollment;
pub mod handlers;
