//! What agents remember between work items: notes, and the lessons that await a reflection.

pub mod notes;
pub mod reflections;
