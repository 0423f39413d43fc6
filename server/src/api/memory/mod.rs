//! The operations on notes and reflection.

pub mod notes;
pub mod reflection;
