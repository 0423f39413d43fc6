//! TODO

pub mod metrics;
pub mod registry;
pub mod request;
