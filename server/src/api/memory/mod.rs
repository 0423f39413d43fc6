//! TODO

pub mod notes;
pub mod reflection;
