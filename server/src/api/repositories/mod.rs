//! TODO

pub mod handlers;
pub mod project_settings;
