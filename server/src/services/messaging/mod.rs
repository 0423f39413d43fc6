//! TODO

pub mod delivery;
pub mod posting;
