//! TODO

pub mod cleanup;
